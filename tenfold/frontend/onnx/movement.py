"""The operators that move elements and change none."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models import checks
from tenfold.frontend.onnx.call import INDICES, Call, Converter, broadcast
from tenfold.frontend.onnx.file import InvalidError, damaged
from tenfold.language.operation import extents
from tenfold.language.te import Tensor


def dropout(call: Call) -> Tensor:
    call.attributes.ignore("seed", "is_test")
    trains = call.has(2) and call.array(2, "training_mode").any()
    if trains and call.scalar(1, "ratio", 0.5):
        raise TenfoldValueError("its training_mode is set; export the model for inference")
    call.attributes.ignore("ratio")
    call.inputs.ignore(1)
    return call.input(0)


def reshaped(call: Call, data: Tensor, shape: Sequence[int]) -> Tensor:
    checks.checked_shape([size or 1 for size in shape], "output")
    if math.prod(shape) != math.prod(old := extents(data)):
        raise InvalidError(f"cannot reshape {list(old)} to {list(shape)}; {checks.FIXED_BATCH}")
    return data if tuple(shape) == old else call.emit(nn.ReshapeOp, data, shape=tuple(shape))


def reshape(call: Call) -> Tensor:
    old, shape = call.shape(0), list(call.listed(1, "shape") or ())
    if not call.integer("allowzero", 0):
        shape = [size or kept for size, kept in zip(shape, [*old, *shape], strict=False)]
    if shape.count(-1) == 1 and (known := -math.prod(shape)) > 0:
        shape[shape.index(-1)] = math.prod(old) // known
    return reshaped(call, call.input(0), shape)


def flatten(call: Call) -> Tensor:
    old, axis = call.shape(0), call.integer("axis", 1)
    if axis != len(old):
        axis = axis_number(axis, len(old))
    return reshaped(call, call.input(0), (math.prod(old[:axis]), math.prod(old[axis:])))


def squeeze(call: Call) -> Tensor:
    old = call.shape(0)
    given = call.listed(1, "axes") or [n for n, size in enumerate(old) if size == 1]
    axes = distinct_axes(given, len(old))
    return reshaped(call, call.input(0), [size for n, size in enumerate(old) if n not in axes])


def unsqueeze(call: Call) -> Tensor:
    shape, given = list(call.shape(0)), call.listed(1, "axes") or ()
    for axis in sorted(distinct_axes(given, len(shape) + len(given))):
        shape.insert(axis, 1)
    return reshaped(call, call.input(0), shape)


def distinct_axes(given: Sequence[int], rank: int) -> tuple[int, ...]:
    axes = tuple(axis_number(axis, rank) for axis in given)
    if len(set(axes)) < len(axes):
        raise damaged("it names an axis twice")
    return axes


def transposed(call: Call, data: Tensor, axes: Sequence[int]) -> Tensor:
    if len(order := distinct_axes(axes, data.ndim)) < data.ndim:
        raise damaged(f"it does not order all the axes of {list(extents(data))}")
    return data if list(order) == sorted(order) else call.emit(nn.TransposeOp, data, order=order)


def transpose(call: Call) -> Tensor:
    data = call.input(0)
    return transposed(call, data, call.integers("perm") or range(data.ndim)[::-1])


def expand(call: Call) -> Tensor:
    shape = broadcast(call.shape(0), call.listed(1, "shape") or ())
    return call.emit(nn.BroadcastOp, call.input(0), shape=shape)


def gather(call: Call) -> Tensor:
    data, indices = call.input(0), call.input(1, INDICES)
    axis = axis_number(call.integer("axis", 0), data.ndim)
    size, known = extents(data)[axis], call.known.get(indices)
    if known is not None and ((known < -size) | (known >= size)).any():
        raise damaged(f"an index is outside an axis of size {size}")
    return call.emit(nn.GatherOp, data, indices, axis=axis)


def concat(call: Call) -> Tensor:
    first = call.shape(0)
    parts = [call.input(number, [call.input(0).dtype]) for number in range(len(call.inputs))]
    axis = axis_number(call.integer("axis"), len(first))
    for shape in map(extents, parts):
        if len(shape) <= axis or shape != (*first[:axis], shape[axis], *first[axis + 1 :]):
            raise damaged(f"{list(first)} and {list(shape)} differ outside axis {axis}")
    filled = [part for part in parts if extents(part)[axis]] or parts
    return call.emit(nn.ConcatOp, *filled, axis=axis)


def pad(call: Call) -> Tensor:
    """A pad below 0 takes cells away."""
    call.choice("mode", ["constant"])
    data, pads, fill = call.input(0), call.listed(1, "pads") or (), call.scalar(2, "value", 0)
    named = distinct_axes(call.listed(3, "axes") or range(data.ndim), data.ndim)
    if len(pads) != 2 * len(named):
        raise damaged(f"it has {len(pads)} pads for {len(named)} axes")
    if data.dtype != "float32" and not math.isfinite(fill):
        raise damaged(f"it pads integers with {fill}")
    ends = [dict(zip(named, pads[start:], strict=False)) for start in (0, len(named))]
    before, after = ([cells.get(axis, 0) for axis in range(data.ndim)] for cells in ends)
    checks.checked_shape(list(map(sum, zip(before, extents(data), after, strict=True))), call.name)
    number = np.array(fill).astype(data.dtype)
    more = [tuple(max(cells, 0) for cells in side) for side in (before, after)]
    padded = call.emit(nn.PadOp, data, number, before=more[0], after=more[1])
    crops = enumerate(zip(before, after, strict=True))
    slices = {n: slice(max(-a, 0), min(b, 0) or None) for n, (a, b) in crops if min(a, b) < 0}
    return sliced(call, padded, slices) if slices else padded


def sliced(call: Call, data: Tensor, slices: Mapping[int, slice]) -> Tensor:
    ranges = {axis: range(extents(data)[axis])[part] for axis, part in slices.items()}
    if not all(ranges.values()):
        shape = [len(ranges.get(axis, range(size))) for axis, size in enumerate(extents(data))]
        return call.tensor(np.empty(shape, data.dtype))
    return call.emit(
        nn.SliceOp,
        data,
        axes=tuple(ranges),
        starts=tuple(each.start for each in ranges.values()),
        steps=tuple(each.step if each[1:] else 1 for each in ranges.values()),
        counts=tuple(map(len, ranges.values())),
    )


def slice_(call: Call) -> Tensor:
    shape = call.shape(0)
    starts, ends = call.listed(1, "starts") or (), call.listed(2, "ends") or ()
    axes = distinct_axes(call.listed(3, "axes") or range(len(starts)), len(shape))
    steps = call.listed(4, "steps") or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise damaged("its starts, ends, axes and steps do not go together")
    # Unlike Python, ONNX takes a start before the axis as its first element in both directions.
    starts = [max(start, -shape[axis]) for start, axis in zip(starts, axes, strict=True)]
    slices = dict(zip(axes, map(slice, starts, ends, steps), strict=True))
    return sliced(call, call.input(0), slices)


def split(call: Call) -> list[Tensor]:
    data, count = call.input(0), len(call.node.outputs)
    axis = axis_number(call.integer("axis", 0), data.ndim)
    call.attributes.accept("num_outputs", count)
    size = extents(data)[axis]
    share = -(-size // count)
    sizes = call.listed(1, "split") or [*[share] * (count - 1), size - share * (count - 1)]
    if len(sizes) != count or sum(sizes) != size or min(sizes) < 0:
        raise damaged(f"it cannot split an axis of size {size} in that way")
    return [sliced(call, data, {axis: slice(*edge)}) for edge in pairwise([0, *accumulate(sizes)])]


CONVERTERS: dict[str, Converter] = {
    "Concat": concat,
    "Dropout": dropout,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "Identity": lambda call: call.input(0),
    "Pad": pad,
    "Reshape": reshape,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
