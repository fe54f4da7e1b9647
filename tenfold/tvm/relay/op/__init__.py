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
    return Call(Op("add", operators.add), [lhs, rhs])


def subtract(lhs: Expr, rhs: Expr) -> Call:
    return Call(Op("subtract", operators.subtract), [lhs, rhs])


def multiply(lhs: Expr, rhs: Expr) -> Call:
    return Call(Op("multiply", operators.multiply), [lhs, rhs])


def maximum(lhs: Expr, rhs: Expr) -> Call:
    return Call(Op("maximum", operators.maximum), [lhs, rhs])


def minimum(lhs: Expr, rhs: Expr) -> Call:
    return Call(Op("minimum", operators.minimum), [lhs, rhs])


def cast(data: Expr, dtype: Any) -> Call:
    return Call(Op("cast", operators.cast), [data], dtype=dtype)


def clip(a: Expr, a_min: float, a_max: float) -> Call:
    return Call(Op("clip", operators.clip), [a], a_min=a_min, a_max=a_max)


def reshape(data: Expr, newshape: int | Sequence[int], allowzero: bool = False) -> Call:
    return Call(Op("reshape", adapters.reshape), [data], newshape=newshape, allowzero=allowzero)


def transpose(data: Expr, axes: Sequence[int] | None = None) -> Call:
    return Call(Op("transpose", operators.transpose), [data], axes=axes)


def fixed_point_multiply(data: Expr, multiplier: int, shift: int) -> Call:
    """`data * multiplier * 2^(shift - 31)` on int32, with halves rounded up."""
    op = Op("fixed_point_multiply", qnn.fixed_point_multiply)
    return Call(op, [data], multiplier=multiplier, shift=shift)
