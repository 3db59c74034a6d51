"""Every container gives the same curves. Each library is the real one."""

import itertools
import subprocess
import sys

import astropy.units as u
import lcaccel
import nested_pandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.timeseries import TimeSeries
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st
from lcaccel import InputError, LightCurves, as_curves

from tests.io.points import points

BIG = 2**63 - 25
LONG = {
    "object_id": [BIG, 7, BIG, 7, BIG],
    "band": ["r", "g", "g", "g", "r"],
    "mjd": [3.0, 1.0, 1.0, 2.0, 2.0],
    "mag": [18.0, 15.0, 19.0, 15.5, 17.0],
    "mag_err": [0.25, 0.5, 0.125, 0.5, 0.25],
}
FIELDS = ("band", "mjd", "mag", "mag_err")
LISTS = {"object_id": [BIG, 7]} | {n: [LONG[n][::2], LONG[n][1::2]] for n in FIELDS}
EXPECTED = {
    BIG: [("r", 3.0, 18.0, 0.25), ("g", 1.0, 19.0, 0.125), ("r", 2.0, 17.0, 0.25)],
    7: [("g", 1.0, 15.0, 0.5), ("g", 2.0, 15.5, 0.5)],
}


def arrays(columns=LONG):
    return {name: np.array(column) for name, column in columns.items()}


def nested():
    flat = nested_pandas.NestedFrame(pd.DataFrame(LONG).iloc[[0, 2, 4, 1, 3]])
    frame = nested_pandas.NestedFrame({"ra": [1.0, 2.0]}, pd.Index([BIG, 7], name="object_id"))
    return frame.join_nested(flat.set_index("object_id"), "lc")


def struct_of_lists():
    lists = pa.table(LISTS)
    curves = lists.select(FIELDS).to_struct_array()
    return pa.table({"object_id": lists["object_id"], "lc": curves})


def with_band_as(kind):
    table = pa.table(LONG)
    return table.set_column(1, "band", table["band"].cast(kind))


def in_chunks(table):
    return pa.concat_tables([table[:1], table[1:1], table[1:]])


def sliced_apart():
    padded = {n: pa.array([c[0]] * i + c)[i:] for i, (n, c) in enumerate(LISTS.items())}
    return pa.table(padded)


def by_object():
    return [frame for _, frame in pd.DataFrame(LONG).groupby("object_id", sort=False)]


CONTAINERS = {
    "lists": lambda: LONG,
    "arrays": arrays,
    "series": lambda: dict(pd.DataFrame(LONG)),
    "records": lambda: pd.DataFrame(LONG).to_records(index=False),
    "a dict a point": lambda: pa.table(LONG).to_pylist(),
    "pandas": lambda: pd.DataFrame(LONG),
    "pandas, nullable": lambda: pd.DataFrame(LONG).convert_dtypes(convert_integer=True),
    "pandas, arrow": lambda: pa.table(LONG).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas, objects": lambda: pd.DataFrame(LONG, dtype=object),
    "pandas, categories": lambda: pd.DataFrame(LONG).astype({"object_id": "category"}),
    "pandas, indexed": lambda: pd.DataFrame(LONG).set_index(["object_id", "mjd"]),
    "pandas, lists": lambda: pd.DataFrame(LISTS),
    "pandas, arrays": lambda: pa.table(LISTS).to_pandas(),
    "pandas, dicts": lambda: struct_of_lists().to_pandas(),
    "nested-pandas": nested,
    "polars": lambda: pl.DataFrame(LONG),
    "polars, categories": lambda: pl.DataFrame(LONG).cast({"band": pl.Categorical}),
    "polars, lists": lambda: pl.DataFrame(LISTS),
    "polars, nested": lambda: (
        pl.DataFrame(LONG).group_by("object_id", maintain_order=True).agg(lc=pl.struct(FIELDS))
    ),
    "arrow": lambda: pa.table(LONG),
    "arrow, chunks": lambda: in_chunks(pa.table(LONG)),
    "arrow, stream": lambda: in_chunks(pa.table(LONG)).to_reader(),
    "arrow, batch": lambda: pa.record_batch(LONG),
    "arrow, views": lambda: with_band_as(pa.string_view()),
    "arrow, large": lambda: with_band_as(pa.large_string()),
    "arrow, dictionary": lambda: with_band_as(pa.dictionary(pa.int8(), pa.string())),
    "arrow, struct of lists": lambda: in_chunks(struct_of_lists()),
    "arrow, sliced apart": sliced_apart,
    "astropy": lambda: Table(LONG),
    "astropy, big-endian": lambda: Table(LONG, dtype=[">i8", "S1", ">f8", ">f4", ">f4"]),
    "astropy, units": lambda: QTable(LONG, units={"mjd": u.day, "mag": u.mag, "mag_err": u.mag}),
    "a table an object": by_object,
    "a generator": lambda: iter(by_object()),
    "tables by name": lambda: dict(zip([BIG, 7], by_object(), strict=True)),
    "lists of arrays": lambda: {
        n: c if n == "object_id" else list(map(np.array, c)) for n, c in LISTS.items()
    },
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_curves(name):
    curves = as_curves(CONTAINERS[name]())
    assert list(points(curves).items()) == list(EXPECTED.items())
    assert curves.is_mag
    assert curves.ids.dtype == np.int64


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pa.table, pl.DataFrame, Table])
@pytest.mark.parametrize("ids", [["007", "7", "é"], np.array([2**64 - 1, 2**64 - 2, 0], np.uint64)])
def test_ids_keep_their_type_and_digits(make, ids):
    curves = as_curves(make({"id": ids, "t": [1.0, 2.0, 3.0], "flux": [1.0, 2.0, 3.0]}))
    assert curves.ids.tolist() == np.array(ids).tolist()


