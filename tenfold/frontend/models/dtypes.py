"""The groups of dtypes that converters ask for, and the integers that are narrower than a byte."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

FLOAT = ("float32",)
FLOATS = ("float32", "float16", "float64")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
NUMBERS = (*FLOATS, *INTEGERS)
INDICES = ("int32", "int64")


def unpacked_bits(data: NDArray[np.uint8], dtype: str, bits: int) -> NDArray[Any]:
    """The numbers in each byte, lowest bits first, as int8 or uint8 along a new last axis."""
    # Each moves to the top of its byte, and back with its sign.
    raised = data[..., None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return raised.view(dtype) >> (8 - bits)
