"""The operators that move elements and change none. Quantised values stay quantised."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks, layout
from tenfold.frontend.onnx import linear
from tenfold.frontend.onnx.call import Call
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.values import Activation, Constant, Grid, Value
from tenfold.frontend.onnx.view import Axes, View
from tenfold.language.te import Tensor, const
from tenfold.operators.common import axis_number, stage


def identity(call: Call) -> Value:
    return call.value(0)


def dropout(call: Call) -> Value:
    call.attributes.ignore("seed", "is_test")
    trains = call.optional(2) and call.array(2, "training_mode").any()
    if trains and call.scalar(1, "ratio", 0.5):
        raise TenfoldValueError("its training_mode is set; export the model for inference")
    call.attributes.ignore("ratio")
    call.inputs.ignore(1)
    return call.value(0)


def reshaped(value: Value, shape: Sequence[int]) -> Value:
    checks.checked_shape([size or 1 for size in shape], "output")
    if math.prod(shape) != math.prod(value.shape):
        raise TenfoldValueError(
            f"cannot reshape {list(value.shape)} to {list(shape)}; {checks.FIXED_BATCH}"
        )
    if isinstance(value, Constant):
        return value.moved(lambda array: array.reshape(shape))
    return replace(value, view=value.view.reshaped(shape))


def reshape(call: Call) -> Value:
    data, shape = call.value(0), list(call.listed(1, "shape") or ())
    if not call.integer("allowzero", 0):
        shape = [size or kept for size, kept in zip(shape, [*data.shape, *shape], strict=False)]
    if shape.count(-1) == 1 and (known := -math.prod(shape)) > 0:
        shape[shape.index(-1)] = math.prod(data.shape) // known
    return reshaped(data, shape)


def flatten(call: Call) -> Value:
    data, axis = call.value(0), call.integer("axis", 1)
    if axis != len(data.shape):
        axis = axis_number(axis, len(data.shape))
    return reshaped(data, (math.prod(data.shape[:axis]), math.prod(data.shape[axis:])))


def squeeze(call: Call) -> Value:
    data = call.value(0)
    given = call.listed(1, "axes") or [n for n, size in enumerate(data.shape) if size == 1]
    axes = distinct_axes(given, len(data.shape))
    return reshaped(data, [size for n, size in enumerate(data.shape) if n not in axes])


def unsqueeze(call: Call) -> Value:
    data, given = call.value(0), call.listed(1, "axes") or ()
    shape = list(data.shape)
    for axis in sorted(distinct_axes(given, len(shape) + len(given))):
        shape.insert(axis, 1)
    return reshaped(data, shape)


def distinct_axes(given: Sequence[int], rank: int) -> list[int]:
    axes = [axis_number(axis, rank) for axis in given]
    if len(set(axes)) < len(axes):
        raise damaged("it names an axis twice")
    return axes


def transposed(value: Value, axes: Sequence[int]) -> Value:
    if len(axes := distinct_axes(axes, len(value.shape))) < len(value.shape):
        raise damaged(f"it does not order all the axes of {list(value.shape)}")
    if isinstance(value, Constant):
        return value.moved(lambda array: array.transpose(axes))
    if value.view.is_whole:
        return replace(value, view=value.view.transposed(axes))
    value = value.movable()
    return value.moved(value.view.transposed(axes))


def transpose(call: Call) -> Value:
    data = call.value(0)
    return transposed(data, call.integers("perm") or range(len(data.shape))[::-1])


def common_axes(views: Sequence[View]) -> Axes:
    """An order of axes for tensors of one rank to meet in: that of the largest permuted one."""
    largest = max(views, key=lambda view: (math.prod(view.shape), not view.is_plain))
    return largest.axes


def concat(call: Call) -> Value:
    first = call.value(0)
    values = [call.value(number, [first.dtype]) for number in range(len(call.inputs))]
    axis = axis_number(call.integer("axis"), len(first.shape))
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for each in values:
        if len(each.shape) <= axis or each.shape != (*before, each.shape[axis], *after):
            raise damaged(f"{list(first.shape)} and {list(each.shape)} differ outside axis {axis}")
    if len(arrays := [each.array for each in values if isinstance(each, Constant)]) == len(values):
        call.budget.spend((*before, sum(each.shape[axis] for each in values), *after))
        return Constant(np.concatenate(arrays, axis))
    parts = [call.activation(n).without_bits() for n, each in enumerate(values) if each.shape[axis]]
    axes = common_axes([part.view for part in parts])

    def joined(parts: Sequence[Activation], name: str) -> Tensor:
        tensors = [part.view.arranged(axes) for part in parts]
        return layout.concatenate(tensors, axes.index(axis), name)

    def fused(grid: Grid, name: str) -> Tensor:
        return joined([linear.quantized(part, grid, f"{name}.part") for part in parts], name)

    kinds = {(part.byte_quantization, part.view.stored.dtype) for part in parts}
    codings = [part.coding for part in parts if part.coding]
    if len(kinds) == 1 and parts[0].byte_quantization:
        low, high = min(each.low for each in codings), max(each.high for each in codings)
        coding = replace(codings[0], low=low, high=high)
        return Activation(View.of(joined(parts, call.name), axes), coding, fused=fused)
    view = View.of(joined([part.evaluated() for part in parts], call.name), axes)
    return Activation(view, fused=fused)


def pad(call: Call) -> Value:
    call.choice("mode", ["constant"])
    data, pads = call.activation(0).without_bits(), call.listed(1, "pads") or ()
    named = distinct_axes(call.listed(3, "axes") or range(len(data.shape)), len(data.shape))
    if len(pads) != 2 * len(named):
        raise damaged(f"it has {len(pads)} pads for {len(named)} axes")
    fill, given = call.scalar(2, "value", 0), data.byte_quantization
    if (
        given
        and data.coding
        and not fill
        and data.coding.low <= given.zero_point <= data.coding.high
    ):
        fill = given.zero_point
    else:
        data = replace(data.evaluated(), declared="")
    if data.dtype != "float32" and not math.isfinite(fill):
        raise damaged(f"it pads integers with {fill}")
    axes, tensor = data.view.axes, data.view.arranged(data.view.axes)
    ends = [dict(zip(named, pads[start:], strict=False)) for start in (0, len(named))]
    before, after = ([cells.get(axis, 0) for axis in axes] for cells in ends)
    padded = layout.pad(tensor, before, after, const(fill, tensor.dtype), call.name)
    return data.moved(View.of(padded, axes))


def sliced(value: Value, slices: dict[int, slice], name: str) -> Value:
    whole = [slices.get(axis, slice(None)) for axis in range(len(value.shape))]
    if isinstance(value, Constant):
        return value.moved(lambda array: np.asarray(array[tuple(whole)]))
    ranges = [range(size)[part] for size, part in zip(value.shape, whole, strict=True)]
    if not all(ranges):
        return Constant(np.empty(list(map(len, ranges)), value.dtype))
    value = value.movable()
    axes, tensor = value.view.axes, value.view.arranged(value.view.axes)
    kept = [ranges[axis] for axis in axes]
    part = stage(
        checks.checked_shape(list(map(len, kept)), name),
        lambda *index: tensor(
            *(
                r.start + at * r.step if r[1:] else r.start
                for at, r in zip(index, kept, strict=True)
            )
        ),
        name,
    )
    return value.moved(View.of(part, axes))


def slice_(call: Call) -> Value:
    data, starts, ends = call.value(0), call.listed(1, "starts") or (), call.listed(2, "ends") or ()
    axes = distinct_axes(call.listed(3, "axes") or range(len(starts)), len(data.shape))
    steps = call.listed(4, "steps") or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise damaged("its starts, ends, axes and steps do not go together")
    # Unlike Python, ONNX takes a start before the axis as its first element in both directions.
    starts = [max(start, -data.shape[axis]) for start, axis in zip(starts, axes, strict=True)]
    return sliced(data, dict(zip(axes, map(slice, starts, ends, steps), strict=True)), call.name)


def split(call: Call) -> list[Value]:
    data, count = call.value(0), len(call.node.outputs)
    axis = axis_number(call.integer("axis", 0), len(data.shape))
    call.attributes.accept("num_outputs", count)
    size = data.shape[axis]
    share = -(-size // count)
    sizes = call.listed(1, "split") or [*[share] * (count - 1), size - share * (count - 1)]
    if len(sizes) != count or sum(sizes) != size or min(sizes) < 0:
        raise damaged(f"it cannot split an axis of size {size} in that way")
    edges = pairwise([0, *accumulate(sizes)])
    return [sliced(data, {axis: slice(*edge)}, call.name) for edge in edges]
