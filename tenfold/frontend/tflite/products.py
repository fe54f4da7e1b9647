"""Convolutions and matrix products of floats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.operator import OperatorOp
from tenfold.frontend.models.dtypes import FLOAT
from tenfold.frontend.nn.movement import transpose
from tenfold.frontend.nn.windows import window_options
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.elementwise import converted
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.operand import Operand
from tenfold.language.operation import call
from tenfold.language.te import Tensor

_WEIGHTS = ("float32", "float16")


def conv_2d(layer: Layer) -> Tensor:
    data, weights = factors(layer)
    options = geometry.conv_options(layer, data, weights)
    return convolve(layer, nn.ConvOp, data, weights, "OHWI", 2, options)


def depthwise_conv_2d(layer: Layer) -> Tensor:
    data, weights = factors(layer)
    options = geometry.depthwise_options(layer, data, weights)
    return convolve(layer, nn.ConvOp, data, weights, "IHWO", 2, options)


def conv_3d(layer: Layer) -> Tensor:
    data, weights = factors(layer)
    options = window_options(layer.windows(data, weights.with_rank(5).shape[:3]))
    return convolve(layer, nn.ConvOp, data, weights, "DHWIO", 2, options)


def transpose_conv(layer: Layer) -> Tensor:
    data, weights = factors(layer, 2)
    options = geometry.transposed_options(layer, data, weights)
    return convolve(layer, nn.ConvTransposeOp, data, weights, "OHWI", 3, options)


def conv_3d_transpose(layer: Layer) -> Tensor:
    data, weights = factors(layer, 2)
    options = geometry.transposed_options(layer, data, weights, "DHWOI")
    return convolve(layer, nn.ConvTransposeOp, data, weights, "DHWOI", 3, options)


def fully_connected(layer: Layer) -> Tensor:
    data, weights = factors(layer)
    rows = geometry.dense_rows(layer, data, weights)
    columns = transpose(_widened(layer, weights), name=f"{layer.name}.columns")
    product = _product(layer, nn.MatmulOp, [rows, columns, *_bias(layer, 2, weights.shape[0])])
    return geometry.dense_result(layer, data, product)


def batch_matmul(layer: Layer) -> Tensor:
    sides = geometry.matmul_sides(layer, layer.input(0, FLOAT), layer.input(1, FLOAT))
    return _product(layer, nn.MatmulOp, sides)


def factors(layer: Layer, data_position: int = 0) -> tuple[Operand, Operand]:
    """The data and the weights."""
    return layer.input(data_position, FLOAT), layer.input(1, _WEIGHTS)


def convolve(
    layer: Layer,
    kind: type[OperatorOp],
    data: Operand,
    weights: Operand,
    layout: str,
    bias_position: int,
    options: dict[str, Any],
) -> Tensor:
    """A convolution of data with its channels last, by weights in that `layout`."""
    bias = _bias(layer, bias_position, weights.shape[layout.index("O")])
    inputs = [data.tensor, _widened(layer, weights), *bias]
    data_layout = "NDHWC" if "D" in layout else "NHWC"
    return _product(layer, kind, inputs, data_layout=data_layout, kernel_layout=layout, **options)


def _product(
    layer: Layer, kind: type[OperatorOp], inputs: Sequence[Tensor], **options: Any
) -> Tensor:
    layer.options.ignore("AsymmetricQuantizeInputs", "QuantizedBiasType")  # For integer weights.
    return layer.activated(call(kind, inputs, layer.name, **options))


def _widened(layer: Layer, weights: Operand) -> Tensor:
    return converted(layer, weights.tensor, "float32")


def _bias(layer: Layer, position: int, channels: int) -> list[Tensor]:
    if (bias := layer.optional_input(position, _WEIGHTS)) is None:
        return []
    return [converted(layer, geometry.reshaped(bias, [channels], f"{layer.name}.bias"), "float32")]


CONVERTERS = {
    "BATCH_MATMUL": batch_matmul,
    "CONV_2D": conv_2d,
    "CONV_3D": conv_3d,
    "CONV_3D_TRANSPOSE": conv_3d_transpose,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "FULLY_CONNECTED": fully_connected,
    "TRANSPOSE_CONV": transpose_conv,
}
