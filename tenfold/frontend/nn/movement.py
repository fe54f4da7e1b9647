"""The operators that move elements and change none."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.operator import same_extent
from tenfold.dialects.sizes import is_bounded
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.frontend.arguments import (
    Sizes,
    Values,
    apply,
    as_tensor,
    axis_number,
    axis_numbers,
    integers,
)
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, constant_value
from tenfold.language.te.tensor import plain_extent
from tenfold.symbolic.sizes import greater, largest, lesser


def reshape(data: Values, shape: int | Sequence[Any], name: str = "reshape") -> Tensor:
    """The same elements in row-major order, in another shape.

    Args:
        data: The tensor. Only its first axis may be symbolic, and that axis stays as it is.
        shape: The new sizes. One may be -1, for whatever remains.
        name: The result's name.

    Returns:
        A tensor of that shape.
    """
    tensor = as_tensor(data, "data")
    old, sizes = extents(tensor), list(shape) if isinstance(shape, list | tuple) else shape
    kept = int(_is_symbolic(old[:1]))
    if kept and isinstance(sizes, list) and sizes and same_extent(sizes[0], old[0]):
        sizes[0] = -1
    if _is_symbolic(old[kept:]) or (isinstance(sizes, list) and _is_symbolic(sizes)):
        raise TenfoldValueError(
            f"'{name}' cannot reshape {list(old)} to {shape}; only the first axis may be symbolic, "
            "and it must stay as it is"
        )
    new = list(integers(sizes, "the new shape"))
    new[kept:] = completed(new[kept:], math.prod(old[kept:]))
    return apply(nn.ReshapeOp, name, [tensor], None, shape=new)


def _is_symbolic(sizes: Sequence[Any]) -> bool:
    return any(_is_unbounded(size) for size in sizes)


def _is_unbounded(size: Any) -> bool:
    is_expression = isinstance(size, Expr) and not is_bounded([plain_extent(size)])
    return is_expression and constant_value(size) is None


def completed(sizes: Sequence[int], count: int) -> list[int]:
    """`sizes` with a lone -1 filled in, if they can then hold `count` elements."""
    known = -math.prod(sizes)
    fits = sizes.count(-1) == 1 and known > 0 and count % known == 0
    return [count // known if fits and size == -1 else size for size in sizes]


def unit_axes(shape: Sequence[Any]) -> list[int]:
    """The axes of size 1. It refuses an open size that is 1 at only some calls."""
    return [axis for axis, size in enumerate(shape) if not size - 1]


def flatten(data: Values, start_axis: int = 1, name: str = "flatten") -> Tensor:
    """Merges the last axes into one.

    Args:
        data: The tensor.
        start_axis: The first axis to merge. The default keeps the batch.
        name: The result's name.

    Returns:
        A tensor of rank `start_axis + 1`.
    """
    sizes = extents(tensor := as_tensor(data, "data"))
    start = start_axis if start_axis == tensor.ndim else axis_number(start_axis, tensor.ndim)
    return reshape(tensor, (*sizes[:start], math.prod(sizes[start:])), name)


def transpose(data: Values, axes: Sequence[int] | None = None, name: str = "transpose") -> Tensor:
    """Puts the axes in another order, as NumPy does.

    Args:
        data: The tensor.
        axes: Axis n of the result is axis `axes[n]` of the data. The default reverses them.
        name: The result's name.

    Returns:
        A tensor of the same rank.
    """
    tensor = as_tensor(data, "data")
    order = axis_numbers(axes, tensor.ndim)[:: -1 if axes is None else 1]
    return apply(nn.TransposeOp, name, [tensor], None, order=order)


def broadcast_to(data: Values, shape: Sizes, name: str = "broadcast_to") -> Tensor:
    """Repeats a tensor to fill a shape, as NumPy does.

    Args:
        data: The tensor.
        shape: Constant sizes that it broadcasts to.
        name: The result's name.

    Returns:
        A tensor of that shape.
    """
    return apply(
        nn.BroadcastOp, name, [as_tensor(data, "data")], None, shape=integers(shape, "shape")
    )


def zeros(shape: Sequence[Any], dtype: str, name: str) -> Tensor:
    """A broadcast 0, so that no constant of that size is stored."""
    return broadcast_to(as_tensor(0, name, dtype), shape, name)


def pad(
    data: Values,
    pad_width: Sequence[Sequence[int]],
    pad_value: Values = 0,
    name: str = "pad",
    *,
    mode: str = "constant",
) -> Tensor:
    """Puts a border around a tensor.

    Args:
        data: The tensor. The axes that grow have constant sizes.
        pad_width: For each axis, the cells (before, after) it, as in NumPy.
        pad_value: The number to fill with, or a tensor of rank 0.
        name: The result's name.
        mode: `"constant"`, or to fill with the data's own elements `"reflect"`, `"symmetric"`,
            `"edge"` or `"wrap"`, as in NumPy.

    Returns:
        A tensor of the same rank and dtype.
    """
    tensor, rows = as_tensor(data, "data"), pad_width if isinstance(pad_width, Iterable) else [()]
    pairs = [integers(row, "pad_width") for row in rows]
    if list(map(len, pairs)) != [2] * tensor.ndim:
        raise TenfoldValueError(
            f"pad_width needs (before, after) for each of {tensor.ndim} axes, not {pad_width!r}"
        )
    before, after = ([pair[side] for pair in pairs] for side in (0, 1))
    if mode != "constant":
        return apply(nn.ExtendOp, name, [tensor], None, mode=mode, before=before, after=after)
    inputs = [tensor, as_tensor(pad_value, f"{name}.fill", tensor.dtype)]
    return apply(nn.PadOp, name, inputs, None, before=before, after=after)


def concatenate(tensors: Sequence[Values], axis: int = 0, name: str = "concatenate") -> Tensor:
    """Joins tensors along an axis.

    Args:
        tensors: One or more of one dtype, whose shapes differ only along `axis`.
        axis: The axis, along which each has a constant size.
        name: The result's name.

    Returns:
        A tensor of the same rank and dtype.
    """
    if not isinstance(tensors, list | tuple) or not tensors:
        raise TenfoldTypeError(f"concatenate takes a list of tensors, not {tensors!r}")
    parts = [as_tensor(each, f"{name}.{n}") for n, each in enumerate(tensors)]
    return apply(nn.ConcatOp, name, parts, None, axis=axis_number(axis, parts[0].ndim))


def strided_slice(
    data: Values,
    begin: Sizes,
    end: Sizes,
    strides: Sizes | None = None,
    axes: Sizes | None = None,
    name: str = "slice",
) -> Tensor:
    """Takes `begin:end:stride` along each of some axes, by the rules of Python's slices.

    Args:
        data: The tensor. Those axes have constant sizes.
        begin: For each, the first index. A negative one counts from the end.
        end: For each, the index to stop before. It may lie beyond the axis.
        strides: For each, the step, which may be negative. The default is 1.
        axes: The axes. The default is the first ones.
        name: The result's name.

    Returns:
        A tensor of the same rank and dtype.
    """
    tensor, starts, stops = as_tensor(data, "data"), integers(begin, "begin"), integers(end, "end")
    steps = (1,) * len(starts) if strides is None else integers(strides, "strides")
    axes = axis_numbers(range(len(starts)) if axes is None else axes, tensor.ndim)
    sizes = [extents(tensor)[axis] for axis in axes]
    if (
        not len(starts) == len(stops) == len(steps) == len(axes)
        or 0 in steps
        or _is_symbolic(sizes)
    ):
        raise TenfoldValueError(
            f"each axis of '{name}' needs a constant size, a begin, an end and a stride but 0"
        )
    kept = list(map(slice_of, sizes, map(slice, starts, stops, steps)))
    firsts, counts = [first for first, _ in kept], [count for _, count in kept]
    return apply(
        nn.SliceOp, name, [tensor], None, axes=axes, starts=firsts, steps=steps, counts=counts
    )


def slice_of(size: Any, part: slice) -> tuple[Any, Any]:
    """The first index and the length of `range(size)[part]`, where any but the step may be open."""
    step = 1 if part.step is None else part.step
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def end(given: Any, default: Any) -> Any:
        if given is None:
            return default
        # Files write "to the end" as the largest integer, to which nothing may be added.
        given = greater(lesser(given, largest(size)), -largest(size) - 1)
        return greater(given + size, low) if given < 0 else lesser(given, high)

    first, stop = (low, high) if step > 0 else (high, low)
    first, stop = end(part.start, first), end(part.stop, stop)
    reach, stride = (stop - first) * (1 if step > 0 else -1), min(abs(step), largest(size) + 1)
    return first, greater((reach + stride - 1) // stride, 0)
