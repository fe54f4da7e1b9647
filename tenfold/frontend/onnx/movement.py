"""The operators that move elements and change none."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models import checks
from tenfold.frontend.nn import blocks
from tenfold.frontend.nn.movement import slice_of, unit_axes
from tenfold.frontend.onnx.call import Call, Converter, broadcast
from tenfold.frontend.onnx.file import InvalidError, damaged
from tenfold.language.operation import extents
from tenfold.language.te import Tensor
from tenfold.symbolic.sizes import greater, largest


def dropout(call: Call) -> list[Tensor]:
    """Keeps every element. Before operator set 10 its mask has the data's dtype, and not bool."""
    call.attributes.ignore("seed", "is_test")
    data, trains = call.input(0), call.has(2) and call.array(2, "training_mode").any()
    if trains and call.scalar(1, "ratio", 0.5):
        raise TenfoldValueError("its training_mode is set; export the model for inference")
    call.attributes.ignore("ratio")
    call.inputs.ignore(1)
    if not call.wants(1):
        return [data]
    one = np.ones((), "bool" if call.file.opset >= 10 else data.dtype)
    return [data, call.emit(nn.BroadcastOp, one, shape=extents(data))]


def reshaped(call: Call, data: Tensor, shape: Sequence[int]) -> Tensor:
    checks.checked_size(shape, "output")
    if math.prod(shape) != math.prod(old := extents(data)):
        raise InvalidError(f"cannot reshape {list(old)} to {list(shape)}; {checks.FIXED_BATCH}")
    return data if tuple(shape) == old else call.emit(nn.ReshapeOp, data, shape=tuple(shape))


def reshape(call: Call) -> Tensor:
    old, shape = call.shape(0), list[Any](call.listed(1, "shape") or ())
    if not call.integer("allowzero", 0):
        shape = [b if a != b and not a else a for a, b in zip(shape, [*old, *shape], strict=False)]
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
    given = call.listed(1, "axes") or unit_axes(old)
    axes = {axis_number(axis, len(old)) for axis in given}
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


def tile(call: Call) -> Tensor:
    return blocks.tile(call.input(0), call.listed(1, "repeats") or (), call.name)


def moved_blocks(move: Callable[..., Tensor], call: Call) -> Tensor:
    mode = call.choice("mode", ("DCR", "CRD"))
    return move(call.input(0), call.integer("blocksize"), "NCHW", mode, call.name)


def concat(call: Call) -> Tensor:
    first = call.shape(0)
    parts = [call.input(number, [call.input(0).dtype]) for number in range(len(call.inputs))]
    axis = axis_number(call.integer("axis"), len(first))
    for shape in map(extents, parts):
        if len(shape) <= axis or shape != (*first[:axis], shape[axis], *first[axis + 1 :]):
            raise damaged(f"{list(first)} and {list(shape)} differ outside axis {axis}")
    filled = [part for part in parts if extents(part)[axis] != 0] or parts
    return call.emit(nn.ConcatOp, *filled, axis=axis)


def pad(call: Call) -> Tensor:
    """A pad below 0 takes cells away. A border repeats only those that are left."""
    data, mode = call.input(0), call.choice("mode", ("constant", "reflect", "edge", "wrap"))
    pads, axes = call.listed(1, "pads") or (), call.listed(3, "axes")
    named = distinct_axes(range(data.ndim) if axes is None else axes, data.ndim)
    if len(pads) != 2 * len(named):
        raise damaged(f"it has {len(pads)} pads for {len(named)} axes")
    ends = [dict(zip(named, pads[start:], strict=False)) for start in (0, len(named))]
    before, after = ([cells.get(axis, 0) for axis in range(data.ndim)] for cells in ends)
    shape = tuple(map(sum, zip(before, extents(data), after, strict=True)))
    if any(size < 0 for size in shape):
        raise damaged(f"it takes more cells from {list(extents(data))} than there are")
    checks.checked_size(shape, call.name)
    more = {"before": _positive(before), "after": _positive(after)}
    crops = enumerate(zip(before, after, strict=True))
    slices = {n: slice(max(-a, 0), min(b, 0) or None) for n, (a, b) in crops if a < 0 or b < 0}
    if mode != "constant":
        call.inputs.ignore(2)
        call.attributes.ignore("value")
        data = sliced(call, data, slices) if slices else data
        return call.emit(nn.ExtendOp, data, mode=mode, **more)
    if 0 in extents(data):
        return call.emit(nn.BroadcastOp, _fill(call), shape=shape)
    padded = call.emit(nn.PadOp, data, _fill(call), **more)
    return sliced(call, padded, slices) if slices else padded


