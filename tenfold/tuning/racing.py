"""Times calls in turns, so that a slow spell of the machine falls on all of them alike."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Sequence
from itertools import repeat

Run = Callable[[], object]
Laps = list[list[float]]
"""For each contestant, the start first, its seconds for one call in each round."""

_SAMPLE_SECONDS = 200e-6  # Long enough to hide the clock.
_LAP_SECONDS = 4e-3
_LEAST_GAIN = 1.01
_SHARE_OF_ROUNDS = 0.8


def lap(run: Run) -> float:
    """The least time for one call, over a few milliseconds. The first sample only warms up."""
    calls = math.ceil(_SAMPLE_SECONDS / _sample(run, 1))
    best, end = math.inf, time.perf_counter() + _LAP_SECONDS
    while True:
        best = min(best, _sample(run, calls))
        calls = math.ceil(_SAMPLE_SECONDS / best)
        if time.perf_counter() >= end:
            return best


def _sample(run: Run, calls: int) -> float:
    start = time.perf_counter()
    for _ in repeat(None, calls):
        run()
    return max(time.perf_counter() - start, 1e-9) / calls


def race(runs: Sequence[Run], rounds: int, bar: float = 0) -> Laps:
    """Stops early once no contestant can hope to be `bar` times as fast as the first."""
    laps: Laps = [[] for _ in runs]
    for number in range(rounds):
        for turn in range(len(runs)):
            position = (turn + number) % len(runs)
            laps[position].append(lap(runs[position]))
        doubt = 1 + 0.5 / (number + 1) ** 2
        if bar and all(speedup(laps[0], each) * doubt < bar for each in laps[1:]):
            break
    return laps


def speedup(start: Sequence[float], contestant: Sequence[float]) -> float:
    return statistics.median(s / c for s, c in zip(start, contestant, strict=True))


def winner(laps: Laps) -> int:
    """The fastest of those that beat the start beyond doubt, or 0 for the start itself."""
    start = laps[0]

    def is_ahead(own: Sequence[float]) -> bool:
        won = sum(ours < theirs for ours, theirs in zip(own, start, strict=True))
        consistent = won >= _SHARE_OF_ROUNDS * len(start) and min(own) < min(start)
        return consistent and speedup(start, own) > _LEAST_GAIN

    ahead = [position for position, own in enumerate(laps) if is_ahead(own)]
    return max(ahead, key=lambda position: speedup(start, laps[position]), default=0)


def lap_seconds(call_seconds: float) -> float:
    """About how long `lap` takes."""
    return 2 * call_seconds + _LAP_SECONDS
