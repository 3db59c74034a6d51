import shutil

import numpy as np
from lcaccel import Results
from lcaccel.cli import main
from lcaccel.trails.demo import write_demo_image


def test_the_cluster_finds_the_serial_bursts(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo_image("a.fits", seed=0)
    shutil.copy("a.fits", "b.fits")
    words = ["trails", "a.fits", "b.fits", "--threads", "1", "-o"]
    before = cluster.scheduler.n_tasks
    assert main([*words, "serial.parquet"]) == 0
    assert main([*words, "cluster.parquet", "--scheduler", cluster.scheduler_address]) == 0
    serial, found = Results.read("serial.parquet"), Results.read("cluster.parquet")
    assert (set(found["file"]), cluster.scheduler.n_tasks) == ({"a.fits", "b.fits"}, before + 2)
    for name in serial.columns:
        np.testing.assert_array_equal(found[name], serial[name])
