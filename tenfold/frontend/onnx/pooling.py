"""Pools, and local response normalisation, which is one along the channels."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tenfold.analysis.limits import check_table
from tenfold.dialects import nn, qnn
from tenfold.dialects.nn.base import BYTES
from tenfold.dialects.windows import Window
from tenfold.frontend.models import checks
from tenfold.frontend.models.dtypes import FLOATS
from tenfold.frontend.nn.pooling import local_response_norm, pool
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import reshaped, sliced
from tenfold.frontend.onnx.products import converted, widened
from tenfold.frontend.onnx.windows import AUTO_PADS, sliding_windows
from tenfold.language.operation import OperatorCall, extents
from tenfold.language.te import Tensor, functions


def max_pool(call: Call) -> list[Tensor | None]:
    data, windows = _centred(call, call.input(0, (*FLOATS, *BYTES)))
    by_columns, pooled = call.integer("storage_order", 0), _pool(call, "max", data, windows)
    if not call.wants(1):
        return [pooled, None]
    return [pooled, _positions_of_maxima(call, data, windows, extents(pooled), bool(by_columns))]


def _positions_of_maxima(
    call: Call, data: Tensor, windows: Sequence[Window], shape: Sequence[int], by_columns: bool
) -> Tensor:
    """Where in the flattened input each window's first greatest element is.

    `by_columns` makes the first spatial axis run fastest within a channel.
    """
    rank, whole, taps = len(windows), call.shape(0)[2:], [window.taps for window in windows]
    check_table(checks.checked_shape((*shape[2:], *taps), f"{call.name}.windows"), "positions")
    check_table(shape[:2], "channels")
    grid = np.indices((*shape[2:], *taps), sparse=True)
    cells: list[Any] = []
    for window, position, tap in zip(windows, grid[:rank], grid[rank:], strict=True):
        # A tap on the padding reads the nearest one on the data again, which changes no winner.
        start, step = position * window.stride - window.before, window.dilation
        inside = np.clip(tap, -(start // step), (window.size - 1 - start) // step)
        cells.append((start + inside * step).clip(0, window.size - 1))
    own = np.ravel_multi_index(cells, extents(data)[2:]).reshape(-1, math.prod(taps))
    skipped = [cell + size - w.size for cell, size, w in zip(cells, whole, windows, strict=True)]
    named = np.ravel_multi_index(skipped, whole, order="F" if by_columns else "C").ravel()

    planes = math.prod(shape[:2])
    lines = reshaped(call, data, (planes, math.prod(extents(data)[2:])))
    winners = call.emit(nn.TopKOp, call.emit(nn.GatherOp, lines, own, axis=1), axis=2)
    firsts = np.arange(len(own), dtype=np.int64)[:, None] * math.prod(taps)
    places = call.emit(nn.GatherOp, named, call.map(operator.add, winners, firsts), axis=0)
    starts = np.arange(planes, dtype=np.int64)[:, None, None] * math.prod(whole)
    return reshaped(call, call.map(operator.add, places, starts), shape)


def average_pool(call: Call, counts_overhang: bool = False) -> Tensor:
    """The mean of each window.

    With `count_include_pad`, QLinearAveragePool counts the overhang of `ceil_mode` as padding.
    So does a dilated AveragePool, as ONNX's own tests demand. Any other does not, as in PyTorch and
    onnxruntime. Quantised data under one window gets the kernel of a global pool.
    """
    data, windows = _centred(call, call.input(0, FLOATS))
    count_padding, has_overhang = call.integer("count_include_pad", 0), call.integer("ceil_mode", 0)
    is_whole = all(w.taps == w.span == w.size == w.padded_size for w in windows)
    if is_whole and (call.file.is_qonnx or _is_dequantised(data)):
        return global_average_pool(call.on(data))
    is_dilated = any(window.span > window.taps for window in windows)
    if has_overhang and (counts_overhang or (is_dilated and count_padding)):
        call, windows = call.only(), [replace(w, after=w.after + w.overhang()) for w in windows]
    return _pool(call, "average", data, windows, count_padding=bool(count_padding))


def _is_dequantised(data: Tensor) -> bool:
    op = data.op
    while isinstance(op, OperatorCall) and op.kind.only_selects(op.options):
        op = op.inputs[0].op
    return isinstance(op, OperatorCall) and op.kind is qnn.DequantizeOp


def lp_pool(call: Call, is_global: bool = False) -> Tensor:
    data, order = call.input(0, FLOATS), call.real("p", 2)
    if order <= 0:
        raise damaged(f"its p is {order}, which is not positive")
    powers = call.map(lambda x: functions.power(functions.abs(x), order), widened(call, data))
    sums = (
        _global(call, "sum", powers) if is_global else _pool(call, "sum", *_centred(call, powers))
    )
    return converted(call, call.map(lambda x: functions.power(x, 1 / order), sums), data.dtype)


def _pool(call: Call, kind: str, data: Tensor, windows: Sequence[Window], **options: Any) -> Tensor:
    overhang = Window.overhang if call.integer("ceil_mode", 0) else None
    return pool(nn.Pooling(kind), data, dict(enumerate(windows, 2)), call.name, overhang, **options)


def _centred(call: Call, data: Tensor) -> tuple[Tensor, list[Window]]:
    """The pool's data and windows. If SAME leaves cells over, the first half is sliced off."""
    is_global, mode = call.node.operator.startswith("Global"), call.choice("auto_pad", AUTO_PADS)
    kernel = call.shape(0)[2:] if is_global else call.integers("kernel_shape") or ()
    windows = sliding_windows(call, kernel)
    skipped = ((w.size - w.reach - (mode == "SAME_LOWER")) // 2 for w in windows if "SAME" in mode)
    if slices := {axis: slice(n, None) for axis, n in enumerate(skipped, 2) if n > 0}:
        data = sliced(call, data, slices)
        windows = sliding_windows(call.on(data), kernel)
    return data, windows


def global_average_pool(call: Call) -> Tensor:
    return _global(call, "mean", call.input(0, FLOATS))


def _global(call: Call, kind: str, data: Tensor) -> Tensor:
    return call.emit(nn.ReduceOp, data, kind=kind, axes=tuple(range(2, data.ndim)), keep_axes=True)


def local_response_normalization(call: Call) -> Tensor:
    given, size = call.input(0, FLOATS), call.integer("size")
    alpha, beta, bias = call.real("alpha", 1e-4), call.real("beta", 0.75), call.real("bias", 1.0)
    if given.ndim < 2 or size < 1:
        raise damaged(f"it cannot take {size} channels of the shape {list(extents(given))}")
    data = widened(call, given)
    window = checks.checked_window(Window(extents(data)[1], size, 1, 1, (size - 1) // 2, size // 2))
    result = local_response_norm(data, 1, window, bias, alpha / size, beta, call.name)
    return converted(call, result, given.dtype)


CONVERTERS: dict[str, Converter] = {
    "AveragePool": average_pool,
    "GlobalAveragePool": global_average_pool,
    "GlobalLpPool": partial(lp_pool, is_global=True),
    "GlobalMaxPool": max_pool,
    "LRN": local_response_normalization,
    "LpPool": lp_pool,
    "MaxPool": max_pool,
}
