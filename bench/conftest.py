"""The `race` fixture: time lcaccel and a peer in turns, and print the ratios at the end."""

import importlib.metadata
import os
import time
from pathlib import Path

import pytest
from lcaccel.native import ISA

PEERS = ("numpy", "scipy", "astropy", "pyarrow", "torch", "light-curve", "nifty-ls", "MulensModel")
ROWS = pytest.StashKey[list]()


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@pytest.fixture
def race(benchmark, request):
    """Return ``race(ours, peer, *, target=None, per=1, peer_per=per, rounds=5)``.

    The ratio is the peer's best time over ours, each divided by its number of items. `target` is
    the least ratio wanted: "within 1.3x of the peer" is ``target=1 / 1.3``.
    """

    def run(ours, peer, *, target=None, per=1, peer_per=None, rounds=5):
        theirs = []
        # The peer runs before each of our rounds, so that both meet the same state of the machine.
        benchmark.pedantic(ours, setup=lambda: theirs.append(seconds(peer)), rounds=rounds)
        mine, other = benchmark.stats.stats.min / per, min(theirs) / (peer_per or per)
        benchmark.extra_info.update(peer_seconds=min(theirs), ratio=other / mine, target=target)
        row = (request.node.name.removeprefix("test_"), mine, other, target)
        request.config.stash.setdefault(ROWS, []).append(row)
        return other / mine

    return run


@pytest.fixture(scope="session")
def data_dir():
    if "LCACCEL_DATA" not in os.environ:
        pytest.skip("LCACCEL_DATA is not set")
    return Path(os.environ["LCACCEL_DATA"])


def versions():
    installed = {
        d.name.lower().replace("_", "-"): d.version for d in importlib.metadata.distributions()
    }
    return {name: installed.get(name.lower()) for name in PEERS}


def pytest_benchmark_update_machine_info(machine_info):
    machine_info.update(isa=ISA, versions=versions())


def duration(value):
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("us", 1e6)
    return f"{value * scale:8.3g} {unit:2}"


def pytest_terminal_summary(terminalreporter, config):
    rows = config.stash.get(ROWS, [])
    if not rows:
        return
    terminalreporter.section(f"ratios ({ISA})")
    terminalreporter.line(", ".join(f"{name} {version}" for name, version in versions().items()))
    terminalreporter.line(f"{'':58} {'lcaccel':>11} {'peer':>11} {'ratio':>8} {'target':>7}")
    for name, mine, other, target in rows:
        goal = (
            ""
            if target is None
            else f"{target:7.3g} {'met' if other / mine >= target else 'MISSED'}"
        )
        terminalreporter.line(
            f"{name:58} {duration(mine)} {duration(other)} {other / mine:8.3g} {goal}"
        )
