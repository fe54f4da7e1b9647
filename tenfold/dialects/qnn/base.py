"""What the `qnn` ops on tensors share: their roundings, and the checks on their parameters."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.operator import OperatorOp, Options, Shaped, checked_axis, one_of, same_shape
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
    ONNX = "ONNX"
    """A float32 product, with halves going to even."""

    @property
    def is_tflite(self) -> bool:
        return self.name.startswith("TFLITE")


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
        check_numbers(name, values)
        if values.ndim:
            require(data is not None and data.shape, f"{name} must be a single number")
            assert data is not None
            require(
                same_shape(values.shape, [data.shape[axis]]),
                f"{name} has shape {list(values.shape)}; it must be a single number, or one for "
                f"each of the {data.shape[axis]} indices of axis {axis}",
            )


def check_numbers(name: str, values: NDArray[Any]) -> None:
    if "scale" in name:
        one_of(values.dtype.name, ("float32", "float64"), f"the dtype of {name}")
        largest = np.finfo(np.float32).max
        require((np.abs(values) <= largest).all(), f"{name} must be finite as a float32")
    else:
        one_of(values.dtype.name, ("int32",), f"the dtype of {name}")
