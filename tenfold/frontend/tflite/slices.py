"""The operators that take or replace a block of a tensor, at a fixed or a computed position."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tenfold.analysis.limits import MAX_RANK
from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number, axis_numbers
from tenfold.frontend.models.checks import FIXED_BATCH
from tenfold.frontend.models.dtypes import INDICES
from tenfold.frontend.models.size_arithmetic import size_tensor
from tenfold.frontend.nn import indexing, movement
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.geometry import with_shape
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.operation import OperatorCall, call, extents
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import clamped
from tenfold.operators.indexing import from_front

Position = Any
"""A number or an open size that is known while compiling, or an int64 tensor of rank 0."""

Choice = slice | Tensor
"""The indices to take along an axis."""


def slice_(layer: Layer) -> Tensor:
    data, begins, sizes = layer.input(0), _positions(layer, 1), _positions(layer, 2)
    if not len(begins) == len(sizes) == len(data.shape):
        raise damaged(f"it needs a begin and a size for each of {len(data.shape)} axes")
    choices: dict[int, Choice] = {}
    for axis, (extent, begin, size) in enumerate(zip(data.shape, begins, sizes, strict=True)):
        if isinstance(size, Tensor) or (isinstance(begin, Tensor) and size == -1):
            raise _open_size(axis)
        first = 0 if isinstance(begin, Tensor) else begin
        count = extent - first if size == -1 else size
        if not 0 <= first <= first + count <= extent:
            raise TenfoldValueError(
                f"axis {axis} of {list(data.shape)} has no {size} elements from {first}; "
                f"{FIXED_BATCH}"
            )
        if isinstance(begin, Tensor):
            choices[axis] = layer.map(operator.add, begin, indexing.arange(count, layer.name))
        else:
            choices[axis] = slice(first, first + count)
    return _taken(data.stored, choices, layer.name)


def strided_slice(layer: Layer) -> Tensor:
    """As NumPy's indexing. With the option `offset`, each end is counted from its begin."""
    data, strides = layer.input(0), layer.integers(3, "list of strides")
    begins, ends, count = _positions(layer, 1), _positions(layer, 2), len(strides)
    masks = (
        layer.option(f"{x}Mask", 0) for x in ("Begin", "End", "Ellipsis", "NewAxis", "ShrinkAxis")
    )
    no_begin, no_end, ellipses, added, dropped = (
        {n for n in range(count) if mask >> n & 1} for mask in masks
    )
    spare = len(data.shape) - (count - len(ellipses | added))
    if not len(begins) == len(ends) == count or 0 in strides or len(ellipses) > 1 or spare < 0:
        raise damaged(f"its begins, ends, strides and masks do not fit {list(data.shape)}")
    is_offset = layer.option("Offset", False)
    choices: dict[int, Choice] = {}
    shape: list[int] = []
    axis = 0
    for n, stride in enumerate(strides):
        if n in ellipses:
            shape += data.shape[axis : axis + spare]
            axis += spare
            continue
        if n in added:
            shape.append(1)
            continue
        extent, begin = data.shape[axis], None if n in no_begin else begins[n]
        if n in dropped:
            choices[axis] = _one(layer, extent, 0 if begin is None else begin)
        else:
            end, stated = None if n in no_end else ends[n], layer.output.sizes[len(shape) :][:1]
            choices[axis] = choice = _run(
                layer, axis, extent, begin, end, stride, is_offset, *stated
            )
            shape.append(
                movement.slice_of(extent, choice)[1]
                if isinstance(choice, slice)
                else extents(choice)[0]
            )
        axis += 1
    return with_shape(_taken(data.stored, choices, layer.name), [*shape, *data.shape[axis:]])


def _one(layer: Layer, extent: int, index: Position) -> Choice:
    """A negative index counts from the end."""
    if isinstance(index, Tensor):
        return layer.map(lambda x, _: from_front(x, extent), index, np.zeros(1, np.int64))
    if not -extent <= index < extent:
        raise TenfoldValueError(f"an axis of size {extent} has no index {index}; {FIXED_BATCH}")
    return slice(index, None if index == -1 else index + 1)


