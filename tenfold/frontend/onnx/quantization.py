"""QuantizeLinear and DequantizeLinear."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import UnitAttr

from tenfold.analysis.constants import compact
from tenfold.dialects import qnn
from tenfold.dialects.model_attributes import IN_LISTS
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.onnx.call import FLOAT, Call, Converter, along
from tenfold.frontend.onnx.file import damaged, dtype_named
from tenfold.language.te import Tensor

_FLOAT32 = 1
"""Its number in an attribute that names a type."""


def dequantize_linear(call: Call, axis: int | None = None) -> Tensor:
    data = call.input(0, (*BYTES, "int32"))
    call.optional(2, [data.dtype])
    call.attributes.accept("output_dtype", 0, _FLOAT32)
    return _noting_lists(call, dequantized(call, data, *map(compact, _parameters(call, axis))))


def quantize_linear(call: Call) -> Tensor:
    data, (scale, zero_point) = call.input(0, FLOAT), _parameters(call, None)
    call.attributes.ignore("saturate")  # It is for 8-bit floats.
    call.attributes.accept("precision", 0, _FLOAT32)
    code = call.integer("output_dtype", 0)
    dtype = dtype_named(code or 2, "its output")
    if call.optional(2, [dtype] if code else ()) is not None:
        dtype = zero_point.dtype.name
    if dtype not in BYTES and not (dtype == "int32" and data in call.known):
        raise TenfoldValueError(f"it quantises to {dtype}; quantise to int8 or uint8")
    if not scale.all():
        raise damaged("its scale is 0")
    return _noting_lists(call, quantized(call, data, scale, zero_point, dtype))


def dequantized(call: Call, data: Tensor, scale: Any, zero_point: Any) -> Tensor:
    """The scale and the zero point broadcast to the data, along at most one axis."""
    options = _options("input", scale, zero_point)
    return call.emit(qnn.DequantizeOp, data, out_dtype="float32", **options)


def quantized(call: Call, data: Tensor, scale: Any, zero_point: Any, dtype: str) -> Tensor:
    options = _options("output", scale, zero_point)
    return call.emit(qnn.QuantizeOp, data, out_dtype=dtype, rounding="ONNX", **options)


def _options(side: str, scale: Any, zero_point: Any) -> dict[str, Any]:
    return {
        f"{side}_scale": np.asarray(scale).squeeze(),
        f"{side}_zero_point": np.asarray(zero_point, np.int32).squeeze(),
        "axis": -max(np.ndim(scale), np.ndim(zero_point), 1),
    }


def _parameters(call: Call, axis: int | None) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """The scale and the zero point, made to broadcast."""
    if call.integer("block_size", 0):
        raise TenfoldValueError("it is quantised in blocks; quantise per tensor or per channel")
    shape, scale = call.shape(0), call.array(1, "scale", FLOAT)
    zero_point = call.array(2, "zero point") if call.has(2) else np.array(0)
    if not np.isfinite(scale).all():
        raise damaged("its scale is not finite")
    axis = call.integer("axis", 1) if axis is None else axis
    return along(scale, axis, shape, "scale"), along(zero_point, axis, shape, "zero point")


def _noting_lists(call: Call, result: Tensor) -> Tensor:
    in_lists = any(call.has(number) and call.shape(number) for number in (1, 2))
    return call.annotated(result, IN_LISTS, UnitAttr()) if in_lists else result


CONVERTERS: dict[str, Converter] = {
    "DequantizeLinear": dequantize_linear,
    "QuantizeLinear": quantize_linear,
    "com.microsoft.DequantizeLinear": dequantize_linear,
    "com.microsoft.QuantizeLinear": quantize_linear,
}
