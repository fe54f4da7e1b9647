"""Convolutions and matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.nn.products import SPATIAL_LETTERS, convolved_shape
from tenfold.dialects.operator import broadcast
from tenfold.language.operation import extents, shaped
from tenfold.language.te import Expr, Tensor, compute, const, reduction
from tenfold.operators.formula import broadcast_read, formula_of
from tenfold.operators.movement import pad


@formula_of(nn.ConvOp)
def conv(
    data: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    out_dtype: str,
    name: str,
    **geometry: Any,
) -> Tensor:
    """`geometry` holds the properties of `nn.conv`."""
    layout, kernel_layout = geometry["data_layout"], geometry["kernel_layout"]
    spatial, padding = SPATIAL_LETTERS[2 - data.ndim :], geometry["padding"]
    shape = convolved_shape(shaped(data), shaped(weights), geometry)
    kernel = dict(zip(kernel_layout, extents(weights), strict=True))
    if any(padding):
        ends = (dict(zip(spatial, padding[n:], strict=False)) for n in (0, len(spatial)))
        before, after = ([cells.get(letter, 0) for letter in layout] for cells in ends)
        data = pad(data, const(0, data.dtype), before=before, after=after, name=f"{name}.padded")
    taps = {c: reduction.reduce_axis((0, kernel[c]), f"r{c.lower()}") for c in spatial}
    depth = reduction.reduce_axis((0, kernel["I"]), "rc")

    def element(*index: Expr) -> Any:
        at: dict[str, Any] = dict(zip(layout, index, strict=True))
        channel, groups = at["C"], geometry["groups"]
        group = channel // max(kernel["O"] // groups, 1) if groups > 1 else 0
        at["C"] = group * kernel["I"] + depth
        for c, stride, gap in zip(spatial, geometry["strides"], geometry["dilation"], strict=True):
            at[c] = at[c] * stride + taps[c] * gap
        weight = weights(*({"O": channel, "I": depth, **taps}[c] for c in kernel_layout))
        term = data(*at.values()).astype(out_dtype) * weight.astype(out_dtype)
        init = None if bias is None else bias(channel)
        return reduction.sum(term, axis=[depth, *taps.values()], init=init)

    return compute(shape, element, name, varargs_names=list(layout.lower()))


@formula_of(nn.MatmulOp)
def matmul(
    lhs: Tensor, rhs: Tensor, bias: Tensor | None = None, *, out_dtype: str, name: str
) -> Tensor:
    left, right = extents(lhs), extents(rhs)
    k = reduction.reduce_axis((0, left[-1]), "k")

    def factor(matrices: Tensor, index: Sequence[Any]) -> Expr:
        return broadcast_read(matrices, index).astype(out_dtype)

    def element(*i: Expr) -> Any:
        term = factor(lhs, [*i[:-1], k]) * factor(rhs, [*i[:-2], k, i[-1]])
        return reduction.sum(term, axis=k, init=None if bias is None else bias(i[-1]))

    return compute((*broadcast(left[:-2], right[:-2]), left[-2], right[-1]), element, name)
