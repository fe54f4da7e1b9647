"""Arithmetic, logic, casts and activation functions. Each step is one `nn.elementwise`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection
from functools import partial, reduce
from typing import Any

import numpy as np

from tenfold.dialects.nn.base import BYTES
from tenfold.frontend.models.dtypes import FLOATS, INTEGERS, NUMBERS
from tenfold.frontend.onnx.call import Call, Converter, broadcast
from tenfold.frontend.onnx.file import damaged, dtype_named
from tenfold.frontend.onnx.movement import reshaped
from tenfold.frontend.onnx.products import converted
from tenfold.frontend.onnx.quantization import dequantized
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, expr, functions
from tenfold.language.te.dtypes import parse
from tenfold.language.te.nodes import Select
from tenfold.language.te.operators import extreme
from tenfold.operators import scalars
from tenfold.operators.levels import clipped

Formula = Callable[..., Any]
Convert = Callable[[Call], Tensor]

BOOL = ("bool",)


def unary(formula: Formula, dtypes: Collection[str] = NUMBERS) -> Convert:
    """The converter of a formula of one input."""
    return lambda call: call.map(formula, call.input(0, dtypes))


def activation(formula: Formula, **defaults: float) -> Convert:
    """The converter of a formula of one float, and then of these attributes."""

    def convert(call: Call) -> Tensor:
        numbers = [float(call.real(name, default)) for name, default in defaults.items()]
        return call.map(lambda x: formula(x, *numbers), call.input(0, FLOATS))

    return convert


def arithmetic(formula: Formula, dtypes: Collection[str] = NUMBERS) -> Convert:
    """The converter of a formula of two inputs of one dtype."""
    return lambda call: combined(call, formula, *_alike(call, 2, dtypes))


def variadic(formula: Formula) -> Convert:
    """The same for one or more inputs, from left to right."""
    return lambda call: reduce(partial(combined, call, formula), _alike(call, len(call.inputs)))


def _alike(call: Call, count: int, dtypes: Collection[str] = NUMBERS) -> list[Tensor]:
    first = call.input(0, dtypes)
    return [first, *(call.input(number, [first.dtype]) for number in range(1, count))]


def combined(call: Call, formula: Formula, *sides: Tensor) -> Tensor:
    """Maps `formula` over the sides. One with all the result's elements first gets its shape."""
    shape = broadcast(*map(extents, sides))
    count = math.prod(shape)
    whole = (reshaped(call, x, shape) if math.prod(extents(x)) == count else x for x in sides)
    return call.map(formula, *whole)


def mean(call: Call) -> Tensor:
    call.input(0, FLOATS)
    return call.map(lambda total: total / len(call.inputs), variadic(operator.add)(call))


def power(call: Call) -> Tensor:
    """A constant exponent takes the base's type if that holds it exactly, which is quicker."""
    base, exponent = call.input(0, NUMBERS), call.input(1, NUMBERS)
    if exponent.dtype != base.dtype and (given := call.known.get(exponent)) is not None:
        narrow = given.astype(base.dtype)
        if base.dtype in FLOATS and (narrow.astype(given.dtype) == given).all():
            exponent = call.tensor(narrow)
    return combined(call, scalars.power, base, exponent)


def mod(call: Call) -> Tensor:
    truncates = call.integer("fmod", 0)
    return arithmetic(scalars.trunc_remainder if truncates else scalars.floor_remainder)(call)


def bit_shift(call: Call) -> Tensor:
    is_left = call.choice("direction", ("LEFT", "RIGHT")) == "LEFT"
    return arithmetic(scalars.shift_left if is_left else scalars.shift_right, INTEGERS)(call)


def where(call: Call) -> Tensor:
    chosen = call.input(1)
    return call.map(Select, call.input(0, BOOL), chosen, call.input(2, [chosen.dtype]))


def is_inf(call: Call) -> Tensor:
    negative, positive = (call.integer(f"detect_{sign}", 1) for sign in ("negative", "positive"))

    def test(x: Expr) -> Expr:
        return functions.isinf(x) & Select(x < 0, bool(negative), bool(positive))

    return call.map(test, call.input(0, FLOATS))


def _erf(x: Expr) -> Expr:
    return functions.erf(x if x.type.is_float else x.astype("float32")).astype(x.dtype)


def relu(x: Expr) -> Expr:
    return clipped(x, 0, math.inf if x.type.is_float else x.type.highest)


def clip(call: Call) -> Tensor:
    """A bound that is NaN clips nothing. A `min` above `max` makes every result `max`."""
    data = call.input(0, NUMBERS)
    type_ = parse(data.dtype)
    defaults = {1: type_.lowest, 2: type_.highest}
    if any(call.has(n) and call.input(n) not in call.known for n in defaults):
        bounds = [
            call.single(n, "bound", data.dtype) if call.has(n) else np.array(default, data.dtype)
            for n, default in defaults.items()
        ]
        return call.map(_clip, data, *bounds)
    low, high = call.scalar(1, "min", defaults[1]), call.scalar(2, "max", defaults[2])
    low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
    if type_.is_float:
        low, high = map(type_.rounded, (low, high))
    else:
        low, high = (int(min(max(end, type_.lowest), type_.highest)) for end in (low, high))
    return call.map(lambda x: clipped(x, min(low, high), high), data)


def _clip(x: Expr, low: Expr, high: Expr) -> Expr:
    return expr.arithmetic("min", high, expr.arithmetic("max", low, x))


leaky_relu = activation(scalars.leaky_relu, alpha=0.01)


