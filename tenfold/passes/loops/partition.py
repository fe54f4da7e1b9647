"""loops-partition: full tiles and interiors run without guards."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import gcd, inf

from xdsl.dialects import func
from xdsl.ir import Operation

from tenfold.analysis.index import (
    LARGEST_VALUE,
    Facts,
    FloorDiv,
    IndexExpr,
    Min,
    Mod,
    Var,
    maximum,
    minimum,
)
from tenfold.dialects.conventions import LoopKind, loop_kind
from tenfold.passes.loops.extents import possible_extents
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.partition_conditions import FullExtent, SteadyState
from tenfold.passes.loops.rebuilder import Iterations, Rebuilder
from tenfold.passes.loops.structure import counter
from tenfold.passes.loops.symbolic_values import Condition, Symbolic
from tenfold.target.cpu import Target

_EDGE_BUDGET = 6000
"""Once a nest has grown by this many unrolled ops, only its steady state is refined further."""
_STEADY_BUDGET = 4 * _EDGE_BUDGET

_DEEPEST_EDGE = 3
"""Prologues and epilogues are partitioned in their turn to this depth, as at a box's corner."""

_LONGEST_EDGE = 3
"""A prologue or epilogue of more iterations is partitioned in its turn."""

_SMALL_BODY = 64
"""Only a body this small is worth another copy to take the guards out of an edge."""


@dataclass(frozen=True)
class PartitionPass(FunctionPass):
    """Separates the iterations where vector and unrolled loops have their full extent, and where
    the guards of inner loops are decided, from those at the edges.

    Each condition is settled at the deepest loop that it depends on. A serial loop is split into
    a prologue, a steady state and an epilogue if the condition is linear in its counter. Otherwise
    the body is written twice under an `scf.if`. A tail whose extent can have only one value gets
    that constant, so it too is unrolled and vectorised.
    """

    name = "loops-partition"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        _Partitioner(function).run()


