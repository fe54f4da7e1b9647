"""Checks on entry that a program's index arithmetic fits 64 bits with the sizes of the call.

Every proof about an index takes it to be exact. Most indices are too small to overflow whatever the
sizes. The limits of the others are computed in float64, which cannot overflow itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from xdsl.dialects import arith, cf
from xdsl.dialects.builtin import FloatAttr, f64, i64
from xdsl.ir import SSAValue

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
from tenfold.analysis.schedule.reads import Range, axis_ranges, defined_stages, within
from tenfold.dialects.conventions import source_location
from tenfold.errors import TenfoldValueError
from tenfold.passes.writer import LoopWriter

_Value = SSAValue[Any]
_ADVICE = "Use smaller sizes, or take a remainder before multiplying."


class _Limits(NamedTuple):
    low: _Value
    high: _Value


def check_overflow(writer: LoopWriter, program: Program) -> None:
    """It comes before the checks of sizes, which compute indices themselves."""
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
    """Those of the divisions and extremes in a sum of products."""
    for atom, _ in expr.terms:
        if isinstance(atom, Binary):
            for side in (atom.lhs, atom.rhs):
                yield from _operands(side) if isinstance(atom, Product) else (side,)


def _large_parts(expr: IndexExpr, facts: Facts) -> Iterator[IndexExpr]:
    """It, and the operands inside it, if they are computed and may be too large."""
    is_computed = expr.terms and not isinstance(expr.atom, Var | Min | Max | FloorDiv | Mod)
    if is_computed and expr.magnitude > LARGEST_VALUE and facts.magnitude(expr) > LARGEST_VALUE:
        yield expr
    for operand in _operands(expr):
        yield from _large_parts(operand, facts)


class _Checker:
    def __init__(self, writer: LoopWriter, ranges: list[Range]) -> None:
        self._writer, self._ranges = writer, {each.var: each for each in ranges}
        self._known: dict[Atom, _Limits] = {}

    def check(self, parts: list[IndexExpr], what: str) -> None:
        if not parts:
            return
        writer, bound = self._writer, self._number(2 * LARGEST_VALUE)
        largest = self._fold(arith.MaximumfOp, [self._size(self._limits(p)) for p in parts])
        message = f"with the sizes of this call, {what} does not fit 64 bits. {_ADVICE}"
        writer.add(cf.AssertOp(self._emit(arith.CmpfOp, largest, bound, "ole"), message))

    def _limits(self, expr: IndexExpr) -> _Limits:
        lows, highs = [self._number(expr.constant)], [self._number(expr.constant)]
        for atom, weight in expr.terms:
            if atom not in self._known:
                self._known[atom] = self._atom(atom)
            ends = self._known[atom][:: 1 if weight > 0 else -1]
            for sums, end in zip((lows, highs), ends, strict=True):
                sums.append(self._emit(arith.MulfOp, end, self._number(weight)))
        return _Limits(self._fold(arith.AddfOp, lows), self._fold(arith.AddfOp, highs))

    def _atom(self, atom: Atom) -> _Limits:
        if isinstance(atom, Var):
            if (axis := self._ranges.get(atom)) is not None:
                return _Limits(self._limits(axis.first).low, self._limits(axis.last).high)
            integer = self._emit(arith.IndexCastOp, self._writer.index(atom), i64)
            value = self._emit(arith.SIToFPOp, integer, f64)
            return _Limits(value, value)
        assert isinstance(atom, Binary)
        lhs, rhs = self._limits(atom.lhs), self._limits(atom.rhs)
        if isinstance(atom, Min | Max):
            kind = arith.MinimumfOp if isinstance(atom, Min) else arith.MaximumfOp
            return _Limits(*(self._emit(kind, a, b) for a, b in zip(lhs, rhs, strict=True)))
        one = self._number(1)
        if isinstance(atom, Product):
            size = self._emit(arith.MulfOp, self._size(lhs), self._size(rhs))
        elif isinstance(atom, FloorDiv):
            least = self._emit(arith.MaximumfOp, rhs.low, one)
            size = self._emit(arith.AddfOp, self._emit(arith.DivfOp, self._size(lhs), least), one)
        else:
            divides = self._emit(arith.CmpfOp, rhs.low, one, "oge")  # x % 0 is x.
            either = self._emit(arith.MaximumfOp, self._size(lhs), self._size(rhs))
            size = self._emit(arith.SelectOp, divides, rhs.high, either)
        return _Limits(self._emit(arith.NegfOp, size), size)

    def _size(self, limits: _Limits) -> _Value:
        return self._emit(arith.MaximumfOp, self._emit(arith.NegfOp, limits.low), limits.high)

    def _number(self, value: int) -> _Value:
        return self._writer.constant(FloatAttr(float(value), f64))

    def _fold(self, kind: Any, values: list[_Value]) -> _Value:
        return reduce(lambda a, b: self._emit(kind, a, b), values)

    def _emit(self, kind: Any, *operands: Any) -> _Value:
        return self._writer.add(kind(*operands)).results[0]
