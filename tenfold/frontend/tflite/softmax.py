"""SOFTMAX, in the fixed-point arithmetic of the reference kernels.

The exponential depends only on how far an element lies below the greatest of its row, so it is
a table of 256 entries. The sum's reciprocal is found at run time by three Newton steps.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.tflite import fixed
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.fixed_point import q_multiply_shift
from tenfold.language.te import Expr, Tensor, compute, const, constant, reduction
from tenfold.language.te.expr import arithmetic

_INPUT_FRACTION = 26
"""Fraction bits of the exponential's argument. Its result has 31."""
_SUM_HEADROOM = 12
"""Integer bits of the sum of a row."""


def softmax(layer: Layer) -> Tensor:
    data, name = layer.input(0, BYTES), layer.name
    limits = _output_range(layer)
    if not data.shape:
        raise TenfoldValueError("its input has no axis")
    *rows, classes = data.shape
    table = constant(_exponentials(layer.option("Beta") * data.quantization.scale), f"{name}.table")

    k = reduction.reduce_axis((0, classes), "k")
    greatest = compute(rows, lambda *r: reduction.max(data.tensor(*r, k), k), f"{name}.max")

    def exponential(*i: Expr) -> Expr:
        return table((greatest(*i[:-1]) - data.tensor(*i)).astype("uint8").astype("int32"))

    powers = compute(data.shape, exponential, f"{name}.exp")
    wide = "int32" if classes < 2**_SUM_HEADROOM else "int64"
    total = compute(
        rows,
        lambda *r: reduction.sum(_shift_right(powers(*r, k), _SUM_HEADROOM).astype(wide), k),
        f"{name}.sum",
    )

    def row_sum(*r: Expr) -> Expr:
        return arithmetic("min", total(*r), fixed.ONE).astype("int32")

    zeros = compute(rows, lambda *r: _leading_zeros(row_sum(*r)), f"{name}.zeros")
    reciprocal = compute(
        rows, lambda *r: _reciprocal(row_sum(*r) << (zeros(*r) - 1)), f"{name}.reciprocal"
    )

    def probability(*i: Expr) -> Expr:
        shift = arithmetic("min", 31 + _SUM_HEADROOM - limits.bits - zeros(*i[:-1]), 32)
        steps = _shift_right(_times(reciprocal(*i[:-1]), powers(*i)), shift)
        return arithmetic("min", steps + limits.min, limits.max).astype(limits.dtype.name)

    return compute(data.shape, probability, name)


def _output_range(layer: Layer) -> np.iinfo[Any]:
    result = layer.output_quantization(layer.input(0).dtype, "int16")
    limits = np.iinfo(layer.output.dtype)
    steps = 2**limits.bits
    if result.zero_point != limits.min or not math.isclose(result.scale * steps, 1, rel_tol=1e-3):
        raise TenfoldValueError(
            f"its output must have the scale 1/{steps} and the zero point {limits.min}, "
            f"not {result.scale:g} and {result.zero_point}; convert the model again"
        )
    return limits


def _times(a: Expr, b: Expr | int) -> Expr:
    """The product with 31 fraction bits dropped. Halves go up."""
    return q_multiply_shift(a, b, 31, 0)


def _shift_right(value: Expr, bits: Expr | int) -> Expr:
    """Rounds a value that is not negative, by 1 to 32 bits, and cannot overflow."""
    return ((value >> (bits - 1)) + 1) >> 1


def _leading_zeros(total: Expr) -> Expr:
    """A sum is at least 1.0, the exponential of the greatest element."""
    zeros = const(_SUM_HEADROOM, "int32")
    for bit in range(32 - _SUM_HEADROOM, 31):
        zeros = zeros - (total >= 1 << bit).astype("int32")
    return zeros


def _reciprocal(half: Expr) -> Expr:
    """1 / (2 * half) for `half` in [1/2, 1), both with 31 fraction bits."""
    return fixed.clamped(fixed.reciprocal(half, _times).astype("int64") * 2, 0, fixed.ONE).astype(
        "int32"
    )


def _exponentials(step: float) -> NDArray[np.int32]:
    """exp(-step * d) for d from 0 to 255, with 31 fraction bits."""
    if not step * 2**_INPUT_FRACTION > 1:
        raise TenfoldValueError(
            f"beta times the input's scale is {step:g}, and the runtimes need more than 2^-26"
        )
    multiplier, exponent = fixed.quantized_multiplier(min(step * 2**_INPUT_FRACTION, fixed.ONE))
    distance = np.arange(256, dtype=np.int64)
    reaches = distance <= (31 << _INPUT_FRACTION) >> exponent
    argument = fixed.high_product(-(distance * reaches) << exponent, multiplier)
    return (fixed.exp(argument, _INPUT_FRACTION) * reaches).astype(np.int32)
