"""The quantised softmax, in the arithmetic of TFLite's reference kernels and of onnxruntime.

An exponential depends only on how far an element lies below the greatest of its line, so for
bytes it is a table of 256 entries.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import qnn
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, constant, functions, reduction
from tenfold.language.te.expr import arithmetic
from tenfold.operators.formula import clamped, formula_of, ordered_sum, stage
from tenfold.operators.quantised import gemmlowp
from tenfold.operators.quantised.expressions import (
    high_product,
    leading_zeros,
    multiplied_by,
    quantized_multiplier,
    rounded_shift,
    saturated,
    where,
    within,
)
from tenfold.operators.quantised.interpolation import interpolated, rounded_once, samples
from tenfold.operators.reductions import combine
from tenfold.operators.sizes import by_size
from tenfold.symbolic.sizes import largest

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
    table_dtype: str | None,
    out_dtype: str,
    name: str,
) -> Tensor:
    length, limits = math.prod(extents(data)[axis] for axis in axes), np.iinfo(out_dtype)
    top = _top(data, axes, name)
    if data.dtype == "int16":
        return _interpolated_shares(data, top, float(input_scale), axes, table_dtype, name)
    if rounding == qnn.Rounding.TFLITE_DOUBLE:
        powers = _by_distance(data, top, _exponentials(float(input_scale)), axes, f"{name}.exp")
        return _fixed_point_shares(powers, axes, limits, name)

    def entries(length: int) -> NDArray[np.float32]:
        headroom = float(np.float32(math.log(np.finfo(np.float32).max / np.float32(length)))) - 5
        return np.exp(headroom - np.arange(256) * float(input_scale)).astype(np.float32)

    table = entries(length) if isinstance(length, int) else partial(*by_size(length, entries, name))
    powers = _by_distance(data, top, table, axes, f"{name}.exp")
    total = combine(ordered_sum, powers, axes, "float32", f"{name}.sum", keep_axes=False)
    steps = float(np.floor(np.float32(1) / np.float32(output_scale)))

    def share(*i: Expr) -> Expr:
        level = powers(*i).astype("float64") * steps / total(*_line(i, axes)).astype("float64")
        stored = functions.nearbyint(level) + int(output_zero_point)
        return clamped(stored, limits.min, limits.max).astype(out_dtype)

    return stage(data.shape, share, name)


@formula_of(qnn.LogSoftmaxOp)
def log_softmax(
    data: Tensor, *, input_scale: NDArray[Any], axes: Sequence[int], name: str
) -> Tensor:
    step, top, limits = float(input_scale), _top(data, axes, name), np.iinfo(data.dtype)
    total = _total(_by_distance(data, top, _exponentials(step), axes, f"{name}.exp"), axes, name)
    logarithm = stage(total.shape, lambda *r: gemmlowp.log(_narrowed(total(*r))), f"{name}.log")
    multiplier, exponent, radius = _argument_scaling(step)
    inverse = quantized_multiplier(2 ** (31 - exponent) / multiplier)

    def reach(*r: Expr) -> Expr:
        """The distance from which an argument less the logarithm would overflow."""
        return arithmetic("min", -multiplied_by(logarithm(*r) + -(2**31), *inverse), radius + 1)

    reaches = stage(total.shape, reach, f"{name}.reach")

    def element(*i: Expr) -> Expr:
        line = _line(i, axes)
        distance = top(*line).astype("int32") - data(*i).astype("int32")
        real = multiplied_by(-distance, multiplier, exponent) - logarithm(*line)
        steps = rounded_shift(real, _INPUT_FRACTION - 4) + limits.max
        return saturated(where(distance < reaches(*line), steps, limits.min), data.dtype)

    return stage(data.shape, element, name)


def _line(index: Sequence[Expr], axes: Sequence[int]) -> list[Expr]:
    """The indices of the line that an element lies in."""
    return [at for axis, at in enumerate(index) if axis not in axes]


def _top(data: Tensor, axes: Sequence[int], name: str) -> Tensor:
    return combine(reduction.max, data, axes, data.dtype, f"{name}.max", keep_axes=False)


def _by_distance(
    data: Tensor,
    top: Tensor,
    entries: NDArray[Any] | Callable[[Expr], Expr],
    axes: Sequence[int],
    name: str,
) -> Tensor:
    """For each byte, the entry for its distance from the greatest of its line."""
    table = entries if callable(entries) else constant(entries, f"{name}.table")

    def entry(*i: Expr) -> Expr:
        return table((top(*_line(i, axes)) - data(*i)).astype("uint8").astype("int32"))

    return stage(data.shape, entry, name)


def _total(powers: Tensor, axes: Sequence[int], name: str) -> Tensor:
    """The sum of each line of exponentials, in a dtype that holds it."""
    is_short = largest(math.prod(extents(powers)[axis] for axis in axes)) < 2**_SUM_HEADROOM
    return combine(
        reduction.sum,
        powers,
        axes,
        "int32" if is_short else "int64",
        f"{name}.sum",
        keep_axes=False,
        term=lambda power: _shift_right(power, _SUM_HEADROOM),
    )


def _narrowed(total: Expr) -> Expr:
    return arithmetic("min", total, gemmlowp.ONE).astype("int32")


def _fixed_point_shares(
    powers: Tensor, axes: Sequence[int], limits: np.iinfo[Any], name: str
) -> Tensor:
    """Each power over the sum of its line, whose reciprocal comes from three Newton steps."""
    total = _total(powers, axes, name)
    zeros = stage(total.shape, lambda *r: leading_zeros(_narrowed(total(*r))), f"{name}.zeros")
    reciprocal = stage(
        total.shape,
        lambda *r: gemmlowp.reciprocal(_narrowed(total(*r)) << (zeros(*r) - 1)),
        f"{name}.reciprocal",
    )

    def share(*i: Expr) -> Expr:
        line = _line(i, axes)
        shift = arithmetic("min", 31 + _SUM_HEADROOM - limits.bits - zeros(*line), 32)
        steps = _shift_right(high_product(reciprocal(*line), powers(*i)), shift)
        return arithmetic("min", steps + limits.min, limits.max).astype(limits.dtype.name)

    return stage(powers.shape, share, name)


def _interpolated_shares(
    data: Tensor, top: Tensor, step: float, axes: Sequence[int], table_dtype: str | None, name: str
) -> Tensor:
    """The softmax of int16, from tables of exp(x) on [-10, 0] and of 1 / (1 + x) on [0, 1]."""
    real, most = np.dtype(table_dtype or "float64").type, 2**15 - 1
    ten, one, two = (real(span) / real(2**16 - 1) for span in (10, 1, 2))
    exponentials = samples(lambda x: rounded_once(np.exp, x), ten, most, two)
    reciprocals = samples(lambda x: 1 / (1 + x), one, -(2**15), two)
    # Any greater gain also takes a distance of one step past the table's end.
    gain = quantized_multiplier(min(step / (10 / (2**16 - 1)), 2**16))
    reach = min(math.ceil(2 ** (47 - gain[1]) / max(gain[0], 1)), 2**16)

    def power(*i: Expr) -> Expr:
        distance = top(*_line(i, axes)).astype("int32") - data(*i).astype("int32")
        argument = multiplied_by(-arithmetic("min", distance, reach), *gain) + most
        return interpolated(within(argument, -most - 1, most), exponentials, f"{name}.exp.table")

    powers = stage(data.shape, power, f"{name}.exp")
    total = combine(reduction.sum, powers, axes, "int64", f"{name}.sum", keep_axes=False)
    zeros = stage(total.shape, lambda *r: leading_zeros(_narrowed(total(*r))), f"{name}.zeros")

    def inverse(*r: Expr) -> Expr:
        fraction = _shift_right(_narrowed(total(*r)) << (zeros(*r) - 1), 14) - 3 * 2**15
        return interpolated(within(fraction, -most - 1, most), reciprocals, f"{name}.table")

    reciprocal = stage(total.shape, inverse, f"{name}.reciprocal")

    def share(*i: Expr) -> Expr:
        line = _line(i, axes)
        steps = _shift_right(powers(*i) * reciprocal(*line), 31 - zeros(*line))
        return within(steps, 0, most).astype("int16")

    return stage(data.shape, share, name)


def _shift_right(value: Expr, bits: Expr | int) -> Expr:
    """Rounds a value that is not negative, by 1 to 32 bits, and cannot overflow."""
    return ((value >> (bits - 1)) + 1) >> 1


def _argument_scaling(step: float) -> tuple[int, int, int]:
    """The multiplier and exponent that give a distance 26 fraction bits, and how far it fits."""
    multiplier, exponent = quantized_multiplier(min(step * 2**_INPUT_FRACTION, gemmlowp.ONE))
    return multiplier, exponent, (31 << _INPUT_FRACTION) >> exponent


def _exponentials(step: float) -> NDArray[np.int32]:
    """exp(-step * d) for d from 0 to 255, with 31 fraction bits."""
    multiplier, exponent, radius = _argument_scaling(step)
    distance = np.arange(256, dtype=np.int64)
    reaches = distance <= radius
    argument = multiplied_by(-(distance * reaches), multiplier, exponent)
    return (gemmlowp.exp(argument, _INPUT_FRACTION) * reaches).astype(np.int32)
