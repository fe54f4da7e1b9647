"""The ops that move elements and change none."""

from __future__ import annotations

import math
import operator
from abc import ABC
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from xdsl.irdl import irdl_op_definition, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import (
    NnOp,
    check_axes,
    check_list,
    constant_extents,
    integer,
    integers,
)
from tenfold.dialects.operator import (
    SYNTAX,
    Options,
    Shaped,
    broadcast,
    counted,
    one_of,
    same_shape,
)
from tenfold.dialects.sizes import is_bounded
from tenfold.dialects.te.base import require
from tenfold.symbolic.sizes import largest, smallest


class _SelectingOp(NnOp, ABC):
    @classmethod
    def only_selects(cls, options: Options) -> bool:
        return True


@irdl_op_definition
class ReshapeOp(_SelectingOp):
    """The same elements in row-major order. A first extent of -1 keeps an unbounded first axis.

    `%y = nn.reshape "y"(%x) {shape = array<i64: 2, 6>} : (tensor<3x4xf32>) -> tensor<2x6xf32>`
    """

    name = "nn.reshape"

    shape = integers()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), shape = counted(inputs, 1), options["shape"]
        kept = int(shape[:1] == (-1,) and not is_bounded(data.shape[:1]))
        count = math.prod(constant_extents(data, range(kept, len(data.shape))))
        require(
            all(size >= 0 for size in shape[kept:]) and math.prod(shape[kept:]) == count,
            f"cannot reshape {list(data.shape)} to {list(shape)}; the new shape must hold its "
            f"{count} elements" + " after the symbolic first axis, which must stay" * kept,
        )
        return Shaped((*data.shape[:kept], *shape[kept:]), data.dtype)


