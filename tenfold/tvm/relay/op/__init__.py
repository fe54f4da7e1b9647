"""`relay.op`. A call only records its arguments: InferType or the build checks them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold import nn as operators
from tenfold import qnn
from tenfold.tvm.relay import adapters
from tenfold.tvm.relay.expr import Call, Expr, Op
from tenfold.tvm.relay.op import _make, nn

__all__ = [
    "_make",
    "add",
    "cast",
    "clip",
    "fixed_point_multiply",
    "maximum",
    "minimum",
    "multiply",
    "nn",
    "reshape",
    "subtract",
    "transpose",
]


def add(lhs: Expr, rhs: Expr) -> Call:
    """Returns the sum of `lhs` and `rhs`, which have one dtype and broadcast."""
    return Call(Op("add", operators.add), [lhs, rhs])


def subtract(lhs: Expr, rhs: Expr) -> Call:
    """Returns the difference of `lhs` and `rhs`, which have one dtype and broadcast."""
    return Call(Op("subtract", operators.subtract), [lhs, rhs])


def multiply(lhs: Expr, rhs: Expr) -> Call:
    """Returns the product of `lhs` and `rhs`, which have one dtype and broadcast."""
    return Call(Op("multiply", operators.multiply), [lhs, rhs])


def maximum(lhs: Expr, rhs: Expr) -> Call:
    """Returns the greater of `lhs` and `rhs`, which have one dtype and broadcast. NaN wins."""
    return Call(Op("maximum", operators.maximum), [lhs, rhs])


def minimum(lhs: Expr, rhs: Expr) -> Call:
    """Returns the lesser of `lhs` and `rhs`, which have one dtype and broadcast. NaN wins."""
    return Call(Op("minimum", operators.minimum), [lhs, rhs])


def cast(data: Expr, dtype: Any) -> Call:
    """Returns `data` converted to `dtype`, as by `tenfold.nn.cast`."""
    return Call(Op("cast", operators.cast), [data], dtype=dtype)


def clip(a: Expr, a_min: float, a_max: float) -> Call:
    """Returns `a` within `a_min` and `a_max`, as by `tenfold.nn.clip`."""
    return Call(Op("clip", operators.clip), [a], a_min=a_min, a_max=a_max)


def reshape(data: Expr, newshape: int | Sequence[int], allowzero: bool = False) -> Call:
    """The same elements in another shape.

    Args:
        data: The tensor.
        newshape: The sizes. 0 keeps a size, -1 is what remains, -2 keeps all further sizes, -3
            merges two, and -4 splits one into the next two entries.
        allowzero: Whether 0 is a size instead.

    Returns:
        An expression.
    """
    return Call(Op("reshape", adapters.reshape), [data], newshape=newshape, allowzero=allowzero)


def transpose(data: Expr, axes: Sequence[int] | None = None) -> Call:
    """Returns `data` with its axes in the order `axes`. The default reverses them."""
    return Call(Op("transpose", operators.transpose), [data], axes=axes)


def fixed_point_multiply(data: Expr, multiplier: int, shift: int) -> Call:
    """Returns `data * multiplier * 2^(shift - 31)` on int32, with halves rounded up."""
    op = Op("fixed_point_multiply", qnn.fixed_point_multiply)
    return Call(op, [data], multiplier=multiplier, shift=shift)
