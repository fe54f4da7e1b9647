"""Functions of int16 as TFLite tabulates them: 513 samples, with straight lines between."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.fixed_point import away
from tenfold.dialects import qnn
from tenfold.dialects.qnn.tables import SEGMENTS
from tenfold.language.te import Expr, Tensor, constant
from tenfold.operators.formula import formula_of, stage

Floats = NDArray[Any]


def rounded_once(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """`function` in binary64, rounded to the dtype of x. NumPy's float32 varies with the CPU."""
    return function(x.astype(np.float64)).astype(x.dtype)


def samples(
    function: Callable[[Floats], Floats],
    input_scale: np.floating[Any],
    input_zero_point: int,
    output_scale: np.floating[Any],
) -> NDArray[np.int16]:
    """The table for a function, worked out in the dtype of the scales.

    A sample is moved by half of the error that a chord makes midway.
    """
    real = type(input_scale)
    with np.errstate(all="ignore"):
        low, high = (input_scale * real(end - input_zero_point) for end in (-(2**15), 2**15 - 1))
        gain = real(2**16) / (output_scale * real(2**15 - 1) + output_scale * real(2**15))
        step = (high - low) / real(SEGMENTS)
        starts = low + np.arange(SEGMENTS + 1, dtype=real) * step
        ends, middles = function(starts) * gain, function(starts[:-1] + step / real(2)) * gain
        rounded = away(ends[:-1]).astype(real)
        error = away((ends[1:] + rounded) / real(2)).astype(real) - away(middles).astype(real)
        moved = rounded - away(error / real(2)).astype(real)
        table = np.append(moved, away(function(np.array([high])) * gain))
    return np.nan_to_num(table, nan=2**15 - 1).clip(-(2**15), 2**15 - 1).astype(np.int16)


def interpolated(x: Expr, table: NDArray[Any], name: str) -> Expr:
    """The function of an int32 that int16 can hold, as another. One load gives base and slope."""
    pairs = np.stack([table[:-1], np.diff(table)], -1).astype("<i2").view("<i4")[:, 0]
    entry = constant(pairs.astype(np.int32), name)((x + 2**15 >> 7) & SEGMENTS - 1)
    return (entry + ((entry >> 16) * (x & 127) + 64 >> 7)).astype("int16").astype("int32")


@formula_of(qnn.InterpolateOp)
def interpolate(data: Tensor, *, table: NDArray[Any], name: str) -> Tensor:
    def element(*i: Expr) -> Expr:
        return interpolated(data(*i).astype("int32"), table, f"{name}.table").astype("int16")

    return stage(data.shape, element, name)
