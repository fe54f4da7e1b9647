"""The scales and zero points that a file gives its tensors, checked."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.model_attributes import Quantization
from tenfold.errors import TenfoldValueError
from tenfold.frontend.tflite.file import FileTensor, damaged

QUANTISED = ("int8", "uint8", "int16")
"""The dtypes of quantised activations."""


def checked_scales(tensor: FileTensor, allow_zero: bool = False) -> NDArray[np.float64]:
    if not tensor.scales.size or not tensor.zero_points.size or tensor.custom_quantization:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} has no scale and zero point; "
            "convert the model with full integer quantisation"
        )
    if "int" not in tensor.dtype:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} is {tensor.dtype}, and must be quantised here; "
            "convert the model with integers there"
        )
    with np.errstate(invalid="ignore"):
        scales = tensor.scales.astype(np.float64)
    if not (usable := np.isfinite(scales) & ((scales > 0) | (allow_zero & (scales == 0)))).all():
        raise damaged(f"tensor {tensor.label!r} has the scale {scales[~usable][0]:g}")
    limits, zero_points = np.iinfo(tensor.dtype), tensor.zero_points
    if (outside := zero_points[(zero_points < limits.min) | (zero_points > limits.max)]).size:
        raise damaged(f"{tensor.dtype} tensor {tensor.label!r} has the zero point {outside[0]}")
    return scales


def quantization(tensor: FileTensor) -> Quantization:
    scales = checked_scales(tensor)
    if scales.size > 1 or tensor.zero_points.size > 1:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} is quantised per channel, which only weights may be"
        )
    return Quantization(float(scales[0]), int(tensor.zero_points[0]))


def declared_quantization(tensor: FileTensor) -> Quantization | None:
    """Its quantisation, or `None` if it has no scale, or has one for each channel."""
    is_quantised = "int" in tensor.dtype and tensor.zero_points.size and tensor.scales.any()
    return quantization(tensor) if is_quantised and tensor.scales.size == 1 else None
