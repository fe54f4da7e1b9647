"""The operators that combine quantised values along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects import qnn as dialect
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.nn import movement
from tenfold.frontend.nn.reductions import cumsum
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.layer import TWO_ROUNDINGS, Layer
from tenfold.frontend.tflite.operand import Operand
from tenfold.frontend.tflite.quantised.elementwise import rescaled_sum
from tenfold.frontend.tflite.quantised.pooling import check_terms
from tenfold.frontend.tflite.quantised.values import stored, unary
from tenfold.frontend.tflite.quantization import QUANTISED
from tenfold.language.operation import call
from tenfold.language.te import Expr, Tensor
from tenfold.operators.levels import centred
from tenfold.operators.quantised.expressions import (
    inverse_sqrt,
    multiplied_by,
    quantized_multiplier,
    short_multiplier,
)
from tenfold.operators.sizes import by_size


def total(is_mean: bool, layer: Layer) -> Tensor:
    """SUM, or MEAN, whose division goes into a multiplier that is not normalised again."""
    data, given, result = unary(layer)
    options = geometry.reduced_axes(layer, data)
    check_terms(count := math.prod(data.shape[axis] for axis in options["axes"]))
    sums = call(nn.ReduceOp, [data.tensor], f"{layer.name}.sum", "int32", kind="sum", **options)
    multiplier, exponent = quantized_multiplier(given.scale / result.scale)

    def divided(count: int) -> tuple[int, int]:
        spare = min(count.bit_length() - 1, 31 + exponent)
        return (
            ((multiplier << spare) // count, exponent - spare) if count else (multiplier, exponent)
        )

    def scaled(x: Expr, *pair: Any) -> Expr:
        return stored(layer, multiplied_by(x - count * given.zero_point, *pair))

    # A gain above 2^8 needs the clamp that only a constant exponent gets.
    if not is_mean or isinstance(count, int) or exponent > 8:
        pair = divided(int(count)) if is_mean else (multiplier, exponent)
        return layer.map(lambda x: scaled(x, *pair), sums)
    table, row = by_size(count, lambda n: np.array(divided(n), np.int32), f"{layer.name}.divided")
    halves = (movement.strided_slice(table, [row, n], [row + 1, n + 1]) for n in (0, 1))
    pair = (movement.reshape(each, (), f"{layer.name}.scale") for each in halves)
    return layer.map(lambda x, *pair: scaled(x, *pair, (-31, max(exponent, 0))), sums, *pair)


def reduce_prod(layer: Layer) -> Tensor:
    """Each factor brings an equal share of the change of scale."""
    (data, given, result), name = unary(layer), layer.name
    axes, keep_axes = geometry.reduced_axes(layer, data).values()
    kept = [axis for axis in range(len(data.shape)) if axis not in axes]
    count = math.prod(data.shape[axis] for axis in axes)
    shape = [
        1 if n in axes else size for n, size in enumerate(data.shape) if keep_axes or n in kept
    ]
    lines = movement.transpose(_steps(layer, data), [*kept, *axes], f"{name}.lines")
    lines = movement.reshape(lines, [*shape, count], f"{name}.factors")
    multiplier, exponent = quantized_multiplier(given.scale / result.scale ** (1 / max(count, 1)))
    options = {"multiplier": int(short_multiplier(multiplier)), "shift": 15 - exponent}
    product = call(dialect.ReduceProdOp, [lines], f"{name}.product", None, **options)
    return layer.map(partial(stored, layer), product)


def running_sum(layer: Layer) -> Tensor:
    data, axis = layer.input(0, QUANTISED), layer.integer(1, "axis")
    flags = (bool(layer.option(flag, False)) for flag in ("Exclusive", "Reverse"))
    sums = cumsum(_steps(layer, data), axis, *flags, name=f"{layer.name}.sums")
    return layer.map(partial(rescaled_sum, layer, data), sums)


def softmax(layer: Layer) -> Tensor:
    data = layer.input(0, QUANTISED)
    result, in_float32 = layer.output_quantization(data.dtype, "int16"), layer.match == "tflm"
    return call(
        dialect.SoftmaxOp,
        [data.tensor],
        layer.name,
        layer.output.dtype,
        input_scale=np.array(layer.option("Beta") * data.quantization.scale),
        output_scale=np.array(result.scale),
        output_zero_point=np.array(result.zero_point, np.int32),
        axes=(len(data.shape) - 1,),
        rounding=TWO_ROUNDINGS,
        table_dtype="float32" if in_float32 and data.dtype == "int16" else None,
    )


def log_softmax(layer: Layer) -> Tensor:
    data = _fixed_output(layer, 16, from_top=0)
    options = {"input_scale": np.array(data.quantization.scale), "axes": (len(data.shape) - 1,)}
    return call(dialect.LogSoftmaxOp, [data.tensor], layer.name, None, **options)


def l2_normalization(layer: Layer) -> Tensor:
    data, name = _fixed_output(layer, 128, from_top=127), layer.name
    zero_point, last = data.quantization.zero_point, len(data.shape) - 1

    def square(level: Expr) -> Expr:
        return centred(level, zero_point) * centred(level, zero_point)

    squares = layer.map(square, data.tensor, name=f"{name}.squares")
    sums = call(nn.ReduceOp, [squares], f"{name}.sum", kind="sum", axes=(last,), keep_axes=True)
    multipliers = layer.map(lambda x: inverse_sqrt(x)[0], sums, name=f"{name}.multiplier")
    exponents = layer.map(lambda x: inverse_sqrt(x)[1], sums, name=f"{name}.exponent")

    def share(level: Expr, multiplier: Expr, exponent: Expr) -> Expr:
        x = centred(level, zero_point)
        if data.dtype == "uint8":
            return stored(layer, multiplied_by(x << 7, multiplier, exponent, (-12, 0)))
        return stored(layer, multiplied_by(x, multiplier, exponent + 7, (-5, 7)))

    return layer.map(share, data.tensor, multipliers, exponents)


def _fixed_output(layer: Layer, steps: int, from_top: int) -> Operand:
    """The bytes of an operator whose output has so many steps in 1, and its zero so far down."""
    data = layer.input(0, BYTES)
    result, zero_point = layer.output_quantization(data.dtype), np.iinfo(data.dtype).max - from_top
    if (result.scale, result.zero_point) != (1 / steps, zero_point):
        raise TenfoldValueError(
            f"its output must have the scale 1/{steps} and the zero point {zero_point}, not "
            f"{result.scale:g} and {result.zero_point}; convert the model again"
        )
    return data


def _steps(layer: Layer, data: Operand) -> Tensor:
    zero_point = data.quantization.zero_point
    return layer.map(lambda x: centred(x, zero_point), data.tensor, name=f"{layer.name}.steps")


CONVERTERS: dict[str, Callable[[Layer], Tensor]] = {
    "CUMSUM": running_sum,
    "L2_NORMALIZATION": l2_normalization,
    "LOG_SOFTMAX": log_softmax,
    "MEAN": partial(total, True),
    "REDUCE_PROD": reduce_prod,
    "SOFTMAX": softmax,
    "SUM": partial(total, False),
}
