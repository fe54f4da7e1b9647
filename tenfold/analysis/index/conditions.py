"""The conditions of branches, read as inequalities between index expressions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType

from tenfold.analysis.index.reader import (
    MOST_CLAUSES,
    IndexReader,
    cannot_overflow,
    constant_truth,
    inequalities,
)
from tenfold.dialects.conventions import Value
from tenfold.symbolic.expr import IndexExpr

_MOST_CASES = 16


class Case(NamedTuple):
    """One way for a condition to come true."""

    holds: tuple[IndexExpr, ...] = ()
    """Each is at least zero."""
    is_whole: bool = True
    """Whether `holds` is the whole condition. It is not if the condition depends on data."""


_UNKNOWN = [Case((), False)]


def cases(reader: IndexReader, branches: Iterable[tuple[Value, bool]]) -> list[Case]:
    """Reads conditions, each an i1 with its outcome. Wherever all hold, one of the cases does."""
    seen: dict[tuple[Value, bool], list[Case]] = {}

    def read(value: Value, wanted: bool) -> list[Case]:
        if (value, wanted) not in seen:
            seen[value, wanted] = _UNKNOWN
            if len(seen) <= MOST_CLAUSES:
                seen[value, wanted] = take_apart(value, wanted)
        return seen[value, wanted]

    def take_apart(value: Value, wanted: bool) -> list[Case]:
        op = value.owner
        if isinstance(op, arith.CmpiOp) and isinstance(op.lhs.type, IndexType):
            return _comparison(op, reader.read(op.lhs), reader.read(op.rhs), wanted)
        if isinstance(op, arith.AndIOp | arith.OrIOp):
            second, first = read(op.rhs, wanted), read(op.lhs, wanted)
            if isinstance(op, arith.AndIOp) == wanted:
                return _both(first, second)
            return first + second if len(first + second) <= _MOST_CASES else _UNKNOWN
        if isinstance(op, arith.XOrIOp) and constant_truth(op.rhs):
            return read(op.lhs, not wanted)
        truth = constant_truth(value)
        return _UNKNOWN if truth is None else [Case()] * (truth == wanted)

    result = [Case()]
    for branch in branches:
        result = _both(result, read(*branch))
    return result


def _comparison(op: arith.CmpiOp, lhs: IndexExpr, rhs: IndexExpr, wanted: bool) -> list[Case]:
    if not cannot_overflow(lhs, rhs):
        return _UNKNOWN
    if found := inequalities(op, lhs, rhs, wanted):
        return [Case(tuple(found))]
    return [Case((-1 - each,)) for each in inequalities(op, lhs, rhs, not wanted)] or _UNKNOWN


def _both(first: Sequence[Case], second: Sequence[Case]) -> list[Case]:
    if len(first) * len(second) > _MOST_CASES:
        first, second = min(first, second, key=len), _UNKNOWN
    return [
        Case(tuple(dict.fromkeys(a.holds + b.holds)), a.is_whole and b.is_whole)
        for a in first
        for b in second
    ]