@given(
    st.lists(st.sampled_from(["", "a", "b", "ab", "ba", "a" * 40, "a" * 39 + "b"]), max_size=30),
    st.lists(st.integers(0, 30), max_size=3),
    st.sampled_from([pa.string(), pa.large_string(), pa.string_view(), "dictionary", "numpy"]),
)
def test_rows_are_grouped_as_a_dict_would(ids, cuts, kind):
    rows = np.arange(len(ids), dtype=float)
    bands = ids[::-1]
    edges = [0, *sorted(cuts), 30]

    def column(words):
        if kind == "numpy":
            return np.array(words, dtype=str)
        parts = [pa.array(["x", *words[a:b]])[1:] for a, b in itertools.pairwise(edges)]
        coded = kind == "dictionary"
        return pa.chunked_array([p.dictionary_encode() if coded else p.cast(kind) for p in parts])

    expected = {}
    for name, band, row in zip(ids, bands, rows, strict=True):
        expected.setdefault(name, []).append((band, row, row, None))
    curves = as_curves({"id": column(ids), "band": column(bands), "time": rows, "flux": rows})
    assert list(points(curves).items()) == list(expected.items())


@pytest.mark.parametrize("nest", [False, True])
def test_grouped_arrow_columns_are_not_copied(nest):
    time, flux = np.arange(6.0), np.arange(6, dtype=np.float32)
    table = pa.table({"id": [4, 4, 4, 2, 2, 2], "time": time, "flux": flux})
    if nest:
        records = table.drop_columns("id").to_struct_array().chunk(0)
        table = pa.table({"lc": pa.LargeListArray.from_arrays([0, 3, 6], records)})
    columns = as_curves(table).columns
    assert np.shares_memory(columns.time, time)
    assert np.shares_memory(columns.value, flux)


@pytest.mark.parametrize("chunks", [1, 3])
def test_null_items_and_null_lists(chunks):
    lists = pa.array([[1.0, None, 3.0], None, []])
    lists = pa.chunked_array([lists] if chunks == 1 else [lists[:1], lists[1:2], lists[2:]])
    curves = as_curves(pa.table({"time": lists, "flux": lists}))
    assert [len(rows) for rows in points(curves).values()] == [2, 0, 0]


def test_a_nested_column_alone():
    for column in (nested()["lc"], struct_of_lists()["lc"], pl.DataFrame(struct_of_lists())["lc"]):
        assert list(points(as_curves(column)).values()) == list(EXPECTED.values())


def test_a_query_that_empties_an_object_leaves_it_without_points():
    assert points(as_curves(nested().query("lc.mag < 16"))) == {BIG: [], 7: EXPECTED[7]}


def test_a_null_list_of_errors_means_none_for_that_object_alone():
    curves = as_curves(pa.table(LISTS | {"mag_err": [None, [0.5, 0.5]]}))
    assert np.isnan(curves[0].error).all()
    assert points(curves)[7] == EXPECTED[7]


@pytest.mark.parametrize(
    "empty",
    [
        pa.table(LONG)[:0],
        pa.Table.from_batches([], pa.table(LISTS).schema),
        pd.DataFrame(LONG)[:0],
        pl.DataFrame(LONG)[:0],
        nested()[:0],
        Table(LONG)[:0],
    ],
)
def test_no_rows_give_no_curves_and_keep_the_ids_type(empty):
    curves = as_curves(empty)
    assert (len(curves), curves.ids.dtype) == (0, np.int64)