def prelu(call: Call) -> Tensor:
    """Before operator set 7 a list of slopes runs along the channels, and not the last axis."""
    data, slope = _alike(call, 2)
    if math.prod(extents(slope)) == 1:
        slope = reshaped(call, slope, ())
    elif call.file.opset < 7 and slope.ndim == 1:
        slope = reshaped(call, slope, (*extents(slope), *[1] * (data.ndim - 2)))
    if broadcast(extents(slope), shape := extents(data)) != shape:
        raise damaged(f"its slope does not fit the shape {list(shape)}")
    return call.map(scalars.leaky_relu, data, slope)


def celu(call: Call) -> Tensor:
    if not call.real("alpha", 1.0):
        raise damaged("its alpha is 0")
    return activation(scalars.celu, alpha=1.0)(call)


def gelu(call: Call) -> Tensor:
    is_exact = call.choice("approximate", ("none", "tanh")) == "none"
    return call.map(scalars.gelu if is_exact else scalars.gelu_tanh, call.input(0, FLOATS))


def shrink(call: Call) -> Tensor:
    bias, edge = float(call.real("bias", 0.0)), float(call.real("lambd", 0.5))

    def shrunk(given: Expr) -> Expr:
        x = given.astype("float32" if given.dtype in ("float16", "float32") else "float64")
        above = Select(x > edge, x - bias, const(0, x.dtype))
        return Select(x < -edge, x + bias, above).astype(given.dtype)

    return call.map(shrunk, call.input(0, NUMBERS))


def thresholded(x: Expr, alpha: float) -> Expr:
    return Select(x > alpha, x, const(0, x.dtype))


def cast(call: Call) -> Tensor:
    return _cast(call, dtype_named(call.integer("to"), "its output"))


def _cast(call: Call, dtype: str) -> Tensor:
    data = call.input(0)
    call.attributes.ignore("saturate", "round_mode")  # They are for 8-bit floats.
    if dtype == data.dtype and data in call.packed:  # A new tensor, which holds whole bytes.
        return call.map(lambda x: x, data)
    if dtype == "float32" and data.dtype in (*BYTES, "int32"):
        return dequantized(call, data, np.float32(1), np.int32(0))
    return converted(call, data, dtype)


def bit_cast(call: Call) -> Tensor:
    """A bool is the byte 0 or 1."""
    data, dtype = call.input(0), dtype_named(call.integer("to"), "its output")
    if np.dtype(dtype).itemsize != np.dtype(data.dtype).itemsize:
        raise damaged(f"it takes the bits of {data.dtype} for those of {dtype}")
    if dtype == data.dtype or "bool" in (dtype, data.dtype):
        return _cast(call, dtype)
    return call.map(partial(functions.reinterpret, dtype), data)


_FUNCTIONS = (
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Exp", "Expm1"),
    *("Log", "Log1p", "Sin", "Sinh", "Sqrt", "Tan", "Tanh"),
)

CONVERTERS: dict[str, Converter] = {
    **{name: activation(getattr(functions, name.lower())) for name in _FUNCTIONS},
    "Abs": unary(functions.abs),
    "Add": arithmetic(operator.add),
    "And": arithmetic(operator.and_, BOOL),
    "BitCast": bit_cast,
    "BitShift": bit_shift,
    "BitwiseAnd": arithmetic(operator.and_, INTEGERS),
    "BitwiseNot": unary(operator.invert, INTEGERS),
    "BitwiseOr": arithmetic(operator.or_, INTEGERS),
    "BitwiseXor": arithmetic(operator.xor, INTEGERS),
    "Cast": cast,
    "CastLike": lambda call: _cast(call, call.input(1).dtype),
    "Ceil": unary(functions.ceil),
    "Celu": celu,
    "Clip": clip,
    "Div": arithmetic(expr.div),
    "Elu": activation(scalars.elu, alpha=1.0),
    "Equal": arithmetic(operator.eq, ()),
    "Erf": unary(_erf),
    "Floor": unary(functions.floor),
    "Gelu": gelu,
    "Greater": arithmetic(operator.gt),
    "GreaterOrEqual": arithmetic(operator.ge),
    "HardSigmoid": activation(scalars.hard_sigmoid, alpha=0.2, beta=0.5),
    "HardSwish": activation(scalars.hard_swish),
    "IsInf": is_inf,
    "IsNaN": unary(functions.isnan, FLOATS),
    "LeakyRelu": leaky_relu,
    "Less": arithmetic(operator.lt),
    "LessOrEqual": arithmetic(operator.le),
    "Max": variadic(partial(extreme, "max")),
    "Mean": mean,
    "Min": variadic(partial(extreme, "min")),
    "Mish": activation(scalars.mish),
    "Mod": mod,
    "Mul": arithmetic(operator.mul),
    "Neg": unary(scalars.negative),
    "Not": unary(operator.invert, BOOL),
    "Or": arithmetic(operator.or_, BOOL),
    "PRelu": prelu,
    "Pow": power,
    "Reciprocal": activation(lambda x: 1 / x),
    "Relu": unary(relu),
    "Round": unary(functions.nearbyint),
    "Selu": activation(scalars.selu, alpha=1.6732631921768188, gamma=1.0507010221481323),
    "Shrink": shrink,
    "Sigmoid": activation(scalars.sigmoid),
    "Sign": unary(scalars.sign),
    "Softplus": activation(scalars.softplus),
    "Softsign": activation(scalars.softsign),
    "Sub": arithmetic(operator.sub),
    "Sum": variadic(operator.add),
    "Swish": activation(scalars.swish, alpha=1.0),
    "ThresholdedRelu": activation(scalars.rounded_once(thresholded), alpha=1.0),
    "Where": where,
    "Xor": arithmetic(operator.xor, BOOL),
}
