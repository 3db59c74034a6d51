import lcaccel
import matplotlib as mpl
import numpy as np
import pytest
from lcaccel import InputError, LightCurves
from matplotlib.figure import Figure

mpl.use("agg")
TIME = np.linspace(2459000, 2459400, 200)
MAG = 18 - 2.5 * np.log10(lcaccel.magnification(TIME, 2459200, 20, 0.1))


def marks(axes):
    return [line for line in axes.lines if line.get_linestyle() == "None"]


def test_it_draws_each_band_with_its_fit_and_residuals():
    band = np.resize(["g", "r"], 200)
    mag = MAG + (band == "g")
    mag[100] = 99.99
    figure = lcaccel.plot({"time": TIME, "mag": mag, "error": 0.01, "band": band})
    whole, zoom, residuals, _ = figure.axes
    assert [len(line.get_xdata()) for line in marks(whole)] == [100, 99]
    assert [text.get_text() for text in zoom.get_legend().get_texts()] == ["r", "g"]
    assert whole.yaxis_inverted()
    assert zoom.get_xlim() == pytest.approx((9150, 9250), abs=5)
    peaks = [min(line.get_ydata()) for line in zoom.lines if line.get_linewidth() == 1]
    assert peaks == pytest.approx([15.496, 16.496], abs=0.005)
    assert max(abs(line.get_ydata()).max() for line in marks(residuals)) < 1e-3


def test_a_rise_is_forecast_and_an_outlier_marked():
    mag = MAG + np.random.default_rng(0).normal(0, 0.005, 200) - (np.arange(200) == 20)
    figure = lcaccel.plot({"time": TIME[:97], "mag": mag[:97], "error": 0.005}, figure=Figure())
    whole, zoom, *_ = figure.axes
    assert zoom.get_xlim()[1] > 9200
    assert "rising 100%" in zoom.get_title("right")
    assert whole.collections[0].get_offsets()[:, 0].tolist() == [TIME[20] - 2450000]


def test_a_curve_is_chosen_by_id_and_its_name_stays_text():
    curves = LightCurves(TIME, flux=[MAG, -MAG], ids=["a", r"$\oops$"], band=r"_$\oops$")
    figure = lcaccel.plot(curves, r"$\oops$", fit=False, figure=Figure())
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert (axes.get_title("left"), axes.yaxis_inverted()) == (r"$\oops$", False)
    np.testing.assert_array_equal(marks(axes)[0].get_ydata(), -MAG)
    with pytest.raises(InputError, match="give the id"):
        lcaccel.plot(curves)
    with pytest.raises(InputError, match="no curve has the id 'b'"):
        lcaccel.plot(curves, "b")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("time", "mag"), [([], []), ([1], [17]), ([1] * 9, range(9)), (range(30), [17] * 30)]
)
def test_a_hopeless_curve_is_still_drawn(time, mag):
    figure = lcaccel.plot(LightCurves(time, mag=mag), figure=Figure())
    figure.draw_without_rendering()
    assert sum(len(line.get_xdata()) for line in marks(figure.axes[0])) == len(time)
