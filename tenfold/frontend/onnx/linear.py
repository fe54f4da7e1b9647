"""QuantizeLinear and DequantizeLinear. A QuantizeLinear is where a QDQ layer gets its kernel."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold import operators
from tenfold.dialects.model_attributes import Quantization
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.onnx.call import FLOAT, Call, along
from tenfold.frontend.onnx.file import damaged, dtype_named
from tenfold.frontend.onnx.formulas import Numbers, Step
from tenfold.frontend.onnx.values import Activation, Coding, Constant, Grid, Value
from tenfold.frontend.qnn import operators as qnn
from tenfold.language.te import Expr, Tensor, constant, functions
from tenfold.language.te.expr import arithmetic
from tenfold.operators.common import shape_of, stage

ROUNDING = "ONNX"
_FLOAT32 = 1
"""Its number in an attribute that names a type."""


def _parameters(call: Call, axis: int | None) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """The scale and the zero point, made to broadcast."""
    if call.integer("block_size", 0):
        raise TenfoldValueError("it is quantised in blocks; quantise per tensor or per channel")
    shape, scale = call.value(0).shape, call.array(1, "scale", FLOAT)
    zero_point = call.array(2, "zero point") if call.optional(2) else np.array(0)
    if not np.isfinite(scale).all():
        raise damaged("its scale is not finite")
    axis = call.integer("axis", 1) if axis is None else axis
    return along(scale, axis, shape, "scale"), along(zero_point, axis, shape, "zero point")


def _in_lists(call: Call) -> bool:
    return any(each and each.shape for each in (call.optional(1), call.optional(2)))


def dequantize_linear(call: Call, axis: int | None = None) -> Value:
    data = call.value(0, (*BYTES, "int32"))
    call.optional(2, [data.dtype])
    call.attributes.accept("output_dtype", 0, _FLOAT32)
    scale, zero_point = _parameters(call, axis)
    if isinstance(data, Constant):
        call.budget.spend(data.shape)
        return replace(Constant.coded(data.array, scale, zero_point), in_lists=_in_lists(call))
    view, limits = data.view, np.iinfo(data.dtype)
    coding = Coding(view.spread(scale), view.spread(zero_point), limits.min, limits.max)
    return Activation(view, coding, in_lists=_in_lists(call))


def quantize_linear(call: Call) -> Value:
    data, (scale, zero_point) = call.value(0, FLOAT), _parameters(call, None)
    call.attributes.ignore("saturate")  # It is for 8-bit floats.
    call.attributes.accept("precision", 0, _FLOAT32)
    code = call.integer("output_dtype", 0)
    dtype = dtype_named(code or 2, "its output")
    if call.optional(2, [dtype] if code else ()):
        dtype = zero_point.dtype.name
    if dtype not in BYTES and not (dtype == "int32" and isinstance(data, Constant)):
        raise TenfoldValueError(f"it quantises to {dtype}; quantise to int8 or uint8")
    if not scale.all():
        raise damaged("its scale is 0")
    if isinstance(data, Constant):
        call.budget.spend(data.shape)
        return Constant(rounded(data.array, scale, zero_point, dtype))
    if scale.size == zero_point.size == 1:
        grid = Grid(scale.item(), zero_point.item(), dtype, in_lists=_in_lists(call))
        return quantized(data, grid, call.name)
    limits = np.iinfo(dtype)
    level = data.then(_level, scale, zero_point, limits.min, limits.max)
    return Activation(level.mapped(lambda _, x: x.astype(dtype), call.name), origin=data.origin)


def _level(math: Any, x: Any, scale: Any, zero_point: Any, low: Any, high: Any) -> Any:
    """NaN gives `low`, as in onnxruntime."""
    level = math.even(x / scale) + zero_point
    return math.minimum(math.where(level > low, level, low), high)


def rounded(values: Any, scale: Any, zero_point: Any, dtype: str) -> NDArray[Any]:
    """QuantizeLinear of constants."""
    numbers, limits = Numbers("float32"), np.iinfo(dtype)
    step = Step(_level, tuple(map(np.asarray, (scale, zero_point, limits.min, limits.max))))
    levels = np.asarray(step(numbers, numbers.load(values)), np.float64)
    return np.asarray(levels.clip(limits.min, limits.max)).astype(dtype)


def quantized(data: Activation, grid: Grid, name: str) -> Activation:
    """`data` as the file's own bytes."""
    stored = _bytes(data, grid, name)
    view = data.view if stored is data.view.stored else replace(data.view, stored=stored)
    quantization = Quantization(grid.scale, grid.zero_point)
    return Activation(view, origin=data.origin, quantization=quantization)


def _bytes(data: Activation, grid: Grid, name: str) -> Tensor:
    stored, limits = data.view.stored, np.iinfo(grid.dtype)
    low, high = grid.clip or (limits.min, limits.max)
    if data.fused:
        # Rounding is monotonic, so a clamp before it is a clamp after it.
        ends = rounded(data.limits or (-np.inf, np.inf), grid.scale, grid.zero_point, grid.dtype)
        low, high = np.sort(ends).clip(low, high).tolist()
        clip = None if (low, high) == (limits.min, limits.max) else (low, high)
        if (result := data.fused(grid._replace(clip=clip), name)) is not None:
            return result
        low, high = grid.clip or (limits.min, limits.max)
    if data.coding and data.is_uniform and stored.dtype in BYTES:
        codes = np.arange(256) + np.iinfo(stored.dtype).min
        table = rounded(data.at(codes, "float32"), grid.scale, grid.zero_point, grid.dtype)
        table = table.clip(low, high)
        if stored.dtype == grid.dtype and (table == codes.clip(table[0], table[-1])).all():
            return clamped(stored, (int(table[0]), int(table[-1])), name)
        if data.steps:
            entries, first = constant(table, f"{name}.table"), int(codes[0])
            return stage(
                shape_of(stored), lambda *i: entries(stored(*i).astype("int32") - first), name
            )
    real = data.evaluated().view.stored
    result = qnn.quantize(real, grid.scale, grid.zero_point, -1, grid.dtype, ROUNDING, name)
    return clamped(result, grid.clip, name)


def has_kernel(grid: Grid, *operands: Activation) -> bool:
    """Whether onnxruntime has a QLinear operator from `operands` to `grid`.

    It runs the nodes as they are written if the types differ, or if a clamp lies between.
    """
    return grid.clip is None and all(
        each.byte_quantization and each.view.stored.dtype == grid.dtype for each in operands
    )


def has_scalars(*sides: Grid | Value) -> bool:
    """Some QLinear operators take no scale or zero point that is a list, even of one number."""
    return not any(each.in_lists for each in sides)


def nearest(level: Expr, grid: Grid) -> Expr:
    """The byte for a float that already includes the zero point."""
    limits = np.iinfo(grid.dtype)
    low, high = grid.clip or (limits.min, limits.max)
    return arithmetic("min", arithmetic("max", functions.nearbyint(level), low), high).astype(
        grid.dtype
    )


def clamped(tensor: Tensor, clip: tuple[int, int] | None, name: str) -> Tensor:
    limits = np.iinfo(tensor.dtype)
    if clip is None or clip == (limits.min, limits.max):
        return tensor
    return operators.clip(tensor, *clip, name)


def requantized(sums: Tensor, scale: Any, zero_point: int, grid: Grid, name: str) -> Tensor:
    """`scale` is one number, or runs along the last axis."""
    return qnn.requantize(
        sums,
        scale,
        zero_point,
        grid.scale,
        grid.zero_point,
        rounding=ROUNDING,
        out_dtype=grid.dtype,
        clip=grid.clip,
        name=name,
    )
