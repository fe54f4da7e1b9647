"""The QOperator form. Each operator means a float one between DequantizeLinear and QuantizeLinear,
and is imported as just that, so both forms get the same kernels."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.onnx import linear, movement, products
from tenfold.frontend.onnx.call import Call
from tenfold.frontend.onnx.values import Activation, Constant, Value

Convert = Callable[[Call], Value]


def _real(call: Call, first: int, axis: int = 1) -> Value:
    """From the operands that start at `first`: integers, scale and zero point."""
    operands = call.value(first, BYTES), call.value(first + 1), call.optional(first + 2)
    return linear.dequantize_linear(call.only(*operands), axis)


def _quantized(call: Call, real: Value, first: int, like: int = 0) -> Value:
    """With no zero point, the result has the type of operand `like`."""
    zero_point = call.optional(first + 1) or Constant(np.zeros((), call.value(like).dtype))
    return linear.quantize_linear(call.only(real, call.value(first), zero_point))


def unary(convert: Convert, call: Call) -> Value:
    data = _real(call, 0)
    if not call.integer("channels_last", 0) or len(data.shape) < 3:
        return _quantized(call, convert(call.on(data)), 3)
    last = len(data.shape) - 1
    result = convert(call.on(movement.transposed(data, (0, last, *range(1, last)))))
    return _quantized(call, movement.transposed(result, (0, *range(2, last + 1), 1)), 3)


def binary(convert: Convert, call: Call) -> Value:
    return _quantized(call, convert(call.on(_real(call, 0), _real(call, 3))), 6)


def conv(call: Call) -> Value:
    operands = _real(call, 0), _real(call, 3, axis=0), call.optional(8, ["int32"])
    return _quantized(call, products.conv(call.on(*operands)), 6)


def matmul(call: Call) -> Value:
    return _quantized(call, products.matmul(call.on(_real(call, 0, -2), _real(call, 3, -1))), 6)


def gemm(call: Call) -> Value:
    weights = _real(call, 3, axis=0 if call.integer("transB", 0) else 1)
    result = products.gemm(call.on(_real(call, 0), weights, call.optional(6, ["int32"])))
    return _quantized(call, result, 7) if call.optional(7) else result


def concat(call: Call) -> Value:
    parts = [_real(call, first) for first in range(2, len(call.inputs), 3)]
    return _quantized(call, movement.concat(call.on(*parts)), 0, like=2)


def integer_product(convert: Callable[[Call], Activation], axis: int, call: Call) -> Value:
    """ConvInteger and MatMulInteger: the sums themselves. `axis` is the weights' channel."""
    one = Constant(np.ones((), np.float32))
    data, weights = (call.on(call.value(n), one, call.optional(n + 2)) for n in (0, 1))
    result = convert(call.on(_real(data, 0, -2), _real(weights, 0, axis)))
    return Activation(result.view)
