"""Results in memory and on disk."""

import csv
import os
import pickle
import weakref
from pathlib import Path

import lcaccel
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from lcaccel import InputError, Results
from lcaccel.paths import atomic_path

SUFFIXES = [".parquet", ".csv", ".ecsv", ".fits"]
TEXT_IDS = ["007", "=1+1", "'a", 'é, "b"\nc', "-5", "@x", " +1", "# 100%", "NA", "a "]


def results(ids):
    count = len(ids)
    columns = {
        "id": ids,
        "probability": np.resize([0.75, np.nan], count).astype(np.float32),
        "t0": np.resize([2459000.123456789, np.nan], count),
        "verdict": lambda: np.resize(["microlensing", "unusable"], count),
        "other_class": np.resize([""], count),
        "ongoing": np.resize([True, False], count),
        "n_points": np.arange(count),
    }
    return Results(columns, {"version": "0.1", "model": "default"})


def assert_same(found, expected):
    assert found.columns == expected.columns
    for name in expected.columns:
        np.testing.assert_equal(found[name].tolist(), expected[name].tolist())


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "ids",
    [
        np.array([2**63 - 1, -5]),
        np.array([2**64 - 1, 3], np.uint64),
        np.array(TEXT_IDS, object),
        np.array([], int),
    ],
)
def test_files_hold_everything(tmp_path, suffix, ids):
    if suffix == ".ecsv" and ids.dtype == object:  # The format has no blanks around a cell.
        ids = np.array([name.strip() for name in ids])
    results(ids).write(tmp_path / f"r{suffix}")
    found = Results.read(tmp_path / f"r{suffix}")
    assert_same(found, results(ids))
    if len(ids) or suffix != ".csv":
        assert dict(found.meta) == {"version": "0.1", "model": "default"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_files_of_format_1_still_open(suffix):
    found = Results.read(Path(__file__).with_name("stored") / f"format1{suffix}")
    assert_same(found, results(np.array(TEXT_IDS[:4])))
    assert found.meta["model"] == "default"


def test_a_later_format_is_refused(tmp_path):
    table = results(np.arange(2)).to_arrow().replace_schema_metadata({"lcaccel_format": "2"})
    pq.write_table(table, tmp_path / "r.parquet")
    with pytest.raises(InputError, match=r"format 2.*upgrade"):
        Results.read(tmp_path / "r.parquet")


def test_no_cell_of_a_csv_file_is_a_formula(tmp_path):
    results(np.array(TEXT_IDS)).write(tmp_path / "r.csv")
    with open(tmp_path / "r.csv", newline="", encoding="utf-8") as file:
        ids = [row["id"] for row in csv.DictReader(file)]
    assert ids[:2] == ["007", "'=1+1"]
    assert not any(name.lstrip().startswith(tuple("=+-@")) for name in ids)


def test_exports_and_selections():
    table = results(np.array([2**63 - 1, 7]))
    for export in (table.to_pandas(), table.to_astropy(), pl.DataFrame(table)):
        assert list(export["id"]) == [2**63 - 1, 7]
        assert list(export["verdict"]) == ["microlensing", "unusable"]
    assert table.to_pandas().attrs["model"] == table.to_astropy().meta["model"] == "default"
    assert table[table["probability"] > 0.5]["id"].tolist() == [2**63 - 1]
    assert table[1]["verdict"] == "unusable"
    assert_same(pickle.loads(pickle.dumps(table)), table)
    assert f"{2**63 - 1}         0.75  2459000.123" in repr(table)
    with pytest.raises(ValueError, match="read-only"):
        table["id"][0] = 1


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with atomic_path(tmp_path / "r.csv") as temporary:
            temporary.write_text("half")
            raise OSError("the disk is full")

    (tmp_path / "r.csv").write_text("old")
    with pytest.raises(OSError, match="full"):
        write_half()
    assert (os.listdir(tmp_path), (tmp_path / "r.csv").read_text()) == (["r.csv"], "old")


def test_results_neither_keep_nor_follow_their_input():
    ids, flux = np.array([7, 8]), np.ones((2, 9))
    results = lcaccel.classify(lcaccel.LightCurves(np.arange(9.0), flux=flux, ids=ids))
    ids[0], alive = 0, weakref.ref(flux)
    del flux
    assert (alive(), results["id"].tolist()) == (None, [7, 8])


@pytest.mark.parametrize("frequency", [None, [0.3, 0.1, 0.2]])
def test_spectra_and_correlations_can_be_pickled(frequency):
    curves = lcaccel.LightCurves(np.arange(9.0), flux=np.arange(18.0).reshape(2, 9) ** 2)
    spectra = lcaccel.periodogram(curves, frequency)
    for own in (spectra.power, spectra.frequency, lcaccel.reversal_correlation(curves)):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(own)), own)


def test_a_csv_file_without_rows_keeps_usable_types():
    lcaccel.classify([]).write("none.csv")
    results = Results.read("none.csv")
    assert len(results[(results["probability"] > 0.5) & (results["verdict"] == "review")]) == 0
