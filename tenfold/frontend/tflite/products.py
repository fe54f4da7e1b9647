"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED: an int32 accumulator, then requantisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.nn.movement import reshape
from tenfold.frontend.nn.windows import window_options
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import (
    TWO_ROUNDINGS,
    Layer,
    Operand,
    checked_scales,
)
from tenfold.language.te import Tensor, constant

_INT32 = 2
"""Its number in the schema's TensorType."""


def conv_2d(layer: Layer) -> Tensor:
    data, weights = (each.with_rank(4) for each in _factors(layer))
    groups = max(1, data.shape[3] // weights.shape[3])
    return _convolve(layer, weights.tensor, "OHWI", groups, channel_axis=0)


def depthwise_conv_2d(layer: Layer) -> Tensor:
    """The depth multiplier follows from the shapes: converters have written wrong options."""
    data, weights = (each.with_rank(4) for each in _factors(layer))
    layer.options.ignore("DepthMultiplier")
    _, height, width, channels = weights.shape
    kernel = _reshaped(weights, (height, width, 1, channels), f"{layer.name}.weights")
    return _convolve(layer, kernel, "HWIO", data.shape[3], channel_axis=3)


def fully_connected(layer: Layer) -> Tensor:
    data, weights = _factors(layer)
    if layer.option("WeightsFormat", 0):
        raise TenfoldValueError("its weights are shuffled; convert it with the default format")
    layer.options.ignore("AsymmetricQuantizeInputs")  # It is for float inputs.
    units, depth = weights.with_rank(2).shape
    keeps_rank = layer.option("KeepNumDims", False)
    rows = data.shape[:-1] if keeps_rank else (math.prod(data.shape) // depth,)
    scales, zero_points = _channels(
        weights, 0, int8_has_zero_point=weights.declared.scales.size == 1
    )
    total = qnn.dense(
        _reshaped(data, (*rows, depth), f"{layer.name}.rows"),
        weights.tensor,
        data.quantization.zero_point,
        zero_points,
        _bias(layer, units),
        name=f"{layer.name}.sum",
    )
    rounding = "TFLITE_FLOAT" if layer.match == "litert" else TWO_ROUNDINGS
    return _requantize(layer, total, scales, rounding)


def _factors(layer: Layer) -> tuple[Operand, Operand]:
    """The runtimes read the weights as bytes of the data's type, whatever the file declares."""
    data = layer.input(0, BYTES)
    return data, layer.input(1, [data.dtype])


def _convolve(layer: Layer, kernel: Tensor, layout: str, groups: int, channel_axis: int) -> Tensor:
    data, weights = layer.input(0), layer.input(1)
    windows = layer.windows(data, weights.shape[1:3])
    scales, zero_points = _channels(weights, channel_axis)
    total = qnn.conv2d(
        data.tensor,
        kernel,
        data.quantization.zero_point,
        zero_points,
        _bias(layer, weights.shape[channel_axis]),
        **window_options(windows),
        groups=groups,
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
    return None if bias is None else _reshaped(bias, (channels,), f"{layer.name}.bias")


def _reshaped(operand: Operand, shape: Sequence[int], name: str) -> Tensor:
    """A constant stays one, so that it can be packed at compile time."""
    if operand.shape == shape:
        return operand.tensor
    if math.prod(operand.shape) != math.prod(shape):
        raise TenfoldValueError(
            f"tensor {operand.declared.label!r} has the shape {list(operand.shape)}, "
            f"which cannot be read as {list(shape)}"
        )
    if operand.array is not None:
        return constant(operand.array.reshape(shape), name)
    return reshape(operand.tensor, shape, name)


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
