"""The steps of TFLite's integer kernels.

Each takes int32 expressions, for use in any formula. It also takes int64 arrays of such values, so
one definition of a function serves to compute it at run time and to tabulate it while compiling.
"""

from __future__ import annotations

from typing import Any, TypeVar, cast

import numpy as np

from tenfold.analysis.fixed_point import INT32_MAX, Integers, rescaled, to_fixed_point
from tenfold.dialects.qnn import Ties
from tenfold.language.fixed_point import Rescale
from tenfold.language.te import Expr, functions
from tenfold.language.te.expr import as_expr
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import clamped

Number = TypeVar("Number", Integers, Expr)

SQRT_HALF = 1518500250
"""With 31 fraction bits."""
_SAFE_EXPONENT = 8


def quantized_multiplier(real: float) -> tuple[int, int]:
    """m and e for which m * 2^(e - 31) is nearest. A number below 2^-32 counts as zero."""
    multiplier, exponent = to_fixed_point(float(real))
    return (0, 0) if exponent < -31 else (multiplier, exponent)


def short_multiplier(multiplier: Any) -> Any:
    """A multiplier of 31 fraction bits, rounded to the 15 that TFLite keeps for 64-bit sums."""
    return np.minimum((np.asarray(multiplier, np.int64) + 2**15) >> 16, 2**15 - 1)


def where(condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where the condition holds. Both sides are evaluated."""
    if isinstance(condition, Expr):
        return Select(condition, chosen, other)
    return np.where(condition, chosen, other)


def within(x: Number, low: int, high: int) -> Number:
    """The value, brought within `low` and `high`."""
    return clamped(x, low, high) if isinstance(x, Expr) else np.clip(x, low, high)


def saturated(x: Number, dtype: str) -> Number:
    """The nearest value that `dtype` has, in that dtype."""
    limits: Any = np.iinfo(dtype)
    return within(x, limits.min, limits.max).astype(dtype)


def high_product(a: Number, b: Any, bits: int = 32) -> Number:
    """The product of two fractions of that many bits, as another. Halves go up."""
    if bits == 32 and isinstance(a, Expr):
        return Rescale([a, as_expr(b), as_expr(31)], (31, 31))
    return (a * b + (1 << bits - 2)) >> bits - 1


def rounded_shift(x: Number, bits: int) -> Number:
    """`x / 2^bits`, with halves going away from zero. It cannot overflow."""
    if not bits:
        return x
    mask = (1 << bits) - 1
    return (x >> bits) + where((x & mask) + (x >> 31) > mask >> 1, 1, 0)


def saturating_shift(x: Number, amount: int, bits: int = 32) -> Number:
    """`x * 2^amount`, saturated to that many bits."""
    most = (1 << bits - 1) - 1
    limit = most >> amount
    return where(x > limit, most, within(x, -limit - 1, limit) << amount)


def multiplied_by(
    x: Number, multiplier: Any, exponent: Any, exponents: tuple[int, int] | None = None
) -> Number:
    """`x * multiplier * 2^(exponent - 31)`, rounded after the product and again after the shift.

    The multiplier is not negative. `exponents` bounds an exponent that varies, for shorter code.
    A result beyond int32 keeps its low bits, but stays large if the exponent is a large constant.
    """
    if isinstance(exponent, int) and exponent > _SAFE_EXPONENT:
        exponent = min(exponent, 31)
        limit = (INT32_MAX << 31 - exponent) // max(multiplier, 2**30)
        x = within(x, -limit, limit)
    if not isinstance(x, Expr):
        raised = x << np.clip(exponent - 30, 0, 31)
        return rescaled(raised, multiplier, np.clip(31 - exponent, 1, 62), Ties.UP_THEN_AWAY)
    bounds = (exponent, exponent) if isinstance(exponent, int) else exponents
    shifts = bounds and (31 - bounds[1], 31 - bounds[0])
    operands = [x, as_expr(multiplier), as_expr(31 - exponent)]
    return cast("Number", Rescale(operands, shifts, Ties.UP_THEN_AWAY))


def multiplied(x: Number, real: float) -> Number:
    """`x * real`, as TFLite's kernels round it. A negative `real` changes the sign last."""
    if real < 0:
        return -multiplied(x, -real)
    return x if real == 1 else multiplied_by(x, *quantized_multiplier(real))


def leading_zeros(x: Number) -> Number:
    """Those of 32 bits, for a value that is not negative."""
    if not isinstance(x, Expr):
        return 32 - np.frexp(x)[1].astype(np.int64)
    for amount in (1, 2, 4, 8, 16):
        x = x | x >> amount
    return 32 - functions.popcount(x)


def inverse_sqrt(x: Number) -> tuple[Number, Number]:
    """`1 / sqrt(x)` as a multiplier and an exponent from -12 to 0. Up to 1, it is 1."""
    pairs = ((leading_zeros(within(x, 2, INT32_MAX)) - 1) >> 1) - 1
    normal = where(pairs < 0, x >> 2, x << 2 * within(pairs, 0, 14))
    half = rounded_shift(normal >> 1, 1)
    guess = half * 0 + 2**28  # Newton's steps, with 28 fraction bits.
    for _ in range(5):
        cube = saturating_shift(high_product(high_product(guess, guess), guess), 6)
        guess = saturating_shift(high_product(guess, 3 << 27) - high_product(half, cube), 3)
    multiplier = high_product(guess, SQRT_HALF) << within(pairs - 11, 0, 3)
    return where(x > 1, multiplier, INT32_MAX), where(x > 1, within(pairs - 11, -12, 0), 0)
