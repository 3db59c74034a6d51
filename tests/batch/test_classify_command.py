"""`lcaccel classify` gives what one call on all the rows gives, however they are stored."""

import os
import subprocess
import sys
from pathlib import Path

import lcaccel
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from lcaccel import Results, arrow
from lcaccel.batch import hashing, schedule, segments
from lcaccel.cli import main
from lcaccel.io.files import parquet, stream, text
from lcaccel.results.files import recorded_inputs

from tests.batch.field import assert_same, field


@pytest.fixture(autouse=True)
def in_small_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parquet, "CHUNK_POINTS", 700)
    monkeypatch.setattr(schedule, "TASK_BYTES", 5000)
    monkeypatch.setattr(schedule, "_HASHES_AT_ONCE", 16)
    monkeypatch.setattr(text, "BLOCK_BYTES", 40_000)
    monkeypatch.setattr(stream, "SMALL_FILE", 10_000)


def classify(*words, status=0):
    assert main(["classify", *words, "-o", "out.parquet"]) == status
    return Results.read("out.parquet")


ORDERS = {
    "grouped": lambda table: table,
    "by time": lambda table: table.sort_by("mjd"),
    "by band": lambda table: table.sort_by("band"),
    "shuffled": lambda table: table.take(np.random.default_rng(0).permutation(len(table))),
    "one stray row": lambda table: pa.concat_tables([table[:250], table[251:], table[250:251]]),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("rows", "id_type"), [(230, "int64"), (690, "string"), (5000, "int64")])
def test_row_groups_and_row_order_change_nothing(order, rows, id_type):
    table = field()
    table = table.set_column(0, "object_id", table["object_id"].cast(id_type))
    stored = ORDERS[order](table)
    pq.write_table(stored, "in.parquet", row_group_size=rows)
    found = classify("in.parquet")
    assert found["id"].tolist() == list(dict.fromkeys(stored["object_id"].to_pylist()))
    expected = lcaccel.classify(table)
    assert_same(found[np.argsort(found["id"])], expected[np.argsort(expected["id"])])
    assert sorted(os.listdir()) == ["in.parquet", "out.parquet"]


def test_objects_span_files_of_different_formats():
    table = field()
    table = table.set_column(3, "mag", table["mag"].cast("float64"))
    table = table.set_column(4, "mag_err", table["mag_err"].cast("float64"))
    pyarrow.csv.write_csv(table[:2500], "a.csv")
    pq.write_table(table[2500:], "b.parquet")
    assert_same(classify("."), lcaccel.classify(table))
    assert_same(classify("."), lcaccel.classify(table))  # Now the folder holds the output too.


def test_a_neighbour_of_another_kind_changes_no_result():
    table = field(stars=6).to_pandas()
    for i, (_, star) in enumerate(table.groupby("object_id", sort=False)):
        star = star.assign(flux=10 ** (-0.4 * star["mag"])).drop(columns="object_id")
        star.drop(columns=["mag", "mag_err"] if i % 2 else "flux").to_csv(f"s{i}.csv", index=False)
    pq.write_table(field(stars=1), "z.parquet")
    found = classify(".")
    assert found["id"].tolist() == [*(f"s{i}" for i in range(6)), str(2**62)]
    for i in range(6):
        assert_same(found[[i]], lcaccel.classify(lcaccel.read(f"s{i}.csv")))


def test_unnamed_rows_are_numbered_through_the_file():
    table = (
        field()
        .group_by("object_id", use_threads=False)
        .aggregate([("mjd", "list"), ("mag", "list")])
    )
    table = table.select(["mjd_list", "mag_list"]).rename_columns(["mjd", "mag"])
    pq.write_table(table, "in.parquet", row_group_size=4)
    assert_same(classify("in.parquet"), lcaccel.classify(table))


def test_no_objects_give_all_the_columns():
    pq.write_table(field()[:0], "in.parquet")
    assert_same(classify("in.parquet"), lcaccel.classify(field()[:0]))