@pytest.mark.parametrize(
    "flux",
    [
        np.ma.array([1.0, 9e9, 3.0], mask=[0, 1, 0]),
        MaskedColumn([1, 9, 3], mask=[0, 1, 0]),
        Masked([1.0, 9e9, 3.0] * u.Jy, mask=[0, 1, 0]),
        pd.array([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype="Float32"),
        pd.Series(["1", ">2", "3"]),
        pl.Series([1.0, None, 3.0]),
        pa.array([1, None, 3]),
        [1, None, 3],
        ["1", "untrusted", "3"],
    ],
)
def test_masks_nulls_and_limits_are_missing_points(flux):
    assert points(as_curves({"time": np.arange(3.0), "flux": flux}))[0] == [
        ("", 0, 1, None),
        ("", 2, 3, None),
    ]


@pytest.mark.parametrize(
    "time",
    [
        Time([59000, 59000.5], format="mjd"),
        Time(["2020-05-31T00:00", "2020-05-31T12:00"]),
        np.array(["2020-05-31T00:00", "2020-05-31T12:00"], "datetime64[s]"),
        pd.Series(pd.to_datetime(["2020-05-31T02:00+02:00", "2020-05-31T14:00+02:00"])),
        pa.array(["2020-05-31 00:00:00", "2020-05-31 12:00:00"]),
        [59000 * 24, 59000.5 * 24] * u.hour,
    ],
)
def test_times_become_days(time):
    assert as_curves({"time": time, "flux": np.ones(2)}).time.tolist() == [59000, 59000.5]


def test_a_time_series_converts_its_errors_to_the_unit_of_its_values():
    data = {"flux": [1, 2] * u.Jy, "flux_err": [250, 500] * u.mJy}
    series = TimeSeries(time=Time([2459000, 2459001], format="jd"), data=data)
    assert points(as_curves(series))[0] == [("", 2459000, 1, 0.25), ("", 2459001, 2, 0.5)]


@pytest.mark.filterwarnings("ignore")
def test_lightkurve():
    import lightkurve

    curve = lightkurve.LightCurve(
        time=Time([1.0, 2.0, 3.0], format="btjd"), flux=[4, 5, 6], flux_err=[1, 1, 1]
    )
    curve["cadenceno"], curve["quality"] = [1, 2, 3], [0, 8, 0]
    expected = [("", 1, 4, 1), ("", 3, 6, 1)]
    assert points(as_curves(curve)) == {0: expected}
    assert points(as_curves(lightkurve.LightCurveCollection([curve, curve])))[1] == expected


@pytest.mark.parametrize(
    "names",
    [
        ("MagR", "ErMagR", "MagB", "ErMagB"),
        ("Rmag", "e_Rmag", "Bmag", "e_Bmag"),
        ("R", "R_err", "B", "B_err"),
        ("mag_R", "magerr_R", "mag_B", "magerr_B"),
        ("Rmag", "Rerr", "Bmag", "Berr"),
    ],
)
def test_a_wide_table_has_a_pair_of_columns_a_band(names):
    values = [[18, 99.999, 15], [0.5, 9.999, 1], [19, 20, 16], [0.25, 0.25, 1]]
    table = {"star": ["a", "a", "b"], "date": [1, 2, 1], **dict(zip(names, values, strict=True))}
    assert points(as_curves(table)) == {
        "a": [("R", 1, 18, 0.5), ("B", 1, 19, 0.25), ("B", 2, 20, 0.25)],
        "b": [("R", 1, 15, 1), ("B", 1, 16, 1)],
    }


def test_rectangular_and_ragged_mappings():
    flux = np.arange(6.0).reshape(2, 3)
    shared = as_curves({"id": ["a", "b"], "time": np.arange(3.0), "flux": flux})
    ragged = as_curves(
        {"ids": ["a", "b"], "time": [0, 1, 2] * 2, "flux": flux.ravel(), "offsets": [0, 3, 6]}
    )
    assert points(shared) == points(ragged)
    apart = {"time": np.ones((2, 2)), "flux": np.ones((2, 2)), "band": np.array(["g", "r"])}
    assert as_curves(apart).band.tolist() == [0, 0, 1, 1]
    assert points(shared)["b"] == [("", 0, 3, None), ("", 1, 4, None), ("", 2, 5, None)]


def test_magnitudes_beside_fluxes_become_fluxes():
    curves = as_curves([{"t": [1, 2], "mag": [23.9, 99.99]}, {"t": [1], "flux": [-5], "err": [2]}])
    assert not curves.is_mag
    np.testing.assert_allclose(curves.value, [1, np.nan, -5])
    np.testing.assert_allclose(curves.error, [np.nan, np.nan, 2])


def test_named_columns_override_the_usual_ones():
    table = LONG | {"counts": [1, 2, 3, 4, 5], "bad": [0, 0, 1, 0, 0]}
    curves = as_curves(table, flux="COUNTS", id=False, band=False, flags="bad")
    assert [row[2:] for row in points(curves)[0]] == [(1, None), (2, None), (4, None), (5, None)]


def test_two_nested_columns_need_a_choice():
    table = struct_of_lists().append_column("forced", struct_of_lists()["lc"])
    with pytest.raises(InputError, match="nested="):
        as_curves(table)
    assert points(as_curves(table, nested="forced")) == EXPECTED
    assert points(as_curves(table, mag="forced.mag")) == EXPECTED


@pytest.mark.parametrize(
    ("batch", "keywords", "message"),
    [
        ({"time": [1], "y": [1]}, {}, "no column of magnitudes or fluxes.*'time', 'y'"),
        ({"visit": [1], "psfFlux": [1]}, {}, "join the visits' times"),
        (LONG, {"time": "hjd"}, "no column 'hjd'"),
        (LONG, {"magnitude": "mag"}, "unknown keyword 'magnitude'"),
        (LONG, {"mag": "mag", "flux": "mag"}, "not for both"),
        (LONG | {"MAG": LONG["mag"]}, {}, "'mag' and 'MAG' could each be"),
        (pd.DataFrame([[1, 2, 3]], columns=["t", "mag", "mag"]), {}, "could each be"),
        (LONG | {"mjd": [1, 2]}, {}, "'mjd' has 2 rows"),
        (LONG | {"object_id": [1, 2]}, {}, "'object_id' has 2 rows"),
        (LISTS | {"mjd": [[1, 2], [1, 2, 3]]}, {}, "row 0 has 2 entries in 'mjd' but 3"),
        (pa.table(LONG | {"object_id": [1, None, 1, 1, 1]}), {}, "missing in 1 of 5"),
        (LONG | {"object_id": [1, np.nan, 1, 1, 1]}, {}, "missing in 1 of 5"),
        (LONG | {"object_id": np.full(5, 1e18)}, {}, "every digit"),
        ({"ogle_id": [1, 2], "t": [1, 2], "mag": [1, 2]}, {}, "'ogle_id' may name the objects"),
        ({"jd": np.float32([2459000]), "mag": np.ones(1)}, {}, "rounds them to 6 hours"),
        ({"t": [1], "mag": np.array(["17 mag"])}, {}, "'17 mag', which is not a number"),
        (np.ones((3, 3)), {}, "does not say which values are times"),
        ([([1], [2], [3])], {}, "does not say which values are times"),
        ([LONG, {"t": [1]}], {}, "entry 1: no column"),
        ("curves.csv", {}, "lcaccel.read"),
        (None, {}, "NoneType"),
        (pl.LazyFrame(LONG), {}, "collect"),
        (LightCurves([1], mag=[1]), {"mag": "m"}, "no columns to name"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(batch, keywords, message):
    with pytest.raises(InputError, match=message):
        as_curves(batch, **keywords)


def test_every_function_takes_a_container():
    time = np.linspace(0, 200, 100)
    flux = lcaccel.magnification(time, 90, 20, 0.1)
    table = pl.DataFrame({"id": [5] * 100, "when": time, "flux": flux})
    curves = LightCurves(time, flux=flux, ids=[5])
    for function, take in [
        (lcaccel.classify, lambda result: result["probability"]),
        (lcaccel.fit, lambda result: result["t_E"]),
        (lcaccel.features, lambda result: result["x1"]),
        (lcaccel.periodogram, lambda result: result.power[0]),
    ]:
        np.testing.assert_array_equal(take(function(table, time="when")), take(function(curves)))


def test_mappings_load_no_heavy_library():
    script = """
import sys, numpy as np
from lcaccel import as_curves
as_curves({"id": ["a", "b", "a"], "t": [1, 2, 3], "mag": np.ones(3), "band": list("grg")})
as_curves([{"t": [1], "flux": [2]}] * 2)
as_curves({"objectId": "a", "candidate": {"jd": 1, "magpsf": 19, "isdiffpos": "t", "fid": 1}})
print({"pandas", "astropy", "pyarrow", "matplotlib", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_dates_as_text_may_have_nanoseconds():
    dates = ["2020-06-04 12:00:00.000000001", "2020-06-05 00:00:00.000000001"]
    assert as_curves({"date": dates, "mag": [18.0, 18.1]}).time == pytest.approx([59004.5, 59005])
