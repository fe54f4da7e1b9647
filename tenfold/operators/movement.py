"""The operators that move elements and change none."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.nn.movement import reshape_groups
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.nodes import Select
from tenfold.language.te.operators import all_of, if_then_else
from tenfold.operators.formula import broadcast_read, formula_of, stage

Integers = Sequence[int]


@formula_of(nn.TransposeOp)
def transpose(data: Tensor, *, order: Integers, name: str) -> Tensor:
    shape = [data.shape[axis] for axis in order]
    return stage(shape, lambda *i: data(*(i[order.index(n)] for n in range(data.ndim))), name)


@formula_of(nn.BroadcastOp)
def broadcast(data: Tensor, *, shape: Integers, name: str) -> Tensor:
    return stage(shape, lambda *i: broadcast_read(data, i), name)


@formula_of(nn.ReshapeOp)
def reshape(data: Tensor, *, shape: Integers, name: str) -> Tensor:
    kept = int(tuple(shape[:1]) == (-1,))
    old, new = extents(data)[kept:], shape[kept:]

    def element(*i: Expr) -> Expr:
        return const(0, data.dtype) if 0 in old else data(*i[:kept], *_source(old, new, i[kept:]))

    return stage([*data.shape[:kept], *new], element, name)


def _source(old: Integers, new: Integers, indices: Sequence[Expr]) -> list[Any]:
    """The indices in the shape `old` of the element at `indices` in the shape `new`."""
    source: list[Any] = [0] * len(old)
    for old_axes, new_axes in reshape_groups(old, new):
        flat = indices[new_axes[0]]
        if math.prod(old) >= 2**31:
            flat = flat.astype("int64")
        for axis in new_axes[1:]:
            flat = flat * new[axis] + indices[axis]
        for axis in old_axes[:0:-1]:
            source[axis], flat = flat % old[axis], flat // old[axis]
        source[old_axes[0]] = flat
    return source


@formula_of(nn.PadOp)
def pad(
    data: Tensor, fill: Tensor | Expr, *, before: Integers, after: Integers, name: str
) -> Tensor:
    sizes = extents(data)
    border = broadcast_read(fill, ()) if isinstance(fill, Tensor) else fill

    def element(*index: Expr) -> Expr:
        source = [at - cells for at, cells in zip(index, before, strict=True)]
        inside = [at >= 0 for at, cells in zip(source, before, strict=True) if cells]
        inside += [at < n for at, n, cells in zip(source, sizes, after, strict=True) if cells]
        return if_then_else(all_of(*inside), data(*source), border) if inside else data(*source)

    cells = (first + last for first, last in zip(before, after, strict=True))
    return stage([n + c if c else n for n, c in zip(sizes, cells, strict=True)], element, name)


@formula_of(nn.ConcatOp)
def concat(*parts: Tensor, axis: int, name: str) -> Tensor:
    filled = [part for part in parts if extents(part)[axis]] or parts[:1]
    starts = [0, *accumulate(extents(part)[axis] for part in filled)]

    def among(first: int, stop: int, index: Sequence[Expr]) -> Expr:
        """Chooses by bisection, so that many parts do not nest deeply."""
        if stop - first == 1:
            return filled[first](*index[:axis], index[axis] - starts[first], *index[axis + 1 :])
        middle = (first + stop) // 2
        early, late = among(first, middle, index), among(middle, stop, index)
        return if_then_else(index[axis] < starts[middle], early, late)

    shape = (*parts[0].shape[:axis], starts[-1], *parts[0].shape[axis + 1 :])
    return stage(shape, lambda *index: among(0, len(filled), index), name)


@formula_of(nn.SliceOp)
def slice_(
    data: Tensor, *, axes: Integers, starts: Integers, steps: Integers, counts: Integers, name: str
) -> Tensor:
    def element(*index: Expr) -> Expr:
        source: list[Any] = list(index)
        for axis, start, step, count in zip(axes, starts, steps, counts, strict=True):
            source[axis] = start + index[axis] * step if count > 1 else start
        return data(*source)

    sliced = dict(zip(axes, counts, strict=True))
    return stage([sliced.get(n, size) for n, size in enumerate(data.shape)], element, name)


@formula_of(nn.GatherOp)
def gather(data: Tensor, indices: Tensor, *, axis: int, name: str) -> Tensor:
    stop, size = axis + indices.ndim, extents(data)[axis]

    def element(*i: Expr) -> Expr:
        place = indices(*i[axis:stop])
        return data(*i[:axis], Select(place < 0, place + size, place), *i[stop:])

    return stage([*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]], element, name)
