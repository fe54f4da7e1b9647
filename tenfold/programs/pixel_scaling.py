"""How the 256 levels of a picture become the values of a model's input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.tensors import TensorInfo
from tenfold.errors import TenfoldValueError

PixelRange = Sequence[float] | None
"""The real values that black and white stand for."""


@dataclass(frozen=True)
class Scaling:
    """The values that an input is given for black and for white, and why those."""

    input: str
    black: float
    white: float
    reason: str

    def __str__(self) -> str:
        ends = f"{self.black:g} (black) to {self.white:g} (white)"
        return f"input {self.input!r} gets pixels as {ends}: {self.reason}"


def pixel_values(info: TensorInfo, pixels: PixelRange) -> tuple[NDArray[Any], Scaling]:
    """Returns the input's value for each of the 256 levels, and a note of that scaling."""
    dtype = np.dtype(info.dtype)
    if info.levels is not None:
        low, high, step = info.levels
        steps = np.rint((_spread(pixels or (low, high)) - low) / step)
        values, reason = np.clip(low + step * steps, low, high), "the range of its datatype"
    elif dtype.kind == "f":
        values = _spread(pixels or info.span or (0, 1))
        reason = "the range of its quantiser" if info.span else "the default for floats"
    elif pixels is None and dtype.itemsize == 1 and dtype.kind != "b":
        values, reason = np.arange(256) + np.iinfo(dtype).min, f"the range of {dtype}"
    elif dtype.kind == "b" or dtype.itemsize > 4:
        raise TenfoldValueError(f"cannot turn pixels into the input {info}; give an array")
    elif pixels is None:
        raise TenfoldValueError(
            f"cannot turn pixels into the input {info}; give an array, or say how with "
            "--pixel-range"
        )
    else:
        stored = np.rint(_spread(pixels) / (info.scale or 1)) + (info.zero_point or 0)
        values, reason = np.clip(stored, np.iinfo(dtype).min, np.iinfo(dtype).max), ""
    values = values.astype(dtype)
    reason = f"for the given range, {pixels[0]:g} to {pixels[1]:g}" if pixels else reason
    return values, Scaling(info.name, values[0].item(), values[-1].item(), reason)


def _spread(ends: Sequence[float]) -> NDArray[np.float64]:
    return ends[0] + (ends[1] - ends[0]) * np.arange(256) / 255
