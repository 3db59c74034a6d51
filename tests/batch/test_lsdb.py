"""A real HATS catalogue, through LSDB and through the command line."""

import lcaccel
import lsdb
import nested_pandas
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from lcaccel import InputError
from lcaccel.batch import classify_rows
from lcaccel.cli import main

from tests.batch.field import assert_same, field


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    points = field().to_pandas().set_index("object_id")
    ids = points.index.unique()
    # Stars come in pairs at one position, so that the catalogue's index is not unique.
    place = np.arange(len(ids)) // 2
    stars = nested_pandas.NestedFrame({"ra": 270 + 0.1 * place, "dec": 0.1 * place - 30}, index=ids)
    stars = stars.join_nested(points, "lc").reset_index()
    path = tmp_path_factory.mktemp("hats") / "stars"
    made = lsdb.from_dataframe(
        stars, lowest_order=6, highest_order=6, margin_threshold=600, catalog_name="stars"
    )
    made.write_catalog(path)
    return path


@pytest.fixture(scope="module")
def serial():
    results = lcaccel.classify(field())
    return results[np.argsort(results["id"])]


def test_map_partitions_on_a_cluster_gives_the_serial_results(catalogue, cluster, serial):
    catalog = lsdb.open_catalog(catalogue)
    with Client(cluster):
        found = catalog.map_partitions(classify_rows).compute().sort_values("object_id")
    assert catalog.npartitions > 2
    assert not found.index.is_unique
    assert list(found.columns) == ["object_id", "ra", "dec", *serial.columns[1:]]
    for name in serial.columns:
        np.testing.assert_array_equal(found["object_id" if name == "id" else name], serial[name])


def test_the_result_can_be_queried_before_it_is_computed(catalogue, serial):
    scored = lsdb.open_catalog(catalogue).map_partitions(classify_rows)
    found = scored.query("verdict == 'microlensing'").compute()
    assert sorted(found["object_id"]) == serial[serial["verdict"] == "microlensing"]["id"].tolist()
    assert len(found) > 0


def test_the_command_reads_the_partitions_and_not_the_margin(catalogue, serial, tmp_path):
    assert list(catalogue.glob("*arcs/**/Npix*.parquet"))
    assert main(["classify", str(catalogue), "-o", str(tmp_path / "out.parquet")]) == 0
    found = lcaccel.Results.read(tmp_path / "out.parquet")
    assert_same(found[np.argsort(found["id"])][list(serial.columns)], serial)
    assert found["ra"].min() == 270


def test_a_lazy_catalogue_is_refused_with_the_line_to_use(catalogue):
    with pytest.raises(InputError, match="map_partitions"):
        lcaccel.classify(lsdb.open_catalog(catalogue))


def test_rows_with_one_id_stay_apart_and_no_column_is_lost():
    frame = pd.DataFrame(
        {"id": [1, 1], "status": ["x", "y"], "t": [[1, 2], [3]], "mag": [[9, 9], [9]]}
    )
    found = classify_rows(frame)
    assert (found["n_points"].tolist(), found["status_input"].tolist()) == ([2, 1], ["x", "y"])
    assert list(classify_rows(frame[:0]).columns) == list(found.columns)


def test_rows_may_have_their_own_priors():
    frame = pd.DataFrame({"prior": [0.1, 0.2], "t": [range(9)] * 2, "mag": [[9] * 9] * 2})
    found = classify_rows(frame.assign(t=frame["t"].map(list)), prior="prior")
    assert found["prior"].tolist() == pytest.approx([0.1, 0.2])
