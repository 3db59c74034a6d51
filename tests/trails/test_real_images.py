import json

import numpy as np
import pytest
from astropy.io import fits
from lcaccel.trails import detect, extract
from scipy import ndimage

# Columns and rough rows of places on NEOSSat's trails, bright and faint.
ON_TRAILS = [(100, 47), (160, 72), (220, 108), (90, 193), (200, 242), (130, 260), (70, 354)]


@pytest.fixture(scope="module")
def neossat(data_dir):
    return fits.getdata(data_dir / "images" / "neossat_trails.fits").astype(np.float64)


@pytest.mark.parametrize(
    ("name", "angle", "length", "rows"),
    [
        ("neossat_trails.fits", 23.4, 229, 0),
        ("ago70_short_trails.fits.fz", 45, 70, 1),  # The satellite that was tracked is a point.
        ("westphalia_drift_scan.fits.fz", 79, 180, 0),
        ("westphalia_drift_scan.png", 79, 180, 0),
    ],
)
def test_real_trails_have_their_track_and_no_events(data_dir, name, angle, length, rows):
    results = detect(data_dir / "images" / name)
    (track,) = json.loads(results.meta["tracks"])
    assert track["angle"] == pytest.approx(angle, abs=1.5)
    assert track["length"] == pytest.approx(length, rel=0.04)
    assert results["has_host"].tolist() == [False] * rows


def test_real_cosmic_rays_are_no_bursts(data_dir):
    assert len(detect(data_dir / "images" / "gmos_cosmic_rays.fits")) == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("neossat_dark.fits", "no star trails"),
        ("ystar_satellite_streak.fits", "tracked"),
        ("neossat_tracked.fits.fz", "tracked"),
        ("decam_tracked_overscan.fits.fz", "no star trails"),
        ("spotgeo_short_trails.fits.fz", "25 pixels long"),
    ],
)
def test_real_frames_that_cannot_be_searched_say_why(data_dir, name, message):
    with pytest.warns(UserWarning, match=message):
        results = detect(data_dir / "images" / name)
    assert not any(track["searchable"] for track in json.loads(results.meta["tracks"]))


def test_a_real_trails_light_curve(neossat):
    curve = extract(neossat, 160, 72, exposure=10)
    assert np.ptp(curve.time) * 86_400 == pytest.approx(10, abs=0.5)
    assert np.std(curve.value) < 0.15 * np.mean(curve.value)
    assert np.std(curve.value) == pytest.approx(np.median(curve.error), rel=0.25)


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
        near = np.hypot(found["x"] - column, found["y"] - row) < 3
        assert np.count_nonzero(~near) <= 1
        missed += not near.any()
    assert missed <= most_missed
