"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED: an int32 accumulator, then requantisation."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.nn.base import BYTES
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import (
    TWO_ROUNDINGS,
    Layer,
    Operand,
)
from tenfold.frontend.tflite.quantization import checked_scales
from tenfold.language.te import Tensor

_INT32 = 2
"""Its number in the schema's TensorType."""


def conv_2d(layer: Layer) -> Tensor:
    data, weights = _factors(layer)
    options = geometry.conv_options(layer, data, weights)
    return _convolve(layer, weights.tensor, "OHWI", options, channel_axis=0)


def depthwise_conv_2d(layer: Layer) -> Tensor:
    data, weights = _factors(layer)
    options = geometry.depthwise_options(layer, data, weights)
    _, height, width, channels = weights.shape
    kernel = geometry.reshaped(weights, (height, width, 1, channels), f"{layer.name}.weights")
    return _convolve(layer, kernel, "HWIO", options, channel_axis=3)


def fully_connected(layer: Layer) -> Tensor:
    data, weights = _factors(layer)
    layer.options.ignore("AsymmetricQuantizeInputs")  # It is for float inputs.
    rows = geometry.dense_rows(layer, data, weights)
    scales, zero_points = _channels(
        weights, 0, int8_has_zero_point=weights.declared.scales.size == 1
    )
    total = qnn.dense(
        rows,
        weights.tensor,
        data.quantization.zero_point,
        zero_points,
        _bias(layer, weights.shape[0]),
        name=f"{layer.name}.sum",
    )
    rounding = "TFLITE_FLOAT" if layer.match == "litert" else TWO_ROUNDINGS
    return _requantize(layer, total, scales, rounding)


def _factors(layer: Layer) -> tuple[Operand, Operand]:
    """The runtimes read the weights as bytes of the data's type, whatever the file declares."""
    data = layer.input(0, BYTES)
    return data, layer.input(1, [data.dtype])


def _convolve(
    layer: Layer, kernel: Tensor, layout: str, options: dict[str, Any], channel_axis: int
) -> Tensor:
    data, weights = layer.input(0), layer.input(1)
    scales, zero_points = _channels(weights, channel_axis)
    total = qnn.conv2d(
        data.tensor,
        kernel,
        data.quantization.zero_point,
        zero_points,
        _bias(layer, weights.shape[channel_axis]),
        **options,
        data_layout="NHWC",
        kernel_layout=layout,
        name=f"{layer.name}.sum",
    )
    return _requantize(layer, total, scales, TWO_ROUNDINGS)


def _channels(
    weights: Operand, axis: int, int8_has_zero_point: bool = False
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The scales and the zero points: each of rank 0, unless the channels differ.

    Of the runtimes' int8 kernels, only FULLY_CONNECTED with one scale subtracts a zero point.
    """
    declared, channels = weights.declared, weights.shape[axis]
    scales = checked_scales(declared, allow_zero=True)
    for values in (scales, declared.zero_points):
        if values.size > 1 and (values.size, declared.quantized_axis) != (channels, axis):
            raise damaged(
                f"tensor {declared.label!r} has {values.size} scales or zero points along axis "
                f"{declared.quantized_axis}, and {channels} channels along axis {axis}"
            )
    subtracts = weights.dtype == "uint8" or int8_has_zero_point
    return _collapsed(scales), _collapsed(weights.zero_points) if subtracts else np.array(0)


def _collapsed(values: NDArray[Any]) -> NDArray[Any]:
    return values[0] if np.all(values == values[0]) else values


def _bias(layer: Layer, channels: int) -> Tensor | None:
    """Its own scale plays no part, and some files get that wrong."""
    layer.options.accept("QuantizedBiasType", _INT32)
    bias = layer.optional_input(2, ["int32"])
    return None if bias is None else geometry.reshaped(bias, (channels,), f"{layer.name}.bias")


def _requantize(layer: Layer, total: Tensor, weight_scales: NDArray[Any], rounding: str) -> Tensor:
    data = layer.input(0)
    result = layer.output_quantization(data.dtype)
    return qnn.requantize(
        total,
        data.quantization.scale * weight_scales,
        0,
        result.scale,
        result.zero_point,
        rounding=rounding,
        out_dtype=data.dtype,
        clip=layer.clamp(),
        name=layer.name,
    )