def test_it_says_what_it_used_and_dropped(capsys):
    Path("s.csv").write_text("hjd,mag,err\n1,17,0.1\n2,99.99,0.1\n3,17,-1\n")
    assert main(["classify", "s.csv"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[1].split()[:3] == ["s", "nan", "unusable"]
    assert "1 file: time=hjd mag=mag error=err\n1 row used, 2 dropped" in err


def test_results_record_the_version_and_the_model():
    Path("s.dat").write_text("1 500 3\n")
    meta = classify("s.dat", "--flux", "2", "--model", "belokurov03").meta
    assert (meta["version"], meta["model"]) == (lcaccel.__version__, "belokurov03")
    assert meta["model_digest"] == lcaccel.models.load("belokurov03").digest


def test_bad_files_are_listed_and_the_rest_are_scored(capsys):
    for name, content in {
        "a.dat": "1 17 0.1",
        "b.dat": "1 900 30",
        "c.dat": "1 17 0.1",
        "d.parquet": "junk" * 5000,
        "e_I.dat": "2450001 17 0.1",
        "e_V.dat": "1 17 0.1",
    }.items():
        Path(name).write_text(content + "\n")
    found = classify(".", status=1)
    assert (found["id"].tolist(), found["n_points"].tolist()) == (["a", "c", "e"], [1, 1, 0])
    failed = [
        line.split(": ")[1] for line in capsys.readouterr().err.splitlines() if "failed:" in line
    ]
    assert (failed, found.meta["failures"]) == (["./b.dat", "./d.parquet", "object e"], "3")


@pytest.mark.parametrize("words", ["a.csv -o a.csv", ". -o a.csv", "-o a.csv b.csv"])
def test_light_curves_are_never_overwritten(words, capsys):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("t,mag\n1,17\n")
    assert main(["classify", *words.split()]) == 1
    assert "choose another name" in capsys.readouterr().err
    assert Path("a.csv").read_text() == "t,mag\n1,17\n"


def test_light_curves_that_lcaccel_wrote_are_not_overwritten_either():
    for name in ("a.parquet", "b.parquet"):
        Results.from_arrow(field()).write(name)
    assert main(["classify", ".", "-o", "a.parquet"]) == 1
    assert "mag" in Results.read("a.parquet")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "ecsv", "fits"])
def test_a_command_replaces_only_what_it_wrote(suffix, capsys):
    Path("s.dat").write_text("1 17 0.1\n")
    out = f"out.{suffix}"
    commands = [
        ["classify", "s.dat", "-o", out],
        ["simulate", "--count", "2", "-o", out],
        ["simulate", "--count", "2", "-o", "other.csv", "--truth", out],
    ]
    Path(out).write_text("thing,t,mag\n1,2,3\n1,2\n")  # Light curves that cannot be read.
    for words in commands:
        before = Path(out).read_bytes()
        assert (main(words), Path(out).read_bytes()) == (1, before)
        assert "--overwrite" in capsys.readouterr().err
        assert (main([*words, "--overwrite"]), main(words)) == (0, 0)
    assert main(["classify", out, "-o", out, "--overwrite"]) == 1


def test_an_input_that_is_replaced_ends_the_run(monkeypatch, capsys):
    pq.write_table(field(), "in.parquet", row_group_size=600)

    def replacing(sources, *arguments):
        if sources[0].row_groups.start == 3:
            pq.write_table(field(seed=1), "new.parquet", row_group_size=600)
            os.replace("new.parquet", "in.parquet")
        return segments.score_sources(sources, *arguments)

    monkeypatch.setattr(schedule, "score_sources", replacing)
    assert main(["classify", "in.parquet", "-o", "out.parquet", "--threads", "1"]) == 1
    assert "in.parquet changed during the run" in capsys.readouterr().err
    assert not os.path.exists("out.parquet")


@pytest.mark.parametrize("order", ["grouped", "shuffled"])
def test_python_streams_any_function_with_the_objects_properties(order):
    table = field()
    number = table["object_id"].to_numpy() % 64
    table = table.append_column("ra", [number * 1.0]).append_column("dec", [number * -1.0])
    table = ORDERS[order](table.append_column("note", [number.astype(str)]))
    pq.write_table(table, "in.parquet", row_group_size=500)
    outcome = lcaccel.batch.classify_files("in.parquet", "out.csv", keep="note")
    assert (outcome.counts["microlensing"], outcome.account.used, outcome.failures) == (4, 4800, [])
    assert recorded_inputs("out.csv", Results.read("out.csv").meta) == (
        [os.path.abspath("in.parquet")],
        {"keep": "note"},
    )
    pieces = []
    lcaccel.batch.map_files(lcaccel.classify, "in.parquet", pieces.append, settings="", keep="note")
    assert_same(pieces[0], lcaccel.classify(table, keep="note"))


