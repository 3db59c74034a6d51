import os
import sys

import pytest


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A Dask cluster of two worker processes on this machine."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("dask"),
        env={"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    ) as cluster:
        yield cluster
