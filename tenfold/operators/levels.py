"""Small integer levels: what the ONNX importer and the graph passes both need to write them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.language.te import Expr, const
from tenfold.language.te.expr import arithmetic
from tenfold.language.te.nodes import Select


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


def centred(level: Expr, zero_point: Expr | int | None = None) -> Expr:
    """A level less its zero point, as int32. `nn-narrow-products` knows this form of a factor."""
    wide = level.astype("int32")
    if isinstance(zero_point, Expr):
        return wide - zero_point.astype("int32")
    return wide - zero_point if zero_point else wide