def _run(
    layer: Layer,
    axis: int,
    extent: int,
    begin: Position | None,
    end: Position | None,
    stride: int,
    is_offset: bool,
    stated: int | None = None,
) -> Choice:
    """The indices of `begin:end:stride`. Where an end is computed, their count must be fixed all
    the same, by an offset or as the `stated` size. Any other count fails the call."""
    if not isinstance(begin, Tensor) and not isinstance(end, Tensor):
        if is_offset and end is not None:
            stop: Any = movement.slice_of(extent, slice(begin, None, stride))[0] + end
            end = None if stop < 0 else stop
        return slice(begin, end, stride)
    count = len(range(0, end, stride)) if is_offset and isinstance(end, int) else stated
    if count is None or not 0 <= count <= extent:
        raise _open_size(axis)
    low, high = (0, extent) if stride > 0 else (-1, extent - 1)

    def index(start: Expr, stop: Expr, n: Expr) -> Expr:
        start = clamped(from_front(start, extent), low, high)
        stop = start + stop if is_offset and end is not None else from_front(stop, extent)
        span = (clamped(stop, low, high) - start) * (1 if stride > 0 else -1)
        fits = (span > (count - 1) * abs(stride)) & (span <= count * abs(stride))
        return Select(fits, start + n * stride, const(-1, "int64"))

    defaults = (0, extent) if stride > 0 else (extent, -1 - extent)
    ends = (_tensor(far if x is None else x) for x, far in zip((begin, end), defaults, strict=True))
    return layer.map(index, *ends, indexing.arange(count, layer.name))


def _tensor(position: Position) -> Tensor:
    return (
        position
        if isinstance(position, Tensor)
        else with_shape(size_tensor([position], "position"), ())
    )


def _open_size(axis: int) -> TenfoldValueError:
    return TenfoldValueError(
        f"the size of axis {axis} of its result is computed at run time; "
        "export the model with a fixed size there"
    )


