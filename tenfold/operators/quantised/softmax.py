"""The softmax of bytes, in the arithmetic of TFLite's reference kernels and of onnxruntime.

An exponential depends only on how far an element lies below the greatest of its line, so in both
it is a table of 256 entries.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import qnn
from tenfold.language.fixed_point import q_multiply_shift
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, constant, functions, reduction
from tenfold.language.te.expr import arithmetic
from tenfold.operators.formula import clamped, formula_of, ordered_sum, stage
from tenfold.operators.quantised import gemmlowp
from tenfold.operators.reductions import combine

_INPUT_FRACTION = 26
"""Fraction bits of the exponential's argument in TFLite. Its result has 31."""
_SUM_HEADROOM = 12
"""Integer bits of the sum of a line in TFLite."""


@formula_of(qnn.SoftmaxOp)
def softmax(
    data: Tensor,
    *,
    input_scale: NDArray[Any],
    output_scale: NDArray[Any],
    output_zero_point: NDArray[Any],
    axes: Sequence[int],
    rounding: str,
    out_dtype: str,
    name: str,
) -> Tensor:
    length, limits = math.prod(extents(data)[axis] for axis in axes), np.iinfo(out_dtype)
    if rounding == qnn.Rounding.TFLITE_DOUBLE:
        powers = _powers(data, _fixed_point_exponentials(float(input_scale)), axes, name)
        return _fixed_point_shares(powers, axes, length, limits, name)

    headroom = float(np.float32(math.log(np.finfo(np.float32).max / np.float32(length)))) - 5
    table = np.exp(headroom - np.arange(256) * float(input_scale)).astype(np.float32)
    powers = _powers(data, table, axes, name)
    total = combine(ordered_sum, powers, axes, "float32", f"{name}.sum", keep_axes=False)
    steps = float(np.floor(np.float32(1) / np.float32(output_scale)))

    def share(*i: Expr) -> Expr:
        level = powers(*i).astype("float64") * steps / total(*_line(i, axes)).astype("float64")
        stored = functions.nearbyint(level) + int(output_zero_point)
        return clamped(stored, limits.min, limits.max).astype(out_dtype)

    return stage(data.shape, share, name)


def _line(index: Sequence[Expr], axes: Sequence[int]) -> list[Expr]:
    """The indices of the line that an element lies in."""
    return [at for axis, at in enumerate(index) if axis not in axes]


def _powers(data: Tensor, entries: NDArray[Any], axes: Sequence[int], name: str) -> Tensor:
    """For each element, the entry for its distance from the greatest of its line."""
    table = constant(entries, f"{name}.table")
    top = combine(reduction.max, data, axes, data.dtype, f"{name}.max", keep_axes=False)

    def power(*i: Expr) -> Expr:
        return table((top(*_line(i, axes)) - data(*i)).astype("uint8").astype("int32"))

    return stage(data.shape, power, f"{name}.exp")


def _fixed_point_shares(
    powers: Tensor, axes: Sequence[int], length: int, limits: np.iinfo[Any], name: str
) -> Tensor:
    """Each power over the sum of its line, whose reciprocal comes from three Newton steps."""
    wide = "int32" if length < 2**_SUM_HEADROOM else "int64"
    total = combine(
        reduction.sum,
        powers,
        axes,
        wide,
        f"{name}.sum",
        keep_axes=False,
        term=lambda power: _shift_right(power, _SUM_HEADROOM),
    )

    def line_sum(*r: Expr) -> Expr:
        return arithmetic("min", total(*r), gemmlowp.ONE).astype("int32")

    zeros = stage(total.shape, lambda *r: _leading_zeros(line_sum(*r)), f"{name}.zeros")
    reciprocal = stage(
        total.shape, lambda *r: _reciprocal(line_sum(*r) << (zeros(*r) - 1)), f"{name}.reciprocal"
    )

    def share(*i: Expr) -> Expr:
        line = _line(i, axes)
        shift = arithmetic("min", 31 + _SUM_HEADROOM - limits.bits - zeros(*line), 32)
        steps = _shift_right(_times(reciprocal(*line), powers(*i)), shift)
        return arithmetic("min", steps + limits.min, limits.max).astype(limits.dtype.name)

    return stage(powers.shape, share, name)


def _times(a: Expr, b: Expr | int) -> Expr:
    """The product with 31 fraction bits dropped. Halves go up."""
    return q_multiply_shift(a, b, 31, 0)


def _shift_right(value: Expr, bits: Expr | int) -> Expr:
    """Rounds a value that is not negative, by 1 to 32 bits, and cannot overflow."""
    return ((value >> (bits - 1)) + 1) >> 1


def _leading_zeros(total: Expr) -> Expr:
    """Counts them for a sum, which is at least 1.0: the exponential of the greatest element."""
    zeros = const(_SUM_HEADROOM, "int32")
    for bit in range(32 - _SUM_HEADROOM, 31):
        zeros = zeros - (total >= 1 << bit).astype("int32")
    return zeros


def _reciprocal(half: Expr) -> Expr:
    """1 / (2 * half) for `half` in [1/2, 1), both with 31 fraction bits."""
    doubled = gemmlowp.reciprocal(half, _times).astype("int64") * 2
    return clamped(doubled, 0, gemmlowp.ONE).astype("int32")


def _fixed_point_exponentials(step: float) -> NDArray[np.int32]:
    """exp(-step * d) for d from 0 to 255, with 31 fraction bits."""
    real = min(step * 2**_INPUT_FRACTION, gemmlowp.ONE)
    multiplier, exponent = gemmlowp.quantized_multiplier(real)
    distance = np.arange(256, dtype=np.int64)
    reaches = distance <= (31 << _INPUT_FRACTION) >> exponent
    argument = gemmlowp.high_product(-(distance * reaches) << exponent, multiplier)
    return (gemmlowp.exp(argument, _INPUT_FRACTION) * reaches).astype(np.int32)
