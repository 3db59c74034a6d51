import numpy as np
import pytest
from astropy.io import fits
from lcaccel.trails import detect, extract
from lcaccel.trails.ends import trail_length
from lcaccel.trails.geometry import survey
from scipy import ndimage

# Columns and rough rows of places on NEOSSat's trails, bright and faint.
ON_TRAILS = [(100, 47), (160, 72), (220, 108), (90, 193), (200, 242), (130, 260), (70, 354)]


@pytest.fixture(scope="module")
def neossat(data_dir):
    return fits.getdata(data_dir / "images" / "neossat_trails.fits").astype(np.float64)


@pytest.mark.parametrize("name", ["neossat_trails", "gmos_cosmic_rays"])
def test_real_trails_and_cosmic_rays_are_no_bursts(data_dir, name):
    assert len(detect(data_dir / "images" / f"{name}.fits")) == 0


@pytest.mark.parametrize("name", ["neossat_dark", "ystar_satellite_streak"])
def test_a_dark_and_a_tracked_image_have_no_trails(data_dir, name):
    with pytest.warns(UserWarning, match="no star trails"):
        assert len(detect(data_dir / "images" / f"{name}.fits")) == 0


def test_the_real_trails_geometry(neossat):
    frame, geometry = survey(neossat)
    assert np.degrees(geometry.angle) == pytest.approx(23.4, abs=1)
    assert trail_length(frame, geometry) == pytest.approx(229, abs=2)
    curve = extract(neossat, 160, 72, exposure=10)
    assert np.ptp(curve.time) * 86_400 == pytest.approx(10, abs=0.5)
    assert np.std(curve.value) < 0.15 * np.mean(curve.value)


@pytest.mark.parametrize(("length", "most_missed"), [(1, 1), (12, 0), (30, 0)])
def test_bursts_injected_on_real_trails_are_found(neossat, length, most_missed):
    smooth, (y, x) = ndimage.median_filter(neossat, 3), np.indices(neossat.shape)

    def ridge(column, row, reach):
        return row - reach + smooth[row - reach : row + reach + 1, column].argmax()

    missed = 0
    for column, near_row in ON_TRAILS:
        row = ridge(column, near_row, 10)
        slope = (ridge(column + 14, row + 6, 3) - ridge(column - 14, row - 6, 3)) / 28
        steps = np.linspace(-length / 2, length / 2, length + 1)
        shape = sum(
            np.exp(-((x - column - s) ** 2 + (y - row - slope * s) ** 2) / 2.2) for s in steps
        )
        found = detect(neossat + 6 * smooth[row, column] * shape / shape.max())
        assert (np.hypot(found["x"] - column, found["y"] - row) < 3).all()
        missed += len(found) == 0
    assert missed <= most_missed
