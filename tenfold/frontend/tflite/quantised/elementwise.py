"""Arithmetic and comparisons of two or more quantised tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite.layer import TWO_ROUNDINGS, Layer
from tenfold.frontend.tflite.operand import Operand
from tenfold.frontend.tflite.quantised.values import mapped, stored
from tenfold.frontend.tflite.quantization import QUANTISED
from tenfold.language.te import Expr, Tensor
from tenfold.operators.levels import centred
from tenfold.operators.quantised import activations, arithmetic
from tenfold.operators.quantised.expressions import high_product, multiplied, rounded_shift


def add_or_subtract(function: qnn.Binary, combine: Callable[..., Expr], layer: Layer) -> Tensor:
    """If all scales of int16 are powers of two, LiteRT may just shift one side."""
    sides, scales = _sides(layer)
    is_wanted = layer.option("PotScaleInt16", False) and layer.match == "litert"
    exponents = [each for each in map(activations.power_of_two, scales) if each is not None]
    if is_wanted and sides[0].dtype == "int16" and len(exponents) == 3:
        shifts = [min(exponents[2] - each, 17) for each in exponents[:2]]
        if min(shifts) == 0:
            clip = layer.clamp()
            return mapped(layer, lambda *x: combine(*map(rounded_shift, x, shifts)), sides, clip)
    return _apply(layer, function, sides)


def multiply(layer: Layer) -> Tensor:
    if layer.input(0).dtype == "int16" and layer.output.dtype in BYTES:
        return _multiply_fractions(layer)
    return _apply(layer, qnn.mul, _sides(layer)[0])


def _multiply_fractions(layer: Layer) -> Tensor:
    """LiteRT takes both sides to have 15 fraction bits and the result 7, whatever their scales."""
    sides = (layer.input(position, ["int16"]) for position in (0, 1))

    def product(x: Expr, y: Expr) -> Expr:
        return rounded_shift(high_product(x, y, 16), 8)

    return mapped(layer, product, list(sides), layer.clamp())


def divide(layer: Layer) -> Tensor:
    sides, (lhs, rhs, result) = _sides(layer)
    ratio = lhs / (rhs * result)
    return mapped(layer, partial(arithmetic.quotient, ratio=ratio), sides, layer.clamp())


def squared_difference(layer: Layer) -> Tensor:
    sides, (lhs, rhs, result) = _sides(layer)
    spare = 0 if sides[0].dtype == "int16" else 7
    formula = partial(arithmetic.squared_difference, scales=(lhs, rhs, result), spare=spare)
    return mapped(layer, formula, sides)


def prelu(layer: Layer) -> Tensor:
    data, slopes = layer.input(0, QUANTISED), layer.input(1, QUANTISED)
    given, result = data.quantization.scale, layer.output_quantization(data.dtype).scale
    ratios = given / result, given * slopes.quantization.scale / result
    return mapped(layer, lambda x, a: activations.rectified(x, x * a, *ratios), [data, slopes])


def compare(relation: Callable[[Expr, Expr], Expr], layer: Layer) -> Tensor:
    """LiteRT orders int16 by the stored integers, whatever their scales are."""
    lhs = layer.input(0, QUANTISED)
    sides = lhs, layer.input(1, [lhs.dtype])
    if lhs.dtype == "int16" and relation not in (operator.eq, operator.ne):
        return layer.map(relation, *(side.stored for side in sides))

    def real(side: Operand, level: Expr) -> Expr:
        given = side.quantization
        return arithmetic.comparable(centred(level, given.zero_point), given.scale)

    return layer.map(lambda *x: relation(*map(real, sides, x)), *(side.tensor for side in sides))


def add_n(layer: Layer) -> Tensor:
    first = layer.input(0, QUANTISED)
    parts = [layer.input(position, [first.dtype]) for position in range(len(layer.operands))]
    if any(part.quantization != first.quantization for part in parts):
        raise TenfoldValueError(
            "its inputs differ in scale or zero point; convert the model with ADD in its place"
        )

    def total(*levels: Expr) -> Expr:
        steps = (centred(level, first.quantization.zero_point) for level in levels)
        return rescaled_sum(layer, first, reduce(operator.add, steps))

    return layer.map(total, *(part.tensor for part in parts))


def rescaled_sum(layer: Layer, data: Operand, total: Expr) -> Expr:
    """The output of ADD_N or CUMSUM for a sum of steps. Of the runtimes only TFLM has those, for
    int8, and it subtracts the zero point once too often."""
    given = data.quantization
    ratio = given.scale / layer.output_quantization(data.dtype).scale
    if layer.match == "tflm" and data.dtype == "int8":
        return stored(layer, multiplied(total - given.zero_point << 19, ratio / 2**19))
    return stored(layer, multiplied(total, ratio))


def _sides(layer: Layer) -> tuple[list[Operand], list[float]]:
    """Both inputs, and the scales of those and of the output."""
    lhs = layer.input(0, QUANTISED)
    sides = [lhs, layer.input(1, [lhs.dtype])]
    scales = [side.quantization.scale for side in sides]
    return sides, [*scales, layer.output_quantization(lhs.dtype).scale]


def _apply(layer: Layer, function: qnn.Binary, sides: Sequence[Operand]) -> Tensor:
    given = [*(side.quantization for side in sides), layer.output_quantization(sides[0].dtype)]
    parameters: list[Any] = [n for each in given for n in (each.scale, each.zero_point)]
    return function(
        sides[0].tensor,
        sides[1].tensor,
        *parameters,
        rounding=TWO_ROUNDINGS,
        clip=layer.clamp(),
        name=layer.name,
    )


CONVERTERS: dict[str, Callable[[Layer], Tensor]] = {
    "ADD": partial(add_or_subtract, qnn.add, operator.add),
    "ADD_N": add_n,
    "DIV": divide,
    "EQUAL": partial(compare, operator.eq),
    "GREATER": partial(compare, operator.gt),
    "GREATER_EQUAL": partial(compare, operator.ge),
    "LESS": partial(compare, operator.lt),
    "LESS_EQUAL": partial(compare, operator.le),
    "MUL": multiply,
    "NOT_EQUAL": partial(compare, operator.ne),
    "PRELU": prelu,
    "SQUARED_DIFFERENCE": squared_difference,
    "SUB": partial(add_or_subtract, qnn.subtract, operator.sub),
}
