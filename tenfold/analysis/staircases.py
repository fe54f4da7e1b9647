"""Shorter arithmetic that gives exactly the bytes of a fixed-point rescale, or of a sum of two.

A result of 8 bits is a staircase of at most 255 steps. A cheaper line gives the same bytes if it
rises at the same inputs, and each fit here proves that of every step. It gives `None` otherwise.
"""

from __future__ import annotations

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.fixed_point import INT32_MAX, Integers, rescaled
from tenfold.dialects.qnn import Ties

Floats = NDArray[np.floating[Any]]

_EXACT = 2**24
"""Up to here float32 holds every integer."""
_HALF_UNIT = 2.0**-16
"""Half the distance between two float32s from 256 to 512, which is where the steps are put."""
_UNIT = 2.0**-72
"""Scales those to the exponent 63, so that `LEVEL_SHIFT` leaves a number of 14 bits."""
LEVEL_SHIFT, LOWEST_LEVEL = 15, 63 << 8
"""The bits of a line's value, shifted right by so many, are this at the foot of the stairs."""
_FLAT = 2.0**-26
"""A slope that rises by less than a step over all exact integers."""
_NUDGES = np.arange(-1100, 1101)


class FloatLines(NamedTuple):
    """For each channel, `y = fma(x, slope, fma(x, rest, intercept))` with `x = sum + shift`.

    Where the sum is negative, `intercept_below` stands for `intercept`. All the steps lie between
    two powers of two, so rounding `y` moves each by the same amount.
    """

    shift: Integers
    slope: Floats
    rest: Floats
    intercept: Floats
    intercept_below: Floats


