"""Exact arithmetic for use while compiling: (multiplier, shift) pairs, and fused multiply-adds."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.qnn import Ties
from tenfold.errors import TenfoldValueError

Integers = NDArray[np.int64]
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


def to_fixed_point(value: float) -> tuple[int, int]:
    """Returns the `(multiplier, shift)` with `multiplier * 2^(shift - 31)` nearest to `value`.

    The multiplier has 31 significant bits, and zero gives (0, 0). 0.15 gives (1288490189, -2).
    """
    if not isinstance(value, Real) or not -math.inf < float(value) < math.inf:
        raise TenfoldValueError(f"only a finite number has a fixed-point form, not {value!r}")
    fraction, shift = math.frexp(value)
    multiplier = int(math.copysign(math.floor(abs(fraction) * 2**31 + 0.5), fraction))
    return (2**30, shift + 1) if multiplier == 2**31 else (multiplier, shift)


def away(values: Any) -> NDArray[np.float64]:
    """The nearest integers, with halves going away from zero."""
    wide = np.asarray(values, np.float64)
    whole = np.trunc(wide)
    with np.errstate(invalid="ignore"):
        return whole + np.copysign(np.abs(wide - whole) >= 0.5, wide)


def rescaled(value: Any, multiplier: Any, shift: Any, ties: Ties) -> Integers:
    """`qnn.rescale` on arrays, before it drops the high bits. Shifts lie in 1..62."""
    product = np.asarray(value, np.int64) * multiplier
    if ties.twice:
        first = np.minimum(shift, 31)
        product, shift = (product + (1 << first - 1)) >> first, shift - first
    away = ties in (Ties.AWAY, Ties.UP_THEN_AWAY)
    return (product + ((1 << shift) >> 1) - (away & (product < 0) & (shift > 0))) >> shift


def first_where(
    holds: Callable[[Integers], Any],
    shape: tuple[int, ...],
    least: int = INT32_MIN,
    most: int = INT32_MAX,
) -> Integers:
    """For each of `shape` rising conditions, the first integer that meets it, or `most + 1`."""
    low, high = np.full(shape, least, np.int64), np.full(shape, most + 1, np.int64)
    while (is_open := low < high).any():
        middle = (low + high) >> 1
        met = np.asarray(holds(middle))
        low, high = np.where(is_open & ~met, middle + 1, low), np.where(met, middle, high)
    return low


def fused_multiply_add(a: Any, b: Any, c: Any) -> NDArray[np.float32]:
    """`a * b + c` of float32 values, rounded once."""
    x, y, addend = (np.asarray(each, np.float32).astype(np.float64) for each in (a, b, c))
    product = x * y
    total = np.asarray(product + addend)
    part = total - product
    error = (product - (total - part)) + (addend - part)
    # An inexact sum moves to its odd neighbour, which is never a tie between two float32s.
    moves = (np.abs(error) > 0) & (total.view(np.int64) & 1 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total).astype(
        np.float32
    )
