"""The windows and shapes of products, pools and reductions, whatever their arithmetic is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_numbers
from tenfold.frontend.nn.movement import reshape, transpose
from tenfold.frontend.nn.windows import window_options
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.operand import Operand
from tenfold.language.operation import extents, known_elements
from tenfold.language.te import Tensor, constant
from tenfold.symbolic.sizes import largest, smallest


def with_shape(data: Tensor, shape: Sequence[int]) -> Tensor:
    """A reshape under the same name, or the tensor itself if it has that shape."""
    return data if extents(data) == tuple(shape) else reshape(data, shape, data.name)


def reshaped(operand: Operand, shape: Sequence[int], name: str) -> Tensor:
    """The operand in that shape. A constant stays one, so that it can be packed at compile time."""
    if operand.shape == tuple(shape):
        return operand.tensor
    if math.prod(operand.shape) != math.prod(shape):
        raise TenfoldValueError(
            f"tensor {operand.declared.label!r} has the shape {list(operand.shape)}, "
            f"which cannot be read as {list(shape)}"
        )
    if (array := known_elements(operand.tensor)) is not None:
        return constant(array.reshape(shape), name)
    return reshape(operand.tensor, shape, name)


def conv_options(layer: Layer, data: Operand, weights: Operand) -> dict[str, Any]:
    """The windows and the groups of a CONV_2D, whose data is NHWC and whose weights are OHWI."""
    windows = layer.windows(data, weights.with_rank(4).shape[1:3])
    return window_options(windows) | {"groups": max(1, data.shape[3] // (weights.shape[3] or 1))}


def depthwise_options(layer: Layer, data: Operand, weights: Operand) -> dict[str, Any]:
    """The same of a DEPTHWISE_CONV_2D, whose weights are IHWO.

    The depth multiplier follows from the shapes: converters have written wrong options.
    """
    layer.options.ignore("DepthMultiplier")
    return conv_options(layer, data, weights) | {"groups": data.shape[3]}


def transposed_options(
    layer: Layer, data: Operand, weights: Operand, layout: str = "OHWI"
) -> dict[str, Any]:
    """The windows of a TRANSPOSE_CONV, whose first input is the shape of its output."""
    shape, rank = layer.output_shape(0), len(layout)
    kernel = dict(zip(layout, weights.with_rank(rank).shape, strict=True))
    if len(shape) != rank or shape[-1] != kernel["O"]:
        raise damaged(f"its output cannot have the shape {shape}")
    windows = layer.windows_over(shape[1:-1], [kernel[x] for x in "DHW" if x in kernel])
    if (shape[0], *(each.positions for each in windows)) != data.with_rank(rank).shape[:-1]:
        raise TenfoldValueError(
            f"it fixes its output's shape as {shape}, which does not follow from its input's, "
            f"{list(data.shape)}; load the model with the input shapes that it was made for"
        )
    return cropping(windows, data.shape[1:-1])


def cropping(windows: Sequence[Window], sizes: Sequence[int]) -> dict[str, Any]:
    """The properties of the transpose of a convolution with these windows, for data of `sizes`."""
    pairs = zip(windows, sizes, strict=True)
    return window_options(
        replace(each, after=(size - 1) * each.stride + each.span - each.before - each.size)
        for each, size in pairs
    )


def dense_rows(layer: Layer, data: Operand, weights: Operand) -> Tensor:
    """The data of a FULLY_CONNECTED as [..., rows, depth], for its weights [units, depth]."""
    if layer.option("WeightsFormat", 0):
        raise TenfoldValueError("its weights are shuffled; convert it with the default format")
    depth, keeps_rank = weights.with_rank(2).shape[1], layer.option("KeepNumDims", False)
    rows = data.shape[:-1] if keeps_rank else (math.prod(data.shape) // (depth or 1),)
    return reshaped(data, (*(rows or (1,)), depth), f"{layer.name}.rows")


def dense_result(layer: Layer, data: Operand, product: Tensor) -> Tensor:
    """The product of `dense_rows` in the shape of the layer's output, which may be a vector."""
    is_vector = layer.option("KeepNumDims", False) and len(data.shape) == 1
    return reshape(product, (-1,), layer.name) if is_vector else product


def matmul_sides(layer: Layer, lhs: Operand, rhs: Operand) -> tuple[Tensor, Tensor]:
    """The factors of a BATCH_MATMUL as [..., m, k] and [..., k, n]."""

    def side(operand: Operand, option: str) -> Tensor:
        if (rank := len(operand.shape)) < 2:
            raise damaged(f"tensor {operand.declared.label!r} is not a matrix")
        if not layer.option(option, False):
            return operand.tensor
        order = [*range(rank - 2), rank - 1, rank - 2]
        return transpose(operand.tensor, order, f"{layer.name}.{operand.position}")

    return side(lhs, "AdjX"), side(rhs, "AdjY")


def pool_windows(layer: Layer, data: Operand) -> dict[int, Window]:
    """The windows of a pool, by the axis of its NHWC data."""
    taps = layer.option("FilterHeight"), layer.option("FilterWidth")
    return dict(enumerate(map(_trimmed, layer.windows(data, taps)), 1))


def _trimmed(window: Window) -> Window:
    """Without the cells that lie outside the image at every position."""
    travel = max(largest(window.positions) - 1, 0) * window.stride
    before, after = (n - max(smallest(n) - travel, 0) for n in (window.before, window.after))
    taps = window.taps - (window.before - before) - (window.after - after)
    return replace(window, taps=taps, before=before, after=after)


def reduced_axes(layer: Layer, data: Operand) -> dict[str, Any]:
    """The properties `axes` and `keep_axes` of an `nn.reduce`. The file may repeat an axis."""
    layer.inputs.ignore(1)  # A scalar stays as it is, whatever the list says.
    listed = layer.integers(1, "list of axes") if data.shape else []
    axes = set(axis_numbers(listed, len(data.shape)))
    return {"axes": tuple(sorted(axes)), "keep_axes": bool(layer.option("KeepDims", False))}
