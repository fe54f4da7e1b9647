"""QONNX's BipolarQuant, Quant and MultiThreshold. Each is an op that gives integer levels, and then
the ops that dequantise those. Bipolar levels are bools, which stand for -1 and 1."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.spans import Span, span_of
from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.onnx.call import FLOAT, Call, Converter, along
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.quantization import dequantized
from tenfold.language.te import Expr, Tensor, functions
from tenfold.language.te.nodes import Select
from tenfold.operators.levels import byte_type, clipped, sign_of_bit

Rounding = Callable[[Expr], Expr]

_MOST_THRESHOLDS = 2**24


def _by_magnitude(rounding: Rounding) -> Rounding:
    return lambda x: Select(x < 0, -rounding(-x), rounding(x))


_ROUNDINGS: dict[str, Rounding] = {
    "ROUND": functions.nearbyint,
    "HALF_EVEN": functions.nearbyint,
    "CEIL": functions.ceil,
    "FLOOR": functions.floor,
    "UP": _by_magnitude(functions.ceil),
    "DOWN": _by_magnitude(functions.floor),
    "HALF_UP": _by_magnitude(lambda x: functions.floor(x + 0.5)),
    "HALF_DOWN": _by_magnitude(lambda x: functions.ceil(x - 0.5)),
}


def bipolar_quant(call: Call) -> Tensor:
    scale = call.parameter(1, "scale")
    call.builder.expect(call.input(0), span_of(-1, 1, scale, 0))
    return _real(call, call.map(lambda x: x >= 0, call.input(0, FLOAT)), scale, np.float32(0))


def quant(call: Call) -> Tensor:
    scale, zero_point = call.parameter(1, "scale"), call.parameter(2, "zero point")
    widths = np.unique(call.parameter(3, "bit width"))
    if len(widths) != 1 or widths[0] not in range(1, 65):
        raise TenfoldValueError(
            f"its bit width is {widths[:8].tolist()}; export one whole number of bits from 1"
        )
    if not scale.all():
        raise damaged("its scale is 0")
    count, narrow = 1 << int(widths[0]), bool(call.integer("narrow", 0))
    signed = bool(call.integer("signed", 1))
    low, high = (narrow - count // 2, count // 2 - 1) if signed else (0, count - 1 - narrow)
    dtype = byte_type(low, high) or "float32"  # More than 8 bits suit a bias or an output.
    if signed and count == 2:
        low, high, dtype = -1, 1, "bool"
    call.builder.expect(call.input(0), span_of(low, high, scale, zero_point))
    rounding = _ROUNDINGS[call.choice("rounding_mode", list(_ROUNDINGS))]
    data = call.input(0, FLOAT)
    if low == high:
        raise TenfoldValueError("it has a single level; export it without `narrow`")
    if dtype != "bool" and data in call.known and np.isnan(call.known[data]).any():
        raise damaged("it quantises a constant that is NaN")

    def level(x: Expr, scale: Expr, zero_point: Expr) -> Expr:
        x = x / scale + zero_point
        return x >= 0 if dtype == "bool" else rounding(clipped(x, low, high)).astype(dtype)

    return _real(call, call.map(level, data, scale, zero_point), scale, zero_point)


def multi_threshold(call: Call) -> Tensor:
    data, rows = call.input(0, FLOAT), call.array(1, "table of thresholds")
    call.attributes.ignore("out_dtype")  # It only describes the results.
    scale, bias = call.real("out_scale", 1.0), float(call.real("out_bias", 0.0))
    if rows.ndim != 2 or not rows.size or np.isnan(rows).any() or not math.isfinite(scale + bias):
        raise damaged("its thresholds are not a matrix of numbers, or its output is not finite")
    if (steps := rows.shape[1]) > 255:
        raise TenfoldValueError(f"it has {steps} thresholds a channel; quantise to at most 8 bits")
    if rows.size > _MOST_THRESHOLDS:
        raise TenfoldValueError(f"it has more than {_MOST_THRESHOLDS:,} thresholds; use fewer bits")
    last = call.choice("data_layout", ("NCHW", "NHWC", "NC", "NCW", "NWC")).endswith("C")
    channels = along(np.arange(len(rows)), -1 if last else 1, call.shape(0), "table of thresholds")
    call.builder.expect(data, _span_around(rows))
    table = np.sort(rows.astype(np.float32), axis=1).T[:, channels]
    if steps == 1 and bias == -scale / 2:
        dtype, lowest, scale, bias = "bool", 0, scale / 2, 0
    elif steps == 2 and bias == -scale:
        dtype, lowest, bias = "int8", -1, 0
    else:
        dtype, lowest = byte_type(0, steps), 0
    levels = call.emit(nn.ThresholdOp, data, out_dtype=dtype, thresholds=table, lowest=lowest)
    real = _real(call, levels, np.float32(scale), np.float32(0))
    return call.map(lambda x: x + bias, real) if bias else real


def _span_around(rows: NDArray[Any]) -> Span | None:
    """The range of inputs that these thresholds suggest: half a step beyond each end. A lone
    one is the middle of the range, unless it lies in the default range, 0 to 1."""
    low, high, steps = float(rows.min()), float(rows.max()), rows.shape[1]
    if steps == 1 and 0 < low <= high <= 1:
        return None
    margin = (high - low) / (steps - 1) / 2 if steps > 1 else abs(low + high) / 2 or 1.0
    return low - margin, high + margin


def _real(call: Call, levels: Tensor, scale: Any, zero_point: Any) -> Tensor:
    """`(levels - zero_point) * scale`, as a `qnn.dequantize` for one scale and whole zero point."""
    levels = call.map(sign_of_bit, levels) if levels.dtype == "bool" else levels
    if levels.dtype != "float32":
        if scale.size == zero_point.size == 1 and zero_point % 1 == 0 and abs(zero_point) < 2**23:
            return dequantized(call, levels, scale, zero_point)
        levels = call.map(lambda q: q.astype("float32"), levels)
    return call.map(operator.mul, call.map(operator.sub, levels, zero_point), scale)


CONVERTERS: dict[str, Converter] = {
    "qonnx.BipolarQuant": bipolar_quant,
    "qonnx.IntQuant": quant,
    "qonnx.MultiThreshold": multi_threshold,
    "qonnx.Quant": quant,
}
