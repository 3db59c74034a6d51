import argparse
import logging
import os
import pty
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from lcaccel import InputError
from lcaccel.batch import runner
from lcaccel.batch.runner import Job, Task, stop_if_cancelled
from lcaccel.cli import _batch
from lcaccel.results import Results

from tests.batch.searches import count_words

SCRIPT = """
import argparse, sys
from lcaccel.cli import _batch
from tests.batch.searches import count_words
args = argparse.Namespace(output="out.csv", scheduler=None)
sys.exit(_batch.run_files(args, count_words, ["a", "b", "c"], settings="one"))
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for count, name in enumerate("abc", 1):
        Path(name).write_text("word " * count)


def run(output="out.csv", settings="one", scheduler=None, paths="abc"):
    args = argparse.Namespace(output=output, scheduler=scheduler)
    return _batch.run_files(args, count_words, list(paths), settings=settings)


def run_apart(**options):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return subprocess.run([sys.executable, "-c", SCRIPT], env=environment, **options).returncode


def calls():
    log = Path("calls.log")
    names = "".join(log.read_text().split())
    log.unlink()
    return names


def words():
    results = Results.read("out.csv")
    return dict(zip(results["file"], results["words"], strict=True))


def test_results_follow_the_files_and_leave_nothing_behind():
    assert run() == 0
    assert words() == {"a": 1, "b": 2, "c": 3}
    assert Results.read("out.csv").meta["model"] == "counter"
    assert sorted(os.listdir()) == ["a", "b", "c", "calls.log", "out.csv"]


def test_without_an_output_a_table_is_printed(capsys):
    assert run(output=None) == 0
    assert capsys.readouterr().out.split() == ["file", "words", "a", "1", "b", "2", "c", "3"]


def test_a_corrupt_file_is_listed_and_alone_is_retried(capsys):
    Path("b").write_text("corrupt")
    assert run() == 1
    assert "failed: b: it is corrupt" in capsys.readouterr().err
    assert (words(), calls()) == ({"a": 1, "c": 3}, "abc")
    Path("b").write_text("mended")
    assert run() == 0
    assert (words(), calls()) == ({"a": 1, "b": 1, "c": 3}, "b")


def test_when_everything_fails_the_old_output_stays():
    run()
    Path("a").write_text("corrupt")
    assert run(paths="a") == 1
    assert len(words()) == 3


def test_a_killed_run_resumes():
    Path("c.once").write_text("kill")
    assert run_apart() == -9
    assert (calls(), Path("out.csv").exists()) == ("abc", False)
    assert run() == 0
    assert (words(), calls()) == ({"a": 1, "b": 2, "c": 3}, "c")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
class TestFullDisk:
    @pytest.fixture(autouse=True)
    def stopped_at_c(self, files):
        Path("c.once").write_text("full")
        with pytest.raises(OSError, match="No space left"):
            run()
        calls()

    def test_finished_work_is_kept(self):
        assert run() == 0
        assert calls() == "c"

    def test_work_that_a_power_cut_damaged_is_done_again(self):
        next(Path().glob(".*.work/*/results")).write_bytes(b"")
        assert run() == 0
        assert (words(), len(calls())) == ({"a": 1, "b": 2, "c": 3}, 2)

    def test_other_settings_reuse_nothing(self):
        run(settings="two")
        assert calls() == "abc"

    def test_a_changed_file_is_read_again_even_with_its_old_size_and_date(self):
        before = os.stat("b")
        Path("b").write_text("x" * before.st_size)
        os.utime("b", ns=(before.st_atime_ns, before.st_mtime_ns))
        run()
        assert (words()["b"], calls()) == (1, "bc")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_output_is_never_an_input(link):
    link("a", "out.csv")
    with pytest.raises(InputError, match="also an input"):
        run()
    assert Path("a").read_text() == "word "


def test_the_output_never_replaces_an_image():
    fits.writeto("image.fits", np.ones((2, 2)))
    with pytest.raises(InputError, match="holds other data"):
        run("image.fits")
    assert (run("out.fits"), run("out.fits")) == (0, 0)


def test_an_interrupt_stops_the_tasks_that_are_running():
    def slow(folder):
        for _ in range(1000):
            stop_if_cancelled()
            time.sleep(0.01)
        Path("ran to its end").touch()

    def interrupted(folder):
        raise KeyboardInterrupt

    with Job("out.csv", "", side_by_side=2) as job, pytest.raises(KeyboardInterrupt):
        job.run([Task("a", slow, "a"), Task("b", interrupted, "b")])
    assert not Path("ran to its end").exists()


def test_two_runs_cannot_share_an_output():
    with Job("out.csv", ""), pytest.raises(InputError, match="another run"):
        run()


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    assert run_apart(stderr=theirs) == 0
    assert b"0/3" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_a_cluster_outlives_a_killed_worker_and_lists_a_corrupt_file(cluster, capsys):
    Path("a.once").write_text("kill")
    Path("b").write_text("corrupt")
    assert run(scheduler=cluster.scheduler_address) == 1
    assert "failed: b: it is corrupt" in capsys.readouterr().err
    assert words() == {"a": 1, "c": 3}
    assert calls().count("a") == 2


def test_a_cluster_without_workers_is_announced_and_a_dead_one_ends_the_run(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(runner, "_WATCH_SECONDS", 0.1)
    address = {"host": "127.0.0.1", "dashboard_address": None}
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, scheduler_kwargs=options, **address) as empty:
        said = []

        def close_it(message, *_):
            said.append(message)
            empty.close()

        monkeypatch.setattr(logging.getLogger("lcaccel"), "warning", close_it)
        with pytest.raises(ConnectionError, match="has gone"):
            run(scheduler=empty.scheduler_address)
    assert "has no worker" in said[0]
