"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.

With constant parameters along at most one axis the first two are `qnn` ops, which the graph passes
fuse. With any others they are the same formulas as element-wise ops.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import UnitAttr

from tenfold.analysis.constants import compact
from tenfold.analysis.ranges import Range
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import IN_LISTS, UNGROUPED
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.dtypes import FLOAT, FLOATS
from tenfold.frontend.onnx.call import Call, Converter, along
from tenfold.frontend.onnx.file import damaged, dtype_named
from tenfold.frontend.onnx.movement import reshaped
from tenfold.frontend.onnx.packed import PACKED
from tenfold.frontend.onnx.products import converted
from tenfold.frontend.onnx.qdq_groups import is_ungrouped
from tenfold.frontend.qnn.dynamic import Dynamic, quantize_unsigned
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, functions
from tenfold.operators.formula import clamped
from tenfold.operators.levels import centred

_LEVELS = (*BYTES, "int16", "uint16")
_UINT8 = 2
"""Its number in an attribute that names a type."""


class _Grid(NamedTuple):
    """A scale and perhaps a zero point, as the file gives them, and how they meet the data."""

    parameters: list[Tensor]
    axis: int
    block: int

    @staticmethod
    def of(call: Call, axis: int | None, dtypes: Sequence[str]) -> _Grid:
        scale, zero_point = call.input(1, dtypes), call.optional(2)
        axis = call.integer("axis", 1) if axis is None else axis
        given = [scale] if zero_point is None else [scale, zero_point]
        return _Grid(given, axis, call.integer("block_size", 0))

    def constants(self, call: Call, shape: Sequence[int]) -> list[NDArray[Any]] | None:
        """Both parameters as arrays that broadcast to the data, if a `qnn` op can hold them."""
        if self.block or not all(each in call.known for each in self.parameters):
            return None
        scale, *zero = (call.known[x].reshape(self._shape(x, shape)) for x in self.parameters)
        scale = scale.astype(np.float32)
        return [scale, *(zero or [np.array(0)])] if np.isfinite(scale).all() else None

    def map(self, call: Call, formula: Callable[..., Expr], data: Tensor) -> Tensor:
        """`formula` of each element, its scale, and its zero point if there is one."""
        shape = extents(data)
        if self.block:
            return _by_blocks(call, formula, data, self)
        return call.map(
            formula, data, *(reshaped(call, x, self._shape(x, shape)) for x in self.parameters)
        )

    def _shape(self, parameter: Tensor, shape: Sequence[int]) -> tuple[int, ...]:
        return along(extents(parameter), self.axis, shape, "scale or zero point")