class _Partitioner(Rebuilder):
    def __init__(self, function: func.FuncOp) -> None:
        self._steady = SteadyState(function)
        super().__init__(function, self._steady)
        self._edges = 0
        """How many times the code being written has left a steady state."""
        self._sizes: dict[Operation, int] = {}

    def concerns(self, op: Operation) -> bool:
        return op in self._steady.extents or op in self._steady.guards

    def rebuild_loop(self, whole: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        loop = whole.loop
        if not self.concerns(loop):
            return super().rebuild_loop(whole, carried)
        if loop not in self._sizes:
            self._sizes[loop] = self._steady.unrolled_size(loop)
        kind = loop_kind(loop)
        lower, upper = self._steady_range(whole) if kind is LoopKind.SERIAL else ([], [])
        steady = replace(
            whole, start=maximum(whole.start, *lower), stop=minimum(whole.stop, *upper)
        )
        if lower:
            prologue = replace(whole, stop=minimum(whole.stop, maximum(*lower)))
            carried = self._write_edge(prologue, carried)
        carried = self.write_loop(steady, carried, kind, partial(self._versions, steady, ()))
        if upper:
            epilogue = replace(whole, start=maximum(steady.start, minimum(*upper)))
            carried = self._write_edge(epilogue, carried)
        return carried

    def _steady_range(self, whole: Iterations) -> tuple[list[IndexExpr], list[IndexExpr]]:
        """The starts and the stops that the linear conditions put on the iterations."""
        var = Var("probe")
        facts = self.facts.within(var, *map(self.facts.simplify, (whole.start, whole.stop)))
        self.mapped[counter(whole.loop)] = whole.counter_at(var.expr)
        lower: list[IndexExpr] = []
        upper: list[IndexExpr] = []
        for margin in self._extent_margins(whole, facts) + self._guard_margins(whole, facts, False):
            weight, rest = margin.linear_in(var) or (0, margin)
            if weight > 0:
                lower.append(-(rest // weight))
            elif weight < 0:
                upper.append(rest // -weight + 1)
        return lower, upper

    def _write_edge(self, span: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        with self._edge(span):
            if (self.extent(span).value or 0) > _LONGEST_EDGE and self._may_grow():
                # Such as the second half of a concatenation, with a steady state of its own.
                return self.rebuild_loop(span, carried)
            body = partial(self._versions, span, (), guards=False)
            return self.write_loop(span, carried, LoopKind.SERIAL, body)

    @contextmanager
    def _edge(self, span: Iterations) -> Generator[None]:
        self.growth += self._sizes[span.loop]
        self._edges += 1
        yield
        self._edges -= 1

    def _versions(
        self,
        span: Iterations,
        tested: tuple[IndexExpr, ...],
        number: IndexExpr,
        carried: list[Symbolic],
        guards: bool = True,
    ) -> list[Symbolic]:
        """Write one iteration, once for each outcome of the conditions that are still open."""
        self.mapped[counter(span.loop)] = span.counter_at(number)
        # Extents go one at a time, so that a tail knows which one fell short.
        margins = [m for m in self._extent_margins(span, self.facts) if m not in tested][:1]
        if not margins and guards:
            margins, guards = self._guard_margins(span, self.facts, True), False
        if not margins:
            return self.iterate(span, number, carried)
        version = partial(self._versions, span, (*tested, *margins), number, carried)

        def edge() -> list[Symbolic]:
            with self._edge(span):
                return version(False)

        return self.choose(Condition(tuple(margins)), partial(version, guards), edge)

    def _may_grow(self) -> bool:
        budget = _EDGE_BUDGET if self._edges else _STEADY_BUDGET
        return self._edges <= _DEEPEST_EDGE and self.growth < budget

    def _extent_margins(self, span: Iterations, facts: Facts) -> list[IndexExpr]:
        extents = self._steady.extents.get(span.loop, ()) if self._may_grow() else ()
        margins = _open((m for full in extents for m in self._margins(full, facts)), facts)
        # Of fused axes the outer goes first, since knowing `f // n` gives `f % n` another form.
        margins.sort(key=lambda margin: any(isinstance(atom, Mod) for atom, _ in margin.terms))
        return [margin for margin in margins if not self._divides_a_tail(margin, facts)]

    def _divides_a_tail(self, margin: IndexExpr, facts: Facts) -> bool:
        """Whether `margin` only tells the longer tails of a symbolic size from the shorter ones."""
        is_symbolic = any(
            facts.bounds(var.expr)[1] == inf or self.is_size(var) for var in margin.variables
        )
        return is_symbolic and len(possible_extents(margin + 1, facts) or ()) > 1

    def _margins(self, full: FullExtent, facts: Facts) -> list[IndexExpr]:
        """The margins that give a loop its nominal extent or, in a tail, the next constant one."""
        limits = [facts.simplify(self.translate(limit)) for limit in full.limits]
        wanted = full.nominal
        for limit in limits:
            if wanted is None or facts.refutes(limit - wanted):
                possible = possible_extents(limit, facts)
                if not possible or len(possible) > 2:
                    return []
                wanted = possible[-1]
        return [limit - (wanted or 0) for limit in limits]

    def _guard_margins(self, span: Iterations, facts: Facts, only_hoisted: bool) -> list[IndexExpr]:
        if not self._may_grow() or (self._edges and self._sizes[span.loop] > _SMALL_BODY):
            return []
        guards = self._steady.guards.get(span.loop, ())
        margins: list[IndexExpr] = []
        for guard in guards:
            if guard.is_hoisted or not only_hoisted:
                usual = facts.simplify(self.translate(guard.margin))
                margins.append(self.translate(guard.opposite) if facts.refutes(usual) else usual)
        return _open(margins, facts)


def _open(margins: Iterable[IndexExpr], facts: Facts) -> list[IndexExpr]:
    """The distinct margins of unknown sign. Of those that differ by a constant, the least."""
    least: dict[object, IndexExpr] = {}
    for margin in margins:
        for case in facts.simplify(margin).cases(Min):
            if not facts.proves(case) and not facts.refutes(case):
                case = _without_division(case, facts)
                case //= gcd(*(weight for _, weight in case.terms))
                if case.constant <= least.get(case.terms, case).constant:
                    least[case.terms] = case
    return list(least.values())


def _without_division(margin: IndexExpr, facts: Facts) -> IndexExpr:
    """An expression of the same sign: `x // c >= y` is `x >= c * y`."""
    for atom, weight in reversed(margin.terms):
        if isinstance(atom, FloorDiv) and (size := atom.rhs.value) and abs(weight) == 1:
            rest = margin - atom.expr * weight
            if facts.magnitude(rest * size) <= LARGEST_VALUE:
                return atom.lhs * weight + rest * size + (0 if weight > 0 else size - 1)
    return margin
