"""Maximum and average pools, channels last."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold import operators
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks, layout
from tenfold.frontend.models.checks import BYTES, MAX_TERMS
from tenfold.frontend.models.windows import Window
from tenfold.frontend.onnx import bits, linear
from tenfold.frontend.onnx.call import AUTO_PADS, FLOAT, Call
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import distinct_axes, sliced
from tenfold.frontend.onnx.values import Activation, Coding, Grid
from tenfold.frontend.onnx.view import MAX_TABLE, View
from tenfold.language.te import Expr, Tensor, const, reduction
from tenfold.operators.common import ordered_sum, shape_of, stage

_NCHW = (0, 3, 1, 2)
_MOST_UNROLLED_TERMS = 64
"""A window of up to this many floats is added without a loop."""


def _windows(call: Call, shape: Sequence[int]) -> tuple[Sequence[Window], Sequence[Window]]:
    """As the file pads them, and with the overhang of `ceil_mode` as more padding."""
    is_global = call.node.operator.startswith("Global")
    given = call.windows(shape, shape[2:] if is_global else call.integers("kernel_shape") or ())
    if any(max(each.before, each.after) >= each.span for each in given):
        raise damaged("its padding is as wide as its window")
    reaching = list(map(_rounded_up, given)) if call.integer("ceil_mode", 0) else given
    spanned = [each.before + each.size + each.after for each in reaching]
    checks.checked_shape((*shape[:2], *spanned), f"{call.name}.padded")
    return given, reaching


def _centred(call: Call, data: Activation) -> Activation:
    """Where SAME needs less than no padding, a pool skips half of the spare cells in front."""
    mode = call.choice("auto_pad", AUTO_PADS)
    windows = _windows(call, data.shape)[0][4 - len(data.shape) :] if "SAME" in mode else ()
    spare = [w.size - (w.positions - 1) * w.stride - w.span for w in windows]
    skipped = [(cells - (mode == "SAME_LOWER")) // 2 for cells in spare]
    slices = {axis: slice(cells, None) for axis, cells in enumerate(skipped, 2) if cells > 0}
    return call.on(sliced(data, slices, f"{call.name}.centred")).activation(0) if slices else data


def _rounded_up(window: Window) -> Window:
    """A last window that would start beyond the input is left out."""
    room = window.before + window.size + window.after - window.span
    last = min(-(-room // window.stride), (window.before + window.size - 1) // window.stride)
    return replace(window, after=window.after + max(0, last * window.stride - room))


def _pooled(images: Tensor, rank: int) -> View:
    batch, height, width, channels = shape_of(images)
    return View(images, _NCHW, (batch, channels, *(height, width)[4 - rank :]))


def _keeps_order(data: Activation) -> bool:
    """Whether a larger stored number is never a smaller value, by one recipe for a channel."""
    if not data.is_uniform:
        on_channels = all(math.prod(each.shape[:-1]) == 1 for each in data.constants)
        if not (on_channels and data.view.images is data.view.stored):
            return False
    if data.coding is None or not all(step.monotonic for step in data.steps):
        return False
    return bool((data.at(data.coding.low) <= data.at(data.coding.high)).all())


def max_pool(call: Call) -> Activation:
    call.attributes.ignore("storage_order")  # It is for the indices.
    data = _centred(call, call.activation(0, (*FLOAT, *BYTES)))
    _, (rows, columns) = _windows(call, data.shape)
    if not _keeps_order(data):
        data = data.evaluated()
    images, rank = data.view.images, len(data.shape)
    tiles = all(
        w == Window(w.size, rows.kernel, rows.kernel) and w.positions for w in (rows, columns)
    )
    ternary = data.coding and data.coding.low >= -1 and data.coding.high <= 1
    if tiles and ternary and images.dtype in ("bool", "int8"):
        return data.moved(_pooled(bits.max_pool(images, rows.kernel, call.name), rank))
    greatest = operators.max_pool2d(
        data.without_bits().view.images,
        (rows.kernel, columns.kernel),
        (rows.stride, columns.stride),
        (rows.dilation, columns.dilation),
        (rows.before, columns.before, rows.after, columns.after),
        "NHWC",
        name=call.name,
    )
    return data.moved(_pooled(greatest, rank))


def _counts(given: Window, reaching: Window, with_padding: bool) -> NDArray[np.int64]:
    """The cells that count at each position, of those in `given` and its padding."""
    low, high = (-given.before, given.size + given.after) if with_padding else (0, given.size)
    starts = np.arange(reaching.positions) * given.stride - given.before
    first, stop = (-((starts - end) // given.dilation) for end in (low, high))
    return np.maximum(stop.clip(0, given.kernel) - first.clip(0, given.kernel), 1)


def average_pool(call: Call, counts_overhang: bool = False) -> Activation:
    """onnxruntime averages dequantised floats, and adds the zero point before it rounds.

    With `count_include_pad`, QLinearAveragePool counts the overhang of `ceil_mode` as padding.
    AveragePool does not, so it then runs as it is written, and so does a dilated one.
    """
    data = _centred(call, call.activation(0, FLOAT))
    with_padding = bool(call.integer("count_include_pad", 0))
    given, (rows, columns) = _windows(call, data.shape)
    if all(w.kernel == w.size == w.span and not w.before + w.after for w in (rows, columns)):
        return global_average_pool(call.on(data))
    if rows.positions * columns.positions > MAX_TABLE:
        raise TenfoldValueError(f"it has more than {MAX_TABLE:,} positions; pool a smaller image")
    images = data.evaluated().view.images
    before, after = (0, rows.before, columns.before, 0), (0, rows.after, columns.after, 0)
    if any(before + after):
        images = layout.pad(images, before, after, const(0, "float32"), f"{call.name}.padded")

    def total(n: Expr, y: Expr, x: Expr, c: Expr) -> Any:
        def cell(dy: Any, dx: Any) -> Expr:
            row, column = y * rows.stride + dy * rows.dilation, x * columns.stride
            return images(n, row, column + dx * columns.dilation, c)

        if rows.kernel * columns.kernel <= _MOST_UNROLLED_TERMS:
            taps = product(range(rows.kernel), range(columns.kernel))
            return reduce(operator.add, (cell(*tap) for tap in taps))
        axes = [reduction.reduce_axis((0, w.kernel), n) for w, n in ((rows, "dy"), (columns, "dx"))]
        return ordered_sum(cell(*axes), axes)

    shape = (data.shape[0], rows.positions, columns.positions, data.shape[1])
    view = _pooled(stage(shape, total, f"{call.name}.sum"), len(data.shape))
    counted = (rows, columns) if counts_overhang else given
    counts = [_counts(*each, with_padding) for each in zip(counted, (rows, columns), strict=True)]
    mean = Activation(view).then(lambda _, x, n: x / n, np.outer(*counts).reshape(view.shape[2:]))
    if (with_padding and tuple(counted) != (rows, columns)) or rows.dilation * columns.dilation > 1:
        return mean

    def fused(grid: Grid, name: str) -> Tensor | None:
        if not (linear.has_kernel(grid, data) and linear.has_scalars(grid, data)):
            return None
        return mean.mapped(
            lambda _, x: linear.nearest(x / grid.scale + grid.zero_point, grid), name
        ).stored

    return replace(mean, fused=fused)


def global_average_pool(call: Call) -> Activation:
    data = call.activation(0, FLOAT)
    return _mean(data, range(2, len(data.shape)), True, call.name)


def reduce_mean(call: Call) -> Activation:
    data, given = call.activation(0, FLOAT), call.listed(1, "axes")
    keeps_rank = bool(call.integer("keepdims", 1))
    if call.integer("noop_with_empty_axes", 0) and not given:
        return data
    axes = distinct_axes(given or range(len(data.shape)), len(data.shape))
    return _mean(data, axes, keeps_rank, call.name)


def _mean(data: Activation, axes: Sequence[int], keeps_rank: bool, name: str) -> Activation:
    """Bytes are summed exactly, as integers, and floats in float64."""
    data, count = data.without_bits(), math.prod(data.shape[axis] for axis in axes)
    given = data.byte_quantization
    if given is None or count > MAX_TERMS or abs(given.zero_point) > 255:
        data, given = data.evaluated(), None
    order, tensor = data.view.axes, data.view.arranged(data.view.axes)
    terms = {axis: reduction.reduce_axis((0, data.shape[axis]), f"k{axis}") for axis in axes}

    def element(*index: Expr) -> Any:
        term = tensor(*(terms.get(axis, at) for axis, at in zip(order, index, strict=True)))
        term = term.astype("int32") - given.zero_point if given else term.astype("float64")
        add = reduction.sum if given else ordered_sum
        return add(term, [terms[n] for n in order if n in terms]) if terms else term

    sums = stage([1 if n in terms else data.shape[n] for n in order], element, f"{name}.sum")
    view = View.of(sums, order)
    if not keeps_rank:
        view = view.reshaped([size for n, size in enumerate(data.shape) if n not in terms])
    if given is None or data.coding is None:
        return Activation(view).then(lambda _, x, n: x / n, count)
    bound = count * max(abs(end - given.zero_point) for end in (data.coding.low, data.coding.high))

    def fused(grid: Grid, name: str) -> Tensor:
        wider = grid._replace(scale=float(np.float32(grid.scale) * np.float32(count)))
        return linear.requantized(sums, given.scale, 0, wider, name)

    coding = Coding(np.array(given.scale), np.array(0), -bound, bound)
    return replace(Activation(view, coding).then(lambda _, x, n: x / n, count), fused=fused)
