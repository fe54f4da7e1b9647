"""Constant limits on integers of the IR, from the ops that compute them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerAttr
from xdsl.ir import Operation
from xdsl.utils.type import get_element_type_or_self

from tenfold.analysis.index.reader import as_remainder
from tenfold.dialects import vec
from tenfold.dialects.conventions import Value

Limits = tuple[int, int]
"""The least and the greatest value, read as signed numbers."""

_DEEPEST = 32
"""Ops further from the value are not looked at."""


def limits_of_bits(bits: int) -> Limits:
    return -(1 << (bits - 1)), (1 << (bits - 1)) - 1


def _bits(value: Value) -> int:
    return getattr(get_element_type_or_self(value.type), "bitwidth", 64)


def _corners(apply: Callable[[int, int], int], a: Limits, b: Limits) -> Limits:
    values = [apply(x, y) for x in a for y in b]
    return min(values), max(values)


_MONOTONE: dict[str, Callable[[int, int], int]] = {
    "addi": int.__add__,
    "subi": int.__sub__,
    "muli": int.__mul__,
    "minsi": min,
    "maxsi": max,
}
_SAME_VALUE = ("extsi", "trunci", "index_cast", "broadcast")


class IntegerRanges:
    """Limits that hold in every lane. `known` may give closer ones for a value, or `None`."""

    def __init__(self, known: Callable[[Value], Limits | None] = lambda _: None) -> None:
        self._known = known
        self._limits: dict[Value, Limits] = {}

    def of(self, value: Value, depth: int = 0) -> Limits:
        if value not in self._limits:
            lowest, highest = whole = limits_of_bits(_bits(value))
            found, op = self._known(value), value.owner
            if found is None and isinstance(op, Operation) and depth < _DEEPEST:
                found = self._result(op, lambda operand: self.of(operand, depth + 1))
            fits = found is not None and lowest <= found[0] and found[1] <= highest
            self._limits[value] = found if found and fits else whole
        return self._limits[value]

    def _result(self, op: Operation, of: Callable[[Value], Limits]) -> Limits | None:
        """The limits if nothing wrapped."""
        if isinstance(op, arith.ConstantOp):
            if isinstance(op.value, DenseIntOrFPElementsAttr):
                lanes = np.array(op.value.get_values())
                return int(lanes.min()), int(lanes.max())
            number = op.value.value.data if isinstance(op.value, IntegerAttr) else None
            return None if number is None else (number, number)
        if isinstance(op, vec.StepOp):
            return 0, op.result.type.get_shape()[0] - 1
        dialect, _, name = op.name.partition(".")
        if dialect not in ("arith", "vec", "vector"):
            return None
        if name in _SAME_VALUE:
            return of(op.operands[0])
        if name == "extui":
            low, high = of(op.operands[0])
            return (low, high) if low >= 0 else (0, (1 << _bits(op.operands[0])) - 1)
        if name == "select" or isinstance(op, vector.ShuffleOp):
            a, b = map(of, op.operands[-2:])
            return min(a[0], b[0]), max(a[1], b[1])
        if sides := as_remainder(op):
            return (0, divisor[1] - 1) if (divisor := of(sides[1]))[0] > 0 else None
        if not isinstance(op, arith.SignlessIntegerBinaryOperation):
            return None
        return _binary(name, of(op.lhs), of(op.rhs), _bits(op.result))


def _binary(name: str, a: Limits, b: Limits, bits: int) -> Limits | None:
    if name in _MONOTONE:
        return _corners(_MONOTONE[name], a, b)
    if name in ("andi", "minui") and max(a[0], b[0]) >= 0:
        return 0, min(high for low, high in (a, b) if low >= 0)
    if name == "remui" and b[0] > 0:
        return 0, b[1] - 1
    if name in ("shrsi", "shrui") and b[0] >= 0 and b[1] < bits:
        unsigned = name == "shrui" and a[0] < 0
        return _corners(int.__rshift__, (0, (1 << bits) - 1) if unsigned else a, b)
    if name in ("floordivsi", "divui", "divsi", "remui") and min(a[0], b[0]) >= 0:
        by_any = name == "remui" or b[0] == 0
        return (0, a[1]) if by_any else _corners(int.__floordiv__, a, b)
    if name == "floordivsi" and b[0] > 0:
        return _corners(int.__floordiv__, a, b)
    return None
