"""A small field of stars, of which every tenth is lensed."""

import lcaccel
import numpy as np
import pyarrow as pa


def field(stars=40, points=120, seed=0):
    """Return a long table that is grouped by id, though not sorted by it."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(59000, 59700, (stars, points)))
    mag = 18 + rng.normal(0, 0.02, time.shape)
    mag[::10] -= 2.5 * np.log10(lcaccel.magnification(time[::10], 59350, 30, 0.2))
    columns = {
        "object_id": np.repeat(2**62 + rng.permutation(stars), points),
        "band": rng.choice(["g", "r"], time.size),
        "mjd": time.ravel(),
        "mag": mag.ravel().astype(np.float32),
        "mag_err": np.full(time.size, 0.02, np.float32),
    }
    return pa.table(columns)


def assert_same(found, expected):
    """Assert that two tables of results are equal to the last bit."""
    assert found.columns == expected.columns
    for name in expected.columns:
        np.testing.assert_array_equal(found[name], expected[name], err_msg=name)
