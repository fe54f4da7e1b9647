"""The operators that read or write at places that a tensor gives, or that select by place."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.dialects.nn.indexing import Update
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.dtypes import INDICES, NUMBERS
from tenfold.frontend.nn import indexing
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import reshaped, sliced
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.dtypes import parse
from tenfold.language.te.nodes import Select
from tenfold.operators.indexing import from_front

SHAPE_FROM_DATA = (
    "the shape of its result depends on the data; cut the graph before it with outputs= "
    "(--output in a command), and do that step yourself"
)


def _deciding(call: Call, number: int, dtypes: Collection[str] = ()) -> NDArray[Any]:
    """An input whose elements decide the shape of the result."""
    if (array := call.known.get(tensor := call.input(number, dtypes))) is None:
        call.known.refuse_open(tensor, "input")
        raise TenfoldValueError(SHAPE_FROM_DATA)
    return array


def _indices(call: Call, *sizes: int) -> Tensor:
    """Input 1. If it is a constant it must lie within the size, or each row within the sizes."""
    indices = call.input(1, INDICES)
    if (known := call.known.get(indices)) is not None and all(isinstance(n, int) for n in sizes):
        limits = np.array(sizes, np.int64)
        if ((known < -limits) | (known >= limits)).any():
            raise damaged(f"an index is outside an axis of size {' or '.join(map(str, sizes))}")
    return indices


def _rows(call: Call, batch_dims: int = 0) -> Tensor:
    """Input 1, whose last axis holds coordinates."""
    (depth,), sizes = call.shape(1)[-1:] or [0], call.shape(0)[batch_dims:]
    return _indices(call, *sizes[:depth]) if 0 < depth <= len(sizes) else call.input(1, INDICES)


def _axis(call: Call, default: int = 0) -> int:
    return axis_number(call.integer("axis", default), call.input(0).ndim)


def gather(call: Call) -> Tensor:
    axis = _axis(call)
    return call.emit(nn.GatherOp, call.input(0), _indices(call, call.shape(0)[axis]), axis=axis)


def gather_elements(call: Call) -> Tensor:
    """Along the other axes there may be fewer indices than elements."""
    axis, shape = _axis(call), call.shape(0)
    indices = _indices(call, shape[axis])
    pairs = enumerate(zip(extents(indices), shape, strict=False))
    parts = {n: slice(count) for n, (count, size) in pairs if n != axis and count != size}
    data = sliced(call, call.input(0), parts) if parts else call.input(0)
    return indexing.take_along_axis(data, indices, axis, call.name)


def gather_nd(call: Call) -> Tensor:
    count = call.integer("batch_dims", 0)
    return call.emit(nn.GatherNdOp, call.input(0), _rows(call, count), batch_dims=count)


def scatter_nd(call: Call) -> Tensor:
    return _scattered(call, nn.ScatterNdOp, _rows(call))


def scatter_elements(call: Call) -> Tensor:
    axis = _axis(call)
    if call.shape(1) != call.shape(2):
        raise damaged("its indices and its updates differ in shape")
    return _scattered(call, nn.ScatterAlongOp, _indices(call, call.shape(0)[axis]), axis=axis)


def _scattered(call: Call, kind: type[nn.NnOp], indices: Tensor, **options: int) -> Tensor:
    """A mean counts the element that was there. Its sum has 64 bits, and an integer rounds down."""
    data, updates = call.input(0), call.input(2, [call.input(0).dtype])
    if (reduction := call.choice("reduction", [*Update, "mean"])) != "mean":
        return call.emit(kind, data, indices, updates, reduction=reduction, **options)
    wide = f"{parse(call.input(0, NUMBERS).dtype).kind}64"

    def total(term: Callable[[Expr], Expr]) -> Tensor:
        first, more = (call.map(term, each) for each in (data, updates))
        return call.emit(kind, first, indices, more, reduction=Update.ADD, **options)

    def mean(total: Expr, count: Expr) -> Expr:
        return (total / count if total.type.is_float else total // count).astype(data.dtype)

    return call.map(mean, total(lambda x: x.astype(wide)), total(lambda _: const(1, wide)))


def tensor_scatter(call: Call) -> Tensor:
    """Each sample's updates go to the places from its write index on."""
    axis, shape, updates = _axis(call, -2), call.shape(0), call.input(1)
    is_circular = call.choice("mode", ("linear", "circular")) == "circular"
    if not axis or updates.ndim != len(shape):
        raise damaged("its axis is the batch, or its update has another rank than its cache")
    starts = call.tensor(np.int64(0))
    if call.has(2):
        starts = reshaped(call, call.input(2, INDICES), (shape[0], *[1] * (len(shape) - 1)))

    def place(start: Expr, step: Expr) -> Expr:
        at, beyond = start + step, functions.max_value("int64")
        return at % shape[axis] if is_circular else Select(start < 0, beyond, at)

    places = call.map(place, starts, indexing.positions(extents(updates), axis, call.name))
    return call.emit(nn.ScatterAlongOp, call.input(0), places, updates, axis=axis)