class Stairs(NamedTuple):
    """`clip(rescale(sum), low, high)` for the sums from `least` to `most`. Arrays are columns."""

    multipliers: Integers
    shifts: Integers
    least: Integers
    most: Integers
    ties: Ties
    low: int
    high: int

    def of(self, channels: Any) -> Stairs:
        return Stairs._make([*(column[channels] for column in self[:4]), *self[4:]])

    def level(self, sums: Integers) -> Integers:
        return rescaled(sums, self.multipliers, self.shifts, self.ties).clip(self.low, self.high)

    def edges(self, levels: Integers) -> Integers:
        """The least sums that give these levels."""
        twice = self.ties.twice & (self.shifts > 31)
        products = ((2 * levels - 1) << self.shifts - 1) - twice * 2**30
        if self.ties is Ties.AWAY or self.ties is Ties.UP_THEN_AWAY:
            products += (levels <= 0) * (twice * 2**31 if self.ties.twice else 1)
        return -(-products // np.maximum(self.multipliers, 1))


def fit_float_lines(stairs: Stairs) -> FloatLines | None:
    """Lines with no `rest` if that is possible, as it often is with one scale for all channels."""
    scales = np.ldexp(stairs.multipliers, -stairs.shifts)
    if ((scales < 0) | (scales >= 1) | (stairs.shifts < 31)).any():
        return None
    is_shallow = (scales * _EXACT < 514).ravel()
    lines = FloatLines(np.zeros(len(scales), np.int64), *np.zeros((4, len(scales)), np.float32))
    steep = np.flatnonzero(~is_shallow)
    is_uniform = len(np.unique(scales)) == 1
    for start in range(0, len(steep), 128):  # The arrays of so many stay in the cache.
        part = stairs.of(channels := steep[start : start + 128])
        found = (is_uniform and _fit_steep(part, False)) or _fit_steep(part, True)
        if not _fill(lines, channels, found):
            return None
    for channel in np.flatnonzero(is_shallow):
        if not _fill(lines, [channel], _fit_shallow(stairs.of([channel]))):
            return None
    if np.abs(np.hstack([stairs.least, stairs.most]) + lines.shift[:, None]).max() > INT32_MAX:
        return None
    return FloatLines(lines.shift, *(each * np.float32(_UNIT) for each in lines[1:]))


def _fill(lines: FloatLines, channels: Any, found: FloatLines | None) -> bool:
    for whole, part in zip(lines, found or (), strict=False):
        whole[channels] = np.ravel(part)
    return found is not None


def _fit_steep(stairs: Stairs, with_rest: bool) -> FloatLines | None:
    """The shift lifts the line to its place, so the intercept is small, and therefore precise."""
    scales = np.ldexp(stairs.multipliers, -stairs.shifts)
    slope = scales.astype(np.float32)
    rest = (scales - slope).astype(np.float32) * with_rest
    shift = np.floor((256.5 - stairs.low) / scales).astype(np.int64) - 3
    levels = np.arange(stairs.low + 1, stairs.high + 1)
    exact_slope = slope + rest.astype(np.float64)
    # The least intercept that reaches each level at its edge. One slope more reaches it too soon.
    floors = (levels - stairs.low + 256 - _HALF_UNIT) - (stairs.edges(levels) + shift) * exact_slope
    error = (6 * scales + 2.0**-14) * 2.0**-24 + 2.0**-42

    def intercept(chosen: Any) -> Floats | None:
        low, high = chosen.max(1, keepdims=True), chosen.min(1, keepdims=True) + exact_slope
        middle = ((low + high) / 2).astype(np.float32)
        is_inside = (low + error <= middle) & (middle < high - error)
        return middle if (is_inside & (np.abs(middle) < 6 * scales)).all() else None

    if not levels.size:
        return None
    if (both := intercept(floors)) is not None:
        return FloatLines(shift, slope, rest, both, both)
    if not stairs.low < 0 < stairs.high:
        return None
    above, below = intercept(floors[:, -stairs.low :]), intercept(floors[:, : -stairs.low])
    if above is None or below is None or (below > above).any():
        return None
    return FloatLines(shift, slope, rest, above, below)


def _fit_shallow(stairs: Stairs) -> FloatLines | None:
    """A channel whose sums reach few steps. Its intercept is coarse, so its shift is searched."""
    first, last = (stairs.level(end).item() for end in (stairs.least, stairs.most))
    if first == last:
        return FloatLines(*np.array([0, 0, 0, *[first - stairs.low + 256.5] * 2])[:, None])
    levels = np.arange(first + 1, last + 1)
    edges, least, most = stairs.edges(levels).ravel(), stairs.least.item(), stairs.most.item()
    centre = int(edges[len(edges) // 2])
    if max(centre - least, most - centre) + _NUDGES[-1] > _EXACT:
        return None
    rise = (last - first - 1) / (edges[-1] - edges[0]) if len(edges) > 1 else _FLAT
    # Each level starts at its edge, or at the least sum, and ends before the next.
    heights = np.arange(first, last + 1) - stairs.low + 256 - _HALF_UNIT
    starts, ends = (np.array(x) - centre for x in ([least, *edges], [*edges - 1, most]))
    for slope in np.array([np.ldexp(stairs.multipliers, -stairs.shifts).item(), rise], np.float32):
        low = (heights - starts * float(slope))[int(first == stairs.low) :].max()
        high = (heights + 1 - ends * float(slope))[: -1 if last == stairs.high else None].min()
        lows, highs = (bound - _NUDGES * float(slope) for bound in (low, high))
        middles = ((lows + highs) / 2).astype(np.float32)
        for n in np.flatnonzero((lows + 2.0**-42 <= middles) & (middles < highs - 2.0**-42))[:1]:
            numbers = [_NUDGES[n] - centre, slope, 0, middles[n], middles[n]]
            return FloatLines(*np.array(numbers, np.float64)[:, None])
    return None


class IntegerPlane(NamedTuple):
    """`(a * left + b * right + offset) >> shift`. The factors have 30 bits and a sign."""

    left: int
    right: int
    offset: int
    shift: int


def fit_plane(
    values: Integers, table: Integers, slopes: tuple[float, float], limits: tuple[int, int]
) -> IntegerPlane | None:
    """A plane that, clipped to `limits`, is `table[i, j]` where a, b = `values[i], values[j]`."""
    shift = min(30 - math.frexp(max(map(abs, slopes)) * 1.001)[1], 30)
    can_fall, can_rise = table > limits[0], table < limits[1]
    if shift < 16 or not can_fall.any() or not can_rise.any():
        return None
    for nudges in product((0, -4, 4), repeat=2):
        left, right = (round(x * 2**shift) + n for x, n in zip(slopes, nudges, strict=True))
        floors = (table << shift) - (values[:, None] * left + values * right)
        if (offset := int(floors[can_fall].max())) < int(floors[can_rise].min()) + 2**shift:
            return IntegerPlane(left, right, offset, shift)
    return None
