"""What a benchmark is, and how its sides are timed against each other."""

from __future__ import annotations

import gc
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Setting:
    """What every side compiles for, and how many threads each may use."""

    target: str
    threads: int


@dataclass(frozen=True)
class Side:
    """One contestant. `run` is timed. `check` follows one `run`, and raises if it was wrong."""

    name: str
    run: Callable[[], object]
    check: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Goal:
    """A bound on our speed, or on our time, as a multiple of the peer's. See the two builders."""

    quantity: str
    bound: float | None

    def ratio(self, our_seconds: float, peer_seconds: float) -> float:
        speed = peer_seconds / our_seconds
        return speed if self.quantity == "speed" else 1 / speed

    def verdict(self, ratio: float) -> str:
        if self.bound is None:
            return ""
        met = ratio >= self.bound if self.quantity == "speed" else ratio <= self.bound
        return "met" if met else "MISSED"

    def __str__(self) -> str:
        sign = ">=" if self.quantity == "speed" else "<="
        return "" if self.bound is None else f"{sign} {self.bound:g}"


def speed_at_least(multiple: float) -> Goal:
    return Goal("speed", multiple)


def time_at_most(multiple: float) -> Goal:
    return Goal("time", multiple)


NO_GOAL = Goal("speed", None)


@dataclass(frozen=True)
class Mean:
    """A row for the geometric mean of all the benchmarks that name it."""

    name: str
    goal: Goal


@dataclass(frozen=True)
class Benchmark:
    """One row of the table. `prepare` returns our side and then its peers; the fastest counts."""

    name: str
    goal: Goal
    prepare: Callable[[Setting], Sequence[Side]]
    threaded: bool = True
    """False where the number of threads cannot matter, so that one measurement is enough."""
    slow: bool = False
    """Runs only when its suite is asked for by name."""
    mean: Mean | None = None


@dataclass(frozen=True)
class Timing:
    """Seconds for one call."""

    side: str
    best: float
    median: float


def aligned(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, so that no side depends on the allocator's luck.

    Every bit is set. For floats that is NaN, so an element that is never written fails a check.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.full(size + 64, 0xFF, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: Array) -> Array:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


_SAMPLE_SECONDS = 200e-6  # Long enough to hide the clock.
_ROUND_SECONDS = 30e-3  # Short enough that a slow spell of the machine falls on every side.
_LONG_SECONDS = 0.5  # A call this long gains nothing from warming up.
_HEATS = 3


def race(sides: Sequence[Side], rounds: int) -> tuple[Timing, Timing]:
    """Times our side, which is the first, in turns with the fastest of the others."""
    ours, *peers = sides
    if len(peers) > 1:
        heats = _take_turns(peers, _HEATS)
        peers = [peers[min(range(len(peers)), key=lambda index: heats[index].best)]]
    our_timing, peer_timing = _take_turns([ours, *peers], rounds)
    return our_timing, peer_timing


def _take_turns(sides: Sequence[Side], rounds: int) -> list[Timing]:
    gc.collect()
    calls = [_calls_per_sample(side) for side in sides]
    samples: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for side, count, seconds in zip(sides, calls, samples, strict=True):
            _wait_for_other_threads()
            if min(seconds, default=0) < _LONG_SECONDS:
                _sample(side, count)  # Wakes this side's threads and refills the caches.
            end = time.perf_counter() + _ROUND_SECONDS
            seconds.append(_sample(side, count))
            while time.perf_counter() < end:
                seconds.append(_sample(side, count))
    return [
        Timing(side.name, min(seconds), statistics.median(seconds))
        for side, seconds in zip(sides, samples, strict=True)
    ]


def _calls_per_sample(side: Side) -> int:
    count = 1
    while (once := _sample(side, count)) < _LONG_SECONDS:
        if min(once, _sample(side, count)) * count >= _SAMPLE_SECONDS:
            break
        count *= 4
    return count


def _sample(side: Side, count: int) -> float:
    run = side.run
    start = time.perf_counter()
    for _ in repeat(None, count):
        run()
    return (time.perf_counter() - start) / count


def _wait_for_other_threads() -> None:
    """Sleeps until the process is idle: a pool's workers spin for a while after their last job,
    OpenBLAS's for tens of milliseconds, and would take a core from the next side."""
    nap = 0.012  # The kernel brings other threads' CPU time up to date at least every 10 ms.
    for _ in range(100):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return
    raise RuntimeError("a thread of this process keeps running, so no timing would be fair")
