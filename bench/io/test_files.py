"""`lcaccel classify` on files, against the time it takes merely to read them."""

import subprocess
import sys

import lcaccel
import numpy as np
import pyarrow.parquet as pq
import pytest
from lcaccel import as_curves
from lcaccel.cli import main

from bench.io.fields import POINTS, write_parquet


@pytest.mark.parametrize("bands", [None, ["g", "r"]], ids=["one-band", "two-bands"])
def test_parquet_to_parquet(race, tmp_path, bands):
    objects, source, output = 200_000, tmp_path / "in.parquet", tmp_path / "out.parquet"
    write_parquet(source, objects, bands=bands)
    curves = as_curves(pq.read_table(source))

    def ours():
        assert main(["classify", str(source), "-o", str(output)]) == 0

    def read_and_classify():
        pq.read_table(source)
        return lcaccel.classify(curves)["probability"]

    ours()
    np.testing.assert_array_equal(lcaccel.Results.read(output)["probability"], read_and_classify())
    race(ours, read_and_classify, target=1 / 1.5, per=objects, rounds=3)


@pytest.fixture(scope="module", params=[150, 640], ids="{}-rows".format)
def ogle_folder(request, tmp_path_factory):
    rng = np.random.default_rng(0)
    folder, rows = tmp_path_factory.mktemp("ogle"), request.param
    texts = [
        "".join(
            f"{t:.5f} {m:.3f} 0.020\n"
            for t, m in zip(
                np.sort(rng.uniform(2100, 4900, rows)), rng.normal(17, 0.02, rows), strict=True
            )
        )
        for _ in range(100)
    ]
    for i in range(10_000):
        (folder / f"OGLE-BLG-{i:05}.dat").write_text(texts[i % 100])
    yield folder
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.parametrize("job", ["read", "classify"])
def test_ogle_files(race, ogle_folder, tmp_path, job):
    paths = sorted(ogle_folder.iterdir())
    np.testing.assert_array_equal(lcaccel.read(paths[7]).value, np.loadtxt(paths[7])[:, 1])

    def ours():
        if job == "read":
            assert len(lcaccel.read(ogle_folder)) == len(paths)
        else:
            assert main(["classify", str(ogle_folder), "-o", str(tmp_path / "out.parquet")]) == 0

    race(ours, lambda: [np.loadtxt(path) for path in paths], target=3, per=len(paths), rounds=3)


def test_ten_times_the_objects(race, benchmark, tmp_path, capsys):
    """The whole command, in its own process, on 10 and on 100 million points."""
    peak = {}

    def command(objects):
        source = tmp_path / f"{objects}.parquet"
        write_parquet(source, objects)
        # A child's peak memory starts at its parent's, so a small process stands in between.
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        words = ["-m", "lcaccel.cli", "classify", source, "-o", tmp_path / "out.parquet"]

        def run():
            used = subprocess.check_output([sys.executable, "-c", script, sys.executable, *words])
            peak[objects] = max(
                peak.get(objects, 0), int(used) / 1024 ** (1 + (sys.platform == "darwin"))
            )

        return run

    race(command(1_000_000), command(100_000), target=10 / 11, per=10**6, peer_per=10**5, rounds=2)
    assert pq.read_metadata(tmp_path / "out.parquet").num_rows == 1_000_000
    for path in tmp_path.iterdir():
        path.unlink()
    benchmark.extra_info["peak_megabytes"] = peak
    with capsys.disabled():
        for objects, megabytes in peak.items():
            print(f"\npeak memory for {objects * POINTS:,} points: {megabytes:.0f} MB")
    assert peak[1_000_000] < 1.2 * peak[100_000]
