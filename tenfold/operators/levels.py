"""Small integer levels: what the ONNX importer and the graph passes both need to write them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.language.te import Expr, const
from tenfold.language.te.expr import arithmetic
from tenfold.language.te.nodes import Select

QUANTISE = (
    "Quantise both weights and activations: with onnxruntime.quantization.quantize_static, or by "
    "exporting QONNX with quantisers of at most 8 bits"
)
"""The way out of a product on floats."""


def byte_type(low: float, high: float) -> str | None:
    """The first of int8 and uint8 that holds the range."""
    limits = map(np.iinfo, ("int8", "uint8"))
    return next((each.dtype.name for each in limits if each.min <= low and high <= each.max), None)


def clipped(x: Expr, low: Any, high: Any) -> Expr:
    """NaN stays NaN: of two operands that are not ordered, `min` and `max` take the second."""
    low, high = const(low, x.dtype), const(high, x.dtype)
    return arithmetic("min", high, arithmetic("max", low, x))


def sign_of_bit(bit: Expr) -> Expr:
    """The int8 number that a bipolar level stands for."""
    return Select(bit, const(1, "int8"), const(-1, "int8"))
