"""Limits, worst cases and interrupts. Each runs in a child process, under a cap on CPU time."""

import signal
import subprocess
import sys

import pytest

PREAMBLE = """
import resource, numpy as np, lcaccel, pytest
from lcaccel import InputError, LightCurves

def cap(seconds, megabytes):
    '''Allow this much more CPU time and address space than has been used so far.'''
    used = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    resource.setrlimit(resource.RLIMIT_CPU, (int(used + seconds + 1),) * 2)
    held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + megabytes * 2**20,) * 2)

for model in lcaccel.models.SHIPPED:
    lcaccel.models.load(model)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


def run(program):
    done = subprocess.run(
        [sys.executable, "-c", PREAMBLE + program], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_past_the_limits_the_refusal_is_quick():
    run("""
column = np.zeros(10_000_001, "f4")
long, short = LightCurves(column, flux=column), LightCurves(range(9), flux=range(9))
many, frequency = LightCurves(range(9), flux=np.zeros((10**5, 9))), np.arange(1e5)
too_many = np.zeros(100_000_001)
cap(3, 50)
for search in (lcaccel.classify, lcaccel.fit, lcaccel.features):
    assert search(long)["status"].tolist() == ["too_many_points"]
for kernel in (lcaccel.periodogram, lcaccel.best_periods, lcaccel.autocorrelation,
               lcaccel.reversal_correlation, lcaccel.sigma_clip, lcaccel.clip_isolated):
    with pytest.raises(InputError, match="limit is 10,000,000"):
        kernel(long)
for options in ({"frequency": too_many}, {"maximum_frequency": 1e12}):
    with pytest.raises(InputError, match="limit is 100,000,000"):
        lcaccel.periodogram(short, **options)
with pytest.raises(InputError, match="best_periods"):
    lcaccel.periodogram(many, frequency)
""")


def test_a_model_that_unpacks_past_the_limit_is_refused(tmp_path):
    run(f"""
np.savez_compressed({str(tmp_path / "big.npz")!r}, header=np.zeros(70 * 2**20, "u1"))
cap(2, 20)
with pytest.raises(InputError, match="limit of 64 MB"):
    lcaccel.models.load({str(tmp_path / "big.npz")!r})
""")


@pytest.mark.parametrize(
    "columns",
    [
        "i, flux=0 * i",
        "0 * i, flux=np.sin(i)",
        "i, flux=i % 2",
        "i % 1000, flux=i % 7",
        "-i, flux=1.0003**i",
        "np.r_[1e-9 * i[1:], 1e4], flux=np.sin(i)",
        "i, flux=np.where(i % 50, np.sin(i), 1e3)",
        "i, flux=np.sin(i), band=i.astype(int) % 60_000",
    ],
    ids=[
        "constant",
        "one time",
        "sawtooth",
        "sawtooth times",
        "exponential",
        "cluster",
        "spikes",
        "bands",
    ],
)
def test_no_input_is_quadratic(columns):
    """At 300,000 points, one quadratic step would take minutes."""
    run(f"""
i = np.arange(300_000.0)
curve, uneven = LightCurves({columns}), np.geomspace(1e-6, 0.3, 100_000)
cap(20, 400)
for kernel in (lcaccel.classify, lcaccel.features, lcaccel.autocorrelation, lcaccel.clip_isolated):
    assert len(kernel(curve, threads=1)) == 1
assert len(lcaccel.classify(curve, "belokurov03", 1)) == 1
assert len(lcaccel.sigma_clip(curve, 1.2, maxiters=None, threads=1)) == 1
assert len(lcaccel.best_periods(curve, threads=1, nyquist_factor=1)) == 1
assert len(lcaccel.best_periods(curve, uneven, threads=1)) == 1
""")


def test_classify_needs_no_memory_for_more_curves():
    run("""
flux = np.random.default_rng(0).standard_normal((10**6, 40), "f4")
curves = LightCurves(np.arange(40.0), flux=flux)
cap(60, 40 + 10)  # the result takes 40 bytes a curve
assert len(lcaccel.classify(curves, threads=1)) == 10**6
""")


@pytest.mark.parametrize(
    "call",
    [
        "lcaccel.best_periods(many, np.arange(1e6), threads=1)",
        "lcaccel.best_periods(many, np.arange(1e6), threads=2)",
        "lcaccel.best_periods(one, np.geomspace(1, 1e6, 10**6))",
    ],
)
def test_ctrl_c_stops_a_call_that_would_take_many_minutes(call):
    """The timer counts CPU time, and the cap ends the child if the call runs on for 2 s more."""
    program = f"""
import signal
many = LightCurves(np.arange(50.0) ** 1.1, flux=np.random.default_rng(0).random((10**5, 50)))
one = LightCurves(np.arange(1e6) ** 1.1, flux=np.arange(1e6) % 7)
signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
cap(3, 2000)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.7)
{call}
"""
    done = subprocess.run(
        [sys.executable, "-c", PREAMBLE + program], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.split()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
