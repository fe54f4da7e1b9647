"""How a picture's levels, and an array's real numbers, become the values of a model's input."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.tensors import TensorInfo
from tenfold.errors import TenfoldValueError

Array = NDArray[Any]


class Normalisation(NamedTuple):
    """What the user has said. A real value v becomes (v - mean) / std."""

    pixels: Sequence[float] | None = None
    """The real values that black and white stand for."""
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    """Like `mean`, it has one number, or one for each channel."""

    @property
    def shifts(self) -> bool:
        """Whether there is a mean or a deviation."""
        return (self.mean, self.std) != (None, None)

    @property
    def ends(self) -> Sequence[float] | None:
        """Black and white. A mean or a deviation above 1 is meant for pixels up to 255."""
        if self.pixels is not None or not self.shifts:
            return self.pixels
        return 0, 255 if max([*(self.mean or ()), *(self.std or ())]) > 1 else 1

    def apply(self, values: Array, channel_axis: int | None) -> Array:
        """Returns the values less the mean, over the deviation. The axis counts from the end."""
        channels = 1 if channel_axis is None else values.shape[channel_axis]
        parts: list[Array] = []
        for name, given in (("mean", self.mean or [0]), ("std", self.std or [1])):
            if len(given) not in (1, channels):
                wanted = "one" if channels == 1 else f"one, or {channels}"
                raise TenfoldValueError(
                    f"--{name} has {len(given)} numbers, which do not fit the input's channels; "
                    f"give {wanted}"
                )
            parts.append(np.reshape(given, (-1, *[1] * ~(channel_axis or -1))).astype(float))
        return ((values - parts[0]) / parts[1]).reshape(values.shape)


@dataclass(frozen=True)
class Scaling:
    """The values that an input is given for black and for white, and why those."""

    input: str
    black: float | tuple[float, ...]
    white: float | tuple[float, ...]
    """Like `black`, it has a value for each channel where those differ."""
    reason: str

    def __str__(self) -> str:
        black, white = (
            "/".join(f"{x:g}" for x in np.ravel(each)) for each in (self.black, self.white)
        )
        return (
            f"input {self.input!r} gets pixels as {black} (black) to {white} (white): {self.reason}"
        )


def pixel_values(info: TensorInfo, given: Normalisation, channels: int) -> tuple[Array, Scaling]:
    """Returns the input's value for each [level, channel], and a note of that scaling."""
    dtype, ends = np.dtype(info.dtype), given.ends
    if ends is not None:
        reason = f"for the given range, {ends[0]:g} to {ends[1]:g}"
        if given.shifts:
            reason = f"{ends[0]:g} to {ends[1]:g}, less the mean, over the deviation"
    elif info.levels is not None:
        ends, reason = info.levels[:2], "the range of its datatype"
    elif dtype.kind == "f":
        ends = info.span or (0, 1)
        reason = "the range of its quantiser" if info.span else "the default for floats"
    else:
        reason = f"the range of {dtype}"
    if dtype.kind == "b" or (dtype.kind != "f" and dtype.itemsize > 4):
        raise TenfoldValueError(f"cannot turn pixels into the input {info}; give an array")
    levels = np.arange(256)[:, None].repeat(channels, axis=1)
    if ends is not None:
        values = _stored(info, given.apply(ends[0] + (ends[1] - ends[0]) * levels / 255, -1))
    elif dtype.itemsize == 1:
        values = (levels + np.iinfo(dtype).min).astype(dtype)
    else:
        raise TenfoldValueError(
            f"cannot turn pixels into the input {info}; give an array, or say how with "
            "--pixel-range"
        )
    black, white = (
        row[0].item() if (row == row[0]).all() else tuple(row.tolist()) for row in values[[0, -1]]
    )
    return values, Scaling(info.name, black, white, reason)


def real_values(info: TensorInfo, real: Array) -> Array:
    """Returns an array of real numbers as the input takes them: quantised, if it is."""
    if info.scale is None:
        with np.errstate(over="ignore"):
            return real.astype(info.dtype)
    if np.isnan(real).any():
        raise TenfoldValueError(f"it holds NaN, which the quantised input {info.name!r} cannot")
    limits = np.iinfo(info.dtype)
    low, high = ((end - (info.zero_point or 0)) * info.scale for end in (limits.min, limits.max))
    if outside := np.count_nonzero((real < low - info.scale) | (real > high + info.scale)):
        warnings.warn(
            f"{outside:,} of {real.size:,} values lie outside the range of input {info.name!r}, "
            f"{low:g} to {high:g}, and were clipped",
            stacklevel=2,
        )
    return _stored(info, real)


def _stored(info: TensorInfo, real: Array) -> Array:
    if info.levels is not None:
        low, high, step = info.levels
        real = np.clip(low + step * np.rint((real - low) / step), low, high)
    elif np.dtype(info.dtype).kind != "f":
        steps = np.rint(real.astype(float) / (info.scale or 1)) + (info.zero_point or 0)
        real = np.clip(steps, np.iinfo(info.dtype).min, np.iinfo(info.dtype).max)
    return np.asarray(real).astype(info.dtype)
