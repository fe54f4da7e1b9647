"""Finds the conditions under which a nest's inner loops need no guards, for loops-partition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import Operation

from tenfold.analysis.index import Facts, IndexExpr, Interval, Max, Min, Var, as_index, relax
from tenfold.analysis.index.reader import MOST_CLAUSES, inequalities
from tenfold.dialects.conventions import LoopKind
from tenfold.language.arithmetic import Value
from tenfold.passes.loops.extents import NestReader
from tenfold.passes.loops.structure import (
    Loop,
    as_loop,
    counter,
    enclosing_loops,
    is_defined_in,
    is_marked,
    walk,
)

_WRITTEN_OUT = (LoopKind.VECTORIZE, LoopKind.UNROLL)

_LONGEST_WINDOW = 7
"""A serial loop as short as a filter's is not split: the loop that slides the filter is."""

_TYPICAL_SIZE = 1 << 12
_MOST_BESIDE, _FEW_OPS = 3, 64


class FullExtent(NamedTuple):
    """A vector or unrolled loop runs in full if each of `limits` is at least `nominal`."""

    limits: tuple[IndexExpr, ...]
    nominal: int | None


class Guard(NamedTuple):
    """A guard inside a loop, which has its usual outcome wherever `margin` is at least zero."""

    margin: IndexExpr
    opposite: IndexExpr
    """The same for the other way."""
    is_hoisted: bool
    """Whether one test of `margin` replaces several of the comparison."""


