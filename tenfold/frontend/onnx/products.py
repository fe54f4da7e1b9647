"""Conv, Gemm and MatMul, on floats. `nn-fuse-products` finds their integers."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.frontend.models import checks
from tenfold.frontend.nn.windows import window_options
from tenfold.frontend.onnx.call import FLOAT, Call, Converter, broadcast
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import reshaped, transposed
from tenfold.language.operation import extents
from tenfold.language.te import Tensor


def conv(call: Call) -> Tensor:
    data, kernel = call.input(0, FLOAT), call.constant(1, "kernel", FLOAT)
    shape = extents(kernel)
    windows, groups = call.windows(shape[2:]), call.integer("group", 1)
    if (call.integers("kernel_shape") or shape[2:]) != shape[2:]:
        raise damaged(f"its kernel_shape is not that of its weights, {list(shape)}")
    if groups < 1 or shape[1] * groups != extents(data)[1] or shape[0] % groups:
        raise damaged(
            f"weights of shape {list(shape)} do not fit {extents(data)[1]} channels "
            f"in {groups} groups"
        )
    axes = "HW"[-len(windows) :]
    options = {"data_layout": f"NC{axes}", "kernel_layout": f"OI{axes}", **window_options(windows)}
    inputs = [data, kernel, *_channel_bias(call, shape[0])]
    return _product(call, nn.ConvOp, inputs, groups=groups, **options)


def gemm(call: Call) -> Tensor:
    if any(call.input(number, FLOAT).ndim != 2 for number in (0, 1)):
        raise damaged("its inputs are not both matrices")
    lhs, rhs = (
        transposed(call, call.input(number), (1, 0) if call.integer(flag, 0) else (0, 1))
        for number, flag in enumerate(("transA", "transB"))
    )
    shape = _product_shape(lhs, rhs)
    alpha, beta = float(call.real("alpha", 1.0)), float(call.real("beta", 1.0))
    if not call.has(2):
        return _product(call, nn.MatmulOp, [lhs, rhs], alpha=alpha)
    bias = call.constant(2, "bias", FLOAT)
    if broadcast(extents(bias), shape) != shape:
        raise damaged(f"its bias of shape {list(extents(bias))} does not fit {list(shape)}")
    if beta == 1 and has_channel_bias(call, bias):
        return _product(call, nn.MatmulOp, [lhs, rhs, *_channel_bias(call, shape[1])], alpha=alpha)
    bias = bias if beta == 1 else call.map(lambda x: x * beta, bias)
    return call.map(operator.add, _product(call, nn.MatmulOp, [lhs, rhs], alpha=alpha), bias)


def has_channel_bias(call: Call, bias: Tensor) -> bool:
    """Whether a Gemm's bias is one for each channel of constant weights, or one for all."""
    return call.input(1) in call.known and math.prod(extents(bias)[:-1]) == 1


def matmul(call: Call) -> Tensor:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    lhs, rhs = call.input(0, FLOAT), call.input(1, FLOAT)
    shape = _product_shape(lhs, rhs)
    lhs = reshaped(call, lhs, (1, *extents(lhs))) if lhs.ndim == 1 else lhs
    rhs = reshaped(call, rhs, (*extents(rhs), 1)) if rhs.ndim == 1 else rhs
    return reshaped(call, _product(call, nn.MatmulOp, [lhs, rhs]), shape)


def _product_shape(lhs: Tensor, rhs: Tensor) -> tuple[int, ...]:
    left, right = extents(lhs), extents(rhs)
    if not left or not right or left[-1] != right[-2:][0]:
        raise damaged(f"it cannot multiply the shapes {list(left)} and {list(right)}")
    return (*broadcast(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:])


def _channel_bias(call: Call, count: int) -> list[Tensor]:
    """The third input, if there is one, with a number for each of `count` channels."""
    if not call.has(2):
        return []
    array = call.array(2, "bias", FLOAT)
    if array.size not in (1, count) or not np.isfinite(array).all():
        raise damaged(f"its bias of shape {list(array.shape)} is not {count} finite numbers")
    bias = reshaped(call, call.input(2), [array.size])
    return [bias if array.size == count else call.emit(nn.BroadcastOp, bias, shape=(count,))]


def _product(call: Call, kind: type[nn.ProductOp], inputs: list[Tensor], **options: Any) -> Tensor:
    for role, factor in zip(("data", "weights"), inputs, strict=False):
        checks.checked_shape(extents(factor), role)
    return call.emit(kind, *inputs, **options)


CONVERTERS: dict[str, Converter] = {
    "Conv": conv,
    "Gemm": gemm,
    "MatMul": matmul,
}
