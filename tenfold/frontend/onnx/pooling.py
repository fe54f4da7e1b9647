"""Maximum and average pools, and means."""

from __future__ import annotations

from dataclasses import replace

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.dialects.windows import Window
from tenfold.frontend.nn.pooling import pool
from tenfold.frontend.onnx.call import AUTO_PADS, FLOAT, Call, Converter
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import distinct_axes, sliced
from tenfold.language.te import Tensor


def max_pool(call: Call) -> Tensor:
    call.attributes.ignore("storage_order")  # It is for the indices.
    data, windows = _centred(call, call.input(0, (*FLOAT, *BYTES)))
    overhang = Window.overhang if call.integer("ceil_mode", 0) else None
    return pool(nn.Pooling.MAX, data, dict(enumerate(windows, 2)), call.name, overhang)


def average_pool(call: Call, counts_overhang: bool = False) -> Tensor:
    """With `count_include_pad`, QLinearAveragePool counts the overhang of `ceil_mode` as padding.
    AveragePool does not."""
    data, windows = _centred(call, call.input(0, FLOAT))
    options = {"count_padding": bool(call.integer("count_include_pad", 0))}
    overhang = Window.overhang if call.integer("ceil_mode", 0) else None
    if all(w.taps == w.span == w.size == w.padded_size for w in windows):
        return global_average_pool(call.on(data))
    if overhang and counts_overhang:
        windows, overhang = [replace(w, after=w.after + w.overhang()) for w in windows], None
    by_axis = dict(enumerate(windows, 2))
    return pool(nn.Pooling.AVERAGE, data, by_axis, call.name, overhang, **options)


def _centred(call: Call, data: Tensor) -> tuple[Tensor, list[Window]]:
    """The pool's data and windows. If SAME leaves cells over, the first half is sliced off."""
    is_global, mode = call.node.operator.startswith("Global"), call.choice("auto_pad", AUTO_PADS)
    kernel = call.shape(0)[2:] if is_global else call.integers("kernel_shape") or ()
    windows = call.windows(kernel)
    if any(max(each.before, each.after) >= each.span for each in windows):
        raise damaged("its padding is as wide as its window")
    skipped = ((w.size - w.reach - (mode == "SAME_LOWER")) // 2 for w in windows if "SAME" in mode)
    if slices := {axis: slice(n, None) for axis, n in enumerate(skipped, 2) if n > 0}:
        data = sliced(call, data, slices)
        windows = call.on(data).windows(kernel)
    return data, windows


def global_average_pool(call: Call) -> Tensor:
    data = call.input(0, FLOAT)
    return call.emit(
        nn.ReduceOp, data, kind="mean", axes=tuple(range(2, data.ndim)), keep_axes=True
    )


def reduce_mean(call: Call) -> Tensor:
    data, given = call.input(0, FLOAT), call.listed(1, "axes")
    keep_axes = bool(call.integer("keepdims", 1))
    if call.integer("noop_with_empty_axes", 0) and not given:
        return data
    axes = tuple(sorted(distinct_axes(given or range(data.ndim), data.ndim)))
    return call.emit(nn.ReduceOp, data, kind="mean", axes=axes, keep_axes=keep_axes)


CONVERTERS: dict[str, Converter] = {
    "AveragePool": average_pool,
    "GlobalAveragePool": global_average_pool,
    "GlobalMaxPool": max_pool,
    "MaxPool": max_pool,
    "ReduceMean": reduce_mean,
}
