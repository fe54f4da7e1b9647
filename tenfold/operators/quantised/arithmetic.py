"""TFLite's functions of two quantised values. Each works on values less their zero points."""

from __future__ import annotations

from tenfold.language.te import Expr
from tenfold.operators.quantised import gemmlowp
from tenfold.operators.quantised.expressions import (
    high_product,
    leading_zeros,
    multiplied,
    multiplied_by,
    quantized_multiplier,
    where,
    within,
)


def quotient(x: Expr, y: Expr, ratio: float) -> Expr:
    """`x / y * ratio`, by a reciprocal. Where y is 0 and x is not, it is very large."""
    x, size = where(y < 0, -x, x), within(where(y < 0, -y, y), 1, 2**16)
    zeros = leading_zeros(size)
    room = leading_zeros(where(x < 0, ~x, x)) - 1
    fraction = high_product(x << room, gemmlowp.reciprocal(size << zeros - 1))
    multiplier, exponent = quantized_multiplier(ratio)
    total = zeros - room + (exponent - 31)
    steps = multiplied_by(
        where(total < -31, 0, fraction), multiplier, within(total, -31, -1), (-31, -1)
    )
    return where(y == 0, within(x, -1, 1) << 28, steps)


def squared_difference(x: Expr, y: Expr, scales: tuple[float, float, float], spare: int) -> Expr:
    """`(x - y)^2`, given the scales of x, y and the result. Both get `spare` more fraction bits."""
    common = 2 * max(scales[:2])
    gap = multiplied(x << spare, scales[0] / common) - multiplied(y << spare, scales[1] / common)
    return multiplied(gap * gap, common * common / (4**spare * scales[2]))


def comparable(x: Expr, scale: float) -> Expr:
    """The real value in steps of 1/256, which is how TFLite compares two."""
    return multiplied(x << 8, scale)
