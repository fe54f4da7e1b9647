"""Dynamic-range quantisation: operators with float data and int8 weights.

The data is quantised at run time, each row or each image by itself, and the sums are exact. The
float steps are in the order of LiteRT's reference kernels.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_shape
from tenfold.frontend.models.dtypes import FLOAT, INDICES
from tenfold.frontend.nn.indexing import take
from tenfold.frontend.qnn import dynamic
from tenfold.frontend.qnn.transposed import Phases
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.file import FileOperator, damaged
from tenfold.frontend.tflite.layer import Layer, Operand
from tenfold.frontend.tflite.quantization import checked_scales
from tenfold.language.operation import call
from tenfold.language.te import Expr, Tensor, constant
from tenfold.operators.levels import centred

_IMAGE = (1, 2, 3)
"""The axes that share a scale."""


def is_hybrid(operator: FileOperator) -> bool:
    """Whether it makes floats with weights that are bytes. Those are the second input of all."""
    weights, dtypes = operator.input(1), [each.dtype for each in operator.outputs]
    return (
        weights is not None and weights.dtype in BYTES and dtypes[:1] in (["float32"], ["float16"])
    )


def weights_of(operand: Operand, axis: int = 0) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The levels, and one scale or else one for each index of `axis`.

    Early converters declared these weights as uint8, and the runtimes read them as int8.
    """
    if (declared := operand.declared).custom_quantization:
        raise TenfoldValueError(
            f"its weights {declared.label!r} are quantised in blocks, or by a custom scheme; "
            "quantise them per tensor or per channel"
        )
    scales = checked_scales(declared, allow_zero=True)
    if (levels := operand.array) is None:
        raise TenfoldValueError(
            f"its weights {declared.label!r} are computed at run time; make them a constant"
        )
    if not levels.ndim or levels.dtype.name not in BYTES:
        raise damaged(f"tensor {declared.label!r} is not an array of bytes")
    axis %= levels.ndim
    if scales.size > 1 and (scales.size, declared.quantized_axis) != (levels.shape[axis], axis):
        raise TenfoldValueError(
            f"tensor {declared.label!r} has {scales.size} scales along axis "
            f"{declared.quantized_axis}; give it one, or one for each index of axis {axis}"
        )
    return levels.view(np.int8), scales.astype(np.float32).squeeze()


def fully_connected(layer: Layer) -> Tensor:
    data, weights = layer.input(0, FLOAT), layer.input(1)
    rows, (levels, scales) = geometry.dense_rows(layer, data, weights), weights_of(weights)
    bias, name = _bias(layer, 2, len(levels)), layer.name
    asymmetric = layer.option("AsymmetricQuantizeInputs", False)
    real = dynamic.hybrid_dense(rows, levels, scales, bias, asymmetric=asymmetric, name=name)
    return geometry.dense_result(layer, data, layer.activated(real))


def batch_matmul(layer: Layer) -> Tensor:
    data, weights = layer.input(0, FLOAT), layer.input(1)
    (rows, _), by_rows = geometry.matmul_sides(layer, data, weights), layer.option("AdjY", False)
    levels, scales = weights_of(weights, -2 if by_rows else -1)
    levels = levels if by_rows else levels.swapaxes(-1, -2)
    asymmetric = layer.option("AsymmetricQuantizeInputs", False)
    return dynamic.hybrid_dense(rows, levels, scales, asymmetric=asymmetric, name=layer.name)


def conv_2d(layer: Layer) -> Tensor:
    """The data gets a zero point only if the channels' scales differ, or there are groups."""
    data, weights, name = layer.input(0, FLOAT), layer.input(1), layer.name
    options, (levels, scales) = geometry.conv_options(layer, data, weights), weights_of(weights)
    bias = _bias(layer, 2, len(levels))
    if options["groups"] == 1 and len(np.unique(scales)) == 1:
        images = dynamic.quantize_symmetric(data.tensor, _IMAGE, f"{name}.input")
        sums = _sums(images, dynamic.wide_weights(levels, name), "OHWI", name, options)
        return layer.activated(dynamic.real_sums(sums, images.scale, scales, bias, name))
    images = dynamic.quantize_asymmetric(data.tensor, _IMAGE, f"{name}.input")
    sums = _sums(images, dynamic.wide_weights(levels, name), "OHWI", name, options)
    return layer.activated(dynamic.real_sums(sums, images.scale, scales, bias, name, _in_turn))


