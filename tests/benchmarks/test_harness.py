"""The harness is fair. Its clock is a fake here, which only the sides advance."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import harness, suites, worker, workloads
from benchmarks.__main__ import table_row
from benchmarks.harness import Benchmark, Setting, Side
from tenfold.errors import TenfoldError


class Clock:
    """Stands in for the `time` module. A side's threads may keep spinning after its call."""

    def __init__(self):
        self.now = self.cpu = self.spinning_until = 0.0
        self.calls = []

    def perf_counter(self):
        return self.now

    def process_time(self):
        return self.cpu

    def sleep(self, seconds):
        self.cpu += min(max(self.spinning_until - self.now, 0), seconds)
        self.now += seconds

    def side(self, name, seconds, spin=0.0):
        def run():
            self.calls.append(name)
            disturbed = not spin and self.now < self.spinning_until
            self.now += seconds * (2 if disturbed else 1)
            if spin:
                self.spinning_until = self.now + spin

        return Side(name, run)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(harness, "time", Clock())
    return harness.time


def test_we_take_turns_with_the_fastest_peer(clock):
    sides = [clock.side("ours", 2e-3), clock.side("slow", 9e-3), clock.side("fast", 3e-3)]
    ours, peer = harness.race(sides, rounds=4)
    assert (ours.side, ours.best) == ("ours", pytest.approx(2e-3))
    assert (peer.side, peer.best) == ("fast", pytest.approx(3e-3))
    assert [name for name, _ in itertools.groupby(clock.calls)][-8:] == ["ours", "fast"] * 4


def test_a_peers_spinning_threads_do_not_slow_our_round(clock):
    ours, _ = harness.race([clock.side("ours", 1e-3), clock.side("peer", 1e-3, spin=0.1)], 3)
    assert ours.median == pytest.approx(1e-3)


@pytest.mark.parametrize(
    ("goal", "ratio", "verdict"),
    [
        (harness.speed_at_least(0.5), 0.5, "met"),
        (harness.speed_at_least(0.9), 0.5, "MISSED"),
        (harness.time_at_most(2), 2, "met"),
        (harness.time_at_most(1.5), 2, "MISSED"),
        (harness.NO_GOAL, 0.5, ""),
    ],
)
def test_goals_when_we_take_twice_as_long(goal, ratio, verdict):
    assert goal.ratio(our_seconds=4, peer_seconds=2) == ratio
    assert goal.verdict(ratio) == verdict


@pytest.mark.parametrize("function", [np.subtract, lambda a, b, out: None])
def test_a_wrong_or_unwritten_result_is_not_timed(function):
    problem = workloads.Problem(workloads.TINY)
    sides = [problem.compiled_side("ours", np.add), problem.compiled_side("peer", function)]
    benchmark = Benchmark("tiny", harness.NO_GOAL, lambda setting: sides)
    outcome = worker.attempt(benchmark, Setting("llvm", 1), rounds=1)
    assert outcome == worker.Outcome(failure="AssertionError while checking peer")


def test_numpy_is_timed_at_full_strength(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    monkeypatch.setenv("OPENBLAS_L2_SIZE", "512")
    setting = Setting("llvm -mtriple=x86_64-linux-gnu -mcpu=znver4", 2)
    variables = worker.environment(setting, timed=True)
    assert not {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & set(variables)
    assert variables["HL_NUM_THREADS"] == variables["OPENBLAS_NUM_THREADS"] == "2"
    avx2 = worker.environment(replace(setting, target="x86-64-v3"), timed=True)
    assert avx2["OPENBLAS_CORETYPE"] == "Haswell"


def test_selection(monkeypatch):
    def names(*words):
        return {benchmark.name for benchmark in suites.select(words)}

    assert {"hand/blur", "auto/blur"} <= names("blur") < names()
    slow = Benchmark("long/blur", harness.NO_GOAL, lambda setting: [], slow=True)
    rows = suites.all_benchmarks() | {slow.name: slow}
    monkeypatch.setattr(suites, "all_benchmarks", lambda: rows)
    assert "long/blur" not in names("blur")
    assert names("long/blur", "hand/conv") == {"long/blur", "hand/conv"}
    with pytest.raises(TenfoldError, match="no benchmark has 'blurr'"):
        names("blurr")


def test_a_row_of_the_table():
    benchmark = Benchmark("hand/blur", harness.speed_at_least(1), lambda setting: [])
    timings = harness.Timing("tenfold", 2.5e-4, 3e-4), harness.Timing("Halide", 1e-3, 1.1e-3)
    row = " ".join(table_row(benchmark, 2, worker.Outcome(timings)).split())
    assert row == "hand/blur 2 250 us (300) Halide 1.00 ms (1.10) 4.00x speed >= 1 met"
