"""Operators whose every element depends on one element of each operand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.dtypes import parse, scalar_dtype
from tenfold.language.te.expr import arithmetic
from tenfold.language.te.operators import extreme
from tenfold.operators.common import axis_number, shape_of, stage


def copy(data: Tensor, name: str = "copy") -> Tensor:
    return stage(shape_of(data), lambda *i: data(*i), name)


def cast(data: Tensor, dtype: Any, name: str = "cast") -> Tensor:
    """Integers keep their low bits. A float becomes an integer toward zero, and saturates."""
    wanted = scalar_dtype(dtype, "a tensor")
    return stage(shape_of(data), lambda *i: data(*i).astype(wanted), name)


def add(lhs: Tensor, rhs: Tensor, name: str = "add") -> Tensor:
    """The operands have one dtype, and broadcast as in NumPy. So for the next four."""
    return _binary("+", lhs, rhs, name)


def subtract(lhs: Tensor, rhs: Tensor, name: str = "subtract") -> Tensor:
    return _binary("-", lhs, rhs, name)


def multiply(lhs: Tensor, rhs: Tensor, name: str = "multiply") -> Tensor:
    return _binary("*", lhs, rhs, name)


def maximum(lhs: Tensor, rhs: Tensor, name: str = "maximum") -> Tensor:
    return _binary("max", lhs, rhs, name)


def minimum(lhs: Tensor, rhs: Tensor, name: str = "minimum") -> Tensor:
    return _binary("min", lhs, rhs, name)


def bias_add(data: Tensor, bias: Tensor, axis: int = 1, name: str = "bias_add") -> Tensor:
    """Adds a vector along one axis."""
    shape = shape_of(data)
    along = axis_number(axis, len(shape))
    if shape_of(bias) != (shape[along],):
        raise TenfoldValueError(
            f"a bias for axis {axis} of shape {shape} must have shape ({shape[along]},), "
            f"not {shape_of(bias)}"
        )
    _check_dtypes(data, bias)
    return stage(shape, lambda *i: data(*i) + bias(i[along]), name)


def clip(data: Tensor, a_min: float, a_max: float, name: str = "clip") -> Tensor:
    """`max(min(x, a_max), a_min)`, which keeps NaN. Integer bounds round toward 0 and saturate."""
    shape = shape_of(data)
    low, high = _bound(a_min, data.dtype), _bound(a_max, data.dtype)
    return stage(shape, lambda *i: arithmetic("max", low, arithmetic("min", high, data(*i))), name)


def relu(data: Tensor, name: str = "relu") -> Tensor:
    return stage(shape_of(data), lambda *i: arithmetic("max", const(0, data.dtype), data(*i)), name)


def _bound(value: Any, dtype: str) -> Expr:
    if not isinstance(value, Real) or value != value:
        raise TenfoldTypeError(f"the bounds of clip must be numbers, not {value!r}")
    type_, number = parse(dtype), np.asarray(value).item()
    if type_.is_float:
        beyond = math.inf if number > 0 else -math.inf
        return const(float(number) if abs(number) <= type_.highest else beyond, dtype)
    return const(int(min(max(number, type_.lowest), type_.highest)), dtype)


def _check_dtypes(lhs: Tensor, rhs: Tensor) -> None:
    if lhs.dtype != rhs.dtype:
        raise TenfoldTypeError(
            f"the operands must have one dtype, not {lhs.dtype} and {rhs.dtype}; cast one of them"
        )


def _binary(operator: str, lhs: Tensor, rhs: Tensor, name: str) -> Tensor:
    shapes = shape_of(lhs), shape_of(rhs)
    _check_dtypes(lhs, rhs)
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise TenfoldValueError(
            f"shapes {shapes[0]} and {shapes[1]} do not broadcast; reshape one of them"
        ) from None
    combine = extreme if operator in ("min", "max") else arithmetic
    return stage(shape, lambda *i: combine(operator, _spread(lhs, i), _spread(rhs, i)), name)


def _spread(data: Tensor, indices: Sequence[Expr]) -> Expr:
    """The element of `data` that broadcasting puts at `indices`."""
    pairs = zip(shape_of(data), indices[len(indices) - data.ndim :], strict=True)
    return data(*(0 if size == 1 else index for size, index in pairs))