def _positive(cells: Sequence[int]) -> tuple[int, ...]:
    return tuple(greater(count, 0) for count in cells)


def _fill(call: Call) -> Tensor:
    dtype = call.input(0).dtype
    if call.has(2) and 0 not in call.shape(2):
        return call.single(2, "value", dtype)
    fill = call.on().scalar(2, "value", 0)
    if "float" not in dtype and not math.isfinite(fill):
        raise damaged(f"it pads integers with {fill}")
    return call.tensor(np.array(fill).astype(dtype))


def sliced(call: Call, data: Tensor, slices: Mapping[int, slice]) -> Tensor:
    kept = {axis: slice_of(extents(data)[axis], part) for axis, part in slices.items()}
    return call.emit(
        nn.SliceOp,
        data,
        axes=tuple(kept),
        starts=tuple(0 if count == 0 else first for first, count in kept.values()),
        steps=tuple((slices[n].step or 1) if largest(kept[n][1]) > 1 else 1 for n in kept),
        counts=tuple(count for _, count in kept.values()),
    )


def slice_(call: Call) -> Tensor:
    shape = call.shape(0)
    starts, ends = call.listed(1, "starts") or (), call.listed(2, "ends") or ()
    axes = distinct_axes(call.listed(3, "axes") or range(len(starts)), len(shape))
    steps = call.listed(4, "steps") or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise damaged("its starts, ends, axes and steps do not go together")
    # Unlike Python, ONNX takes a start before the axis as its first element in both directions.
    starts = [greater(start, -shape[axis]) for start, axis in zip(starts, axes, strict=True)]
    slices = dict(zip(axes, map(slice, starts, ends, steps), strict=True))
    return sliced(call, call.input(0), slices)


def split(call: Call) -> list[Tensor]:
    data, count = call.input(0), len(call.node.outputs)
    axis = axis_number(call.integer("axis", 0), data.ndim)
    call.attributes.accept("num_outputs", count)
    size = extents(data)[axis]
    share = -(-size // count)
    sizes = call.listed(1, "split") or [*[share] * (count - 1), size - share * (count - 1)]
    if len(sizes) != count:
        raise damaged(f"it has {len(sizes)} sizes for {count} outputs")
    return parts_of(call, data, axis, sizes)


def parts_of(call: Call, data: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    if sum(sizes) != (size := extents(data)[axis]) or any(each < 0 for each in sizes):
        raise damaged(f"it cannot split an axis of size {size} in that way")
    return [sliced(call, data, {axis: slice(*edge)}) for edge in pairwise([0, *accumulate(sizes)])]


CONVERTERS: dict[str, Converter] = {
    "Concat": concat,
    "DepthToSpace": partial(moved_blocks, blocks.depth_to_space),
    "Dropout": dropout,
    "Expand": expand,
    "Flatten": flatten,
    "Pad": pad,
    "Reshape": reshape,
    "Slice": slice_,
    "SpaceToDepth": partial(moved_blocks, blocks.space_to_depth),
    "Split": split,
    "Squeeze": squeeze,
    "Tile": tile,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}

LIMITS = {"Dropout": "training mode"}
