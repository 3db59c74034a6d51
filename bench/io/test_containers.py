"""`classify` on a container, against `classify` on the same curves as `LightCurves`."""

import lcaccel
import numpy as np
import pytest
from lcaccel import as_curves

from bench.io.fields import long_table, nested

OBJECTS = 50_000
FORMS = {
    "nested": lambda: nested(long_table(OBJECTS)),
    "nested-bands": lambda: nested(long_table(OBJECTS, bands=["g", "r"])),
    "long": lambda: long_table(OBJECTS),
    "long-bands": lambda: long_table(OBJECTS, bands=["g", "r"]),
    "long-text-ids": lambda: long_table(OBJECTS, ids="strings", bands=["zg", "zr"]),
    "pandas": lambda: long_table(OBJECTS).to_pandas(),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("form", FORMS)
def test_container(race, form, threads):
    table = FORMS[form]()
    curves = as_curves(table)

    def classify(batch):
        return lcaccel.classify(batch, threads=threads)["probability"]

    assert (classify(table)[::1000] > 0.7).mean() > 0.9
    race(lambda: classify(table), lambda: classify(curves), target=1 / 1.3, per=OBJECTS, rounds=7)


def test_one_curve_in_a_mapping(race):
    table = long_table(2)[100:].drop_columns("object_id")
    columns = {name: np.array(table[name]) for name in table.column_names}
    curve = as_curves(columns)

    def calls(batch):
        return lambda: [lcaccel.classify(batch) for _ in range(1000)]

    race(calls(columns), calls(curve), per=1000)
