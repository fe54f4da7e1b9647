"""Checks once, before any stage runs, the reads that only the sizes of a call decide."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from xdsl.dialects import cf
from xdsl.dialects.builtin import i1

from tenfold.analysis.index import (
    Binary,
    Facts,
    FloorDiv,
    IndexExpr,
    Interval,
    Mod,
    Var,
    as_index,
    minimum,
    relax,
)
from tenfold.analysis.schedule.reads import Doubt, within
from tenfold.dialects.conventions import LoopKind
from tenfold.passes.sched.lowering.loops import OpenLoops
from tenfold.passes.writer import LoopWriter


def check_on_entry(writer: LoopWriter, doubts: Iterable[Doubt]) -> None:
    """Of reads that differ by a constant, such as those of a stencil, the furthest is checked."""
    furthest: dict[object, Doubt] = {}
    for doubt in doubts:
        key = (*doubt.ranges, doubt.case, doubt.limit.terms)
        if doubt.limit.constant <= furthest.get(key, doubt).limit.constant:
            furthest[key] = doubt
    for doubt in furthest.values():
        _search(writer, doubt)


def _margin(facts: Facts, doubt: Doubt) -> IndexExpr | None:
    """An expression in the sizes. Where it is at least zero, the read is always inside."""
    ranges = {var: Interval(first, last) for var, first, last in doubt.ranges}
    positive = [d - 1 for d in _divisors(doubt.limit) if d.terms and d.variables.isdisjoint(ranges)]
    facts = within(facts.assuming(*positive), doubt.ranges)
    lowest = as_index(0) if facts.proves(doubt.limit) else relax(doubt.limit, ranges, facts).low
    return None if lowest is None else minimum(lowest, *positive)


def _divisors(expr: IndexExpr) -> Iterator[IndexExpr]:
    for atom, _ in expr.terms:
        if isinstance(atom, Binary):
            yield from (*_divisors(atom.lhs), *_divisors(atom.rhs))
            yield from [atom.rhs] * isinstance(atom, FloorDiv | Mod)


def _search(writer: LoopWriter, doubt: Doubt) -> None:
    """Write loops over the elements that would read outside, and a failure inside them.

    One test of the furthest index skips them in most calls. Their bounds leave no iteration in the
    others, unless the subscript or a guard is not linear.
    """
    conditions = [-1 - doubt.limit, *doubt.case.holds]
    if (margin := _margin(writer.facts, doubt)) is not None:
        conditions.append(-1 - margin)
    needed = {var for condition in conditions for var in condition.variables}
    loops: dict[Var, IndexExpr] = {}
    for var, first, last in reversed(doubt.ranges):
        needed |= first.variables | last.variables
        conditions.append(var.expr - first if var in needed else last - first)
        if var in needed:
            loops = {var: last + 1} | loops
    closed = {var: Interval(as_index(0), extent - 1) for var, extent in loops.items()}
    message = (
        f"with the sizes of this call, stage {doubt.stage.name!r} would read "
        f"{doubt.tensor.name!r} out of bounds on axis {doubt.dimension}, {doubt.cause} "
        "Or give arrays whose sizes fit."
    )
    with OpenLoops(writer, closed) as nest:
        nest.require(conditions)
        for var, extent in loops.items():
            nest.open(var, extent, LoopKind.SERIAL)
        never = writer.number(0, i1)
        writer.add(cf.AssertOp(never, message)).location = doubt.op.location
