"""Fixed-point multiplication as an expression, for use inside any compute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenfold.dialects import qnn
from tenfold.errors import TenfoldTypeError
from tenfold.language.arithmetic import Value
from tenfold.language.te.exact import constant_value
from tenfold.language.te.expr import Expr, ExprLike, IntImm, arithmetic, as_expr, const
from tenfold.language.te.leaves import ConstantOp
from tenfold.language.te.nodes import DialectCall
from tenfold.language.te.tensor import Read

_FAR = 128
"""A product that is shifted this far, either way, leaves none of its bits in the result."""


class Rescale(DialectCall):
    """The low 32 bits of `x * y / 2^shift`, rounded by `ties`."""

    def __init__(
        self,
        operands: Sequence[Expr],
        shifts: tuple[int, int] | None,
        ties: qnn.Ties = qnn.Ties.UP,
    ) -> None:
        super().__init__(operands[0].dtype, "rescale", operands)
        self.shifts, self.ties = self.label = shifts, ties

    def emit(self, add: Callable[[Any], Any], operands: Sequence[Value]) -> Value:
        value, multiplier, shift = operands
        return add(qnn.RescaleOp(value, multiplier, shift, self.ties, self.shifts)).result


def q_multiply_shift(x: ExprLike, y: ExprLike, q: ExprLike, s: ExprLike) -> Expr:
    """Returns `round(x * y * 2^(s - q))` on int32, halves going up. `y` has `q` fraction bits."""
    return _rescale(x, y, [(1, q), (-1, s)])


def q_multiply_shift_per_axis(
    x: ExprLike,
    y: ExprLike,
    ls: ExprLike,
    rs: ExprLike,
    q: ExprLike,
    is_lshift_required: Any = True,
    is_rshift_required: Any = True,
) -> Expr:
    """Returns `round(x * y * 2^(ls - rs - q))` on int32, with halves going up.

    `ls` applies only if `is_lshift_required`. As in TVM, `is_rshift_required` has no effect.
    """
    if (shifts_left := constant_value(as_expr(is_lshift_required).astype("int64"))) is None:
        raise TenfoldTypeError(f"is_lshift_required must be a constant, not {is_lshift_required}")
    return _rescale(x, y, [(1, q), (1, rs), (-1, ls if shifts_left else 0)])


def _rescale(x: ExprLike, y: ExprLike, terms: Sequence[tuple[int, ExprLike]]) -> Expr:
    """The shift is the sum of the terms, each with its sign."""
    shift, least, greatest = const(0, "int64"), 0, 0
    for sign, term in terms:
        amount = _int32(term)
        shift = shift + amount.astype("int64") * sign
        low, high = sorted(sign * limit for limit in _limits(amount))
        least, greatest = least + low, greatest + high
    if not -_FAR <= least <= greatest <= _FAR:
        shift = arithmetic("min", arithmetic("max", shift, -_FAR), _FAR)
    operands = [_int32(x), _int32(y), shift.astype("int32")]
    return Rescale(operands, (min(max(least, -_FAR), _FAR), min(max(greatest, -_FAR), _FAR)))


def _int32(given: ExprLike) -> Expr:
    value = as_expr(given)
    if isinstance(value, IntImm) and -(2**31) <= value.value < 2**31:
        return const(value.value, "int32")
    if value.dtype != "int32":
        raise TenfoldTypeError(f"q_multiply_shift works on int32, and {value} is {value.dtype}")
    return value


def _limits(amount: Expr) -> tuple[int, int]:
    if isinstance(amount, IntImm):
        return amount.value, amount.value
    table = amount.tensor.op if isinstance(amount, Read) else None
    if isinstance(table, ConstantOp) and table.value.size:
        return int(table.value.min()), int(table.value.max())
    return -(2**31), 2**31 - 1
