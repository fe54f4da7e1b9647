"""The interval that an expression covers while some of its variables run through their ranges."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tenfold.symbolic.expr import (
    LARGEST_VALUE,
    Atom,
    Binary,
    FloorDiv,
    IndexExpr,
    Max,
    Min,
    Mod,
    Var,
    as_index,
)
from tenfold.symbolic.facts import Facts


class Interval(NamedTuple):
    """Inclusive limits, each `None` if there is none."""

    low: IndexExpr | None = None
    high: IndexExpr | None = None


def relax(expr: IndexExpr, ranges: Mapping[Var, Interval], facts: Facts) -> Interval:
    """Limits of `expr` that are free of the variables in `ranges`.

    A range may mention other variables of `ranges`, short of a cycle.
    """
    return Interval(_limit(expr, False, ranges, facts), _limit(expr, True, ranges, facts))


def _limit(
    expr: IndexExpr | None, upper: bool, ranges: Mapping[Var, Interval], facts: Facts
) -> IndexExpr | None:
    # One variable at a time, youngest first, so that `k - i` with `k` from `i` on cancels.
    while expr is not None and (free := [var for var in expr.variables if var in ranges]):
        var = max(free, key=lambda var: var.key)
        expr = _eliminate(expr, upper, var, ranges[var], facts)
    return expr


def _eliminate(
    expr: IndexExpr, upper: bool, var: Var, limits: Interval, facts: Facts
) -> IndexExpr | None:
    parts: list[tuple[IndexExpr, int]] = []
    for atom, weight in expr.terms:
        part = _atom_limit(atom, upper == (weight > 0), var, limits, facts)
        if part is None:
            return None
        parts.append((part, weight))
    return IndexExpr.sum(parts, expr.constant)


def _atom_limit(
    atom: Atom, upper: bool, var: Var, limits: Interval, facts: Facts
) -> IndexExpr | None:
    if var not in atom.variables:
        return atom.expr
    if not isinstance(atom, Binary):
        return limits[upper]

    def limit(side: IndexExpr, upper: bool) -> IndexExpr | None:
        return _eliminate(side, upper, var, limits, facts)

    lhs, rhs = atom.lhs, atom.rhs
    result: IndexExpr | None = None
    if isinstance(atom, Min | Max):
        left, right = limit(lhs, upper), limit(rhs, upper)
        if left is not None and right is not None:
            result = atom.make(left, right)
        elif isinstance(atom, Min) == upper:
            result = left if right is None else right
    elif isinstance(atom, Mod):
        if var not in rhs.variables and facts.proves(rhs - 1):
            low, high = limit(lhs, False), limit(lhs, True)
            if low is not None and high is not None and _same_quotient(low, high, rhs, facts):
                return (high if upper else low) % rhs
            result = rhs - 1 if upper else as_index(0)
    elif isinstance(atom, FloorDiv):
        if var not in rhs.variables and facts.proves(rhs):
            result = None if (end := limit(lhs, upper)) is None else end // rhs
    else:
        for moving, fixed in ((lhs, rhs), (rhs, lhs)):
            if var not in fixed.variables and facts.proves(fixed):
                result = None if (end := limit(moving, upper)) is None else end * fixed
    # Limits get computed, so one that is beyond any index is no better than none.
    if result is None and abs(constant := facts.bounds(atom.expr)[upper]) <= LARGEST_VALUE:
        return as_index(int(constant))
    return result


def _same_quotient(low: IndexExpr, high: IndexExpr, divisor: IndexExpr, facts: Facts) -> bool:
    return facts.simplify(low // divisor) == facts.simplify(high // divisor)
