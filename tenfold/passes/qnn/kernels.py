"""Products in the blocked forms that the target's instructions want.

Each is three computes. `staged` is the data with its border, in the type that is multiplied. `sums`
runs over whole words of that and of the packed weights. The op's own result reads `sums`. Whatever
the data's zero point adds to a sum is known with the weights, and is folded into the bias.

The instructions add in 32 bits. For an int64 result a sum is cut into parts that cannot overflow,
and those are added in 64 bits.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import IntegerType, i16, i32
from xdsl.ir import Operation

from tenfold.analysis.index import IndexExpr, minimum
from tenfold.dialects import qnn
from tenfold.dialects.staging import Staging
from tenfold.language.arithmetic import Value
from tenfold.language.dot_intrinsic import PACKINGS, DotIntrinsic
from tenfold.language.te.instructions import value_type
from tenfold.operators.quantised.computes import Formula, Replacement, Slice, known_value
from tenfold.passes.qnn.convolution import Convolution, Weights, fits
from tenfold.passes.sched.auto import Choices
from tenfold.passes.sched.auto.editor import ceil_div
from tenfold.passes.sched.auto.products.staged import estimate, packed_tiles
from tenfold.target.cpu import Target
from tenfold.target.isa import Dot

_FEW_PIXELS = 16
"""With no more than this, reading the weights costs more than widening them in the loop."""
_SHORT_PIXEL = 16
"""A pixel of fewer channels is too short a vector, so rows of them are staged as one run."""


def matrix_kernel(
    out: Replacement,
    conv: Convolution,
    weights: Weights | None,
    dot: Dot,
    parts: int,
    key: str,
    choices: Choices,
) -> None:
    """Writes a product as a matrix multiplication: each word of data is broadcast to the lanes.

    A staged row is flat. The taps of a kernel row then lie in one run, unless they are dilated, so
    three channels waste little. A run is rounded up to whole words, with weights of zero.
    Each of the `parts` takes an equal stretch of every run, and has panels of its own.
    """
    rows, columns, depth, inputs = conv.rows, conv.columns, dot.depth, conv.inputs
    runs, run = conv.runs
    words = ceil_div(run, depth * parts)
    steps = [("rh", rows.taps), ("rw", runs), ("word", words)]
    width = estimate(columns.outputs)
    tiles = packed_tiles(out.target, dot, width, conv.outputs, rows.taps * runs * words)
    lanes = tiles.pick_vectors(choices, f"{key}.registers") * tiles.lanes
    panels = ceil_div(conv.outputs, lanes)

    length = columns.reach(columns.outputs) * inputs + parts * words * depth - run
    bordered = bool(columns.margins(length, columns.reach(columns.outputs)))
    flat = conv.groups == 1 and conv.channel_axis == len(out.axes) - 1
    by_pixel = not flat or (bordered and inputs >= _SHORT_PIXEL)
    offset = -conv.zero_point if weights is None else _offset(conv.data_dtype, dot.data)
    element: IntegerType = value_type(dot.data)

    def stage(f: Formula) -> Value:
        image, row, group, at = f.point
        index = conv.data_index(image, row, at // inputs, group * inputs + at % inputs)
        margins = rows.margins(row, rows.reach(rows.outputs))
        if by_pixel:
            margins += columns.margins(at // inputs, -(-length // inputs))
        else:
            margins += columns.margins(at, length, inputs)
        return f.either(
            margins,
            lambda: f.plus(f.read_as(conv.op.inputs[0], index, element), offset),
            lambda: f.number(conv.zero_point + offset, element),
        )

    axes = [("n", conv.batch), ("h", rows.reach(rows.outputs)), ("g", conv.groups), ("wc", length)]
    staged = out.compute("staged", axes, dot.data, stage)
    shape = (conv.groups, panels, rows.taps, runs, parts * words, lanes, depth)
    stored = _weight_dtype(conv, weights, dot, out.target)
    if weights is None:
        packed = _pack_at_run_time(out, conv, shape, run)
    else:
        padded = _padded(weights.reshape(conv.groups, conv.outputs, -1, run), 1, panels * lanes)
        padded = _padded(padded, 3, parts * words * depth)
        split = padded.reshape(*shape[:2], lanes, *shape[2:5], depth)
        packed = out.constant("packed", np.moveaxis(split, 2, 5).astype(stored))

    def slices(f: Formula) -> list[Slice]:
        image, row, column, group, panel, tap_row, tap, word = f.point
        panel, word = panel // parts, panel % parts * words + word
        at = (column * columns.stride + tap * columns.dilation) * inputs + word * depth
        return [
            Slice(staged, [image, row * rows.stride + tap_row * rows.dilation, group, at], [depth]),
            Slice(packed, [group, panel, tap_row, tap, word, 0, 0], [lanes, depth]),
        ]

    axes = [*_pixel_axes(conv), ("g", conv.groups), ("panel", panels * parts)]
    sums = out.tiles("sums", axes, steps, DotIntrinsic(lanes, depth, dot.data, stored), slices)
    _ask_for_nest(sums, conv, dot, key, by_pixel)

    def result(f: Formula) -> Value:
        *pixel, channel = conv.place(f.point)
        group = channel // conv.outputs if conv.groups > 1 else 0
        o = channel % conv.outputs if conv.groups > 1 else channel
        places = ([*pixel, group, o // lanes * parts + n, o % lanes] for n in range(parts))
        return _completed(f, conv, [f.read(sums, place) for place in places], weights, offset)

    out.finish(result)


def _weight_dtype(conv: Convolution, weights: Weights | None, dot: Dot, target: Target) -> str:
    """Weights stay bytes, to be widened in the loop, where memory is slow or scarce."""
    pixels = estimate(conv.batch * conv.rows.outputs * conv.columns.outputs)
    pays = pixels <= _FEW_PIXELS or target.vector_bits < 128
    return "int8" if pays and weights is not None and fits(weights, "int8") else dot.weights


def _pack_at_run_time(out: Replacement, conv: Convolution, shape: Sequence[int], run: int) -> Value:
    lanes, depth = shape[-2:]

    def pack(f: Formula) -> Value:
        group, panel, tap_row, tap, word, lane, k = f.point
        # The surplus channels are never used, so they may repeat the last.
        o, at = minimum(panel * lanes + lane, conv.outputs - 1), word * depth + k
        place = (group * conv.outputs + o, tap_row, tap + at // conv.inputs, at % conv.inputs)
        margins = [run - 1 - at] if shape[4] * depth > run else []
        return f.either(margins, lambda: conv.weight(f, "int16", *place), lambda: f.number(0, i16))

    names = ("g", "panel", "rh", "rw", "word", "lane", "k")
    return out.compute("packed", list(zip(names, shape, strict=True)), "int16", pack)


def depthwise_kernel(
    out: Replacement, conv: Convolution, weights: Weights, dot: Dot, key: str
) -> None:
    """Writes a depthwise product. A lane is a channel, and a word holds its taps along a row."""
    rows, columns, depth = conv.rows, conv.columns, dot.depth
    packing = PACKINGS.get((dot.data, dot.weights, depth))
    words = ceil_div(columns.taps, depth)
    hop = depth * columns.dilation
    # Words are staged only for the columns at which one starts.
    pitch = gcd(columns.stride, hop * (words > 1))
    last = (columns.outputs - 1) * columns.stride + (words - 1) * hop
    held = min(depth, columns.taps)
    bytes_as = "int8" if packing is qnn.Packing.S8_S8 else "uint8"
    is_wide, bits = conv.data_dtype == "int16", 32 // depth
    offset = 0 if is_wide else _offset(conv.data_dtype, bytes_as)
    word_dtype = "int32" if packing else "int16"

    def stage(f: Formula) -> Value:
        image, row, slot, channel = f.point
        word: IntegerType = value_type(word_dtype)
        element: IntegerType = value_type(conv.data_dtype)
        border = conv.zero_point % 2**element.bitwidth

        def tap(n: int) -> Value:
            column = slot * pitch + n * columns.dilation
            index = conv.data_index(image, row, column, channel // conv.outputs)
            margins = columns.margins(column, last + n * columns.dilation + 1)
            value = f.either(
                margins, lambda: f.read(conv.op.inputs[0], index), lambda: f.number(border, element)
            )
            return f.shl(f.resize(value, word, signed=False), n * bits)

        ones = sum(1 << n * bits for n in range(held))
        taps = f.either(
            rows.margins(row, rows.reach(rows.outputs)),
            lambda: reduce(f.plus, map(tap, range(held))),
            lambda: f.number(border * ones, word),
        )
        return f.xor(taps, abs(offset) * ones)

    axes = [("n", conv.batch), ("h", rows.reach(rows.outputs)), ("w", last // pitch + 1)]
    staged = out.compute("staged", [*axes, ("c", conv.channels)], word_dtype, stage)
    split = _padded(weights[..., 0], 2, words * depth).reshape(-1, rows.taps, words, depth)
    elements = np.ascontiguousarray(np.moveaxis(split, 0, 2), "<i1" if depth == 4 else "<i2")
    packed = out.constant("packed", elements.view("<i4" if packing else "<i2")[..., 0])

    def total(f: Formula) -> Value:
        image, row, column, channel = f.point

        def term(offsets: Sequence[IndexExpr]) -> Value:
            tap_row, word = offsets
            slot = column * (columns.stride // pitch) + word * (hop // pitch)
            place = [image, row * rows.stride + tap_row * rows.dilation, slot, channel]
            x, w = f.read_as(staged, place, i32), f.read_as(packed, [tap_row, word, channel], i32)
            return f.add(qnn.DotOp(x, w, packing)).result if packing else f.times(x, w)

        return f.sum([("rh", rows.taps), ("word", words)], term)

    def result(f: Formula) -> Value:
        return _completed(f, conv, [f.read(sums, conv.place(f.point))], weights, offset)

    sums = out.compute("sums", [*_pixel_axes(conv), ("c", conv.channels)], "int32", total)
    _ask_for_nest(sums, conv, dot, key, by_pixel=False)
    out.finish(result)


def _ask_for_nest(sums: Value, conv: Convolution, dot: Dot, key: str, by_pixel: bool) -> None:
    assert isinstance(sums.owner, Operation)
    window = (conv.rows.span, conv.rows.stride, conv.columns.span, conv.columns.stride)
    Staging(key, dot.name, *window, conv.inputs, int(by_pixel)).attach(sums.owner)


def _pixel_axes(conv: Convolution) -> list[tuple[str, IndexExpr]]:
    return [("n", conv.batch), ("h", conv.rows.outputs), ("w", conv.columns.outputs)]


def _offset(source: str, stored: str) -> int:
    """What moves bytes of one signedness into the range of the other."""
    return np.iinfo(stored).min - np.iinfo(source).min if stored != "int16" else 0


def _padded(array: NDArray[Any], axis: int, extent: int) -> NDArray[Any]:
    widths = [(0, (extent - size) * (n == axis)) for n, size in enumerate(array.shape)]
    return np.pad(array, widths)


def _completed(
    f: Formula, conv: Convolution, parts: Sequence[Value], weights: Weights | None, offset: int
) -> Value:
    """A sum with its bias, and without what the staged zero point added to it."""
    dtype = conv.op.result.dtype
    total = reduce(f.plus, (f.resize(part, value_type(dtype)) for part in parts))
    excess = np.zeros(conv.channels, np.int64)
    if weights is not None:
        excess += (conv.zero_point + offset) * weights.sum((1, 2, 3), np.int64)
    for bias in conv.op.inputs[2:]:
        if (known := known_value(bias)) is None:
            total = f.plus(total, f.read(bias, [f.point[conv.channel_axis]]))
        else:
            excess -= known
    trailing = [1] * (len(f.point) - 1 - conv.channel_axis)
    return f.less(total, "excess", excess.astype(dtype).reshape(-1, *trailing))
