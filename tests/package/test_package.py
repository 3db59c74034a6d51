"""Imports, instruction sets, threads and the small commands."""

import os
import subprocess
import sys
from pathlib import Path

import lcaccel
import pytest
from lcaccel.cli import COMMANDS, main
from lcaccel.native import ISA, ISAS
from lcaccel.threads import thread_count

ROOT = Path(__file__).parents[2]


def test_classifying_arrays_loads_no_heavy_library():
    program = (
        "import sys, lcaccel\n"
        "lcaccel.classify(lcaccel.LightCurves(range(9), flux=range(9)))['verdict']\n"
        "lcaccel.classify({'time': [1, 2], 'mag': [3, 4]})\n"
        "print(*{'torch', 'astropy', 'pandas', 'matplotlib', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_every_public_name_resolves():
    assert {"classify", "read", "trails"} <= set(dir(lcaccel))
    assert all(hasattr(lcaccel, name) for name in dir(lcaccel))


@pytest.mark.parametrize("isa", [isa for isa in ISAS if isa != ISA])
def test_the_other_instruction_sets(isa):
    tests = [
        "tests/kernels",
        *(
            f"tests/search/test_{n}.py"
            for n in ("hard_inputs", "fuzz", "models", "frozen_features")
        ),
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", *tests, "-k", "not children and not beside_torch"],
        cwd=ROOT,
        env=os.environ | {"LCACCEL_ISA": isa},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_where_the_number_of_threads_comes_from(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    monkeypatch.setenv("LCACCEL_NUM_THREADS", "4")
    assert (thread_count(3), thread_count(None)) == (3, 4)
    monkeypatch.delenv("LCACCEL_NUM_THREADS")
    assert thread_count(None) == 5
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert 1 <= thread_count(None) <= os.cpu_count()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    assert f"lcaccel {command}" in capsys.readouterr().out


def test_info(capsys):
    assert main(["info"]) == 0
    printed = capsys.readouterr().out
    assert f"instruction set: {ISA}" in printed
    assert lcaccel.models.load().digest in printed


def test_the_demo_finds_events_and_bursts_and_ends_with_the_page(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    lines = capsys.readouterr().out.strip().splitlines()
    assert sum("microlensing" in line and "point_lens" in line for line in lines) >= 3
    assert "4 were put in, and 4 found:" in lines
    assert lines[-1].endswith("simulated-candidates.html")
    assert len(list(tmp_path.glob("*.html"))) == 2
