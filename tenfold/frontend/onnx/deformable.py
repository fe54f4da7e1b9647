"""DeformConv: a convolution whose taps are moved by offsets that are computed at run time."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial, reduce
from itertools import product

import numpy as np

from tenfold.analysis.limits import check_table
from tenfold.dialects import nn
from tenfold.frontend.models import checks
from tenfold.frontend.models.dtypes import FLOATS
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import reshaped, sliced
from tenfold.frontend.onnx.products import (
    channel_bias,
    check_spatial_axes,
    converted,
    kernel_taps,
    misfit,
    widened,
)
from tenfold.frontend.onnx.windows import sliding_windows
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.nodes import Select
from tenfold.language.te.operators import all_of


def deform_conv(call: Call) -> Tensor:
    """Samples the data at each tap of each position, and multiplies that matrix by the kernel."""
    dtype, taps = call.input(0, FLOATS).dtype, kernel_taps(call)
    data, kernel, offsets = (widened(call, call.input(n, [dtype])) for n in range(3))
    check_spatial_axes(len(taps))
    windows, groups = sliding_windows(call, taps), call.integer("group", 1)
    (images, channels, *sizes), (outputs, depth) = extents(data), extents(kernel)[:2]
    if groups < 1 or depth * groups != channels or outputs % groups:
        raise misfit(call, groups)
    fields, rank = call.integer("offset_group", 1), len(sizes)
    positions, cells = [window.positions for window in windows], math.prod(taps)
    for number, count in ((2, rank), (4, 1)):
        shape = (images, fields * cells * count, *positions)
        if fields < 1 or channels % fields or (call.has(number) and call.shape(number) != shape):
            raise damaged(f"its offsets or its mask do not fit {fields} groups of {list(shape)}")
    spots = math.prod(positions)
    checks.checked_size((images, channels, cells, spots), f"{call.name}.samples")
    check_table((cells, spots), "positions")

    offsets = reshaped(call, offsets, (images, fields, cells, rank, spots))
    grid, lines = np.indices((*taps, *positions), sparse=True), (images, fields, 1, cells * spots)
    places: list[Tensor] = []
    for n, window in enumerate(windows):
        regular = grid[n] * window.dilation + grid[rank + n] * window.stride - window.before
        regular = np.broadcast_to(regular, (*taps, *positions)).astype(data.dtype).ravel()
        own = reshaped(call, sliced(call, offsets, {3: slice(n, n + 1)}), lines)
        places.append(call.map(operator.add, own, regular))
    planes = reshaped(call, data, (images, fields, channels // fields, math.prod(sizes)))
    samples = _interpolated(call, planes, sizes, places)
    if (mask := call.optional(4, [dtype])) is not None:
        samples = call.map(operator.mul, samples, reshaped(call, widened(call, mask), lines))

    rows = reshaped(call, kernel, (groups, outputs // groups, depth * cells))
    columns = reshaped(call, samples, (images, groups, depth * cells, spots))
    result = reshaped(call, call.emit(nn.MatmulOp, rows, columns), (images, outputs, *positions))
    for bias in channel_bias(call, outputs, 3):
        along_channels = reshaped(call, widened(call, bias), (outputs, *[1] * rank))
        result = call.map(operator.add, result, along_channels)
    return converted(call, result, dtype)


def _interpolated(
    call: Call, planes: Tensor, sizes: Sequence[int], places: Sequence[Tensor]
) -> Tensor:
    """The flattened images in the last axis of `planes`, which are 0 outside, read linearly at
    `places`. Those are the coordinates along each axis."""

    def cells(corner: Sequence[int], at: Sequence[Expr]) -> tuple[list[Expr], Expr]:
        found = [functions.floor(x) + step for x, step in zip(at, corner, strict=True)]
        tests = [all_of(x >= 0, x < size) for x, size in zip(found, sizes, strict=True)]
        return found, all_of(*tests)

    def index(corner: Sequence[int], *at: Expr) -> Expr:
        found, is_inside = cells(corner, at)
        parts = (x.astype("int64") * math.prod(sizes[n + 1 :]) for n, x in enumerate(found))
        return Select(is_inside, reduce(operator.add, parts), const(0, "int64"))

    def share(corner: Sequence[int], value: Expr, *at: Expr) -> Expr:
        found, is_inside = cells(corner, at)
        weights = (1 - functions.abs(x - cell) for x, cell in zip(at, found, strict=True))
        return Select(is_inside, reduce(operator.mul, weights) * value, const(0, value.dtype))

    shape, terms = (*extents(planes)[:3], extents(places[0])[3]), list[Tensor]()
    for corner in product((0, 1), repeat=len(sizes)):
        indices = call.emit(nn.BroadcastOp, call.map(partial(index, corner), *places), shape=shape)
        values = call.emit(nn.TakeAlongOp, planes, indices, axis=3)
        terms.append(call.map(partial(share, corner), values, *places))
    return call.map(lambda *parts: reduce(operator.add, parts), *terms)


CONVERTERS: dict[str, Converter] = {"DeformConv": deform_conv}
LIMITS = {"DeformConv": "More than three spatial axes"}
