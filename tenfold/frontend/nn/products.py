"""Convolutions and matrix products."""

from __future__ import annotations

from numpy.typing import DTypeLike

from tenfold.dialects import nn
from tenfold.dialects.nn.products import SPATIAL_LETTERS
from tenfold.dialects.operator import same_shape
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import Sizes, Values, apply, as_tensor, factors
from tenfold.frontend.nn.movement import transpose
from tenfold.frontend.nn.windows import (
    along,
    both_ends,
    per_axis,
    sliding,
    spatial_axes,
    window_options,
)
from tenfold.language.operation import extents, known_elements
from tenfold.language.te import Tensor


def conv(
    data: Tensor,
    weight: Values,
    bias: Values | None = None,
    strides: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_layout: str | None = None,
    kernel_layout: str | None = None,
    out_dtype: DTypeLike | None = None,
    name: str = "conv",
) -> Tensor:
    """A convolution. As in PyTorch, the kernel is not flipped.

    ```python
    x = te.placeholder((1, 3, 32, 32))
    y = nn.relu(nn.conv2d(x, np.ones((8, 3, 3, 3), np.float32), padding=1))
    ```

    Args:
        data: The images. Only the batch may be symbolic.
        weight: The kernel, of the same dtype. Its `I` is the data's channels over `groups`.
        bias: One number for each output channel, of the result's dtype.
        strides: The step between windows: one number, or one for each spatial axis.
        padding: The zeros around the data: one number, one for each spatial axis, or those before
            each axis and then those after each. `"same"` gives ceil(size / stride) positions.
        dilation: The step between a window's cells, given like `strides`.
        groups: Into how many separate convolutions the channels are split.
        data_layout: The order of the data's axes. The default is `NCW`, `NCHW` or `NCDHW`.
        kernel_layout: That of the kernel's. The default is `OIW`, `OIHW` or `OIDHW`.
        out_dtype: What to multiply and add in. The default is the data's dtype.
        name: The result's name.

    Returns:
        The feature maps, in the data's layout.
    """
    inputs, spatial = factors(name, data, weight, bias, out_dtype), SPATIAL_LETTERS[2 - data.ndim :]
    if len(kernel := extents(inputs[1])) != data.ndim:
        raise TenfoldValueError(f"the kernel of '{name}' needs {data.ndim} axes, not {kernel}")
    taps = [kernel[axis] for axis in spatial_axes(data.ndim, kernel_layout, "OI")]
    windows = sliding(data, spatial_axes(data.ndim, data_layout), taps, strides, padding, dilation)
    return apply(
        nn.ConvOp,
        name,
        inputs,
        out_dtype,
        data_layout=data_layout or f"NC{spatial}",
        kernel_layout=kernel_layout or f"OI{spatial}",
        groups=groups,
        **window_options(windows.values()),
    )


def conv_transpose(
    data: Tensor,
    weight: Values,
    bias: Values | None = None,
    strides: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    data_layout: str | None = None,
    kernel_layout: str | None = None,
    out_dtype: DTypeLike | None = None,
    name: str = "conv_transpose",
) -> Tensor:
    """A transposed convolution, as in PyTorch: each position of the data adds its product with
    the kernel to the result, `strides` after the last.

    ```python
    x = te.placeholder((1, 8, 16, 16))
    y = nn.conv2d_transpose(x, np.ones((8, 3, 4, 4), np.float32), strides=2, padding=1)
    ```

    Args:
        data: The images. Only the batch may be symbolic.
        weight: The kernel, of the same dtype. Its `I` is the data's channels, and its `O` is the
            result's over `groups`.
        bias: One number for each output channel, of the result's dtype.
        strides: The step between positions: one number, or one for each spatial axis.
        padding: The cells to cut off the result: one number, one for each spatial axis, or those
            before each axis and then those after each.
        output_padding: The cells to add at the end of each axis, given like `strides`.
        dilation: The step between the kernel's cells, given like `strides`.
        groups: Into how many separate convolutions the channels are split.
        data_layout: The order of the data's axes. The default is `NCW`, `NCHW` or `NCDHW`.
        kernel_layout: That of the kernel's. The default is `IOW`, `IOHW` or `IODHW`.
        out_dtype: What to multiply and add in. The default is the data's dtype.
        name: The result's name.

    Returns:
        The feature maps, in the data's layout. Along a spatial axis there are `(size - 1) * stride
        + (taps - 1) * dilation + 1` cells, less the padding, and with the output padding.
    """
    count = len(spatial_axes(data.ndim, data_layout))
    spatial, cuts = SPATIAL_LETTERS[-count:], both_ends(padding, count)
    extra = (0,) * count + per_axis(output_padding, count, "output_padding", least=0)
    return apply(
        nn.ConvTransposeOp,
        name,
        factors(name, data, weight, bias, out_dtype),
        out_dtype,
        data_layout=data_layout or f"NC{spatial}",
        kernel_layout=kernel_layout or f"IO{spatial}",
        strides=per_axis(strides, count, "strides"),
        dilation=per_axis(dilation, count, "dilation"),
        padding=[cut - more for cut, more in zip(cuts, extra, strict=True)],
        groups=groups,
    )


conv1d, conv2d, conv3d = along(1, conv), along(2, conv), along(3, conv)
conv1d_transpose, conv2d_transpose, conv3d_transpose = (along(n, conv_transpose) for n in (1, 2, 3))


def matmul(
    lhs: Values, rhs: Values, out_dtype: DTypeLike | None = None, name: str = "matmul"
) -> Tensor:
    """The product of the matrices in the last two axes. The other axes broadcast as in NumPy.

    Args:
        lhs: [..., m, k], where k is a constant.
        rhs: [..., k, n], of the same dtype.
        out_dtype: What to multiply and add in. The default is their dtype.
        name: The result's name.

    Returns:
        A tensor [..., m, n].
    """
    sides = [as_tensor(lhs, f"{name}.lhs"), as_tensor(rhs, f"{name}.rhs")]
    return apply(nn.MatmulOp, name, sides, out_dtype)


def dense(
    data: Values,
    weight: Values,
    bias: Values | None = None,
    out_dtype: DTypeLike | None = None,
    name: str = "dense",
) -> Tensor:
    """A fully connected layer, `data @ weight.T + bias`, like PyTorch's `linear`.

    Args:
        data: [..., rows, k].
        weight: [units, k], of the same dtype.
        bias: [units], of the result's dtype.
        out_dtype: What to multiply and add in. The default is the data's dtype.
        name: The result's name.

    Returns:
        A tensor [..., rows, units].
    """
    rows, weights, *biases = factors(name, as_tensor(data, "data"), weight, bias, out_dtype)
    if weights.ndim != 2 or not same_shape(extents(rows)[-1:], extents(weights)[1:]):
        raise TenfoldValueError(
            f"'{name}' cannot multiply data of shape {rows.shape} by a weight of shape "
            f"{weights.shape}; they must be [..., rows, k] and [units, k]"
        )
    if isinstance(weight, Tensor) or (known := known_elements(weights)) is None:
        columns = transpose(weights, name=f"{name}.columns")
    else:  # An op here would be a layer of its own in a saved model.
        columns = as_tensor(known.T, weights.name)
    return apply(nn.MatmulOp, name, [rows, columns, *biases], out_dtype)
