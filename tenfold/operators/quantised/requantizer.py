"""Writes the step from an integer to the same real value at another scale, under each rounding."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, i32, i64

from tenfold.analysis.fixed_point import (
    INT32_MAX,
    INT32_MIN,
    Integers,
    first_where,
    rescaled,
    to_fixed_point,
)
from tenfold.analysis.index import Var
from tenfold.dialects import qnn
from tenfold.dialects.qnn import Rounding, Ties
from tenfold.language.arithmetic import INDEX, Value
from tenfold.language.te.instructions import value_type
from tenfold.operators.quantised.computes import Formula
from tenfold.operators.quantised.expressions import short_multiplier

TIES = {
    Rounding.UPWARD: Ties.UP,
    Rounding.TONEAREST: Ties.AWAY,
    Rounding.TFLITE_SINGLE: Ties.UP,
    Rounding.TFLITE_DOUBLE: Ties.UP_THEN_AWAY,
}
_MOST_STEPS = 1 << 20
"""The most steps, over all channels, that are searched to do without floats."""
_ROUNDER = 3 << 22
"""Adding this to a small float32 rounds it to an even integer, which its low bits then hold."""


@dataclass(frozen=True)
class Pairs:
    """Multipliers, and the right shifts that go with them."""

    multipliers: Integers
    shifts: Integers

    @staticmethod
    def of(multipliers: ArrayLike, shifts: ArrayLike) -> Pairs:
        """Normalises the pairs. One that always gives 0 gets a shift that the short forms allow."""
        m, s = np.asarray(multipliers, np.int64), np.asarray(shifts, np.int64)
        vanishes = (m == 0) | (s > 62 + (m == INT32_MIN))
        return Pairs(np.where(vanishes, 0, m), np.where(vanishes, 62, np.maximum(s, -32)))

    @staticmethod
    def nearest(ratios: NDArray[Any]) -> Pairs:
        ratios = np.asarray(ratios)
        pairs = np.reshape([to_fixed_point(float(r)) for r in ratios.flat], (*ratios.shape, 2))
        return Pairs.of(pairs[..., 0], 31 - pairs[..., 1])

    def apply(self, f: Formula, value: Value, ties: Ties) -> Value:
        if ((self.multipliers == 2**30) & (self.shifts == 30)).all():
            return value
        multiplier = f.parameter("multiplier", self.multipliers, "int32")
        shift = f.parameter("shift", self.shifts, "int32")
        shifts = int(self.shifts.min()), int(self.shifts.max())
        return f.add(qnn.RescaleOp(value, multiplier, shift, ties, shifts)).result

    def apply_saturating(self, f: Formula, value: Value, ties: Ties, largest: int) -> Value:
        """Like `apply`, but clamps to int32. `largest` bounds the magnitude of `value`."""
        result = self.apply(f, value, ties)
        gains = np.ldexp(np.abs(self.multipliers), -self.shifts)
        if not ((gains * largest > INT32_MAX) & ((gains > 1) | (self.multipliers < 0))).any():
            return result
        limit = np.where(gains < 1, 2**31, INT32_MAX // np.maximum(gains, 1))
        end = np.where(self.multipliers < 0, INT32_MIN, INT32_MAX)
        for test, bound, extreme in (
            ("sgt", limit.clip(max=INT32_MAX), end),
            ("slt", -limit, ~end),
        ):
            beyond = f.compare(test, value, f.parameter("limit", bound, "int32"))
            result = f.select(beyond, f.parameter("extreme", extreme, "int32"), result)
        return result


def limits_of(dtype: str, clip: tuple[int, int] | None) -> tuple[int, int]:
    """The least and the greatest result of an op that saturates."""
    return clip or (np.iinfo(dtype).min, np.iinfo(dtype).max)


@dataclass(frozen=True)
class Requantizer:
    """Writes values in the scale, zero point and dtype of an op's output."""

    f: Formula
    scale: NDArray[Any]
    zero_point: int
    dtype: str
    rounding: Rounding
    compute_dtype: str
    clip: tuple[int, int] | None

    @staticmethod
    def of(f: Formula, op: qnn.QnnOp) -> Requantizer:
        options = op.options
        return Requantizer(
            f,
            options["output_scale"],
            int(options["output_zero_point"]),
            op.result.dtype,
            Rounding(options["rounding"]),
            options["compute_dtype"],
            options["clip"],
        )

    @property
    def unclamped(self) -> Requantizer:
        return replace(self, dtype="int32", clip=None)

    @property
    def saturates(self) -> bool:
        return self.clip is not None or self.dtype != "int32"

    @property
    def limits(self) -> tuple[int, int]:
        return limits_of(self.dtype, self.clip)

    def finish(self, value: Value, offset: int) -> Value:
        """An int32 plus `offset`, in the output's dtype."""
        if not self.saturates:
            return self.f.plus(value, offset)
        op = qnn.SaturateOp(value, offset, *self.limits, value_type(self.dtype))
        return self.f.add(op).result

    def convert(self, x: Value, dtype: str, scale: NDArray[Any], zero: NDArray[Any]) -> Value:
        """Requantizes `x`, a value of `dtype` that has been widened to at least 32 bits."""
        with np.errstate(over="ignore", under="ignore"):
            ratios = np.asarray(scale, np.float64) / np.float64(self.scale)
            if self.compute_dtype != "int64":
                return self._in_floats(x, ratios.astype(self.compute_dtype), zero)
        if self.rounding is Rounding.TFLITE_WIDE:
            return self._by_short_multiplier(x, np.asarray(ratios), zero)
        if self.rounding is Rounding.TFLITE_FLOAT and dtype == "int64":
            return self._in_float64(self.f.less(x, "zero_point", zero), np.asarray(ratios))
        value, largest = self._centred(x, dtype, zero.astype(np.int64))
        if self.rounding is Rounding.ONNX:
            return self.to_even(self.in_float32(value, scale))
        if self.rounding is Rounding.TFLITE_FLOAT:
            return self._as_if_in_float64(value, np.asarray(ratios), largest)
        return self.scaled(value, np.asarray(ratios), largest)

    def scaled(self, value: Value, ratios: NDArray[Any], largest: int) -> Value:
        pairs, ties = Pairs.nearest(ratios), TIES[self.rounding]
        if not self.saturates:
            return self.finish(pairs.apply(self.f, value, ties), self.zero_point)
        if self.limits[0] >= self.zero_point:
            # What is negative is clipped, as by a ReLU, so the way that its halves go is moot.
            ties = Ties.UP_THEN_UP if ties.twice else Ties.UP
        return self.finish(pairs.apply_saturating(self.f, value, ties, largest), self.zero_point)

    def in_float32(self, value: Value, scale: NDArray[Any]) -> Value:
        """An int32 of `scale`, in steps of the output."""
        with np.errstate(over="ignore", under="ignore"):
            ratios = np.asarray(scale, np.float32) / np.float32(self.scale)
        factor = self.f.parameter("ratio", ratios, "float32")
        return self.f.apply(arith.MulfOp, self.f.convert(arith.SIToFPOp, value, f32), factor)

    def to_even(self, real: Value) -> Value:
        f = self.f
        low, high = (limit - self.zero_point for limit in self.limits)
        if max(-low, high) >= _ROUNDER // 3:
            rounded = f.add(math.RoundEvenOp(real)).result
            return self.finish(f.convert(arith.FPToSIOp, rounded, i32), self.zero_point)
        rounded = f.apply(arith.AddfOp, f.clamp(real, low, high), _ROUNDER)
        bits = f.convert(arith.BitcastOp, rounded, i32)
        return self.finish(f.minus(bits, int(np.float32(_ROUNDER).view(np.int32))), self.zero_point)

    def _centred(self, x: Value, dtype: str, zero: Integers) -> tuple[Value, int]:
        """`x - zero` as an int32, and a bound on its magnitude."""
        f, info = self.f, np.iinfo(dtype)
        low, high = info.min - int(zero.max(initial=0)), info.max - int(zero.min(initial=0))
        wide = f"int{x.type.bitwidth}"
        if self.saturates and low < INT32_MIN:
            x = f.at_least(x, f.parameter("least", (zero + INT32_MIN).clip(min=info.min), wide))
        if self.saturates and high > INT32_MAX:
            x = f.at_most(x, f.parameter("most", (zero + INT32_MAX).clip(max=info.max), wide))
        return f.less(f.resize(x, i32), "zero_point", zero), min(max(-low, high), 2**31)

    def _in_floats(self, x: Value, ratios: NDArray[Any], zero: NDArray[Any]) -> Value:
        f, dtype = self.f, self.compute_dtype
        real = f.convert(arith.SIToFPOp, x, value_type(dtype))
        real = f.apply(arith.SubfOp, real, f.parameter("zero_point", zero, dtype))
        real = f.apply(arith.MulfOp, real, f.parameter("ratio", ratios, dtype))
        real = f.apply(arith.AddfOp, real, f.parameter("offset", self.zero_point, dtype))
        if self.rounding is Rounding.UPWARD:
            rounded = f.add(math.FloorOp(f.apply(arith.AddfOp, real, 0.5))).result
        else:
            rounded = f.add(math.RoundOp(real)).result
        return self.finish(f.convert(arith.FPToSIOp, rounded, i32), 0)

    def _by_short_multiplier(self, x: Value, ratios: NDArray[Any], zero: NDArray[Any]) -> Value:
        """TFLite's product for sums of up to 48 bits, which is exact in 64."""
        f, pairs = self.f, Pairs.nearest(ratios)
        shifts = (pairs.shifts - 16).clip(min=0)
        multipliers = short_multiplier(pairs.multipliers) << (16 - pairs.shifts).clip(0, 16)
        value = f.less(f.resize(x, i64), "zero_point", zero)
        value = f.times(value, f.resize(f.parameter("multiplier", multipliers, "int32"), i64))
        value = f.plus(value, f.parameter("half", (1 << shifts) >> 1, "int64"))
        value = f.ashr(value, f.parameter("shift", shifts, "int64"))
        value = f.clamp(value, INT32_MIN, INT32_MAX) if self.saturates else value
        return self.finish(f.resize(value, i32), self.zero_point)

    def _in_float64(self, value: Value, ratios: NDArray[Any]) -> Value:
        f = self.f
        real = f.convert(arith.SIToFPOp, value, value_type("float64"))
        real = f.apply(arith.MulfOp, real, f.parameter("ratio", ratios, "float64"))
        rounded = f.add(math.RoundOp(real)).result
        return self.finish(f.convert(arith.FPToSIOp, rounded, i32), self.zero_point)

    def _as_if_in_float64(self, value: Value, ratios: NDArray[Any], largest: int) -> Value:
        """Gives what a float64 product would, in integers: the result has few steps to find."""
        f, pairs = self.f, Pairs.nearest(ratios)
        low, high = (limit - self.zero_point for limit in self.limits)
        distinct, rows = np.unique(ratios, return_inverse=True)
        in_reach = max(-low, high) < 2**29 and pairs.shifts.min(initial=1) >= 1
        if high - low > 255 or distinct.size * (high - low) > _MOST_STEPS or not in_reach:
            return self._in_float64(value, ratios)

        column, levels = distinct[:, None], np.arange(low + 1, high + 1)
        ties, near = levels - 0.5, Pairs.nearest(column)
        ties = np.where(levels > 0, ties, np.nextafter(ties, 0))  # A half goes away from zero.
        steps = first_where(lambda x: x * column >= ties, (distinct.size, levels.size))
        for guess in (Ties.UP, Ties.AWAY):
            at, before = (rescaled(steps - n, near.multipliers, near.shifts, guess) for n in (0, 1))
            rises_there = ((at >= levels) | (steps > INT32_MAX)) & (
                (before < levels) | (steps == INT32_MIN)
            )
            if rises_there.all():
                result = pairs.apply_saturating(f, value, guess, largest)
                return self.finish(result, self.zero_point)

        # The fixed-point product is at most one level off, and the steps on both sides tell which.
        level = f.clamp(pairs.apply_saturating(f, value, Ties.AWAY, largest), low, high)
        table = np.pad(steps, ((0, 0), (1, 1)), constant_values=(-(2**32), 2**32))
        row = f.parameter("row", rows.reshape(ratios.shape) * table.shape[1] - low, "int32")
        entry = f.define(Var("step"), f.convert(arith.IndexCastOp, f.plus(row, level), INDEX))
        stored, wide = f.replacement.constant("steps", table.ravel()), f.resize(value, i64)
        is_less = f.compare("slt", wide, f.read(stored, [entry]))
        is_more = f.compare("sge", wide, f.read(stored, [entry + 1]))
        level = f.plus(f.minus(level, f.resize(is_less, i32, False)), f.resize(is_more, i32, False))
        return self.finish(level, self.zero_point)