def reshape_groups(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements in two shapes, without the axes of
    size 1. An axis that is kept is a run of its own, as an unbounded one always is."""

    def ends(shape: Sequence[Any]) -> tuple[list[int], list[Any]]:
        sizes = [size if is_bounded([size]) else 2 for size in shape]
        axes = [axis for axis, size in enumerate(sizes) if size not in (0, 1)]
        return axes, list(accumulate((sizes[axis] for axis in axes), operator.mul))

    (old_axes, old_ends), (new_axes, new_ends) = ends(old), ends(new)
    left = right = 0
    for stop, end in enumerate(old_ends, 1):
        if end in new_ends:
            yield old_axes[left:stop], new_axes[right : new_ends.index(end) + 1]
            left, right = stop, new_ends.index(end) + 1


@irdl_op_definition
class TransposeOp(_SelectingOp):
    """Axis n of the result is axis `order[n]` of the data.

    `%y = nn.transpose "y"(%x) {order = array<i64: 1, 0>} : (tensor<3x4xf32>) -> tensor<4x3xf32>`
    """

    name = "nn.transpose"

    order = integers()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), order = counted(inputs, 1), options["order"]
        require(
            sorted(order) == list(range(len(data.shape))),
            f"the order {list(order)} must name each of {len(data.shape)} axes once",
        )
        return Shaped(tuple(data.shape[axis] for axis in order), data.dtype)


@irdl_op_definition
class BroadcastOp(_SelectingOp):
    """Repeats the data to fill `shape`, as in NumPy.

    `%y = nn.broadcast "y"(%x) {shape = array<i64: 3, 4>} : (tensor<4xf32>) -> tensor<3x4xf32>`
    """

    name = "nn.broadcast"

    shape = integers()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), shape = counted(inputs, 1), options["shape"]
        require(
            all(size >= 0 for size in shape) and same_shape(broadcast(data.shape, shape), shape),
            f"cannot broadcast {list(data.shape)} to {list(shape)}",
        )
        return Shaped(shape, data.dtype)


@irdl_op_definition
class PadOp(NnOp):
    """The data in a border, with so many cells `before` and `after` it along each axis.

    The second input has rank 0, and fills the border.

    `%y = nn.pad "y"(%x, %fill) {before = array<i64: 1>, after = array<i64: 2>}
    : (tensor<4xi8>, tensor<i8>) -> tensor<7xi8>`
    """

    name = "nn.pad"

    before = integers()
    after = integers()

    traits = traits_def(AxisMap(data=1, per_axis=("before", "after")))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, fill = counted(inputs, 2)
        require(fill == ((), data.dtype), f"the value to fill with must be one {data.dtype}")
        for name in ("before", "after"):
            check_list(options, name, len(data.shape), 0)
        cells = [a + b for a, b in zip(options["before"], options["after"], strict=True)]
        constant_extents(data, [axis for axis, more in enumerate(cells) if more != 0])
        shape = (n if more == 0 else n + more for n, more in zip(data.shape, cells, strict=True))
        return Shaped(tuple(shape), data.dtype)


@irdl_op_definition
class ConcatOp(NnOp):
    """One or more tensors of one dtype, joined along `axis`.

    `%y = nn.concat "y"(%a, %b) {axis = 0} : (tensor<4xi8>, tensor<2xi8>) -> tensor<6xi8>`
    """

    name = "nn.concat"

    axis = integer()

    traits = traits_def(AxisMap(axes=("axis",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        return joined(inputs, options["axis"])


def joined(inputs: Sequence[Shaped], axis: int) -> Shaped:
    """The type of these tensors once they are joined along `axis`."""
    require(inputs, "there must be one or more tensors to join")
    first = inputs[0]
    check_axes([axis], len(first.shape))
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for shape, dtype in inputs:
        one_of(dtype, [first.dtype], "every tensor, like the first,")
        require(
            len(shape) > axis and same_shape(shape, (*before, shape[axis], *after)),
            f"the shapes {list(first.shape)} and {list(shape)} differ outside axis {axis}",
        )
    total = sum(constant_extents(each, [axis])[0] for each in inputs)
    return Shaped((*before, total, *after), first.dtype)


@irdl_op_definition
class SliceOp(_SelectingOp):
    """Along each of `axes`, `counts` elements from `starts`, which lie `steps` apart.

    A step may be negative. Every element must lie inside the data. Where a count may be 0 at some
    calls, each call checks that.

    `%y = nn.slice "y"(%x) {axes = array<i64: 0>, starts = array<i64: 5>, steps = array<i64: -2>,
    counts = array<i64: 3>} : (tensor<8xf32>) -> tensor<3xf32>`
    """

    name = "nn.slice"

    axes = integers()
    starts = integers()
    steps = integers()
    counts = integers()

    traits = traits_def(AxisMap(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        lists = [options[name] for name in ("axes", "starts", "steps", "counts")]
        require(len(set(map(len, lists))) == 1, "each axis needs a start, a step and a count")
        shape, sizes = list(data.shape), constant_extents(data, options["axes"])
        for size, axis, start, step, count in zip(sizes, *lists, strict=True):
            ends = (start, start + (count - 1) * step) if smallest(count) > 0 else ()
            require(
                step and largest(count) >= 0 and all(0 <= end < size for end in ends),
                f"axis {axis} of extent {size} has no {count} elements from {start}, {step} apart",
            )
            shape[axis] = count
        return Shaped(tuple(shape), data.dtype)


@irdl_op_definition
class GatherOp(NnOp):
    """Takes the data at each of the indices along `axis`, as NumPy's `take` does.

    A negative index counts from the end. One outside the axis is the program's error.

    `%y = nn.gather "y"(%x, %indices) {axis = 0} : (tensor<8x4xf32>, tensor<3xi64>)
    -> tensor<3x4xf32>`
    """

    name = "nn.gather"

    axis = integer()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data, indices), axis = counted(inputs, 2), options["axis"]
        one_of(indices.dtype, ("int32", "int64"), "the indices")
        constant_extents(data, [axis])
        return Shaped((*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]), data.dtype)
