"""The passes over pixels: noise, sky, read-out patterns, despiking and strips."""

import numpy as np
import pytest
from lcaccel.trails import noise, readout, sky
from lcaccel.trails.frame import Frame, quantile
from lcaccel.trails.shared import common_part
from lcaccel.trails.strips import arcs, box_means, centred, cross_section, cut, profile
from scipy import ndimage


@pytest.fixture
def white():
    return np.random.default_rng(0).normal(size=(400, 480)).astype(np.float32)


@pytest.mark.parametrize("share", [0, 0.25, 0.5, 1])
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_the_quantile_is_numpys(white, share):
    holed = np.where(white > 1, np.nan, white)
    holed[3] = np.nan
    for values in (white, holed, holed[0], holed[3]):
        assert quantile(values, share) == pytest.approx(
            np.nanquantile(values, share, axis=-1), abs=1e-6, nan_ok=True
        )


def test_the_noise_ignores_gradients_offsets_and_mosaics(white):
    y, x = np.indices(white.shape)
    image = 7 * white + 0.3 * x + 50 * (x % 2) * (y % 2) + 20 * white[0] + 20 * white[:, :1]
    assert noise.pixel_noise(image) == pytest.approx(7, rel=0.03)


def test_a_gradient_and_amplifiers_are_levelled_and_overscan_is_masked(white):
    y, x = np.indices(white.shape)
    image = 1000 + 5 * white + 0.1 * x + 0.05 * y + 40 * ((x > 200) ^ (y > 170))
    image[:, 440:] = 300 + white[:, 440:]
    assert [lane.stop for lane in readout.amplifiers(image.T.astype("f4"), 5)] == [201, 440, 480]
    pixels, unit = sky.level(image)
    assert unit == pytest.approx(5, rel=0.03)
    assert np.isnan(pixels[:, 440:]).all()
    assert np.abs(ndimage.uniform_filter(pixels[:, :440] - white[:, :440], 20)).max() < 0.4


def test_a_mosaic_gets_one_sky_and_one_response(white):
    y, x = np.indices(white.shape)
    light = 400 * cross_section((y - 0.6 * x) * 0.857, 4.0)
    pixels, unit = sky.level((light + 100) * np.tile([[0.5, 1], [1, 0.6]], (200, 240)) + white)
    lit = light > 30
    shares = [np.median((pixels / light)[c][lit[c]]) for c in (np.s_[::2, ::2], np.s_[::2, 1::2])]
    assert unit * np.array(shares) == pytest.approx(0.775, rel=0.05)


def test_row_offsets_are_told_from_trails_along_the_rows(white):
    offsets = np.random.default_rng(1).normal(0, 0.5, 400)
    assert np.std(readout.line_offsets(white + offsets[:, None].astype("f4")) - offsets) < 0.1
    assert not readout.line_offsets(white).any()
    offsets += 60 * cross_section(np.arange(400) - 100.3, 3.0)
    offsets[300:302] += 15
    assert np.flatnonzero(readout.like_trails(offsets) > 5).tolist() == [99, 100, 101, 102]
    assert readout.broken(offsets)[298:304].tolist() == [0, 0, 1, 1, 0, 0]


def test_the_common_part_keeps_patterns_and_glitches_but_not_one_series_event(white):
    series = white[:, :9].astype(float)
    series[50] += 8
    series[200:220, 3] += 100
    common = common_part(series)
    assert np.flatnonzero(common).tolist() == [50]
    assert common[50] == pytest.approx(8, abs=1)
    pattern = 2 * white[:, 100]
    assert np.std(common_part(white[:, :9] + pattern[:, None]) - pattern) < 0.5


def test_binning_keeps_a_star_and_drops_spikes_and_thin_masks():
    y, x = np.indices((40, 51))
    star = (100 * np.exp(-((x - 20.3) ** 2 + (y - 20) ** 2) / 1.5)).astype(np.float32)
    pixels = star.copy()
    pixels[5, 5], pixels[7, 48], pixels[:, 35], pixels[30:34, 4:8] = 1e4, -50, np.nan, np.nan
    expected = star[:, :50].reshape(20, 2, 25, 2).sum(axis=(1, 3)) / 2
    expected[15:17, 2:4] = np.nan
    assert Frame.of(pixels, 1.0).binned == pytest.approx(expected, abs=1, nan_ok=True)


def test_strips_are_bilinear_and_unknown_off_the_image(white):
    courses = arcs(np.array([200 + 100j, 5 + 5j]), 0.7, 0.002, centred(60))
    places = courses[:, None] + 1j * np.exp(0.7j) * centred(9)[:, None]
    expected = ndimage.map_coordinates(white, [places.imag, places.real], order=1, cval=np.nan)
    assert np.isnan(expected).any()
    assert cut(white, courses, 0.7, 9) == pytest.approx(expected, abs=1e-4, nan_ok=True)


def test_the_profile_recovers_a_trails_flux():
    assert cross_section(centred(201), 4.0).sum() == pytest.approx(1, rel=1e-3)
    assert cross_section(2.0, 4.0) == pytest.approx(cross_section(0.0, 4.0) / 2)
    assert profile(70 * cross_section(centred(9), 4.0)[:, None], 4.0)[0] == pytest.approx(70)
    assert box_means(np.array([1, 3, np.nan, np.nan, 5]), 2) == pytest.approx(
        [2, 3, np.nan, 5], nan_ok=True
    )


def test_the_grain_is_the_noise_that_resampling_hides(white):
    assert noise.grain(Frame.of(white, 1.0), 0.5, 5.0) == 1
    smooth = ndimage.gaussian_filter(white, 0.8)
    unit = noise.pixel_noise(smooth)
    assert unit * noise.grain(Frame.of(smooth / unit, 1.0), 0.5, 5.0) == pytest.approx(
        0.8, rel=0.15
    )


def test_bursts_on_all_of_a_few_short_trails_are_not_flicker(white):
    fluxes = 200 * (1 + 0.05 * white[:4, :64].astype(float))
    steady = noise.flicker(fluxes, 1)[0]
    fluxes[:, 20:36] *= 4
    assert noise.flicker(fluxes, 1)[0] == pytest.approx(steady, rel=0.4)


def test_the_flicker_is_the_stars_scatter_beyond_the_skys(white):
    fluxes = 200 * (1 + 0.2 * white[:9]) + 10 * white[9:18]
    fluxes[0, 100:200] *= 10
    expected = [0.2 * np.sqrt(1.5 / box) for box in (6, 12, 24)]
    assert noise.flicker(fluxes.astype(float), 10)[:3] == pytest.approx(expected, rel=0.2)
