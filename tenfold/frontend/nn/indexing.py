"""The operators that read or write a tensor at computed places."""

from __future__ import annotations

from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.operator import same_extent
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import Values, apply, as_tensor, axis_number
from tenfold.frontend.nn.movement import broadcast_to, reshape
from tenfold.language.operation import call, elementwise, extents
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.nodes import Select
from tenfold.operators.indexing import from_front


def arange(count: int, name: str = "arange") -> Tensor:
    """The numbers 0 to `count - 1`.

    Args:
        count: How many there are.
        name: The result's name.

    Returns:
        An int64 tensor of rank 1.
    """
    return apply(nn.IotaOp, name, [], None, shape=[count])


def positions(shape: tuple[Any, ...], axis: int, name: str) -> Tensor:
    """Each element's index along `axis`, as a tensor that broadcasts to `shape`."""
    places = arange(shape[axis], f"{name}.places")
    return reshape(places, (shape[axis], *[1] * (len(shape) - 1 - axis)), f"{name}.places")


def index_tensor(indices: Values, wraps: bool, name: str) -> Tensor:
    """The indices as a tensor. Unless they wrap, a negative one becomes too large for any axis."""
    tensor = as_tensor(indices, f"{name}.indices", "int32")
    if wraps:
        return tensor
    beyond = functions.max_value(tensor.dtype)
    return elementwise(lambda at: Select(at < 0, beyond, at), [tensor], f"{name}.indices")


def take(
    data: Values, indices: Values, axis: int = 0, name: str = "take", *, wraps: bool = True
) -> Tensor:
    """Takes the data at some indices along an axis, as NumPy does.

    Args:
        data: The tensor.
        indices: int32 or int64. A negative one counts from the end, and one outside the axis is
            an error of the build or of the call.
        axis: The axis, which has a constant size.
        name: The result's name.
        wraps: If not, a negative index is an error too.

    Returns:
        A tensor in which the axes of `indices` take the place of that axis.
    """
    inputs = [as_tensor(data, "data"), index_tensor(indices, wraps, name)]
    return apply(nn.GatherOp, name, inputs, None, axis=axis_number(axis, inputs[0].ndim))


def take_along_axis(
    data: Values, indices: Values, axis: int, name: str = "take_along_axis"
) -> Tensor:
    """Takes each element from the place along an axis that its index gives, as NumPy does.

    Args:
        data: The tensor.
        indices: int32 or int64, of the data's shape but for `axis`. A negative one counts from
            the end, and one outside the axis is an error of the build or of the call.
        axis: The axis.
        name: The result's name.

    Returns:
        A tensor of the shape of the indices.
    """
    tensor, given = as_tensor(data, "data"), index_tensor(indices, True, name)
    size = extents(tensor)[axis := axis_number(axis, tensor.ndim)]
    places = elementwise(lambda at: from_front(at, size), [given], f"{name}.places")
    return call(nn.TakeAlongOp, [tensor, places], name, axis=axis)


def gather_nd(
    data: Values, indices: Values, batch_dims: int = 0, wraps: bool = True, name: str = "gather_nd"
) -> Tensor:
    """Takes the slice of the data at each row of coordinates.

    Args:
        data: The tensor.
        indices: int32 or int64. Its last axis holds coordinates along the first axes of the data.
            One outside its axis is an error of the build or of the call.
        batch_dims: How many first axes are common to both. The coordinates start after them.
        wraps: Whether a negative coordinate counts from the end. If not, it is an error.
        name: The result's name.

    Returns:
        A tensor with the other axes of the indices, and then those of a slice.
    """
    inputs = [as_tensor(data, "data"), index_tensor(indices, wraps, name)]
    return apply(nn.GatherNdOp, name, inputs, None, batch_dims=batch_dims)


