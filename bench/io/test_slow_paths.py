"""Awkward forms of input, against the quickest form of the same curves. All on one thread."""

import lcaccel
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from lcaccel.batch import classify_files

from bench.io.fields import POINTS, long_table


def classify(batch):
    return lcaccel.classify(batch, threads=1)["probability"]


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("LCACCEL_NUM_THREADS", "1")
    before = pa.cpu_count()
    pa.set_cpu_count(1)
    yield
    pa.set_cpu_count(before)


def test_a_list_of_data_frames(race):

    table = long_table(5000).to_pandas().drop(columns="object_id")
    frames = [table[i : i + POINTS].copy() for i in range(0, len(table), POINTS)]
    arrays = [{name: frame[name].to_numpy() for name in frame} for frame in frames]
    np.testing.assert_array_equal(classify(frames), classify(arrays))
    race(lambda: classify(frames), lambda: classify(arrays), target=1 / 3, per=len(frames))


@pytest.mark.parametrize("ids", ["integers", "strings"])
def test_a_data_frame_in_order_of_time(race, ids):
    table = long_table(20_000, ids=ids, bands=["g", "r"])
    grouped, by_time = table.to_pandas(), table.sort_by("mjd").to_pandas()
    np.testing.assert_array_equal(np.sort(classify(by_time)), np.sort(classify(grouped)))
    race(lambda: classify(by_time), lambda: classify(grouped), target=1 / 3, per=20_000)


def test_a_table_of_ztf_alerts(race):
    table = long_table(20_000, bands=["g", "r"])
    rows, flux = len(table), 10 ** (-0.4 * table["mag"].to_numpy()) - 10 ** (-0.4 * 18.2)
    points = pa.table(
        {
            "jd": table["mjd"].to_numpy() + 2400000.5,
            "fid": np.where(table["band"].to_numpy() == "g", 1, 2).astype(np.int32),
            "magpsf": -2.5 * np.log10(np.abs(flux)),
            "sigmapsf": np.full(rows, 0.1, np.float32),
            "isdiffpos": pa.array(np.where(flux > 0, "t", "f")),
            "magnr": np.full(rows, 18.2, np.float32),
        }
    )
    points, is_newest = (
        points.to_struct_array().combine_chunks(),
        np.arange(rows) % POINTS == POINTS - 1,
    )
    history = pa.ListArray.from_arrays(np.arange(20_001) * (POINTS - 1), points.filter(~is_newest))
    names = table["object_id"].filter(is_newest).cast("string")
    alerts = pa.table(
        {"objectId": names, "candidate": points.filter(is_newest), "prv_candidates": history}
    )
    assert (classify(alerts)[::1000] > 0.7).mean() > 0.9
    race(lambda: classify(alerts), lambda: classify(table), target=1 / 3, per=20_000)


def test_parquet_in_order_of_time(race, tmp_path):
    table = long_table(200_000)
    for name, rows in {"grouped": table, "by_time": table.sort_by("mjd")}.items():
        pq.write_table(rows, tmp_path / f"{name}.parquet", use_dictionary=False)
    del table, rows

    def run(name):
        return lambda: classify_files(tmp_path / f"{name}.parquet", tmp_path / "out.parquet").counts

    assert run("by_time")() == run("grouped")()
    race(run("by_time"), run("grouped"), target=1 / 3, per=200_000, rounds=2)


def test_csv_files_with_ids(race, tmp_path):
    table = long_table(10_000)
    for name, rows in {"with": table, "without": table.drop_columns("object_id")}.items():
        (tmp_path / name).mkdir()
        for i in range(10_000):
            pyarrow.csv.write_csv(rows[i * POINTS : (i + 1) * POINTS], tmp_path / name / f"{i}.csv")

    def run(name):
        return lambda: classify_files(tmp_path / name, tmp_path / "out.parquet").counts

    assert run("with")() == run("without")()
    race(run("with"), run("without"), target=1 / 3, per=10_000, rounds=2)


def test_small_fits_files(race, tmp_path):
    rows = long_table(500).drop_columns("object_id").to_pandas().to_records(index=False)
    paths = [tmp_path / f"{i:03}.fits" for i in range(500)]
    for i, path in enumerate(paths):
        fits.writeto(path, rows[i * POINTS : (i + 1) * POINTS])
    np.testing.assert_array_equal(lcaccel.read(tmp_path).value, rows["mag"])
    race(
        lambda: lcaccel.read(tmp_path),
        lambda: list(map(fits.getdata, paths)),
        target=1 / 1.3,
        per=500,
    )
