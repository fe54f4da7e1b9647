"""What the float64 algorithms share: choices, signs, series, and sums and products in pairs."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from tenfold.language.te import Expr, const, functions
from tenfold.language.te.expr import cast
from tenfold.language.te.nodes import Select

Pair = tuple[Expr, Expr]
"""A number as the sum of a float and a much smaller one."""

FRACTION_BITS = 52
EXPONENT_BIAS = 1023
_SIGN = -(1 << 63)


def where(condition: Expr, if_true: Expr | float, if_false: Expr | float) -> Expr:
    """A choice between floats."""
    return Select(condition, cast("float64", if_true), cast("float64", if_false))


def clamp(x: Expr, low: float, high: float) -> Expr:
    """NaN stays."""
    return where(x < low, low, where(x > high, high, x))


def bits_of(x: Expr) -> Expr:
    return functions.reinterpret("int64", x)


def from_bits(bits: Expr) -> Expr:
    return functions.reinterpret("float64", bits)


def is_negative(x: Expr) -> Expr:
    """Whether its sign is set, as that of -0.0 is."""
    return bits_of(x) < 0


def times_sign_of(x: Expr, value: Expr) -> Expr:
    return from_bits(bits_of(value) ^ (bits_of(x) & const(_SIGN, "int64")))


def polynomial(x: Expr, coefficients: Iterable[Any]) -> Expr:
    """Horner's rule. The constant term comes first."""
    *lower, highest = map(float, coefficients)
    result = const(highest, "float64")
    for coefficient in reversed(lower):
        result = result * x + coefficient
    return result


def constant_pair(number: Fraction) -> Pair:
    high = float(number)
    return const(high, "float64"), const(float(number - Fraction(high)), "float64")


def exact_sum(large: Expr, small: Expr) -> Pair:
    """The rounded sum and its error. `large` is 0, or has at least the exponent of `small`."""
    total = large + small
    return total, small - (total - large)


def exact_product(a: Expr, b: Expr) -> Pair:
    """The rounded product and its error, by Dekker's method. Neither factor may be huge."""
    (a1, a0), (b1, b0), product = _halves(a), _halves(b), a * b
    return product, (((a1 * b1 - product) + a1 * b0) + a0 * b1) + a0 * b0


def pair_product(a: Pair, b: Pair) -> Pair:
    product, error = exact_product(a[0], b[0])
    return product, error + (a[0] * b[1] + a[1] * b[0])


def _halves(x: Expr) -> Pair:
    """Two parts of 26 bits each."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high