def one_hot(call: Call) -> Tensor:
    """From operator set 11 on, a negative index counts from the end."""
    indices, values = call.input(0, NUMBERS), reshaped(call, call.input(2), [2])
    if not 1 <= (depth := call.scalar(1, "depth", 0)) < 2**31:
        raise damaged(f"its depth is {depth}")
    count, wraps = int(depth) if isinstance(depth, float) else depth, call.file.opset >= 11

    def place(given: Expr) -> Expr:
        at = given.astype("int64")
        return from_front(at, count) if wraps and given.type.kind != "uint" else at

    off, on = (reshaped(call, sliced(call, values, {0: slice(n, n + 1)}), ()) for n in (0, 1))
    axis = call.integer("axis", -1)
    return indexing.one_hot(call.map(place, indices), count, on, off, axis, call.name)


def trilu(call: Call) -> Tensor:
    data, is_upper = call.input(0), call.integer("upper", 1)
    if len(shape := extents(data)) < 2:
        raise damaged(f"its input of shape {list(shape)} is no matrix")
    places = (indexing.positions(shape[-2:], axis, call.name) for axis in (0, 1))
    diagonal = call.single(1, "k", "int64") if call.has(1) else np.int64(0)

    def kept(x: Expr, row: Expr, column: Expr, k: Expr) -> Expr:
        return Select(column - row >= k if is_upper else column - row <= k, x, const(0, x.dtype))

    return call.map(kept, data, *places, diagonal)


def reverse_sequence(call: Call) -> Tensor:
    axes = call.integer("time_axis", 0), call.integer("batch_axis", 1)
    return indexing.reverse_sequence(call.input(0), call.input(1, INDICES), *axes, call.name)


def compress(call: Call) -> Tensor:
    """The condition may be shorter than the axis."""
    data, chosen = call.input(0), _deciding(call, 1, ["bool"])
    axis = _axis(call) if "axis" in call.attributes else 0
    if "axis" not in call.attributes:
        data = reshaped(call, data, [math.prod(extents(data))])
    places = np.flatnonzero(chosen.ravel()[: extents(data)[axis]]).astype(np.int64)
    return call.emit(nn.GatherOp, data, places, axis=axis)


def non_zero(call: Call) -> Tensor:
    """Older exporters write a range as the places of a constant's ones."""
    return call.tensor(np.argwhere(_deciding(call, 0)).T.astype(np.int64))


CONVERTERS: dict[str, Converter] = {
    "Compress": compress,
    "Gather": gather,
    "GatherElements": gather_elements,
    "GatherND": gather_nd,
    "NonZero": non_zero,
    "OneHot": one_hot,
    "ReverseSequence": reverse_sequence,
    "Scatter": scatter_elements,
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_nd,
    "TensorScatter": tensor_scatter,
    "Trilu": trilu,
}

LIMITS = {
    "NonZero": "an input that is computed at run time",
    "Compress": "a condition that is computed at run time",
}
