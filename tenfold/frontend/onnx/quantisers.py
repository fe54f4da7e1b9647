"""QONNX's BipolarQuant, Quant and MultiThreshold.

On a constant a quantiser is folded, on sums it becomes integer thresholds, and on anything else it
runs in float32 as it is written.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.onnx import formulas, thresholds
from tenfold.frontend.onnx.call import FLOAT, Call, along
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.formulas import Formula, Numbers, Step
from tenfold.frontend.onnx.thresholds import BIPOLAR, TERNARY, Levels
from tenfold.frontend.onnx.values import Activation, Coding, Constant, Value
from tenfold.frontend.onnx.view import MAX_TABLE
from tenfold.language.te import Expr


def _by_magnitude(rounding: Formula) -> Formula:
    return lambda m, x: m.where(x < 0, -rounding(m, -x), rounding(m, x))


_ROUNDINGS: dict[str, Formula] = {
    "ROUND": lambda m, x: m.even(x),
    "HALF_EVEN": lambda m, x: m.even(x),
    "CEIL": lambda m, x: m.ceil(x),
    "FLOOR": lambda m, x: m.floor(x),
    "UP": _by_magnitude(lambda m, x: m.ceil(x)),
    "DOWN": _by_magnitude(lambda m, x: m.floor(x)),
    "HALF_UP": _by_magnitude(lambda m, x: m.floor(x + 0.5)),
    "HALF_DOWN": _by_magnitude(lambda m, x: m.ceil(x - 0.5)),
}


def _sign(m: Any, x: Any) -> Any:
    return m.where(x >= 0, m.load(1), m.load(-1))


def bipolar_quant(call: Call) -> Value:
    scale = call.parameter(1, "scale", call.value(0).shape)
    return _quantised(call, Step(_sign), BIPOLAR, scale, np.zeros((), np.float32))


def quant(call: Call) -> Value:
    shape = call.value(0).shape
    scale, zero_point = call.parameter(1, "scale", shape), call.parameter(2, "zero point", shape)
    widths = np.unique(call.parameter(3, "bit width", shape))
    if len(widths) != 1 or widths[0] not in range(1, 65):
        raise TenfoldValueError(
            f"its bit width is {widths[:8].tolist()}; export one whole number of bits from 1"
        )
    if not scale.all():
        raise damaged("its scale is 0")
    count, narrow = 1 << int(widths[0]), bool(call.integer("narrow", 0))
    rounding = _ROUNDINGS[call.choice("rounding_mode", list(_ROUNDINGS))]
    if not call.integer("signed", 1):
        levels = Levels(0, count - 1 - narrow)
    else:
        levels = BIPOLAR if count == 2 else Levels(narrow - count // 2, count // 2 - 1)
    if not levels.steps:
        raise TenfoldValueError("it has a single level; export it without `narrow`")

    def level(m: Any, x: Any, scale: Any, zero_point: Any) -> Any:
        x = x / scale + zero_point
        if levels.bipolar:
            return _sign(m, x)
        return rounding(m, formulas.clip(m, x, m.load(levels.low), m.load(levels.high)))

    return _quantised(call, Step(level, (scale, zero_point)), levels, scale, zero_point)


def _quantised(
    call: Call, level: Step, levels: Levels, scale: NDArray[Any], zero_point: NDArray[Any]
) -> Value:
    """More than 8 bits stay floats, which suits a bias or a model's output."""
    data, is_wide = call.value(0, FLOAT), levels.steps > 255
    if isinstance(data, Constant):
        call.budget.spend(data.shape)
        integers = np.asarray(level(Numbers("float32"), data.array))
        if np.isnan(integers).any():
            raise damaged("it quantises a constant that is NaN")
        dtype = "float32" if is_wide else "int8" if levels.bipolar else levels.dtype
        return Constant.coded(integers.astype(dtype), scale, zero_point)
    leveled = data.then(level.formula, *level.constants)
    if is_wide:
        return leveled.then(lambda _, q, s, z: (q - z) * s, scale, zero_point)
    below = np.arange(levels.steps).reshape(-1, *[1] * data.view.stored.ndim) + levels.low
    view = thresholds.folded(leveled, levels, lambda q: q > below, (), call.name)
    view = view or leveled.mapped(
        lambda _, q: q > 0 if levels.bipolar else q.astype(levels.dtype), call.name
    )
    coding = Coding(view.spread(scale), view.spread(zero_point), levels.low, levels.high)
    return Activation(view, coding, origin=data.origin)


def multi_threshold(call: Call) -> Value:
    data, rows = call.value(0, FLOAT), call.array(1, "table of thresholds")
    call.attributes.ignore("out_dtype")  # It only describes the results.
    scale, bias = call.real("out_scale", 1.0), call.real("out_bias", 0.0)
    if rows.ndim != 2 or not rows.size or np.isnan(rows).any() or not math.isfinite(scale + bias):
        raise damaged("its thresholds are not a matrix of numbers, or its output is not finite")
    if (steps := rows.shape[1]) > 255:
        raise TenfoldValueError(f"it has {steps} thresholds a channel; quantise to at most 8 bits")
    last = call.choice("data_layout", ("NCHW", "NHWC", "NC", "NCW", "NWC")).endswith("C")
    channels = along(np.arange(len(rows)), -1 if last else 1, data.shape, "table of thresholds")
    rows = np.sort(rows.astype(np.float32), axis=1).T
    if isinstance(data, Constant):
        call.budget.spend(data.shape)
        count = sum((data.array >= row[channels]).astype(np.float32) for row in rows)
        return Constant(np.asarray(count * np.float32(scale) + np.float32(bias)))
    channels = data.view.spread(channels)
    channels = channels.reshape(channels.shape or (1,) * data.view.stored.ndim)
    if channels.size * steps > MAX_TABLE:
        raise TenfoldValueError(f"it needs more than {MAX_TABLE:,} thresholds; use fewer bits")
    table = rows[:, channels]
    if steps == 1 and bias == -scale / 2:
        levels, scale, bias = BIPOLAR, scale / 2, 0
    elif steps == 2 and bias == -scale:
        levels, bias = TERNARY, 0
    else:
        levels = Levels(0, steps)

    def as_written(at: formulas.Expressions, x: Expr) -> Expr:
        return thresholds.level_of(x, table, levels, at)

    view = thresholds.folded(data, levels, lambda x: x >= table, [channels], call.name)
    coding = Coding(np.array(scale), np.array(0), levels.low, levels.high)
    result = Activation(view or data.mapped(as_written, call.name), coding, origin=data.origin)
    return result.then(formulas.add, bias) if bias else result
