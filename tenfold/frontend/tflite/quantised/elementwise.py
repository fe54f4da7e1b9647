"""Arithmetic, conversions and activations, one element at a time."""

from __future__ import annotations

from typing import Any

from tenfold.dialects.nn.base import BYTES
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite.layer import (
    ACTIVATIONS,
    TWO_ROUNDINGS,
    Layer,
    Operand,
)
from tenfold.language.te import Tensor

_OUTER = (*BYTES, "int16")
"""What a model's inputs and outputs may be, beside float32."""


def binary(function: qnn.Binary, layer: Layer) -> Tensor:
    layer.options.ignore("PotScaleInt16")  # It is for int16.
    lhs = layer.input(0, BYTES)
    rhs = layer.input(1, [lhs.dtype])
    sides = (lhs.quantization, rhs.quantization, layer.output_quantization(lhs.dtype))
    parameters: list[Any] = [n for side in sides for n in (side.scale, side.zero_point)]
    return function(
        lhs.tensor,
        rhs.tensor,
        *parameters,
        rounding=TWO_ROUNDINGS,
        clip=layer.clamp(),
        name=layer.name,
    )


def quantize(layer: Layer) -> Tensor:
    data = layer.input(0, ("float32", *_OUTER, "int32"))
    if data.dtype != "float32":
        layer.output_quantization(*_OUTER, "int32")
        return _requantize(layer, data, None)
    result = layer.output_quantization(*_OUTER)
    return qnn.quantize(
        data.tensor,
        result.scale,
        result.zero_point,
        out_dtype=layer.output.dtype,
        rounding=TWO_ROUNDINGS,
        name=layer.name,
    )


def dequantize(layer: Layer) -> Tensor:
    data = layer.input(0, _OUTER)
    given = data.quantization
    return qnn.dequantize(data.tensor, given.scale, given.zero_point, name=layer.name)


def relu(layer: Layer) -> Tensor:
    """RELU, RELU6 and RELU_N1_TO_1 as operators of their own, which may change the scale."""
    data = layer.input(0, BYTES)
    layer.output_quantization(data.dtype)
    return _requantize(layer, data, layer.clamp(ACTIVATIONS[layer.operator.kind]))


def softmax(layer: Layer) -> Tensor:
    data = layer.input(0, BYTES)
    result = layer.output_quantization(data.dtype, "int16")
    return qnn.softmax(
        data.tensor,
        layer.option("Beta") * data.quantization.scale,
        result.scale,
        result.zero_point,
        out_dtype=layer.output.dtype,
        name=layer.name,
    )


def _requantize(layer: Layer, data: Operand, clip: tuple[int, int] | None) -> Tensor:
    given, result = data.quantization, layer.output_quantization(layer.output.dtype)
    return qnn.requantize(
        data.tensor,
        given.scale,
        given.zero_point,
        result.scale,
        result.zero_point,
        rounding=TWO_ROUNDINGS,
        out_dtype=layer.output.dtype,
        clip=clip,
        name=layer.name,
    )
