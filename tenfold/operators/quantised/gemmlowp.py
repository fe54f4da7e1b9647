"""The fixed-point functions of gemmlowp, which TFLite's reference kernels are built on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.fixed_point import to_fixed_point
from tenfold.language.te import Expr

Integers = NDArray[np.int64]
_Number = TypeVar("_Number", Integers, Expr)

ONE = 2**31 - 1
"""As near to 1 as 31 fraction bits get."""

_ONE_THIRD = 715827883
_EXP_OF_MINUS_ONE_EIGHTH = 1895147668
_EXP_OF_BITS = (1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)
"""exp(-1/4), exp(-1/2) and so on to exp(-16)."""
_NEWTON_INTERCEPT, _NEWTON_SLOPE = 1515870810, -1010580540
"""48/17 and -32/17, with 29 fraction bits."""


def quantized_multiplier(real: float) -> tuple[int, int]:
    """m and e for which m * 2^(e - 31) is nearest. A number below 2^-32 counts as zero."""
    multiplier, exponent = to_fixed_point(real)
    return (0, 0) if exponent < -31 else (multiplier, exponent)


def high_product(a: Integers, b: Integers | int) -> Integers:
    """The product with 31 fraction bits dropped. Halves go up."""
    return (a * b + 2**30) >> 31


def rounded_shift(value: Integers, bits: int) -> Integers:
    """value / 2^bits, with halves going away from zero."""
    return (value + (1 << bits - 1) - (value < 0)) >> bits if bits else value


def exp(argument: Integers, fraction_bits: int) -> Integers:
    """Of an argument that is not positive, with 31 fraction bits.

    It is a Taylor series around -1/8 for the last quarter, times a factor for each higher bit.
    """
    quarter = fraction_bits - 2
    part = argument % 2**quarter - 2**quarter
    t = (part << 31 - fraction_bits) + 2**28
    square = high_product(t, t)
    higher = rounded_shift(high_product(square, square), 2) + high_product(square, t)
    series = t + rounded_shift(high_product(higher, _ONE_THIRD) + square, 1)
    result = _EXP_OF_MINUS_ONE_EIGHTH + high_product(series, _EXP_OF_MINUS_ONE_EIGHTH)
    for bit, factor in enumerate(_EXP_OF_BITS, quarter):
        result = np.where((part - argument) >> bit & 1, high_product(result, factor), result)
    return np.where(argument == 0, ONE, result)


def reciprocal(value: _Number, times: Callable[[_Number, Any], _Number]) -> _Number:
    """1 / value with 29 fraction bits, for a value in [1/2, 1) with 31.

    `times` is `high_product`, or its like for expressions.
    """
    guess = times(value, _NEWTON_SLOPE) + _NEWTON_INTERCEPT
    for _ in range(3):  # The error starts within 1/17, so no step can overflow.
        guess = guess + 4 * times(guess, 2**29 - times(value, guess))
    return guess
