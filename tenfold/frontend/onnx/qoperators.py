"""The QOperator form. Each operator means a float one between DequantizeLinear and QuantizeLinear,
and is imported as just that, so both forms get the same kernels.

A product that could not fuse again, as with a scale from run time, is imported as its exact sums.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from tenfold.dialects.nn.base import BYTES
from tenfold.frontend.models.dtypes import FLOAT
from tenfold.frontend.onnx import (
    elementwise,
    integer_products,
    movement,
    pooling,
    products,
    quantization,
    scores,
)
from tenfold.frontend.onnx.call import Call, Converter, broadcast
from tenfold.frontend.onnx.file import damaged
from tenfold.language.te import Tensor, functions
from tenfold.language.te.nodes import Select

Convert = Callable[[Call], Tensor]


def _real(call: Call, first: int, axis: int = 1) -> Tensor:
    """Dequantises input `first` by the two after it, its scale and its zero point."""
    operands = call.input(first, BYTES), call.input(first + 1), call.optional(first + 2)
    return quantization.dequantize_linear(call.only(*operands), axis)


def _quantized(call: Call, real: Tensor, first: int, like: int = 0) -> Tensor:
    """Quantises by inputs `first` and the next. With no zero point, to the type of input `like`."""
    zero = call.input(first + 1) if call.has(first + 1) else np.zeros((), call.input(like).dtype)
    return quantization.quantize_linear(call.only(real, call.input(first), call.tensor(zero)))


def _real_bias(
    call: Call, number: int, alpha: float = 1.0, per_channel: bool = True
) -> Tensor | None:
    """Dequantises the int32 bias by the scale of the sums, which binary64 holds exactly."""
    if call.optional(number, ["int32"]) is None:
        return None
    if any(call.input(n) not in call.known for n in (number, 1, 4)):
        inputs = call.input(number), call.input(1, FLOAT), call.input(4, FLOAT)
        return call.map(lambda bias, x, w: bias.astype("float32") * (x * alpha * w), *inputs)
    bias = call.array(number, "bias")
    data_scale, weight_scale = (call.array(n, "scale").ravel() for n in (1, 4))
    scale = np.float64(np.float32(alpha) * data_scale[0]) * weight_scale.astype(np.float64)
    if not np.isfinite(scale.astype(np.float32)).all():
        raise damaged("the product of its scales is not finite")
    bias = np.broadcast_to(bias, broadcast(bias.shape, scale.shape))
    if not per_channel:
        return call.tensor((bias * scale).astype(np.float32))
    return quantization.dequantized(call, call.tensor(bias), scale, 0)


def unary(convert: Convert, call: Call) -> Tensor:
    data = _real(call, 0)
    if not call.integer("channels_last", 0) or data.ndim < 3:
        return _quantized(call, convert(call.on(data)), 3)
    last = data.ndim - 1
    result = convert(call.on(movement.transposed(call, data, (0, last, *range(1, last)))))
    return movement.transposed(call, _quantized(call, result, 3), (0, *range(2, last + 1), 1))


def binary(convert: Convert, call: Call) -> Tensor:
    return _quantized(call, convert(call.on(_real(call, 0), _real(call, 3))), 6)


def _has_plain_grids(call: Call) -> bool:
    """Whether the scales and zero points of a QLinearConv or a QLinearMatMul are constants that
    `nn-fuse-products` takes: one of each for the data, and at most lists for constant weights."""
    if any(call.input(n).dtype != "float32" for n in (1, 4, 6)):
        return False
    if not all(call.input(n) in call.known for n in (1, 2, 4, 5, 6, 7) if call.has(n)):
        return False
    most_axes = {1: 0, 2: 0} | dict.fromkeys((4, 5), int(call.input(3) in call.known))
    shapes = {number: call.shape(number) for number in most_axes if call.has(number)}
    return all(math.prod(x) == 1 or len(x) <= most_axes[n] for n, x in shapes.items())


def conv(call: Call) -> Tensor:
    if not _has_plain_grids(call) or any(
        call.input(n) not in call.known for n in (3, 8) if call.has(n)
    ):
        return integer_products.qlinear_conv(call)
    operands = _real(call, 0), _real(call, 3, axis=0), _real_bias(call, 8)
    return _quantized(call, products.conv(call.on(*operands)), 6)


def matmul(call: Call) -> Tensor:
    if not _has_plain_grids(call):
        return integer_products.qlinear_matmul(call)
    return _quantized(call, products.matmul(call.on(_real(call, 0, -2), _real(call, 3, -1))), 6)


def gemm(call: Call) -> Tensor:
    factors = _real(call, 0), _real(call, 3, axis=0 if call.integer("transB", 0) else 1)
    per_channel = call.has(6) and products.has_channel_bias(call.on(*factors), call.input(6))
    bias = _real_bias(call, 6, call.real("alpha", 1.0), per_channel)
    result = products.gemm(call.on(*factors, bias))
    return _quantized(call, result, 7) if call.has(7) else result


def concat(call: Call) -> Tensor:
    parts = [_real(call, first) for first in range(2, len(call.inputs), 3)]
    return _quantized(call, movement.concat(call.on(*parts)), 0, like=2)


def where(call: Call) -> Tensor:
    choice = call.map(Select, call.input(0, ["bool"]), _real(call, 1), _real(call, 4))
    return _quantized(call, choice, 7, like=1)


CONVERTERS: dict[str, Converter] = {
    "QLinearConv": conv,
    "QLinearMatMul": matmul,
    "com.microsoft.QGemm": gemm,
    "com.microsoft.QLinearAdd": partial(binary, elementwise.arithmetic(operator.add)),
    "com.microsoft.QLinearAveragePool": partial(
        unary, partial(pooling.average_pool, counts_overhang=True)
    ),
    "com.microsoft.QLinearConcat": concat,
    "com.microsoft.QLinearGlobalAveragePool": partial(unary, pooling.global_average_pool),
    "com.microsoft.QLinearLeakyRelu": partial(unary, elementwise.leaky_relu),
    "com.microsoft.QLinearMul": partial(binary, elementwise.arithmetic(operator.mul)),
    "com.microsoft.QLinearSigmoid": partial(unary, elementwise.activation(functions.sigmoid)),
    "com.microsoft.QLinearSoftmax": partial(unary, scores.softmax),
    "com.microsoft.QLinearWhere": where,
}