def depthwise_conv_2d(layer: Layer) -> Tensor:
    data, weights, name = layer.input(0, FLOAT), layer.input(1), layer.name
    options = geometry.depthwise_options(layer, data, weights)
    levels, scales = weights_of(weights, 3)
    images = dynamic.quantize_asymmetric(data.tensor, _IMAGE, f"{name}.input")
    sums = _sums(images, dynamic.wide_weights(levels, name), "IHWO", name, options)
    bias = _bias(layer, 2, levels.shape[3])
    return layer.activated(dynamic.real_sums(sums, images.scale, scales, bias, name))


def transpose_conv(layer: Layer) -> Tensor:
    """The reference scales each product and adds floats. These sums are exact, and scaled once."""
    data, weights, name = layer.input(2, FLOAT), layer.input(1), layer.name
    options = geometry.transposed_options(layer, data, weights)
    (levels, scales), result = weights_of(weights), layer.shape(0)[1:3]
    cropped = options["padding"][:2]
    phases = Phases(data.shape[1:3], levels.shape[1:3], options["strides"], cropped, result, name)
    checked_shape([*options["strides"], len(levels), *phases.taps, levels.shape[3]], name)
    kernel = layer.map(centred, phases.weights(constant(levels, f"{name}.kernel"), 0))
    images = dynamic.quantize_asymmetric(data.tensor, _IMAGE, f"{name}.input")
    plain = {"strides": (1, 1), "dilation": (1, 1), "padding": tuple(phases.padding)}
    sums, bias = _sums(images, kernel, "OHWI", name, plain), _bias(layer, 3, len(levels))
    bias = None if bias is None else phases.bias(bias)
    real = dynamic.real_sums(sums, images.scale, phases.parameter(scales), bias, name, _in_turn)
    return phases.interleaved(layer.activated(real))


def embedding_lookup(layer: Layer) -> Tensor:
    """Only the rows that are looked up are dequantised."""
    (levels, scales), name = weights_of(layer.input(1)), layer.name
    indices, dtype = layer.input(0, INDICES).with_rank(1).stored, layer.output.dtype
    rows = take(levels, indices, name=name, wraps=False)
    if scales.ndim:
        scales = take(scales.reshape(-1, *[1] * (levels.ndim - 1)), indices, name=name, wraps=False)
    return layer.map(lambda q, scale: (q.astype("float32") * scale).astype(dtype), rows, scales)


def _sums(
    images: dynamic.Dynamic, kernel: Tensor, layout: str, name: str, options: dict[str, Any]
) -> Tensor:
    layouts = {"data_layout": "NHWC", "kernel_layout": layout}
    return call(nn.ConvOp, [images.centred(), kernel], f"{name}.sum", **layouts, **options)


def _in_turn(total: Expr, data_scale: Expr, weight_scale: Expr) -> Expr:
    return total * weight_scale * data_scale


def _bias(layer: Layer, position: int, channels: int) -> Tensor | None:
    layer.options.ignore("QuantizedBiasType")  # It is for integer data.
    bias = layer.optional_input(position, FLOAT)
    return None if bias is None else geometry.reshaped(bias, (channels,), f"{layer.name}.bias")


CONVERTERS: dict[str, Callable[[Layer], Tensor]] = {
    "BATCH_MATMUL": batch_matmul,
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "EMBEDDING_LOOKUP": embedding_lookup,
    "FULLY_CONNECTED": fully_connected,
    "TRANSPOSE_CONV": transpose_conv,
}