def split(layer: Layer) -> list[Tensor]:
    data, count = layer.input(1), layer.option("NumSplits")
    axis = axis_number(layer.integer(0, "axis"), len(data.shape))
    if count != len(layer.operator.outputs) or not count:
        raise damaged(f"it has {len(layer.operator.outputs)} outputs for {count} parts")
    return _parts(layer, data.stored, axis, [data.shape[axis] // count] * count)


def split_v(layer: Layer) -> list[Tensor]:
    layer.options.ignore("NumSplits")  # It is the number of sizes.
    data, sizes = layer.input(0), layer.integers(1, "list of sizes")
    axis = axis_number(layer.integer(2, "axis"), len(data.shape))
    rest = data.shape[axis] - sum(sizes) - 1
    return _parts(layer, data.stored, axis, [rest if size == -1 else size for size in sizes])


def unpack(layer: Layer) -> list[Tensor]:
    layer.options.ignore("Num")  # It is the number of outputs.
    data = layer.input(0)
    axis = axis_number(layer.option("Axis", 0), len(data.shape))
    parts = _parts(layer, data.stored, axis, [1] * len(layer.operator.outputs))
    return [with_shape(part, data.shape[:axis] + data.shape[axis + 1 :]) for part in parts]


def _parts(layer: Layer, data: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    if len(sizes) != len(layer.operator.outputs):
        raise damaged(f"it has {len(layer.operator.outputs)} outputs for {len(sizes)} parts")
    if not sizes or any(size < 0 for size in sizes) or sum(sizes) != extents(data)[axis]:
        raise TenfoldValueError(
            f"cannot split axis {axis} of {list(extents(data))} into parts of {sizes[:16]}; "
            f"{FIXED_BATCH}"
        )
    return [
        _taken(data, {axis: slice(end - size, end)}, name)
        for name, size, end in zip(layer.names, sizes, accumulate(sizes), strict=True)
    ]


def reverse(layer: Layer) -> Tensor:
    data = layer.input(0)
    axes = axis_numbers(layer.integers(1, "list of axes"), len(data.shape))
    return _taken(data.stored, dict.fromkeys(axes, slice(None, None, -1)), layer.name)


def dynamic_update_slice(layer: Layer) -> Tensor:
    """A start is moved as far as it must be for the update to lie inside the data."""
    data, starts = layer.input(0), _positions(layer, 2)
    update = layer.input(1, [data.declared.dtype]).with_rank(len(data.shape))
    if len(starts) != len(data.shape) or any(map(operator.gt, update.shape, data.shape)):
        raise damaged(f"its update of shape {list(update.shape)} does not fit {list(data.shape)}")
    spread, inside = update.stored, np.array(True)
    for axis, (extent, size, start) in enumerate(
        zip(data.shape, update.shape, starts, strict=True)
    ):
        if 0 < size < extent:
            places, covered = _placed(layer, extent, size, start)
            spread = indexing.take(spread, places, axis, name=layer.name)
            column = with_shape(covered, [extent] + [1] * (len(data.shape) - 1 - axis))
            inside = layer.map(operator.and_, inside, column)
    return data.stored if 0 in update.shape else layer.map(Select, inside, spread, data.stored)


def _placed(layer: Layer, extent: int, size: int, start: Position) -> tuple[Tensor, Tensor]:
    """For each index of an axis, the nearest index of the update, and whether that lies on it."""
    every = indexing.arange(extent, layer.name)
    offsets = layer.map(lambda n, x: n - clamped(x, 0, extent - size), every, _tensor(start))
    nearest = layer.map(lambda n: clamped(n, 0, size - 1), offsets)
    return nearest, layer.map(operator.eq, offsets, nearest)


def _positions(layer: Layer, position: int) -> list[Position]:
    """The entries of a list. If it is joined from parts, some of them may be known."""
    pending, entries = [layer.input(position, INDICES).with_rank(1).stored], list[Position]()
    if (count := extents(pending[0])[0]) > 2 * MAX_RANK:
        raise damaged(f"its input {position} has {count:,} entries")
    while pending:
        if (array := layer.known.get(part := pending.pop())) is not None:
            entries += array.tolist()
        elif (sizes := layer.known.sizes.integers(part)) is not None:
            entries += sizes
        elif isinstance(part.op, OperatorCall) and part.op.kind is nn.ConcatOp:
            pending += part.op.inputs[::-1]
        else:
            wide = layer.map(lambda x: x.astype("int64"), part)
            singles = (
                _taken(wide, {0: slice(n, n + 1)}, layer.name) for n in range(*extents(part))
            )
            entries += (with_shape(each, ()) for each in singles)
    return entries


def _taken(data: Tensor, choices: Mapping[int, Choice], name: str) -> Tensor:
    """The data at these indices. One that is computed, and lies outside, fails the call."""
    rows: list[tuple[int, Any, int, Any]] = []
    for axis, each in sorted(choices.items()):
        if isinstance(each, slice):
            first, count = movement.slice_of(extent := extents(data)[axis], each)
            if (first, count) != (0, extent):
                rows.append((axis, 0 if count == 0 else first, each.step or 1, count))
    if rows:
        lists = zip(("axes", "starts", "steps", "counts"), zip(*rows, strict=True), strict=True)
        data = call(nn.SliceOp, [data], name, **dict(lists))
    for axis, each in choices.items():
        if isinstance(each, Tensor):
            data = indexing.take(data, each, axis, wraps=False, name=name)
    return data


CONVERTERS = {
    "DYNAMIC_UPDATE_SLICE": dynamic_update_slice,
    "REVERSE_V2": reverse,
    "SLICE": slice_,
    "SPLIT": split,
    "SPLIT_V": split_v,
    "STRIDED_SLICE": strided_slice,
    "UNPACK": unpack,
}
