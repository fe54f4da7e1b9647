"""Softmax, and the norms with their scales and biases."""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.dialects import nn
from tenfold.dialects.operator import same_shape
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.frontend.arguments import Sizes, Values, apply, as_tensor, axis_numbers, integer
from tenfold.frontend.nn.movement import reshape
from tenfold.language.operation import elementwise, extents
from tenfold.language.te import Expr, Tensor


def softmax(data: Values, axis: Sizes = -1, name: str = "softmax") -> Tensor:
    """`exp(x) / sum(exp(x))`, computed so that large values do not overflow.

    Args:
        data: A tensor of floats.
        axis: The axis, or the axes, along which the results add up to 1.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    tensor = as_tensor(data, "data")
    return apply(nn.SoftmaxOp, name, [tensor], None, axes=sorted(axis_numbers(axis, tensor.ndim)))


def log_softmax(data: Values, axis: Sizes = -1, name: str = "log_softmax") -> Tensor:
    """The logarithm of `softmax`, which stays finite where that rounds to 0.

    Args:
        data: A tensor of floats.
        axis: The axis, or the axes, as for `softmax`.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    tensor = as_tensor(data, "data")
    axes = sorted(axis_numbers(axis, tensor.ndim))
    return apply(nn.LogSoftmaxOp, name, [tensor], None, axes=axes)


def layer_norm(
    data: Values,
    scale: Values | None = None,
    bias: Values | None = None,
    axis: Sizes = -1,
    epsilon: float = 1e-5,
    name: str = "layer_norm",
) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias`.

    Args:
        data: A tensor of floats.
        scale, bias: Tensors or arrays that broadcast to the data.
        axis: The axis, or the axes, along which the mean and the variance are taken.
        epsilon: Keeps the divisor above 0.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    return _normalized(nn.Norm.STANDARD, as_tensor(data, "data"), axis, epsilon, scale, bias, name)


def rms_norm(
    data: Values,
    scale: Values | None = None,
    axis: Sizes = -1,
    epsilon: float = 1e-5,
    name: str = "rms_norm",
) -> Tensor:
    """`x / sqrt(mean(x * x) + epsilon) * scale`.

    Args:
        data: A tensor of floats.
        scale: A tensor or an array that broadcasts to the data.
        axis: The axis, or the axes, along which the mean is taken.
        epsilon: Keeps the divisor above 0.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    return _normalized(nn.Norm.RMS, as_tensor(data, "data"), axis, epsilon, scale, None, name)


def l2_normalize(
    data: Values, axis: Sizes = -1, epsilon: float = 1e-12, name: str = "l2_normalize"
) -> Tensor:
    """`x / max(sqrt(sum(x * x)), epsilon)`: each line gets a length of 1.

    Args:
        data: A tensor of floats.
        axis: The axis, or the axes, of a line.
        epsilon: The least divisor. A line of zeros stays as it is.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    return _normalized(nn.Norm.L2, as_tensor(data, "data"), axis, epsilon, None, None, name)


def instance_norm(
    data: Values,
    scale: Values | None = None,
    bias: Values | None = None,
    epsilon: float = 1e-5,
    name: str = "instance_norm",
) -> Tensor:
    """A `layer_norm` of each channel of each sample.

    Args:
        data: Floats whose axes are the batch, the channels and any others.
        scale, bias: One number for each channel.
        epsilon: Is added to the variance.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    tensor = as_tensor(data, "data")
    scale, bias = _for_channels(tensor, (scale, bias), name)
    return _normalized(nn.Norm.STANDARD, tensor, range(2, tensor.ndim), epsilon, scale, bias, name)


def group_norm(
    data: Values,
    groups: int,
    scale: Values | None = None,
    bias: Values | None = None,
    epsilon: float = 1e-5,
    name: str = "group_norm",
) -> Tensor:
    """A `layer_norm` of each group of neighbouring channels of each sample.

    Args:
        data: Floats whose axes are the batch, the channels and any others.
        groups: The number of groups, which divides that of the channels.
        scale, bias: One number for each channel.
        epsilon: Is added to the variance.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    tensor, count = as_tensor(data, "data"), integer(groups, "groups")
    scale, bias = _for_channels(tensor, (scale, bias), name)
    batch, channels, *rest = extents(tensor)
    if count < 1 or not isinstance(channels, int) or channels % count:
        raise TenfoldValueError(f"{channels} channels cannot be split into {count} equal groups")
    grouped = reshape(tensor, (batch, count, channels // count, *rest), f"{name}.groups")
    axes = range(2, grouped.ndim)
    normal = _normalized(nn.Norm.STANDARD, grouped, axes, epsilon, None, None, f"{name}.normal")
    is_last = scale is None and bias is None
    whole = reshape(normal, extents(tensor), name if is_last else f"{name}.channels")
    return whole if is_last else _scaled(whole, scale, bias, name)


def _for_channels(data: Tensor, vectors: Sequence[Values | None], name: str) -> list[Tensor | None]:
    """Vectors, shaped to broadcast along axis 1."""
    if data.ndim < 2:
        raise TenfoldValueError(f"'{name}' needs a batch and channels, and has rank {data.ndim}")

    def column(given: Values) -> Tensor:
        vector = as_tensor(given, f"{name}.vector", data.dtype)
        if not same_shape(found := extents(vector), wanted := extents(data)[1:2]):
            raise TenfoldValueError(
                f"the scale and the bias of '{name}' must have shape {wanted}, not {found}"
            )
        return reshape(vector, (*wanted, *[1] * (data.ndim - 2)), f"{name}.column")

    return [None if each is None else column(each) for each in vectors]


def _normalized(
    kind: nn.Norm,
    data: Tensor,
    axis: Sizes,
    epsilon: float,
    scale: Values | None,
    bias: Values | None,
    name: str,
) -> Tensor:
    is_last, axes = scale is None and bias is None, sorted(axis_numbers(axis, data.ndim))
    label = name if is_last else f"{name}.normal"
    normal = apply(nn.NormOp, label, [data], None, kind=kind, axes=axes, epsilon=epsilon)
    return normal if is_last else _scaled(normal, scale, bias, name)


def _scaled(data: Tensor, scale: Values | None, bias: Values | None, name: str) -> Tensor:
    """`data * scale + bias`, without those that are `None`."""
    given = {"scale": scale, "bias": bias}.items()
    parts = [as_tensor(x, f"{name}.{role}", data.dtype) for role, x in given if x is not None]
    if other := next((part.dtype for part in parts if part.dtype != data.dtype), None):
        raise TenfoldTypeError(
            f"the scale and the bias of '{name}' must be {data.dtype} like the data, not {other}"
        )

    def element(x: Expr, *rest: Expr) -> Expr:
        product = x if scale is None else x * rest[0]
        return product if bias is None else product + rest[-1]

    result = elementwise(element, [data, *parts], name)
    if not same_shape(extents(result), extents(data)):
        raise TenfoldValueError(
            f"the scale and the bias of '{name}' must broadcast to the shape {extents(data)}"
        )
    return result
