"""MaxUnpool and Col2Im, which put the elements of windows back into an image."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenfold.analysis.limits import check_table
from tenfold.dialects import nn
from tenfold.frontend.models import checks
from tenfold.frontend.models.dtypes import FLOATS, NUMBERS
from tenfold.frontend.nn.movement import zeros
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import reshaped, sliced
from tenfold.frontend.onnx.products import converted, widened
from tenfold.frontend.onnx.windows import spatial_sizes, stated_windows
from tenfold.language.te import Tensor


def max_unpool(call: Call) -> Tensor:
    """The indices count through the whole result. Of equal ones the last wins."""
    data, indices = call.input(0, FLOATS), call.input(1, ["int64"])
    windows = stated_windows(call, spatial_sizes(call), call.integers("kernel_shape") or ())
    sizes = ((w.size - 1) * w.stride + w.span - w.before - w.after for w in windows)
    shape = call.listed(2, "output_shape") or (*call.shape(0)[:2], *sizes)
    if call.shape(1) != call.shape(0) or len(shape) != data.ndim or min(shape) < 0:
        raise damaged(f"its indices or its output of {list(shape)} do not fit its input")
    cells = math.prod(checks.checked_size(shape, call.name))
    flat = (reshaped(call, each, [math.prod(call.shape(0))]) for each in (indices, data))
    start = zeros((cells,), data.dtype, call.name)
    return reshaped(call, call.emit(nn.ScatterAlongOp, start, *flat, axis=0), shape)


def col2im(call: Call) -> Tensor:
    """Each cell adds up the blocks that cover it, tap by tap."""
    data = call.input(0, NUMBERS)
    image, block = (call.listed(n, name) or () for n, name in ((1, "image"), (2, "block")))
    windows = stated_windows(call, image, block)
    positions, cells = [window.positions for window in windows], math.prod(block)
    if data.ndim != 3 or not image or min(*image, *positions) < 1:
        raise damaged(f"it cannot put {list(call.shape(0))} into an image of {list(image)}")
    images, rows, blocks = call.shape(0)
    if rows % cells or blocks != math.prod(positions):
        raise damaged(f"{list(call.shape(0))} are not the blocks of an image of {list(image)}")
    planes, padded = images * rows // cells, [window.padded_size for window in windows]
    checks.checked_size((planes, *padded), f"{call.name}.padded")
    check_table([sum((*block, *positions))], "positions")

    # Each axis has a small table of its own, which broadcasts to all taps and positions.
    rank, terms = len(windows), list[Any]()
    grid = np.indices((*block, *positions), np.int64, sparse=True)
    for n, window in enumerate(windows):
        cell = grid[n] * window.dilation + grid[rank + n] * window.stride
        terms.append(cell * math.prod(padded[n + 1 :]))
    places = reshaped(call, call.map(lambda *x: sum(x[1:], x[0]), *terms), (1, cells * blocks))
    updates = reshaped(call, widened(call, data), (planes, cells * blocks))
    start = zeros((planes, math.prod(padded)), updates.dtype, call.name)
    sums = call.emit(nn.ScatterAlongOp, start, places, updates, axis=1, reduction="add")
    inside = {n: slice(w.before, w.before + w.size) for n, w in enumerate(windows, 2)}
    result = sliced(call, reshaped(call, sums, (images, rows // cells, *padded)), inside)
    return converted(call, result, data.dtype)


CONVERTERS: dict[str, Converter] = {"Col2Im": col2im, "MaxUnpool": max_unpool}
