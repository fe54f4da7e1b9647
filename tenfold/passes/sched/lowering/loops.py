"""Opens the loops of a nest one by one, turning guards into loop bounds where it can."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from tenfold.analysis.index import (
    IndexExpr,
    Interval,
    Var,
    as_index,
    ceildiv,
    maximum,
    minimum,
    relax,
)
from tenfold.language.loop_writer import LoopWriter, Mark


class OpenLoops(ExitStack):
    """Loops and branches that stay open until the `with` block ends."""

    def __init__(self, writer: LoopWriter, closed: dict[Var, Interval] | None = None) -> None:
        super().__init__()
        self.writer = writer
        self.closed = closed or {}
        """The variables that have no value yet, with their ranges."""
        self.pending: list[IndexExpr] = []
        """Guards that wait for some of those."""

    def require(self, guards: Iterable[IndexExpr] = ()) -> None:
        """Go on only where these are non-negative, as soon as each can be told."""
        ready: list[IndexExpr] = []
        waiting: list[IndexExpr] = []
        for guard in dict.fromkeys((*self.pending, *guards)):
            (ready if guard.variables.isdisjoint(self.closed) else waiting).append(guard)
        self.pending = waiting
        self.enter_context(self.writer.guard(ready))

    def exchange(self, old: Sequence[IndexExpr], new: Sequence[IndexExpr]) -> None:
        """Require `new` in place of `old`, which were required before."""
        self.pending = [guard for guard in self.pending if guard in new or guard not in old]
        self.require(guard for guard in new if guard not in old)

    def open(self, var: Var, extent: IndexExpr, mark: Mark | None = None) -> None:
        """Open a loop, narrowed to the iterations in which the pending guards can still hold."""
        del self.closed[var]
        facts = self.writer.facts.within(var, 0, extent)
        starts, stops = [as_index(0)], [extent]
        for guard in self.pending:
            if var not in guard.variables:
                continue
            best = relax(guard, self.closed, facts).high
            if best is None or facts.proves(best := facts.simplify(best)):
                continue
            weight, rest = best.linear_in(var) or (0, best)
            if weight > 0:
                starts.append(ceildiv(-rest, weight))
            elif weight < 0:
                stops.append(rest // -weight + 1)
        self.enter_context(self.writer.loop(var, maximum(*starts), minimum(*stops), mark))
        self.require()

    def sweep(self, names: Sequence[str], extents: Sequence[IndexExpr]) -> list[IndexExpr]:
        """Open a plain loop for each extent, and return the indices."""
        return [
            as_index(0)
            if extent == 1
            else self.enter_context(self.writer.loop(Var(name), 0, extent))
            for name, extent in zip(names, extents, strict=True)
        ]
