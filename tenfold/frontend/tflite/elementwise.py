"""Arithmetic, comparisons and activations on floats, plain integers and bools."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from tenfold.dialects.conventions import ELEMENT_TYPES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.dtypes import FLOATS, INTEGERS, NUMBERS
from tenfold.frontend.nn.movement import reshape
from tenfold.frontend.tflite.layer import ACTIVATIONS, Layer
from tenfold.language.te import Expr, Tensor, functions
from tenfold.language.te.expr import div
from tenfold.language.te.nodes import Select
from tenfold.language.te.operators import extreme
from tenfold.operators import scalars
from tenfold.operators.levels import clipped

Formula = Callable[..., Any]

_BOOL = ("bool",)
_ANY = tuple(ELEMENT_TYPES)


def _mapped(formula: Formula, dtypes: Sequence[str], count: int = 1) -> Callable[[Layer], Tensor]:
    """The converter of a formula of so many inputs of one dtype, with any fused activation."""

    def convert(layer: Layer) -> Tensor:
        layer.options.ignore("PotScaleInt16")  # It is for quantised numbers.
        dtype = layer.input(0, dtypes).dtype
        inputs = (layer.input(position, [dtype]).stored for position in range(count))
        return layer.activated(layer.map(formula, *inputs))

    return convert


def _clip(low: Any, high: Any) -> Callable[[Layer], Tensor]:
    return _mapped(lambda x: clipped(x, low, np.inf if high is None else high), FLOATS)


def add_n(layer: Layer) -> Tensor:
    """The sum, from the first input to the last."""
    dtype = layer.input(0, NUMBERS).dtype
    terms = [layer.input(position, [dtype]).stored for position in range(len(layer.operands))]
    return reduce(partial(layer.map, operator.add), terms)


def leaky_relu(layer: Layer) -> Tensor:
    slope = layer.option("Alpha")
    return layer.map(lambda x: scalars.leaky_relu(x, slope), layer.input(0, FLOATS).tensor)


def gelu(layer: Layer) -> Tensor:
    formula = scalars.gelu_tanh if layer.option("Approximate", False) else scalars.gelu
    return layer.map(formula, layer.input(0, FLOATS).tensor)


def select(layer: Layer) -> Tensor:
    """SELECT_V2 broadcasts. For SELECT, a list of conditions chooses along the first axis."""
    condition, then = layer.input(0, _BOOL).tensor, layer.input(1)
    if layer.operator.kind == "SELECT" and condition.ndim == 1 < len(then.shape):
        condition = reshape(condition, [-1] + [1] * (len(then.shape) - 1), f"{layer.name}.rows")
    return layer.map(Select, condition, then.stored, layer.input(2, [then.declared.dtype]).stored)


def cast(layer: Layer) -> Tensor:
    layer.options.ignore("InDataType", "OutDataType")  # The tensors' own types say the same.
    return converted(layer, layer.input(0, _ANY).stored, layer.output_dtype(*_ANY))


def converted(layer: Layer, data: Tensor, dtype: str) -> Tensor:
    return data if data.dtype == dtype else layer.map(lambda x: x.astype(dtype), data)


def dequantize(layer: Layer) -> Tensor:
    return converted(layer, layer.input(0, FLOATS).tensor, "float32")


def bitcast(layer: Layer) -> Tensor:
    data, dtype = layer.input(0, NUMBERS).stored, layer.output_dtype(*NUMBERS)
    if np.dtype(data.dtype).itemsize != np.dtype(dtype).itemsize:
        raise TenfoldValueError(
            f"it reads {data.dtype} as {dtype}, which has another width; use shifts and casts"
        )
    return layer.map(partial(functions.reinterpret, dtype), data)


def _square(x: Expr) -> Expr:
    return x * x


def _multiply(a: Expr, b: Expr) -> Expr:
    return a & b if a.dtype == "bool" else a * b


_OF_FLOATS: dict[str, Formula] = {
    "CEIL": functions.ceil,
    "COS": functions.cos,
    "ELU": lambda x: scalars.elu(x, 1.0),
    "EXP": functions.exp,
    "FLOOR": functions.floor,
    "HARD_SWISH": scalars.hard_swish,
    "LOG": functions.log,
    "LOGISTIC": functions.sigmoid,
    "ROUND": functions.nearbyint,
    "RSQRT": functions.rsqrt,
    "SIN": functions.sin,
    "SQRT": functions.sqrt,
    "TANH": functions.tanh,
}
_OF_NUMBERS: dict[str, Formula] = {
    "ABS": functions.abs,
    "SIGN": scalars.sign,
    "SQUARE": _square,
}
_OF_PAIRS: dict[str, Formula] = {
    "ADD": operator.add,
    "DIV": div,
    "FLOOR_DIV": scalars.floor_divide,
    "FLOOR_MOD": scalars.floor_remainder,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "POW": scalars.power,
    "SQUARED_DIFFERENCE": lambda a, b: _square(a - b),
    "SUB": operator.sub,
}

CONVERTERS = {
    **{kind: _mapped(formula, FLOATS) for kind, formula in _OF_FLOATS.items()},
    **{kind: _mapped(formula, NUMBERS) for kind, formula in _OF_NUMBERS.items()},
    **{kind: _mapped(formula, NUMBERS, 2) for kind, formula in _OF_PAIRS.items()},
    **{kind: _clip(*ACTIVATIONS[kind]) for kind in ("RELU", "RELU6", "RELU_N1_TO_1")},
    "ADD_N": add_n,
    "ATAN2": _mapped(functions.atan2, FLOATS, 2),
    "BITWISE_XOR": _mapped(operator.xor, INTEGERS, 2),
    "DEQUANTIZE": dequantize,
    "EQUAL": _mapped(operator.eq, _ANY, 2),
    "GELU": gelu,
    "LEAKY_RELU": leaky_relu,
    "LOGICAL_AND": _mapped(operator.and_, _BOOL, 2),
    "LOGICAL_NOT": _mapped(operator.invert, _BOOL),
    "LOGICAL_OR": _mapped(operator.or_, _BOOL, 2),
    "MUL": _mapped(_multiply, _ANY, 2),
    "NOT_EQUAL": _mapped(operator.ne, _ANY, 2),
    "PRELU": _mapped(scalars.leaky_relu, FLOATS, 2),
    "RELU_0_TO_1": _clip(0, 1),
    "RIGHT_SHIFT": _mapped(scalars.shift_right, INTEGERS, 2),
}
"""For data that is not quantised."""

ON_STORED = {
    "BITCAST": bitcast,
    "CAST": cast,
    "MAXIMUM": _mapped(partial(extreme, "max"), NUMBERS, 2),
    "MINIMUM": _mapped(partial(extreme, "min"), NUMBERS, 2),
    "NEG": _mapped(scalars.negative, NUMBERS),
    "SELECT": select,
    "SELECT_V2": select,
}
"""For any data. Like the runtimes, they work on the stored integers of a quantised tensor."""
