"""Decides by trying every point what the prover cannot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from math import prod

import numpy as np

from tenfold.symbolic.expr import IndexExpr, Var

_MOST_POINTS = 1 << 24
_AT_ONCE = 1 << 18


class NoPoint(Enum):
    NONE_EXISTS = auto()
    UNKNOWN = auto()
    """There are too many to try, or a variable has no range."""


def find_point(
    ranges: Mapping[Var, range], conditions: Sequence[IndexExpr]
) -> dict[Var, int] | NoPoint:
    """A point of the box `ranges` at which every condition is at least zero."""
    if not all(ranges.values()):
        return NoPoint.NONE_EXISTS
    point = {var: values[0] for var, values in ranges.items()}
    results = [_search(ranges, group) for group in _independent(conditions)]
    for verdict in NoPoint:
        if verdict in results:
            return verdict
    for result in results:
        assert isinstance(result, dict)
        point |= result
    return point


def _independent(conditions: Sequence[IndexExpr]) -> list[list[IndexExpr]]:
    """Groups that share no variable."""
    groups: list[list[IndexExpr]] = []
    for condition in conditions:
        joined = [g for g in groups if any(condition.variables & e.variables for e in g)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(expr for group in joined for expr in group), condition])
    return groups


def _search(ranges: Mapping[Var, range], group: Sequence[IndexExpr]) -> dict[Var, int] | NoPoint:
    used = {var for expr in group for var in expr.variables}
    axes = {var: values for var, values in ranges.items() if var in used}
    shape = [values.stop - values.start for values in axes.values()]
    if len(axes) < len(used) or (count := prod(shape)) > _MOST_POINTS:
        return NoPoint.UNKNOWN
    for first in range(0, count, _AT_ONCE):
        numbers = np.arange(first, min(first + _AT_ONCE, count))
        offsets = np.unravel_index(numbers, shape) if axes else ()
        grid = {var: at + axes[var].start for var, at in zip(axes, offsets, strict=True)}
        holds = np.ones(len(numbers), bool)
        for expr in group:
            holds &= expr.evaluate(grid) >= 0
        if holds.any():
            return {var: int(values[holds.argmax()]) for var, values in grid.items()}
    return NoPoint.NONE_EXISTS
