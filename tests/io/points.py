"""Light curves in a form that tests can compare."""

import numpy as np


def points(curves):
    """Return each id's rows as (band, time, value, error), less those with no value."""
    found = {}
    for name, curve in zip(curves.ids.tolist(), curves, strict=True):
        size = len(curve.value)
        bands = [""] * size if curve.band is None else curve.band_names[curve.band].tolist()
        errors = [None] * size if curve.error is None else curve.error.tolist()
        rows = zip(bands, curve.time.tolist(), curve.value.tolist(), errors, strict=True)
        limit = 50 if curves.is_mag else np.inf
        found[name] = [row for row in rows if abs(row[2]) < limit]
    assert len(found) == len(curves)
    return found
