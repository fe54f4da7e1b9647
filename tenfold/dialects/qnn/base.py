"""What the `qnn` ops on tensors share: their roundings, and the checks on their parameters."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, TensorType, f32, f64, i32
from xdsl.ir import Attribute
from xdsl.irdl import AttrConstraint, AttrSetConstraint, ParamAttrConstraint

from tenfold.dialects.operator import OperatorOp, Options, Shaped, checked_axis, same_shape
from tenfold.dialects.te.base import require


class Rounding(StrEnum):
    """Whose arithmetic an op reproduces."""

    UPWARD = "UPWARD"
    """TVM: one rounding, with halves going up."""
    TONEAREST = "TONEAREST"
    """TVM: one rounding, with halves going away from zero."""
    TFLITE_DOUBLE = "TFLITE_DOUBLE"
    """TFLite's classic kernels: one rounding after the multiplication and one after the shift."""
    TFLITE_SINGLE = "TFLITE_SINGLE"
    """TFLite built for single rounding. It is `UPWARD` on scales of 64 bits."""
    TFLITE_FLOAT = "TFLITE_FLOAT"
    """LiteRT's fully connected layer: a float64 product, with halves going away from zero."""
    TFLITE_WIDE = "TFLITE_WIDE"
    """TFLite's kernels with 64-bit sums: a multiplier of 15 bits, and one rounding, halves up."""
    ONNX = "ONNX"
    """A float32 product, with halves going to even."""

    @property
    def is_tflite(self) -> bool:
        return self.name.startswith("TFLITE")


def elements(*types: Attribute) -> AttrConstraint[DenseIntOrFPElementsAttr[Any]]:
    """The constraint on a property that holds an array of one of these types."""
    tensor = TensorType.constr(AttrSetConstraint.get(*types))
    return ParamAttrConstraint.get(DenseIntOrFPElementsAttr, tensor, None)


SCALES = elements(f32, f64)
"""The constraint on a property that holds one scale, or several."""
ZERO_POINTS = elements(i32)


class QnnOp(OperatorOp, ABC):
    """A quantised operator."""


def check_parameters(
    options: Options, names: Iterable[str], data: Shaped | None = None, axis: int = -1
) -> None:
    """Each is one number or, given `data`, may be one for each index of its `axis`."""
    if data is not None and data.shape:
        checked_axis(axis, len(data.shape))
    for name in names:
        values: NDArray[Any] = options[name]
        check_finite(name, values)
        if values.ndim:
            require(data is not None and data.shape, f"{name} must be a single number")
            assert data is not None
            require(
                same_shape(values.shape, [data.shape[axis]]),
                f"{name} has shape {list(values.shape)}; it must be a single number, or one for "
                f"each of the {data.shape[axis]} indices of axis {axis}",
            )


def check_finite(name: str, values: NDArray[Any]) -> None:
    largest = np.finfo(np.float32).max
    require((np.abs(values) <= largest).all(), f"{name} must be finite as a float32")
