"""Integers of 4 and 2 bits. They are held as bytes, so only a few operators may read them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.dtypes import unpacked_bits
from tenfold.frontend.onnx.graph import Node, damaged

PACKED = {21: ("uint8", 4), 22: ("int8", 4), 25: ("uint8", 2), 26: ("int8", 2)}
"""By its number in `TensorProto.DataType`, the dtype that holds each, and its bits."""

_CONVERTING = ("DequantizeLinear", "QuantizeLinear", "Cast")
_MOVING = ("Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


def unpacked(data: NDArray[np.uint8], dtype: str, bits: int, shape: Sequence[int]) -> NDArray[Any]:
    """A matrix of that shape. Each row starts a byte, whose first number is in its low bits."""
    rows, columns = shape
    if data.size != rows * (width := -(-columns * bits // 8)):
        raise damaged(f"{data.size:,} bytes do not hold {rows * columns:,} numbers of {bits} bits")
    return unpacked_bits(data, dtype, bits).reshape(rows, width * 8 // bits)[:, :columns]


def bits_of_result(node: Node, bits: Sequence[int]) -> int | None:
    """The bits that a node's result inherits, given those of its packed operands."""
    if bits and node.operator not in (*_CONVERTING, *_MOVING):
        raise TenfoldValueError(
            f"it reads integers of {bits[0]} bits; put a DequantizeLinear or a Cast before it"
        )
    return bits[0] if bits and node.operator in _MOVING else None