def scatter_nd(
    data: Values,
    indices: Values,
    updates: Values,
    reduction: str = "none",
    wraps: bool = True,
    name: str = "scatter_nd",
) -> Tensor:
    """Writes updates to the slices that `gather_nd` would take, in row-major order.

    Args:
        data: The tensor, which stays as it is.
        indices, wraps: As for `gather_nd`.
        updates: Of the shape that `gather_nd` gives, and the data's dtype.
        reduction: `"none"` to replace an element, or `"add"`, `"mul"`, `"max"` or `"min"`.
        name: The result's name.

    Returns:
        The updated copy of the data.
    """
    tensor = as_tensor(data, "data")
    inputs = [index_tensor(indices, wraps, name), as_tensor(updates, "updates", tensor.dtype)]
    return apply(nn.ScatterNdOp, name, [tensor, *inputs], None, reduction=reduction)


def scatter_along_axis(
    data: Values,
    indices: Values,
    updates: Values,
    axis: int,
    reduction: str = "none",
    name: str = "scatter_along_axis",
) -> Tensor:
    """Writes each update to the place along an axis that its index gives, in row-major order.

    Args:
        data: The tensor, which stays as it is.
        indices: As for `take_along_axis`. They broadcast to the updates.
        updates: Of the data's rank and dtype. Along the other axes they may be fewer.
        axis: The axis.
        reduction: As for `scatter_nd`.
        name: The result's name.

    Returns:
        The updated copy of the data.
    """
    tensor = as_tensor(data, "data")
    axis, given = axis_number(axis, tensor.ndim), index_tensor(indices, True, name)
    inputs = [tensor, given, as_tensor(updates, "updates", tensor.dtype)]
    return apply(nn.ScatterAlongOp, name, inputs, None, axis=axis, reduction=reduction)


def one_hot(
    indices: Values,
    depth: int,
    on: Values = 1.0,
    off: Values = 0.0,
    axis: int = -1,
    name: str = "one_hot",
) -> Tensor:
    """Turns each index into a line that is `on` at that place, and `off` elsewhere.

    Args:
        indices: Integers. One that is not in 0 to `depth - 1` gives only `off`.
        depth: The length of a line.
        on, off: Numbers, or tensors of rank 0. `on` gives the dtype, which is float32 for a number.
        axis: Where the new axis goes.
        name: The result's name.

    Returns:
        A tensor with one more axis than the indices.
    """
    given = index_tensor(indices, True, name)
    sizes, axis = extents(given), axis_number(axis, given.ndim + 1)
    hot = as_tensor(on, f"{name}.on", "float32")
    inputs = [
        reshape(given, (*sizes[:axis], 1, *sizes[axis:]), f"{name}.indices"),
        positions((*sizes[:axis], depth, *sizes[axis:]), axis, name),
        hot,
        as_tensor(off, f"{name}.off", hot.dtype),
    ]
    return elementwise(lambda at, here, a, b: Select(at == here, a, b), inputs, name)


def reverse_sequence(
    data: Values,
    lengths: Values,
    sequence_axis: int = 1,
    batch_axis: int = 0,
    name: str = "reverse_sequence",
) -> Tensor:
    """Reverses the start of each sequence of a batch, and leaves the rest of it.

    Args:
        data: The tensor.
        lengths: int32 or int64, one for each sequence. One that is negative or longer than the
            axis is an error of the build or of the call.
        sequence_axis, batch_axis: Two different axes.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    tensor, counts = as_tensor(data, "data"), index_tensor(lengths, False, name)
    shape = extents(tensor)
    along, batch = (axis_number(axis, tensor.ndim) for axis in (sequence_axis, batch_axis))
    if along == batch or counts.ndim != 1 or not same_extent(extents(counts)[0], shape[batch]):
        raise TenfoldValueError(
            f"'{name}' needs two different axes of {list(shape)}, and one length for each sequence"
        )

    def source(at: Expr, length: Expr) -> Expr:
        return Select(at < length, length - const(1, "int64") - at, at)

    counts = reshape(counts, (shape[batch], *[1] * (tensor.ndim - 1 - batch)), f"{name}.lengths")
    places = elementwise(source, [positions(shape, along, name), counts], f"{name}.sources")
    spread = broadcast_to(places, shape, f"{name}.sources")
    return call(nn.TakeAlongOp, [tensor, spread], name, axis=along)
