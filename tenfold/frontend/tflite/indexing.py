"""Gathers and scatters. An index outside its axis, such as a negative one, is an error."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.checks import checked_size
from tenfold.frontend.models.dtypes import INDICES, NUMBERS
from tenfold.frontend.nn import indexing, reductions
from tenfold.frontend.nn.movement import broadcast_to, reshape, strided_slice, transpose
from tenfold.frontend.tflite.elementwise import converted
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, const
from tenfold.language.te.nodes import Select


def gather(layer: Layer) -> Tensor:
    data, indices = layer.input(0).stored, _indices(layer, 1)
    axis, batch = axis_number(layer.option("Axis", 0), data.ndim), layer.option("BatchDims", 0)
    if (batch := batch + indices.ndim if batch < 0 else batch) == 0:
        return indexing.take(data, indices, axis, wraps=False, name=layer.name)
    if not 0 < batch <= min(axis, indices.ndim):
        raise damaged(f"it cannot have {batch} batch axes")
    # The axis moves to just behind the batch, and the axes of the indices move back to its place.
    between, own = range(batch, axis), indices.ndim - batch
    order = [*range(batch), axis, *between, *range(axis + 1, data.ndim)]
    rows = reshape(indices, [*extents(indices), 1], layer.name)
    taken = indexing.gather_nd(transpose(data, order, layer.name), rows, batch, False, layer.name)
    order = [*range(batch), *(n + own for n in between), *range(batch, batch + own)]
    return transpose(taken, [*order, *range(len(order), taken.ndim)], layer.name)


def gather_nd(layer: Layer) -> Tensor:
    data = layer.input(0).stored
    return indexing.gather_nd(data, _indices(layer, 1), wraps=False, name=layer.name)


def embedding_lookup(layer: Layer) -> Tensor:
    table = layer.input(1, [layer.output.dtype]).stored
    return indexing.take(table, _indices(layer, 0), 0, wraps=False, name=layer.name)


def scatter_nd(layer: Layer) -> Tensor:
    """The sum of the updates at each place of a tensor of zeros."""
    updates = layer.input(1).stored
    zeros = _filled(layer, np.zeros((), updates.dtype), layer.shape(2))
    reduction = "max" if updates.dtype == "bool" else "add"
    return indexing.scatter_nd(zeros, _indices(layer, 0), updates, reduction, False, layer.name)


def sparse_to_dense(layer: Layer) -> Tensor:
    layer.options.ignore("ValidateIndices")  # The runtime does not read it either.
    indices, shape, values = _indices(layer, 0), layer.shape(1), layer.input(2)
    rows = indices if indices.ndim == 2 else reshape(indices, [-1, 1], layer.name)
    updates = broadcast_to(values.stored, extents(rows)[:1], layer.name)
    background = _filled(layer, layer.scalar(3, [values.declared.dtype]), shape)
    return indexing.scatter_nd(background, rows, updates, wraps=False, name=layer.name)


def segments(reduction: str, layer: Layer) -> Tensor:
    """Combines the rows that have one number. A row with a negative number is dropped."""
    data, numbers = layer.input(0, NUMBERS).stored, _indices(layer, 1)
    if layer.operator.kind == "SEGMENT_SUM":
        count = int(layer.constant(1, "list of segments").max(initial=-1)) + 1
    else:
        count = layer.integer(2, "number of segments")
    limits = np.finfo(data.dtype) if "float" in data.dtype else np.iinfo(data.dtype)
    neutral = {"add": 0, "mul": 1, "max": limits.min, "min": limits.max}[reduction]
    shape = [count + 1, *extents(data)[numbers.ndim :]]
    start = _filled(layer, np.array(neutral, data.dtype), shape)
    rows = layer.map(lambda n: Select(n < 0, const(0, "int64"), n.astype("int64") + 1), numbers)
    rows = reshape(rows, [*extents(numbers), 1], layer.name)
    totals = indexing.scatter_nd(start, rows, data, reduction, False, layer.name)
    return strided_slice(totals, [1], [count + 1], name=layer.name)


def one_hot(layer: Layer) -> Tensor:
    on, off = (layer.scalar(position, [layer.output.dtype]) for position in (2, 3))
    depth, axis = layer.integer(1, "depth"), layer.option("Axis")
    return indexing.one_hot(_indices(layer, 0), depth, on, off, axis, layer.name)


def reverse_sequence(layer: Layer) -> Tensor:
    axes = layer.option("SeqDim"), layer.option("BatchDim")
    return indexing.reverse_sequence(layer.input(0).stored, _indices(layer, 1), *axes, layer.name)


def matrix_diag(layer: Layer) -> Tensor:
    diagonal = layer.input(0).stored
    shape = (*extents(diagonal), *extents(diagonal)[-1:])
    return _with_diagonal(layer, _filled(layer, np.zeros((), diagonal.dtype), shape), diagonal)


def matrix_set_diag(layer: Layer) -> Tensor:
    data = layer.input(0)
    return _with_diagonal(layer, data.stored, layer.input(1, [data.declared.dtype]).stored)


def _with_diagonal(layer: Layer, data: Tensor, diagonal: Tensor) -> Tensor:
    shape = extents(data)
    if len(shape) < 2 or extents(diagonal) != (*shape[:-2], min(shape[-2:])):
        raise damaged(f"the diagonal {list(extents(diagonal))} does not fit {list(shape)}")
    # The diagonal lies along the shorter side, and is repeated along the other.
    line = [1, shape[-1]] if shape[-1] <= shape[-2] else [shape[-2], 1]
    places = (indexing.positions(shape[-2:], axis, layer.name) for axis in (0, 1))
    spread = reshape(diagonal, [*shape[:-2], *line], layer.name)
    return layer.map(lambda i, j, on, off: Select(i == j, on, off), *places, spread, data)


def bucketize(layer: Layer) -> Tensor:
    """How many boundaries each element is not below."""
    data, boundaries = layer.input(0, NUMBERS).stored, np.float32(layer.option("Boundaries"))
    column, wide = reshape(data, [*extents(data), 1], layer.name), "float32"
    wide = "float64" if data.dtype == "float64" else wide
    passed = layer.map(lambda x, b: (~(x.astype(wide) < b)).astype("int32"), column, boundaries)
    return reductions.sum(passed, -1, name=layer.name)


def _indices(layer: Layer, position: int) -> Tensor:
    indices = layer.input(position, ("int16", *INDICES)).stored
    return converted(layer, indices, "int32") if indices.dtype == "int16" else indices


def _filled(layer: Layer, value: Any, shape: Sequence[int]) -> Tensor:
    return broadcast_to(value, checked_size(shape, layer.name), f"{layer.name}.background")


CONVERTERS = {
    "BUCKETIZE": bucketize,
    "EMBEDDING_LOOKUP": embedding_lookup,
    "GATHER": gather,
    "GATHER_ND": gather_nd,
    "MATRIX_DIAG": matrix_diag,
    "MATRIX_SET_DIAG": matrix_set_diag,
    "ONE_HOT": one_hot,
    "REVERSE_SEQUENCE": reverse_sequence,
    "SCATTER_ND": scatter_nd,
    "SEGMENT_SUM": partial(segments, "add"),
    "SPARSE_TO_DENSE": sparse_to_dense,
    "UNSORTED_SEGMENT_MAX": partial(segments, "max"),
    "UNSORTED_SEGMENT_MIN": partial(segments, "min"),
    "UNSORTED_SEGMENT_PROD": partial(segments, "mul"),
    "UNSORTED_SEGMENT_SUM": partial(segments, "add"),
}
