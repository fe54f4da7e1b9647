"""Which candidate to try next. Nothing here builds or measures anything.

First each knob is moved alone, nearest values first, always from the best candidate so far.
Then a few knobs at a time are moved at random, from one of the leaders.
"""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from tenfold.analysis.tuning_log import Record, Status
from tenfold.passes.sched.auto import Knob
from tenfold.tuning.planning import Candidate

_NOISE = 1.015
"""A smaller gain does not move the search."""
_LEADERS = 4
_PATIENCE = 60
"""After this many mutations in a row that give nothing new, the space counts as exhausted."""

Planner = Callable[[Mapping[str, int]], Candidate]


class Search:
    """Several proposals may be outstanding at once, and be reported in any order."""

    def __init__(self, planner: Planner, seed: int) -> None:
        self._planner, self._random = planner, random.Random(seed)
        self.start = self.best = planner({})
        self.best_speedup = 1.0
        self._measured = {self.start.schedule: (1.0, self.start)}
        self._schedules = {self.start.schedule}
        self._asked: set[frozenset[tuple[str, int]]] = {frozenset()}
        self._stepped: set[tuple[str, int]] = set()
        self._hints: deque[Mapping[str, int]] = deque()
        self._champion: Candidate | None = None

    def resume(self, records: Sequence[Record], start: str) -> None:
        """Takes over earlier results. Those measured against another `start`, or whose choices
        now give another schedule, say only where to look first."""
        for record in records:
            if record.start == start:
                self._schedules.add(record.schedule)
                self._stepped.update(record.choices.items())
        # A play-off corrects the trial before it.
        latest = {r.schedule: r for r in records if r.speedup is not None}
        leaders = sorted(latest.values(), key=lambda record: -(record.speedup or 0))[:_LEADERS]
        winners = [record for record in records if record.status is Status.WINNER][-1:]
        for record in [*winners, *leaders]:
            candidate = self._planner(record.choices)
            if record in winners:
                self._champion = candidate
            if (record.start, record.schedule) != (start, candidate.schedule):
                self._hints.append(record.choices)
            elif candidate.schedule not in self._measured:
                self.report(candidate, record.speedup)

    def propose(self) -> Candidate | None:
        """A schedule that has not been proposed before, if one can be found."""
        for choices in self._ideas():
            if (asked := frozenset(choices.items())) in self._asked:
                continue
            self._asked.add(asked)
            candidate = self._planner(choices)
            if candidate.schedule not in self._schedules:
                self._schedules.add(candidate.schedule)
                return candidate
        return None

    def report(self, candidate: Candidate, speedup: float | None) -> None:
        """`None` for a candidate that did not work."""
        if speedup is not None:
            self._measured[candidate.schedule] = (speedup, candidate)
            if speedup > self.best_speedup * _NOISE:
                self.best, self.best_speedup = candidate, speedup

    def finalists(self) -> list[Candidate]:
        """The leaders that beat the start, and the winner of the search before."""
        ahead = [candidate for speedup, candidate in self._leaders() if speedup > 1]
        chosen = {c.schedule: c for c in [*ahead[: _LEADERS - 1], self._champion] if c is not None}
        chosen.pop(self.start.schedule, None)
        return list(chosen.values())

    def _leaders(self) -> list[tuple[float, Candidate]]:
        return sorted(self._measured.values(), key=lambda entry: -entry[0])[:_LEADERS]

    def _ideas(self) -> Iterator[Mapping[str, int]]:
        while self._hints:
            yield self._hints.popleft()
        steps = [
            (distance, self._random.random(), key, value)
            for key, knob in self.best.knobs.items()
            for value, distance in _moves(knob).items()
            if (key, value) not in self._stepped
        ]
        for _, _, key, value in sorted(steps):
            self._stepped.add((key, value))
            yield {**self.best.choices, key: value}
        for misses in range(_PATIENCE):
            yield self._mutation(reach=2 + misses // 10)

    def _mutation(self, reach: int) -> dict[str, int]:
        leaders = [candidate for _, candidate in self._leaders()]
        [parent] = self._random.choices(leaders, [0.5**rank for rank in range(len(leaders))])
        movable = [(key, moves) for key, knob in parent.knobs.items() if (moves := _moves(knob))]
        choices = parent.choices
        count = min(len(movable), self._random.randint(1, reach))
        for key, moves in self._random.sample(movable, count):
            [choices[key]] = self._random.choices(list(moves), [1 / d for d in moves.values()])
        return choices


def _moves(knob: Knob) -> dict[int, int]:
    """The knob's other values, and how many notches away each is."""
    values = sorted({knob.value, knob.default, *knob.alternatives})
    here = values.index(knob.value)
    return {value: abs(notch - here) for notch, value in enumerate(values) if notch != here}