def test_describe_scores_nothing(capsys):
    Path("s.csv").write_text("hjd,mag,catflags,sky\n1,17,0,5\n2,17,1,5\n")
    assert main(["classify", "s.csv", "--describe", "-o", "out.csv"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "1 file: time=hjd mag=mag error=(none) flags=catflags (ZTF release); ignored 'sky'",
        "1 row used, 1 dropped (1 flagged)",
    ]
    assert os.listdir() == ["s.csv"]


class TestResuming:
    @pytest.fixture
    def tasks(self, monkeypatch):
        """Interrupt a run at its fifth task, then list the first row group of each task run."""
        pq.write_table(field(), "in.parquet", row_group_size=600)
        lcaccel.models.save(lcaccel.models.load("belokurov03"), "model.npz")
        begun = []

        def watched(sources, *arguments):
            begun.append(sources[0].row_groups.start)
            if begun == [0, 1, 2, 3, 4] and not os.path.exists("stopped"):
                Path("stopped").touch()
                raise KeyboardInterrupt
            return segments.score_sources(sources, *arguments)

        monkeypatch.setattr(schedule, "score_sources", watched)
        assert main(["classify", *self.WORDS, "-o", "out.parquet"]) == 130
        assert not os.path.exists("out.parquet")
        begun.clear()
        return begun

    WORDS = ("in.parquet", "--threads", "1", "--model", "model.npz")

    def test_finished_parts_are_not_repeated(self, tasks):
        assert_same(classify(*self.WORDS), lcaccel.classify(field(), "belokurov03"))
        assert tasks == [4, 5, 6, 7]

    def test_a_changed_input_is_read_again(self, tasks):
        pq.write_table(field(seed=1), "in.parquet", row_group_size=600)
        assert_same(classify(*self.WORDS), lcaccel.classify(field(seed=1), "belokurov03"))

    def test_a_changed_model_file_reuses_nothing(self, tasks):
        lcaccel.models.save(lcaccel.models.load("default"), "model.npz")
        assert_same(classify(*self.WORDS), lcaccel.classify(field()))

    def test_other_columns_reuse_nothing(self, tasks):
        expected = lcaccel.classify(field(), "belokurov03", band=False)
        assert_same(classify(*self.WORDS, "--no-band"), expected)


def test_a_cluster_gives_the_serial_results(cluster):
    table = ORDERS["by band"](field())
    for part in range(4):
        pq.write_table(table[part * 1200 : (part + 1) * 1200], f"{part}.parquet")
    before = cluster.scheduler.n_tasks
    found = classify("?.parquet", "--scheduler", cluster.scheduler_address)
    assert_same(found, lcaccel.classify(table))
    assert cluster.scheduler.n_tasks >= before + 4


def test_hashes_depend_on_the_text_alone_and_do_not_collide():
    numbers = arrow.from_numpy(np.arange(200_000) * 1000)
    hashes = hashing.hash_ids(numbers)
    assert len(np.unique(hashes >> np.uint64(1))) == len(numbers)
    assert hashing.hash_ids(pa.array(["7000", "x" * 500]))[0] == hashes[7]
    for ends in (pa.array([-(2**63), -1, 0]), pa.array([2**64 - 1, 2**63, 5], pa.uint64())):
        assert hashing.hash_ids(ends).tolist() == hashing.hash_ids(ends.cast("string")).tolist()


def test_the_command_loads_no_library_that_it_does_not_need():
    pq.write_table(field(), "in.parquet")
    Path("s.csv").write_text("id,t,mag,band\na,1,17,g\na,2,>18,g\n")
    script = """
import sys
from lcaccel.cli import main
main(["classify", "in.parquet", "s.csv", "-o", "out.parquet"])
main(["classify", "in.parquet", "-o", "out.csv"])
print({"pandas", "astropy", "matplotlib", "torch", "dask"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("order", ["grouped", "shuffled"])
def test_a_column_of_priors_and_the_share_of_variables(order):
    table = field()
    table = ORDERS[order](
        table.append_column("p0", [(table["object_id"].to_numpy() % 64 + 1) / 100])
    )
    pq.write_table(table, "in.parquet", row_group_size=500)
    found = classify("in.parquet", "--prior", "p0", "--variable-share", "0.01")
    expected = lcaccel.classify(table, prior="p0", variable_share=0.01)
    assert_same(found, expected)
    assert dict(expected.meta).items() <= dict(found.meta).items()
