"""ZTF's and Rubin's alerts and tables."""

import fastavro
import lcaccel
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lcaccel import as_curves

from tests.io.points import points

FORMS = {
    "dicts": lambda alerts: alerts,
    "arrow": pa.Table.from_pylist,
    "pandas": pd.DataFrame,
    "pandas from arrow": lambda alerts: pa.Table.from_pylist(alerts).to_pandas(),
    "polars": pl.DataFrame,
}


@pytest.fixture(params=[*FORMS, "parquet"])
def convert(request, tmp_path):
    def through_a_file(alerts):
        pq.write_table(pa.Table.from_pylist(alerts), tmp_path / "alerts.parquet")
        return lcaccel.read(tmp_path / "alerts.parquet")

    form = FORMS.get(request.param)
    return through_a_file if form is None else lambda alerts: as_curves(form(alerts))


def detection(jd, sign="t", magpsf=19.0, magnr=18.0, fid=1):
    return {
        "jd": jd,
        "fid": fid,
        "magpsf": magpsf,
        "sigmapsf": 0.1,
        "isdiffpos": sign,
        "magnr": magnr,
    }


def limit(jd):
    return dict.fromkeys(detection(jd)) | {"jd": jd, "fid": 1}


def ztf(name, *history):
    *earlier, newest = history
    return {
        "objectId": name,
        "candid": int(newest["jd"]),
        "candidate": newest,
        "prv_candidates": earlier or None,
    }


@pytest.mark.parametrize(
    ("sign", "total"),
    [
        ("t", 17.636),
        ("1", 17.636),
        (1, 17.636),
        (True, 17.636),
        ("f", 18.551),
        ("0", 18.551),
        (-1, 18.551),
    ],
)
def test_the_difference_is_added_to_the_reference_star(convert, sign, total):
    ((band, _, mag, error),) = points(convert([ztf("a", detection(1.0, sign))]))["a"]
    assert (band, round(mag, 3)) == ("g", total)
    assert error == pytest.approx(0.1 * 10 ** (-0.4 * (19 - mag)))


def test_with_no_reference_star_the_difference_is_the_total():
    assert as_curves(ztf("a", detection(1.0, magnr=-999.0))).value == pytest.approx([19])


def test_successive_alerts_are_one_object_without_repeats_or_limits(convert):
    alerts = [
        ztf("b", detection(5.0)),
        ztf("a", limit(1.0), limit(2.0), detection(2.0), detection(3.0)),
        ztf("a", detection(2.0), detection(3.0), detection(3.0, fid=2), detection(4.0)),
    ]
    found = {name: [row[:2] for row in rows] for name, rows in points(convert(alerts)).items()}
    assert list(found.items()) == [
        ("b", [("g", 5)]),
        ("a", [("g", 2), ("g", 3), ("r", 3), ("g", 4)]),
    ]


@pytest.mark.parametrize("form", FORMS.values())
def test_alerts_can_be_kept_apart(form):
    alerts = [ztf("a", detection(1.0)), ztf("a", detection(1.0), detection(2.0))]
    assert as_curves(form(alerts), id="candid").ids.tolist() == [1, 2]
    assert as_curves(form(alerts), id=False).offsets.tolist() == [0, 1, 3]


def test_finks_series_of_arrays():
    columns = {
        "cjd": [[1.0, 2.0], [3.0]],
        "cmagpsf": [[19.0, np.nan], [19.0]],
        "csigmapsf": [[0.1, np.nan], [0.1]],
        "cmagnr": [[18.0, np.nan], [18.0]],
        "cisdiffpos": [["t", None], ["f"]],
        "cfid": [[1, 2], [2]],
    }
    curves = as_curves({name: pd.Series(map(np.array, c)) for name, c in columns.items()})
    np.testing.assert_allclose(curves.value, [17.636, np.nan, 18.551], atol=1e-3)
    assert curves.offsets.tolist() == [0, 2, 3]


def test_avro(tmp_path):
    kinds = {"fid": "int", "isdiffpos": "string"}
    fields = [{"name": n, "type": ["null", kinds.get(n, "double")]} for n in detection(0)]
    schema = {
        "name": "alert",
        "type": "record",
        "fields": [
            {"name": "objectId", "type": "string"},
            {"name": "candidate", "type": {"name": "point", "type": "record", "fields": fields}},
            {"name": "prv_candidates", "type": ["null", {"type": "array", "items": "point"}]},
        ],
    }
    history = [limit(1.0), detection(2.0), detection(3.0, "f")]
    for count in (2, 3):
        with open(tmp_path / f"{count}.avro", "wb") as file:
            fastavro.writer(file, schema, [ztf("a", *history[:count])])
    curves = lcaccel.read(tmp_path)
    assert (curves.ids.tolist(), curves.time.tolist()) == (["a"], [2, 3])
    assert (curves.value.round(3).tolist(), curves.n_dropped.tolist()) == ([17.636, 18.551], [1])


def source(time, flux, name=2**62 + 1, **flags):
    return {
        "diaObjectId": name,
        "diaSourceId": 900 + int(time),
        "midpointMjdTai": time,
        "band": "r",
        "psfFlux": flux,
        "psfFluxErr": 2.0,
        "scienceFlux": 1000 + flux,
        "scienceFluxErr": 3.0,
        "psfFlux_flag": False,
        "pixelFlags_edge": False,
    } | flags


def test_rubin_alerts(convert):
    forced = [
        {
            key: source(time, flux)[key]
            for key in ("midpointMjdTai", "band", "psfFlux", "psfFluxErr")
        }
        for time, flux in [(1.0, -4.0), (2.0, 51.0)]
    ]
    earlier = [source(2.0, 50.0), source(3.0, 9e9, pixelFlags_edge=True)]
    alerts = [
        {"diaSource": source(4.0, 70.0), "prvDiaSources": earlier, "prvDiaForcedSources": forced},
        {"diaSource": source(5.0, 8.0, 3), "prvDiaSources": None, "prvDiaForcedSources": None},
    ]
    assert points(convert(alerts)) == {
        2**62 + 1: [("r", 1, -4, 2), ("r", 2, 51, 2), ("r", 4, 70, 2)],
        3: [("r", 5, 8, 2)],
    }


@pytest.mark.parametrize("form", [list, pa.Table.from_pylist])
def test_a_rubin_alert_without_an_object_goes_by_its_source(form):
    alerts = [{"diaSource": source(4.0, 70.0)}, {"diaSource": source(5.0, 8.0, None)}]
    assert as_curves(form(alerts)).ids.tolist() == [2**62 + 1, 905]


def test_a_rubin_table_heeds_the_flags_of_the_chosen_flux():
    table = pd.DataFrame([source(1.0, 5.0), source(2.0, 6.0, psfFlux_flag=True)])
    table = table.assign(psfMag=30.0, psfMagErr=0.1)
    assert points(as_curves(table)) == {2**62 + 1: [("r", 1, 5, 2)]}
    total = points(as_curves(table, flux="scienceFlux"))
    assert total == {2**62 + 1: [("r", 1, 1005, 3), ("r", 2, 1006, 3)]}
