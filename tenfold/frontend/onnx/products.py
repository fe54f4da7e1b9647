"""Convolutions and matrix products. `nn-fuse-products` finds the integers of quantised ones."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.nn.base import is_float
from tenfold.dialects.nn.products import SPATIAL_LETTERS
from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.dtypes import FLOATS, NUMBERS
from tenfold.frontend.nn.windows import window_options
from tenfold.frontend.onnx.call import Call, Converter, broadcast
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import reshaped, transposed
from tenfold.frontend.onnx.windows import AUTO_PADS, sliding_windows, spatial_sizes, stated_windows
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

_GEMM_OF_ANY_RANK = 29
"""The operator set from which Gemm's first input need not be a matrix."""


def conv(call: Call, dtypes: Sequence[str] = FLOATS) -> Tensor:
    data, kernel = _factors(call, dtypes)
    windows, groups = sliding_windows(call, kernel_taps(call)), call.integer("group", 1)
    outputs, depth = extents(kernel)[:2]
    if groups < 1 or depth * groups != extents(data)[1] or outputs % groups:
        raise misfit(call, groups)
    inputs = [data, kernel, *channel_bias(call, outputs)]
    result = product(call, nn.ConvOp, inputs, groups=groups, **_geometry(windows, "OI"))
    return converted(call, result, data.dtype)


def conv_transpose(call: Call) -> Tensor:
    (data, kernel), groups = _factors(call, FLOATS), call.integer("group", 1)
    windows, (depth, outputs) = _cropping_windows(call), extents(kernel)[:2]
    if groups < 1 or depth != extents(data)[1] or depth % groups:
        raise misfit(call, groups)
    inputs = [data, kernel, *channel_bias(call, outputs * groups)]
    result = product(call, nn.ConvTransposeOp, inputs, groups=groups, **_geometry(windows, "IO"))
    return converted(call, result, data.dtype)


def _cropping_windows(call: Call) -> list[Window]:
    """The windows of a ConvTranspose, whose padding is what it cuts off its whole result.

    As in onnxruntime, an `output_shape` beyond that adds cells at the end, and SAME adds none.
    """
    stated = stated_windows(call, spatial_sizes(call), kernel_taps(call))
    rank, mode = len(stated), call.choice("auto_pad", AUTO_PADS)
    extras, wanted = call.integers("output_padding") or (0,) * rank, call.integers("output_shape")
    if len(extras) != rank or min(extras) < 0 or len(wanted or extras) not in (rank, rank + 2):
        raise damaged(f"its output_padding or output_shape does not fit {rank} axes")
    windows: list[Window] = []
    for n, (window, extra) in enumerate(zip(stated, extras, strict=True)):
        whole = (window.size - 1) * window.stride + window.span + extra
        before, after = window.before, window.after
        if wanted or "SAME" in mode:
            size = wanted[n - rank] if wanted else min(window.size * window.stride, whole)
            before = (max(whole - size, 0) + (mode != "SAME_UPPER")) // 2
            after = whole - size - before
        steps = window.taps, window.stride, window.dilation
        windows.append(Window(whole - before - after, *steps, before, after - extra))
    return windows


def kernel_taps(call: Call) -> tuple[int, ...]:
    """The spatial extents of the second input, which `kernel_shape` may repeat."""
    shape = call.shape(1)
    if len(shape) != len(call.shape(0)):
        raise damaged(f"weights of shape {list(shape)} do not fit {list(call.shape(0))}")
    if (call.integers("kernel_shape") or shape[2:]) != shape[2:]:
        raise damaged(f"its kernel_shape is not that of its weights, {list(shape)}")
    return shape[2:]


def misfit(call: Call, groups: int) -> TenfoldValueError:
    return damaged(
        f"weights of shape {list(call.shape(1))} do not fit {call.shape(0)[1]} channels "
        f"in {groups} groups"
    )


def check_spatial_axes(count: int) -> None:
    if count > len(SPATIAL_LETTERS):
        raise TenfoldValueError(
            f"it has {count} spatial axes, and one to three are supported; "
            "export it as a sum of convolutions with three"
        )


def _geometry(windows: Sequence[Window], channels: str) -> dict[str, Any]:
    check_spatial_axes(len(windows))
    axes = SPATIAL_LETTERS[-len(windows) :]
    return {"data_layout": f"NC{axes}", "kernel_layout": channels + axes, **window_options(windows)}