class SteadyState(NestReader):
    """The conditions for the steady state of each serial or parallel loop.

    Each is a margin: an expression in the old function's variables, at least zero where it holds.
    """

    def __init__(self, function: Operation) -> None:
        super().__init__()
        self.extents: dict[Operation, dict[FullExtent, None]] = defaultdict(dict)
        self.guards: dict[Operation, dict[Guard, None]] = defaultdict(dict)
        self._typical: dict[Var, int] = defaultdict(lambda: _TYPICAL_SIZE)
        self._facts = Facts()
        ops = walk(function)
        loops = [loop for op in ops if op.regions and (loop := as_loop(op))]
        self._outer_loops = {
            outer
            for loop in loops
            if not is_marked(loop, *_WRITTEN_OUT)
            for outer in enclosing_loops(loop)
        }
        for loop in loops:
            start, stop, _ = self.bounds(loop)
            middle = (start + stop - 1).evaluate(self._typical) // 2
            self._typical[self.variable(counter(loop))] = middle
            if is_marked(loop, *_WRITTEN_OUT) and (stop - start).value is None:
                self._add_extent(loop)
        for op in ops:
            if isinstance(op, scf.IfOp | arith.SelectOp):
                self._add_guards(op, self._comparisons(op.operands[0]))
            elif isinstance(op, arith.MinSIOp | arith.MaxSIOp) and op.result.type == IndexType():
                # A clamped subscript is contiguous only away from the edge.
                gap = self.read(op.lhs) - self.read(op.rhs)
                if self._has_lanes(gap, enclosing_loops(op)):
                    self._add_guards(op, iter([gap]))

    def _add_extent(self, loop: Loop) -> None:
        start, stop, _ = self.bounds(loop)
        tile, loops = self.tile(loop), enclosing_loops(loop)
        if tile is None:
            limits = (stop - start).cases(Min)
        else:
            end = tile.first + tile.length
            limits = [case - tile.first for case in stop.cases(Min)]
            limits += [end - case for case in start.cases(Max)]
        found: dict[Loop, list[IndexExpr]] = defaultdict(list)
        for limit in limits:
            worst = self._worst(limit, [o for o in loops if is_marked(o, *_WRITTEN_OUT)])
            if worst is not None and (anchor := self._anchor(worst, loops)):
                found[anchor].append(worst)
        for anchor, group in found.items():
            self.extents[anchor][FullExtent(tuple(group), tile and tile.length)] = None

    def _comparisons(self, condition: Value) -> Iterator[IndexExpr]:
        """Expressions on whose signs `condition` depends."""
        pending, seen = [condition], {condition}
        while pending and len(seen) <= MOST_CLAUSES:
            op = pending.pop().owner
            if isinstance(op, arith.CmpiOp) and isinstance(op.lhs.type, IndexType):
                sides = self.read(op.lhs), self.read(op.rhs)
                yield from inequalities(op, *sides, True) or inequalities(op, *sides, False)
            elif isinstance(op, arith.AndIOp | arith.OrIOp | arith.XOrIOp) and op.lhs.type == i1:
                pending += [operand for operand in op.operands if operand not in seen]
                seen.update(op.operands)

    def _add_guards(self, site: Operation, margins: Iterator[IndexExpr]) -> None:
        loops = enclosing_loops(site)
        written_out = [loop for loop in loops if is_marked(loop, *_WRITTEN_OUT)]
        if not loops or (not written_out and loops[0] in self._outer_loops):
            return
        for margin in margins:
            # The steady state is on the side that the middle of the iteration space is on.
            if margin.evaluate(self._typical) < 0:
                margin = -1 - margin
            moving = [
                loop
                for loop in loops
                if loop not in written_out and self.variable(counter(loop)) in margin.variables
            ]
            windows = [
                loop
                for loop in moving[:-1]
                if (trips := self.trips(loop)) is not None and trips <= _LONGEST_WINDOW
            ]
            worst = self._worst(margin, written_out + windows)
            opposite = self._worst(-1 - margin, written_out + windows)
            if worst is not None and (anchor := self._anchor(worst, loops)):
                anchor = self._within_reason(anchor, loops)
                if opposite is None or not opposite.variables <= worst.variables:
                    opposite = as_index(-1)
                self.guards[anchor][Guard(worst, opposite, anchor is not loops[0])] = None

    def _within_reason(self, anchor: Loop, loops: list[Loop]) -> Loop:
        """A loop inside `anchor`, if versions of that would mostly copy code beside the guard's."""
        serial = [
            loop for loop in loops[: loops.index(anchor) + 1] if not is_marked(loop, *_WRITTEN_OUT)
        ]
        for inner, outer in pairwise(serial):
            size = self.unrolled_size(inner)
            if self.unrolled_size(outer) > _MOST_BESIDE * size + _FEW_OPS:
                return inner
        return anchor

    def _worst(self, expr: IndexExpr, loops: list[Loop]) -> IndexExpr | None:
        """The least that `expr` is while `loops` run in full, if that is not a constant."""
        ranges: dict[Var, Interval] = {}
        for loop in loops:
            start, stop, step = self.bounds(loop)
            if (tile := self.tile(loop)) and (trips := self.trips(loop)):
                start, stop = tile.first, tile.first + step * (trips - 1) + 1
            ranges[self.variable(counter(loop))] = Interval(start, stop - 1)
        worst = relax(expr, ranges, self._facts).low
        return worst if worst is not None and worst.terms else None

    def _has_lanes(self, expr: IndexExpr, loops: list[Loop]) -> bool:
        """Whether `expr` may differ between the lanes of one of `loops`."""
        return any(
            is_defined_in(self.values[var], loop)
            for loop in loops
            if is_marked(loop, LoopKind.VECTORIZE)
            for var in expr.variables
        )

    def _anchor(self, expr: IndexExpr, loops: list[Loop]) -> Loop | None:
        """The outermost of `loops` at the top of whose body `expr` is known."""
        values = [self.values[var] for var in expr.variables]
        counters = {counter(loop) for loop in loops}
        data = IndexExpr.sum((v.expr, 1) for v in expr.variables if self.values[v] not in counters)
        if self._has_lanes(data, loops):
            return None
        for loop in reversed(loops):
            is_known = all(v is counter(loop) or not is_defined_in(v, loop) for v in values)
            if is_known and not is_marked(loop, *_WRITTEN_OUT):
                return loop
        return None
