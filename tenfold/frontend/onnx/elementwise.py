"""Arithmetic and activation functions. Each is one `nn.elementwise`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfold.dialects.nn.base import BYTES
from tenfold.frontend.onnx.call import FLOAT, Call, Converter, broadcast
from tenfold.frontend.onnx.file import dtype_named
from tenfold.frontend.onnx.movement import reshaped
from tenfold.frontend.onnx.quantization import dequantized
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.expr import div
from tenfold.language.te.nodes import Select
from tenfold.operators.levels import clipped

Formula = Callable[..., Any]


def mapped(formula: Formula, count: int = 1) -> Callable[[Call], Tensor]:
    """The converter of a formula of that many inputs, of any dtypes that it can take."""
    return lambda call: call.map(formula, *map(call.input, range(count)))


def activation(formula: Formula) -> Callable[[Call], Tensor]:
    """The converter of a formula of one float."""
    return lambda call: call.map(formula, call.input(0, FLOAT))


def arithmetic(formula: Formula) -> Callable[[Call], Tensor]:
    """The converter of a formula of two floats or integers."""

    def convert(call: Call) -> Tensor:
        sides = [call.input(0), call.input(1, [call.input(0).dtype])]
        shape = broadcast(*map(extents, sides))
        sizes = math.prod(shape)  # A side that is not repeated gets the rank of the result.
        whole = (reshaped(call, x, shape) if math.prod(extents(x)) == sizes else x for x in sides)
        return call.map(formula, *whole)

    return convert


def power(base: Expr, exponent: Expr) -> Expr:
    wide = base.dtype if base.dtype == exponent.dtype == "float32" else "float64"
    return functions.power(base.astype(wide), exponent.astype(wide)).astype(base.dtype)


def sign(x: Expr) -> Expr:
    return Select(x > 0, const(1, x.dtype), Select(x < 0, const(-1, x.dtype), x - x))


def relu(call: Call) -> Tensor:
    return _clipped(call, 0, math.inf)


def clip(call: Call) -> Tensor:
    """A bound that is NaN clips nothing. A `min` above `max` makes every result `max`."""
    widest = float(np.finfo(np.float32).max) if call.input(0).dtype == "float32" else math.inf
    low, high = call.scalar(1, "min", -widest), call.scalar(2, "max", widest)
    low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
    return _clipped(call, min(low, high), high)


def _clipped(call: Call, low: float, high: float) -> Tensor:
    data = call.input(0, () if call.input(0) in call.known else (*FLOAT, *BYTES, "int32"))
    if "int" in data.dtype:
        limits = np.iinfo(data.dtype)
        low, high = (int(min(max(end, limits.min), limits.max)) for end in (low, high))
    return call.map(lambda x: clipped(x, low, high), data)


def _leaky(x: Expr, slope: Any) -> Expr:
    return Select(x >= 0, x, x * slope)


def leaky_relu(call: Call) -> Tensor:
    return call.map(lambda x: _leaky(x, float(call.real("alpha", 0.01))), call.input(0, FLOAT))


def prelu(call: Call) -> Tensor:
    return call.map(_leaky, call.input(0, FLOAT), call.parameter(1, "slope"))


def ramp(x: Expr, slope: float, offset: float) -> Expr:
    return clipped(const(slope, x.dtype) * x + const(offset, x.dtype), 0, 1)


def hard_sigmoid(call: Call) -> Tensor:
    slope, offset = call.real("alpha", 0.2), call.real("beta", 0.5)
    return call.map(lambda x: ramp(x, slope, offset), call.input(0, FLOAT))


def cast(call: Call) -> Tensor:
    data, dtype = call.input(0), dtype_named(call.integer("to"), "its output")
    call.attributes.ignore("saturate", "round_mode")  # They are for 8-bit floats.
    if dtype == "float32" and data.dtype in (*BYTES, "int32"):
        return dequantized(call, data, np.float32(1), np.int32(0))
    return data if dtype == data.dtype else call.map(lambda x: x.astype(dtype), data)


CONVERTERS: dict[str, Converter] = {
    "Abs": mapped(functions.abs),
    "Add": arithmetic(operator.add),
    "Cast": cast,
    "Ceil": mapped(functions.ceil),
    "Clip": clip,
    "Div": arithmetic(div),
    "Equal": mapped(operator.eq, 2),
    "Floor": mapped(functions.floor),
    "HardSigmoid": hard_sigmoid,
    "HardSwish": activation(lambda x: x * ramp(x, 1 / 6, 0.5)),
    "LeakyRelu": leaky_relu,
    "Mul": arithmetic(operator.mul),
    "Neg": mapped(operator.neg),
    "PRelu": prelu,
    "Pow": mapped(power, 2),
    "Reciprocal": mapped(lambda x: 1 / x),
    "Relu": relu,
    "Round": mapped(functions.nearbyint),
    "Sigmoid": activation(functions.sigmoid),
    "Sign": mapped(sign),
    "Sqrt": mapped(functions.sqrt),
    "Sub": arithmetic(operator.sub),
    "Tanh": activation(functions.tanh),
    "Where": mapped(Select, 3),
}
