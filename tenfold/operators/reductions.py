"""Sums, means and extremes along axes, and softmax."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.nn.base import is_float
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions, reduction
from tenfold.operators.formula import broadcast_read, formula_of, ordered_sum, stage


def combine(
    reducer: reduction.Reducer,
    data: Tensor,
    axes: Sequence[int],
    dtype: str,
    name: str,
    keep_axes: bool = True,
    term: Callable[[Expr], Expr] = lambda element: element,
) -> Tensor:
    """Reduces `term` of each element along `axes`, in `dtype`. The last of them runs fastest."""
    terms = {n: reduction.reduce_axis((0, data.shape[n]), f"k{n}") for n in axes}
    kept = [axis for axis in range(data.ndim) if keep_axes or axis not in terms]

    def element(*index: Expr) -> Any:
        source = dict(zip(kept, index, strict=True)) | terms
        value = term(data(*(source[axis] for axis in range(data.ndim)))).astype(dtype)
        return reducer(value, axis=list(terms.values())) if terms else value

    return stage([1 if axis in terms else data.shape[axis] for axis in kept], element, name)


@formula_of(nn.ReduceOp)
def reduce(
    data: Tensor, *, kind: str, axes: Sequence[int], keep_axes: bool, out_dtype: str, name: str
) -> Tensor:
    if kind in (nn.Reduction.MAX, nn.Reduction.MIN) or not is_float(out_dtype):
        return combine(getattr(reduction, kind), data, axes, out_dtype, name, keep_axes)
    total = combine(ordered_sum, data, axes, "float64", f"{name}.sum", keep_axes)
    count = const(math.prod(extents(data)[axis] for axis in axes), "float64")

    def element(*i: Expr) -> Expr:
        is_sum = kind == nn.Reduction.SUM
        return total(*i).astype(out_dtype) if is_sum else _quotient(total(*i), count, out_dtype)

    return stage(total.shape, element, name)


@formula_of(nn.SoftmaxOp)
def softmax(data: Tensor, *, axes: Sequence[int], name: str) -> Tensor:
    top = combine(reduction.max, data, axes, data.dtype, f"{name}.max")
    powers = stage(
        data.shape, lambda *i: functions.exp(data(*i) - broadcast_read(top, i)), f"{name}.exp"
    )
    total = combine(ordered_sum, powers, axes, "float64", f"{name}.sum")

    def element(*i: Expr) -> Expr:
        return _quotient(powers(*i), broadcast_read(total, i), data.dtype)

    return stage(data.shape, element, name)


def _quotient(dividend: Expr, divisor: Expr, dtype: str) -> Expr:
    """Divides in `dtype`, or in float32 for float16, which a sum soon overflows."""
    wide = "float64" if dtype == "float64" else "float32"
    return (dividend.astype(wide) / divisor.astype(wide)).astype(dtype)
