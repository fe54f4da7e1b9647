"""The sine, the cosine, the tangent and their inverses."""

from __future__ import annotations

import math
from fractions import Fraction

from tenfold.language.te import Expr, const, functions
from tenfold.language.te.nodes import Select
from tenfold.passes.native.float64.parts import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    Pair,
    bits_of,
    constant_pair,
    exact_sum,
    is_negative,
    pair_product,
    polynomial,
    times_sign_of,
    where,
)


def _pi(bits: int) -> Fraction:
    """By Machin's formula, in fixed point."""

    def arctangent(inverse: int) -> int:
        odd = range(1, bits // 2, 2)
        return sum((-1) ** (k // 2) * ((1 << bits) // (k * inverse**k)) for k in odd)

    return Fraction(16 * arctangent(5) - 4 * arctangent(239), 1 << bits)


_PI = _pi(1400)
_LIMB = (1 << 32) - 1


def _digits(first: int, count: int) -> int:
    """`count` bits of 2/pi. The first of them is number `first` after the binary point."""
    return math.floor(2 / _PI * Fraction(2) ** (first + count - 1)) % (1 << count)


def _reduce_narrow(a: Expr) -> tuple[Expr, Pair]:
    """Writes a float32 as so many quarter turns and an angle within pi/4.

    It is multiplied by 2/pi in pieces of 28 bits, which is exact, and whole turns are dropped.
    """
    quarters = rest = const(0, "float64")
    for first in range(1, 197, 28):
        product = a * (_digits(first, 28) / 2 ** (first + 27))
        if first < 128:  # A later product is less than a turn.
            product -= functions.nearbyint(product * 0.25) * 4.0
            whole = functions.nearbyint(rest + product)
            quarters, rest = quarters + whole, rest - whole
        rest += product
    return quarters.astype("int32"), (rest * (math.pi / 2), const(0, "float64"))


def _reduce(a: Expr) -> tuple[Expr, Pair]:
    """The same for a float64, by Payne and Hanek's method.

    The mantissa is multiplied by those 192 bits of 2/pi that matter at its exponent. The product
    has the quarter turns in its top two bits.
    """
    bits, least = bits_of(a).astype("uint64"), EXPONENT_BIAS - 1
    shift = Select(a < 0.5, const(0, "uint64"), (bits >> FRACTION_BITS) - const(least, "uint64"))
    words = [const(_digits(64 * n - 54, 64), "uint64") for n in range(20)]
    for step in (16, 8, 4, 2, 1):  # Moves the wanted words to the front.
        moves, count = (shift & 64 * step) != 0, min(step + 3, len(words))
        pairs = zip([*words[step:], *words], words[:count], strict=False)
        words = [Select(moves, far, near) for far, near in pairs]
    within = shift & 63
    window = [words[n] << within | words[n + 1] >> 1 >> (within ^ 63) for n in (2, 1, 0)]
    digits = [limb for word in window for limb in (word & _LIMB, word >> 32)]
    mantissa = bits & _LIMB, bits >> 32 & (1 << 20) - 1 | 1 << 20

    limbs = [const(0, "uint64")] * 5 + [const(1 << 29, "uint64")]  # That rounds to the nearest.
    for row, factor in enumerate(mantissa):
        carry = const(0, "uint64")
        for n in range(row, 6):
            total = factor * digits[n - row] + limbs[n] + carry
            limbs[n], carry = total & _LIMB, total >> 32
    high = ((limbs[5] & (1 << 30) - 1).astype("int32") - (1 << 29)).astype("float64") * 2.0**-30
    low = const(0, "float64")
    for n in (4, 3, 2, 1):
        term = limbs[n].astype("uint32").astype("float64") * 2.0 ** (32 * n - 190)
        high, error = exact_sum(high, term)
        low += error
    high, low = pair_product((high, low), constant_pair(_PI / 2))
    is_small = a < 0.5
    quarters = Select(is_small, 0, (limbs[5] >> 30).astype("int32"))
    return quarters, (where(is_small, a, high), where(is_small, 0.0, low))


def _quadrant(x: Expr, narrow: bool) -> tuple[Expr, Expr, Expr]:
    """The quarter turns in `|x|`, and the sine and the cosine of the rest."""
    a, count = functions.abs(x), 5 if narrow else 8
    quarters, (r, low) = (_reduce_narrow if narrow else _reduce)(a)
    r = where(a < math.inf, r, math.nan)
    square = r * r

    def series(first: int) -> Expr:
        return polynomial(square, ((-1) ** k / math.factorial(first + 2 * k) for k in range(count)))

    head, error = exact_sum(const(1, "float64"), square * -0.5)
    sine = r + (low * head - r * square * series(3))
    return quarters, sine, head + (error + (square * square * series(4) - r * low))


def _turned(quarters: Expr, sine: Expr, cosine: Expr) -> Expr:
    """The sine of an angle that is greater by so many quarter turns."""
    value = where((quarters & 1) == 0, sine, cosine)
    return where((quarters & 2) == 0, value, -value)


def sin(x: Expr, narrow: bool) -> Expr:
    return times_sign_of(x, _turned(*_quadrant(x, narrow)))


def cos(x: Expr, narrow: bool) -> Expr:
    quarters, sine, cosine = _quadrant(x, narrow)
    return _turned(quarters + 1, sine, cosine)


def tan(x: Expr, narrow: bool) -> Expr:
    quarters, sine, cosine = _quadrant(x, narrow)
    is_even = (quarters & 1) == 0
    return times_sign_of(x, where(is_even, sine, -cosine) / where(is_even, cosine, sine))


def atan2(y: Expr, x: Expr, narrow: bool) -> Expr:
    """A multiple of pi/4, plus or minus the Taylor series for a tangent below `sqrt(2) - 1`."""
    rise, run = functions.abs(y), functions.abs(x)
    is_steep = rise > run
    ratio = where(is_steep, run, rise) / where(is_steep, rise, run)
    ratio = where(rise == run, where(rise == 0.0, 0.0, 1.0), ratio)  # Also 0 / 0 and inf / inf.
    is_far = ratio > math.sqrt(2) - 1
    t, eighths = where(is_far, (ratio - 1.0) / (ratio + 1.0), ratio), where(is_far, 1.0, 0.0)
    for mirrors, around in (is_steep, 2.0), (is_negative(x), 4.0):
        t, eighths = where(mirrors, -t, t), where(mirrors, around - eighths, eighths)
    square = t * t
    series = polynomial(square, ((-1) ** k / (2 * k + 3) for k in range(11 if narrow else 20)))
    high, low = constant_pair(_PI / 4)  # The first ends in three zeros, so its multiples are exact.
    return times_sign_of(y, eighths * high + (t + (eighths * low - t * square * series)))


def atan(x: Expr, narrow: bool) -> Expr:
    return atan2(x, const(1, "float64"), narrow)


def _other_side(x: Expr) -> Expr:
    return functions.sqrt((1.0 - x) * (1.0 + x))


def asin(x: Expr, narrow: bool) -> Expr:
    return atan2(x, _other_side(x), narrow)


def acos(x: Expr, narrow: bool) -> Expr:
    return atan2(_other_side(x), x, narrow)
