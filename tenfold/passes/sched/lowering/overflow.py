"""Checks on entry that a program's index arithmetic fits 64 bits with the sizes of the call.

Every proof about an index takes it to be exact. Most indices are too small to overflow whatever the
sizes. The limits of the others are computed in float64, which cannot overflow itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from xdsl.dialects import arith, cf
from xdsl.dialects.builtin import f64, i64

from tenfold.analysis.index import (
    INT64_MAX,
    LARGEST_VALUE,
    Atom,
    Binary,
    Facts,
    FloorDiv,
    IndexExpr,
    Max,
    Min,
    Mod,
    Product,
    Var,
)
from tenfold.analysis.index.reader import is_index_arithmetic
from tenfold.analysis.schedule import Definition, Part, Program, StageKind
from tenfold.analysis.schedule.definition import is_index
from tenfold.analysis.schedule.reads import AxisRange, axis_ranges, defined_stages, within
from tenfold.dialects.conventions import source_location
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import Operand, Value
from tenfold.language.loop_writer import LoopWriter

_ADVICE = "Use smaller sizes, or take a remainder before multiplying."


class _Limits(NamedTuple):
    low: Value
    high: Value


def check_overflow(writer: LoopWriter, program: Program) -> None:
    """Writes the checks. They must precede those of sizes, which compute indices themselves."""
    for stage in program.stages:
        if stage.kind is StageKind.INPUT:
            shape = stage.tensors[0].shape
            large = [part for size in shape for part in _large_parts(size, Facts())]
            _Checker(writer, []).check(large, f"the shape of {stage.name!r}")
    for stage, definition in defined_stages(program):
        elements, terms = axis_ranges(definition)
        ranges = [*elements, *(r for r in terms if not definition.depends_on_data(r.last))]
        known = program.reader.sizes | {each.var for each in ranges}
        facts = within(program.facts, ranges)
        found = (part for index in _indices(definition) for part in _large_parts(index, facts))
        large = [part for part in dict.fromkeys(found) if part.variables <= known]
        for part in large:
            if part.variables.isdisjoint(program.reader.sizes) and (
                INT64_MAX < max(map(abs, facts.bounds(part))) < float("inf")
            ):
                raise TenfoldValueError(
                    f"the index {part} of stage {stage.name!r} does not fit 64 bits. {_ADVICE}",
                    source_location(definition.op),
                )
        _Checker(writer, ranges).check(large, f"an index of stage {stage.name!r}")


def _indices(definition: Definition) -> Iterator[IndexExpr]:
    """The index values that something other than index arithmetic uses."""
    reader = definition.reader
    yield from map(reader.read, definition.bounds)
    for op in (op for part in Part for op in definition.operations(part)):
        if not op.results or not is_index_arithmetic(op):
            for index in map(reader.read, filter(is_index, op.operands)):
                if isinstance(op, arith.CmpiOp) and index.has_full_width:
                    yield from _operands(index)  # Such a comparison is never rewritten.
                else:
                    yield index


def _operands(expr: IndexExpr) -> Iterator[IndexExpr]:
    """Yields the operands of the divisions and extremes in a sum of products."""
    for atom, _ in expr.terms:
        if isinstance(atom, Binary):
            for side in (atom.lhs, atom.rhs):
                yield from _operands(side) if isinstance(atom, Product) else (side,)


def _large_parts(expr: IndexExpr, facts: Facts) -> Iterator[IndexExpr]:
    """Yields `expr` and the operands inside it, where they are computed and may be too large."""
    is_computed = expr.terms and not isinstance(expr.atom, Var | Min | Max | FloorDiv | Mod)
    if is_computed and expr.magnitude > LARGEST_VALUE and facts.magnitude(expr) > LARGEST_VALUE:
        yield expr
    for operand in _operands(expr):
        yield from _large_parts(operand, facts)


class _Checker:
    def __init__(self, writer: LoopWriter, ranges: list[AxisRange]) -> None:
        self._writer, self._ranges = writer, {each.var: each for each in ranges}
        self._known: dict[Atom, _Limits] = {}

    def check(self, parts: list[IndexExpr], what: str) -> None:
        if not parts:
            return
        b = self._writer
        largest = reduce(self._greater, [self._size(self._limits(part)) for part in parts])
        message = f"with the sizes of this call, {what} does not fit 64 bits. {_ADVICE}"
        b.add(cf.AssertOp(b.compare("ole", largest, 2 * LARGEST_VALUE), message))

    def _limits(self, expr: IndexExpr) -> _Limits:
        b = self._writer
        low = high = b.number(expr.constant, f64)
        for atom, weight in expr.terms:
            if atom not in self._known:
                self._known[atom] = self._atom(atom)
            least, most = self._known[atom][:: 1 if weight > 0 else -1]
            low, high = b.plus(low, b.times(least, weight)), b.plus(high, b.times(most, weight))
        return _Limits(low, high)

    def _atom(self, atom: Atom) -> _Limits:
        b = self._writer
        if isinstance(atom, Var):
            if (axis := self._ranges.get(atom)) is not None:
                return _Limits(self._limits(axis.first).low, self._limits(axis.last).high)
            value = b.convert(arith.SIToFPOp, b.resize(b.index(atom), i64), f64)
            return _Limits(value, value)
        assert isinstance(atom, Binary)
        lhs, rhs = self._limits(atom.lhs), self._limits(atom.rhs)
        if isinstance(atom, Min | Max):
            kind = arith.MinimumfOp if isinstance(atom, Min) else arith.MaximumfOp
            return _Limits(b.apply(kind, lhs.low, rhs.low), b.apply(kind, lhs.high, rhs.high))
        if isinstance(atom, Product):
            size = b.times(self._size(lhs), self._size(rhs))
        elif isinstance(atom, FloorDiv):
            size = b.plus(b.apply(arith.DivfOp, self._size(lhs), self._greater(rhs.low, 1)), 1)
        else:
            either = self._greater(self._size(lhs), self._size(rhs))
            size = b.select(b.compare("oge", rhs.low, 1), rhs.high, either)  # x % 0 is x.
        return _Limits(b.pure(arith.NegfOp, [size], f64), size)

    def _size(self, limits: _Limits) -> Value:
        return self._greater(self._writer.pure(arith.NegfOp, [limits.low], f64), limits.high)

    def _greater(self, a: Operand, b: Operand) -> Value:
        """A NaN on either side wins, and so fails the check."""
        return self._writer.apply(arith.MaximumfOp, a, b)
