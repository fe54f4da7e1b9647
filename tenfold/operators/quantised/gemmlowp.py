"""The fixed-point functions of gemmlowp, which TFLite's reference kernels are built on.

They work on arrays and on expressions, like those of `expressions`. `bits` is the width of the
numbers, 32 or 16, and a result has no integer bits unless it says so.
"""

from __future__ import annotations

import numpy as np

from tenfold.analysis.fixed_point import INT32_MAX
from tenfold.operators.quantised.expressions import (
    SQRT_HALF,
    Number,
    high_product,
    leading_zeros,
    rounded_shift,
    saturating_shift,
    where,
    within,
)

ONE = INT32_MAX
"""As near to 1 as 31 fraction bits get."""

_ONE_THIRD = 715827883
_EXP_OF_MINUS_ONE_EIGHTH = 1895147668
_EXP_OF_BITS = (1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)
"""exp(-1/4), exp(-1/2) and so on to exp(-16)."""
_NEWTON_INTERCEPT, _NEWTON_SLOPE = 1515870810, -1010580540
"""48/17 and -32/17, with 29 fraction bits."""
_LOG_OF_2, _FOURTH_ROOT_OF_HALF = 1488522236, 1805811301
_LOG_TERMS = (117049297, 127690142, 1057819769, 638450708)
"""The coefficients of the logarithm's rational function."""


def _constant(value: int, bits: int) -> int:
    return int(rounded_shift(np.array(value, np.int64), 32 - bits))


def exp(argument: Number, fraction_bits: int, bits: int = 32) -> Number:
    """Of an argument that is not positive.

    It is a Taylor series around -1/8 for the last quarter, times a factor for each higher bit.
    """
    quarter, one = fraction_bits - 2, ONE >> 32 - bits
    part = (argument & (1 << quarter) - 1) - (1 << quarter)
    t = (part << bits - 1 - fraction_bits) + (1 << bits - 4)
    square = high_product(t, t, bits)
    higher = rounded_shift(high_product(square, square, bits), 2) + high_product(square, t, bits)
    series = t + rounded_shift(high_product(higher, _constant(_ONE_THIRD, bits), bits) + square, 1)
    start = _constant(_EXP_OF_MINUS_ONE_EIGHTH, bits)
    result = start + within(high_product(series, start, bits), -start, one - start)
    for bit, factor in zip(range(quarter, bits - 1), _EXP_OF_BITS, strict=False):
        product = high_product(result, _constant(factor, bits), bits)
        result = where((part - argument) & 1 << bit != 0, product, result)
    if fraction_bits < bits - 6:
        result = where(argument < -32 << fraction_bits, 0, result)
    return where(argument == 0, one, result)


def _newton(half: Number, bits: int) -> Number:
    """1 / half with two integer bits, for `half` in [1/2, 1)."""
    guess = high_product(half, _constant(_NEWTON_SLOPE, bits), bits)
    guess = guess + _constant(_NEWTON_INTERCEPT, bits)
    for _ in range(3):  # The error starts within 1/17, so no step can overflow.
        error = (1 << bits - 3) - high_product(half, guess, bits)
        guess = guess + 4 * high_product(guess, error, bits)
    return guess


def _half_of_one_plus(x: Number, bits: int) -> Number:
    return (x >> 1) + (1 << bits - 2)


def reciprocal(half: Number, bits: int = 32) -> Number:
    """1 / (2 * half), for `half` in [1/2, 1)."""
    return saturating_shift(_newton(half, bits), 1, bits)


def _minus_size(x: Number) -> Number:
    return where(x < 0, x, -x)


def logistic(x: Number, fraction_bits: int, bits: int = 32) -> Number:
    """1 / (1 + exp(-x))."""
    upper = reciprocal(_half_of_one_plus(exp(_minus_size(x), fraction_bits, bits), bits), bits)
    return where(x == 0, 1 << bits - 2, where(x > 0, upper, (ONE >> 32 - bits) - upper))


def tanh(x: Number, fraction_bits: int, bits: int = 32) -> Number:
    """2 / (1 + exp(-2 * x)) - 1."""
    half = _half_of_one_plus(exp(_minus_size(x), fraction_bits - 1, bits), bits)
    size = saturating_shift(_newton(half, bits) - (1 << bits - 3), 2, bits)
    return where(x == 0, 0, where(x > 0, size, -size))


def log(x: Number) -> Number:
    """The logarithm, with 26 fraction bits, of a number from 1 up that has 19.

    x is split into a power of 2^(1/2) and a rest near 2^(-1/4), for a rational function.
    """
    first, second = leading_zeros(x), leading_zeros(high_product(x, SQRT_HALF)) - 1
    rests = (
        saturating_shift(high_product(x << first - 1, SQRT_HALF), 1),
        where(second >= first, ONE, x << second),
    )
    powers = ((12 - first) << 25) + 2**23, ((12 - second) << 25) - 2**23
    r, power = where(rests[0] < rests[1], *rests), where(powers[0] > powers[1], *powers)
    mean = (r >> 1) + (_FOURTH_ROOT_OF_HALF + 1) // 2
    q = 2 * (r - _FOURTH_ROOT_OF_HALF)
    square, (n, d, i, f) = high_product(q, q), _LOG_TERMS
    above = high_product(q, r) + high_product(high_product(q, square), n)
    below = high_product(mean, i + q + high_product(square, d)) + high_product(q, f)
    rest = high_product(rounded_shift(above, 6), reciprocal(_half_of_one_plus(below, 32)))
    return 2 * (high_product(power, _LOG_OF_2) + rest)
