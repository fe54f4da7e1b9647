"""Arithmetic and activation functions. With constants they only add a step to a recipe."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tenfold import operators
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks
from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.onnx import folding, formulas, linear
from tenfold.frontend.onnx.call import FLOAT, Call, along, broadcast
from tenfold.frontend.onnx.file import damaged, dtype_named
from tenfold.frontend.onnx.formulas import Formula, Numbers, Step
from tenfold.frontend.onnx.movement import common_axes
from tenfold.frontend.onnx.values import Activation, Coding, Constant, Grid, Value
from tenfold.frontend.onnx.view import Axes, View
from tenfold.frontend.qnn import operators as qnn
from tenfold.language.te import Expr, Tensor
from tenfold.operators.common import shape_of, stage


class Arithmetic(NamedTuple):
    formula: Formula
    kernel: qnn.Binary | None = None
    """For two dequantised operands and a quantised result."""


def _divide(_: Any, x: Any, y: Any) -> Any:
    if isinstance(x, np.ndarray) and x.dtype.kind in "iu":
        return (x - np.fmod(x, y)) // y
    return x / y


ADD = Arithmetic(formulas.add, qnn.add)
SUB = Arithmetic(lambda _, x, y: x - y, qnn.subtract)
MUL = Arithmetic(lambda _, x, y: x * y, qnn.mul)
DIV = Arithmetic(_divide)


def binary(kind: Arithmetic, call: Call) -> Value:
    lhs = call.value(0)
    rhs = call.value(1, [lhs.dtype])
    if isinstance(lhs, Constant) and isinstance(rhs, Constant):
        folded = folding.elementwise(call, lambda x, y: kind.formula(None, x, y), 2)
        if kind in (MUL, DIV) and lhs.codes and lhs.shape == folded.shape:  # Rescaled weights.
            scale = np.asarray(kind.formula(None, lhs.codes.scale, rhs.array))
            return replace(folded, codes=lhs.codes._replace(scale=scale))
        return folded
    shape = checks.checked_shape(broadcast(lhs.shape, rhs.shape), call.name)
    sides = [call.activation(number, FLOAT) for number in (0, 1)]
    if isinstance(rhs, Constant) and math.prod(lhs.shape) == math.prod(shape):
        result = _ranked(sides[0], shape).then(kind.formula, rhs.array)
    elif isinstance(lhs, Constant) and math.prod(rhs.shape) == math.prod(shape):
        result = _ranked(sides[1], shape).then(
            lambda m, x, y: kind.formula(m, y, x), lhs.array, monotonic=kind is not DIV
        )
    else:
        result = _between(kind.formula, [_ranked(each, shape) for each in sides], call.name)
    if not (kind.kernel and all(side.byte_quantization for side in sides) and result.view.is_whole):
        return result
    kernel, axes = kind.kernel, result.view.axes
    operands = [_ranked(side, shape) for side in sides]
    if kind is ADD and _comes_second(operands[0].shape, shape, axes):
        operands.reverse()

    def fused(grid: Grid, name: str) -> Tensor | None:
        if not (linear.has_kernel(grid, *operands) and linear.has_scalars(grid, lhs, rhs)):
            return None
        a, b = (side.view.arranged(axes) for side in operands)
        grids: list[Any] = [*(side.byte_quantization for side in operands), grid]
        parameters: list[Any] = [n for at in grids for n in (at.scale, at.zero_point)]
        return kernel(a, b, *parameters, rounding=linear.ROUNDING, name=name)

    return replace(result, fused=fused, origin=call.node.operator)


def _comes_second(lhs: Axes, shape: Axes, axes: Axes) -> bool:
    """QLinearAdd swaps its sides if the left one is repeated along the last long axis in memory.

    Between convolutions onnxruntime stores images channels last, as we do.
    """
    sizes = [lhs[axis] for axis in axes if shape[axis] > 1]
    return not sizes or sizes[-1] == 1


def _ranked(data: Activation, shape: tuple[int, ...]) -> Activation:
    """With the rank of `shape`, by leading axes of size 1."""
    return replace(
        data, view=data.view.reshaped((1,) * (len(shape) - len(data.shape)) + data.shape)
    )


def _between(formula: Formula, sides: list[Activation], name: str) -> Activation:
    axes = common_axes([side.view for side in sides])
    tensors = [side.evaluated().view.arranged(axes) for side in sides]
    return Activation(View.of(_paired(partial(formula, None), tensors, name), axes))


def _paired(element: Callable[[Expr, Expr], Expr], tensors: list[Tensor], name: str) -> Tensor:
    """Of two tensors of one rank, which broadcast."""

    def read(tensor: Tensor, index: tuple[Expr, ...]) -> Expr:
        return tensor(*(at if n > 1 else 0 for at, n in zip(index, shape_of(tensor), strict=True)))

    shape = broadcast(*map(shape_of, tensors))
    return stage(shape, lambda *i: element(*(read(each, i) for each in tensors)), name)


def _step(call: Call, formula: Formula, *constants: Any, monotonic: bool = True) -> Value:
    data = call.value(0, FLOAT)
    if isinstance(data, Activation):
        return data.then(formula, *constants, monotonic=monotonic)
    call.budget.spend(data.shape)
    return Constant(np.asarray(Step(formula, constants)(Numbers("float32"), data.array)))


def relu(call: Call) -> Value:
    return _clipped(call, 0, math.inf)


def clip(call: Call) -> Value:
    """A bound that is NaN clips nothing. A `min` above `max` makes every result `max`."""
    widest = float(np.finfo(np.float32).max) if call.value(0).dtype == "float32" else math.inf
    low, high = call.scalar(1, "min", -widest), call.scalar(2, "max", widest)
    low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
    return _clipped(call, min(low, high), high)


def _clipped(call: Call, low: float, high: float) -> Value:
    data = call.value(0)
    if isinstance(data, Constant):
        ends = (
            None if end == whole else end for end, whole in ((low, -math.inf), (high, math.inf))
        )
        return folding.elementwise(call, partial(_clipped_constant, *ends), 1)
    if data.dtype != "float32":
        stored = call.activation(0, (*BYTES, "int32")).view.stored
        return data.moved(replace(data.view, stored=operators.clip(stored, low, high, call.name)))
    result = data.then(formulas.clip, low, high)
    least, most = (min(max(end, low), high) for end in data.limits or (-math.inf, math.inf))
    return replace(result, fused=data.fused, limits=(least, most))


def _clipped_constant(low: float | None, high: float | None, x: Any) -> Any:
    """Integers never pass through floats, which would round the large ones."""
    x = x if low is None else np.maximum(x, np.array(low, x.dtype))
    return x if high is None else np.minimum(x, np.array(high, x.dtype))


def _leaky(m: Any, x: Any, slope: Any) -> Any:
    return m.where(x >= 0, x, x * slope)


def leaky_relu(call: Call) -> Value:
    slope = call.real("alpha", 0.01)
    return _step(call, _leaky, slope, monotonic=slope >= 0)


def prelu(call: Call) -> Value:
    slope = call.parameter(1, "slope", call.value(0).shape)
    return _step(call, _leaky, slope, monotonic=bool((slope >= 0).all()))


def sigmoid(call: Call) -> Value:
    return _step(call, lambda m, x: m.sigmoid(x))


def tanh(call: Call) -> Value:
    return _step(call, lambda m, x: m.tanh(x))


def _ramp(m: Any, x: Any, slope: Any, offset: Any) -> Any:
    return formulas.clip(m, slope * x + offset, 0, 1)


def hard_sigmoid(call: Call) -> Value:
    return _step(call, _ramp, call.real("alpha", 0.2), call.real("beta", 0.5))


def hard_swish(call: Call) -> Value:
    return _step(call, lambda m, x, *ramp: x * _ramp(m, x, *ramp), 1 / 6, 0.5, monotonic=False)


def _normalized(m: Any, x: Any, gamma: Any, beta: Any, mean: Any, variance: Any, eps: Any) -> Any:
    return gamma * (x - mean) / m.sqrt(variance + eps) + beta


def batch_normalization(call: Call) -> Value:
    # Without `spatial` the statistics have the shape of a sample, and must still fit below.
    call.attributes.ignore("momentum", "is_test", "spatial")
    if call.integer("training_mode", 0) or any(call.node.outputs[1:]):
        raise TenfoldValueError("it is in training mode; export the model for inference")
    roles = enumerate(("scale", "bias", "mean", "variance"), 1)
    shape, epsilon = call.value(0).shape, call.real("epsilon", float(np.float32(1e-5)))
    tables = [along(call.array(number, role, FLOAT), 1, shape, role) for number, role in roles]
    if not all(np.isfinite(each).all() for each in tables) or (tables[3] + epsilon <= 0).any():
        raise damaged("its statistics are not finite, or a variance is not positive")
    return _step(call, _normalized, *tables, epsilon)


def cast(call: Call) -> Value:
    data, dtype = call.value(0), dtype_named(call.integer("to"), "its output")
    call.attributes.ignore("saturate", "round_mode")  # They are for 8-bit floats.
    if dtype == data.dtype:
        return data
    if isinstance(data, Constant):
        return folding.elementwise(call, lambda x: x.astype(dtype), 1)
    if dtype == "float32" and data.dtype in (*BYTES, "int32"):
        limits = np.iinfo(data.dtype)
        return Activation(data.view, Coding.identity(limits.min, limits.max), origin=data.origin)
    view = data.evaluated().view
    return Activation(replace(view, stored=operators.cast(view.stored, dtype, call.name)))