def gemm(call: Call) -> Tensor:
    lhs, rhs = _factors(call, NUMBERS)
    if rhs.ndim != 2 or (lhs.ndim != 2 and call.file.opset < _GEMM_OF_ANY_RANK):
        raise damaged("its inputs are not both matrices")
    if call.integer("transA", 0) and (rank := lhs.ndim) > 1:
        lhs = transposed(call, lhs, (*range(rank - 2), rank - 1, rank - 2))
    rhs = transposed(call, rhs, (1, 0)) if call.integer("transB", 0) else rhs
    shape, dtype = _product_shape(lhs, rhs), lhs.dtype
    lhs = reshaped(call, lhs, (1, *extents(lhs))) if lhs.ndim == 1 else lhs
    alpha, beta = float(call.real("alpha", 1.0)), float(call.real("beta", 1.0))
    bias = call.optional(2, [dtype])
    if bias is not None and broadcast(extents(bias), shape) != shape:
        raise damaged(f"its bias of shape {list(extents(bias))} does not fit {list(shape)}")
    inputs, terms = [lhs, rhs], [] if bias is None or beta == 0 else [bias]
    if terms and beta == 1 and is_float(dtype) and has_channel_bias(call, terms[0]):
        inputs, terms = inputs + channel_bias(call, shape[-1]), []
    total = product(call, nn.MatmulOp, inputs, alpha=alpha if is_float(dtype) else 1.0)
    if not is_float(dtype) and (alpha != 1 or (terms and beta != 1)):
        total = call.map(lambda x: x.astype("float64") * alpha, total)
    for term in (converted(call, each, total.dtype) for each in terms):
        scaled = term if beta == 1 else call.map(lambda x: x * beta, term)
        total = call.map(operator.add, total, scaled)
    return reshaped(call, converted(call, total, dtype), shape)


def has_channel_bias(call: Call, bias: Tensor) -> bool:
    """Whether a Gemm's bias is a constant for each channel of constant weights, or one for all."""
    is_known = call.input(1) in call.known and bias in call.known
    return is_known and math.prod(extents(bias)[:-1]) == 1


def matmul(call: Call) -> Tensor:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    lhs, rhs = _factors(call, NUMBERS)
    shape = _product_shape(lhs, rhs)
    lhs = reshaped(call, lhs, (1, *extents(lhs))) if lhs.ndim == 1 else lhs
    rhs = reshaped(call, rhs, (*extents(rhs), 1)) if rhs.ndim == 1 else rhs
    total = converted(call, product(call, nn.MatmulOp, [lhs, rhs]), lhs.dtype)
    return reshaped(call, total, shape)


def _product_shape(lhs: Tensor, rhs: Tensor) -> tuple[int, ...]:
    left, right = extents(lhs), extents(rhs)
    if not left or not right or left[-1] != right[-2:][0]:
        raise damaged(f"it cannot multiply the shapes {list(left)} and {list(right)}")
    return (*broadcast(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:])


def _factors(call: Call, dtypes: Sequence[str]) -> tuple[Tensor, Tensor]:
    first = call.input(0, dtypes)
    return first, call.input(1, [first.dtype])


def channel_bias(call: Call, count: int, number: int = 2) -> list[Tensor]:
    """That input, if there is one, with a number for each of `count` channels."""
    if (given := call.optional(number, [call.input(0).dtype])) is None:
        return []
    if (size := math.prod(extents(given))) not in (1, count):
        raise damaged(f"its bias of shape {list(extents(given))} is not {count} numbers")
    bias = reshaped(call, given, [size])
    return [bias if size == count else call.emit(nn.BroadcastOp, bias, shape=(count,))]


def product(call: Call, kind: type[nn.ProductOp], inputs: list[Tensor], **options: Any) -> Tensor:
    """The op, in float32 if its inputs are float16."""
    return call.emit(kind, *(widened(call, each) for each in inputs), **options)


def widened(call: Call, tensor: Tensor) -> Tensor:
    """float16 as float32, in which its sums are made. Any other tensor stays as it is."""
    return converted(call, tensor, "float32") if tensor.dtype == "float16" else tensor


def converted(call: Call, tensor: Tensor, dtype: str) -> Tensor:
    return tensor if tensor.dtype == dtype else call.map(lambda x: x.astype(dtype), tensor)


CONVERTERS: dict[str, Converter] = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Gemm": gemm,
    "MatMul": matmul,
}
LIMITS = dict.fromkeys(("Conv", "ConvTranspose"), "More than three spatial axes")