def _by_blocks(call: Call, formula: Callable[..., Expr], data: Tensor, grid: _Grid) -> Tensor:
    """Each block gets an axis of its own, so no parameter is repeated. A short one is padded."""
    shape = extents(data)
    if grid.block < 0 or not -len(shape) <= grid.axis < len(shape):
        raise damaged(f"it has blocks of {grid.block} along axis {grid.axis} of {list(shape)}")
    axis = grid.axis % len(shape)
    block = min(grid.block, max(shape[axis], 1))
    count, excess = -(-shape[axis] // block), -shape[axis] % block

    def having(*sizes: int) -> tuple[int, ...]:
        return (*shape[:axis], *sizes, *shape[axis + 1 :])

    if any(extents(each) != having(count) for each in grid.parameters):
        raise damaged(f"its scale or zero point is not of shape {list(having(count))}")
    if excess:
        after = tuple(excess * (n == axis) for n in range(len(shape)))
        fill = np.zeros((), data.dtype)
        data = call.emit(nn.PadOp, data, fill, before=(0,) * len(shape), after=after)
    parameters = (reshaped(call, each, having(count, 1)) for each in grid.parameters)
    blocks = call.map(formula, reshaped(call, data, having(count, block)), *parameters)
    result = reshaped(call, blocks, having(count * block))
    if not excess:
        return result
    return call.emit(
        nn.SliceOp, result, axes=(axis,), starts=(0,), steps=(1,), counts=(shape[axis],)
    )


def dequantize_linear(call: Call, axis: int | None = None) -> Tensor:
    data, grid = call.input(0, (*_LEVELS, "int32")), _Grid.of(call, axis, FLOATS)
    call.optional(2, [data.dtype])
    code = call.integer("output_dtype", 0)
    dtype = dtype_named(code, "its output") if code else call.input(1).dtype
    if arrays := grid.constants(call, extents(data)):
        real = _noting_lists(call, dequantized(call, data, *map(compact, arrays)))
    else:
        real = grid.map(call, _real, data)
    return converted(call, real, dtype)


def _real(level: Expr, scale: Expr, zero_point: Expr | None = None) -> Expr:
    return centred(level, zero_point).astype("float32") * scale.astype("float32")


def dequantize_blocks(
    call: Call, data: Tensor, parameters: list[Tensor], axis: int, block: int
) -> Tensor:
    """As float32. The parameters are a scale and perhaps a zero point, which may be a float."""

    def real(level: Expr, scale: Expr, *zero: Expr) -> Expr:
        steps = level.astype("float32")
        return (steps - zero[0].astype("float32") if zero else steps) * scale.astype("float32")

    return _Grid(parameters, axis, block).map(call, real, data)


def quantize_linear(call: Call) -> Tensor:
    """As in onnxruntime, the division is in float32 unless `precision` asks for another type."""
    data, grid = call.input(0, (*FLOATS, "int32")), _Grid.of(call, None, (*FLOATS, "int32"))
    call.attributes.ignore("saturate")  # It is for 8-bit floats.
    precision = dtype_named(call.integer("precision", 0) or 1, "its precision")
    dtype, bits = _stored_type(call)
    if precision not in FLOATS or dtype not in (*_LEVELS, *["int32"] * (data in call.known)):
        raise TenfoldValueError(
            f"it quantises to {dtype}, dividing in {precision}; quantise floats to 16 bits or fewer"
        )
    arrays = grid.constants(call, extents(data))
    if arrays and arrays[0].all() and precision == "float32" and not bits:
        real, (scale, zero_point) = converted(call, data, precision), arrays
        result = _noting_lists(call, quantized(call, real, scale, zero_point, dtype))
        if is_ungrouped(call.file.graph, call.node):
            call.annotated(result, UNGROUPED, UnitAttr())
        return result

    def level(x: Expr, scale: Expr, *zero: Expr) -> Expr:
        steps = functions.nearbyint(x.astype(precision) / scale.astype(precision))
        return saturated(steps.astype("float32"), zero[0] if zero else None, dtype, bits)

    result = grid.map(call, level, data)
    if bits:
        call.packed[result] = bits
    return result


def saturated(steps: Expr, zero: Expr | None, dtype: str, bits: int | None = None) -> Expr:
    """Whole float32 steps from the zero point, as a level. NaN gives the least one."""
    level = steps if zero is None else steps + zero.astype("float32")
    low, high = (end >> 8 - bits if bits else end for end in Range.of(dtype))
    return clamped(level, low, high).astype(dtype)


def _stored_type(call: Call) -> tuple[str, int | None]:
    """The dtype of a QuantizeLinear's result, and its bits if those are fewer than 8."""
    code, zero_point = call.integer("output_dtype", 0), call.optional(2)
    stated = PACKED.get(code) or (dtype_named(code or _UINT8, "its output"), None)
    if zero_point is None:
        return stated
    if (found := (zero_point.dtype, call.packed.get(zero_point))) != stated and code:
        raise damaged("its output_dtype is not the type of its zero point")
    return found


def dynamic_quantize_linear(call: Call) -> Dynamic:
    return quantize_unsigned(call.input(0, FLOAT), call.name)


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


def _noting_lists(call: Call, result: Tensor) -> Tensor:
    in_lists = any(call.has(number) and call.shape(number) for number in (1, 2))
    return call.annotated(result, IN_LISTS, UnitAttr()) if in_lists else result


CONVERTERS: dict[str, Converter] = {
    "DequantizeLinear": dequantize_linear,
    "DynamicQuantizeLinear": dynamic_quantize_linear,
    "QuantizeLinear": quantize_linear,
    "com.microsoft.DequantizeLinear": dequantize_linear,
    "com.microsoft.QuantizeLinear": quantize_linear,
}

LIMITS = dict.fromkeys(
    ("DequantizeLinear", "QuantizeLinear"),
    "floats of 8 bits or fewer; 4-bit and 2-bit integers as the model's inputs or outputs",
)
