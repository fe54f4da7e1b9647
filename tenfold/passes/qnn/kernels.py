"""Products in the blocked forms that the target's instructions want.

Each is three computes. `staged` is the data with its border, in the type that is multiplied. `sums`
runs over whole words of that and of the packed weights. The op's own result reads `sums`. Whatever
the data's zero point adds to a sum is known with the weights, so the sums start without it.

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

from tenfold.analysis.index import IndexExpr, as_index, minimum
from tenfold.analysis.layers import readers_of
from tenfold.analysis.row_windows import is_depthwise
from tenfold.dialects import qnn
from tenfold.dialects.operator import Shaped
from tenfold.dialects.staging import Staging
from tenfold.language.arithmetic import Value
from tenfold.language.dot_intrinsic import PACKINGS, DotIntrinsic
from tenfold.language.te.instructions import value_type
from tenfold.operators.quantised.computes import Formula, Replacement, Slice, known_value
from tenfold.passes.qnn.convolution import Convolution, Weights, fits
from tenfold.passes.sched.auto import Choices
from tenfold.passes.sched.auto.editor import ceil_div
from tenfold.passes.sched.auto.products.depthwise import panel_widths, rolls_rows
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
    lanes = (
        _fed_lanes(conv, out.target)
        or tiles.pick_vectors(choices, f"{key}.registers") * tiles.lanes
    )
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
    staged = conv.op.inputs[0] if conv.is_in_place else out.compute("staged", axes, dot.data, stage)
    shape = (conv.groups, panels, rows.taps, runs, parts * words, lanes, depth)
    stored = _weight_dtype(conv, weights, dot, out.target)
    if weights is None:
        packed = _pack_at_run_time(out, conv, shape, run)
    else:
        padded = _padded(weights.reshape(conv.groups, conv.outputs, -1, run), 1, panels * lanes)
        padded = _padded(padded, 3, parts * words * depth)
        split = padded.reshape(*shape[:2], lanes, *shape[2:5], depth)
        packed = out.constant("packed", np.moveaxis(split, 2, 5).astype(stored))

    excess = _excess(conv, weights, offset)
    starts: list[Value] = []
    if conv.op.result.dtype == "int32" and excess.any():
        grid = _padded(-excess.reshape(conv.groups, -1), 1, panels * lanes).astype(np.int32)
        starts, excess = (
            [out.constant("start", grid.reshape(conv.groups, panels, lanes))],
            0 * excess,
        )

    def slices(f: Formula) -> list[Slice]:
        image, row, column, group, panel, tap_row, tap, word = f.point
        panel, word = panel // parts, panel % parts * words + word
        down = row * rows.stride + tap_row * rows.dilation
        across = column * columns.stride + tap * columns.dilation
        place = [image, down, group, across * inputs + word * depth]
        if conv.is_in_place:
            place = conv.data_index(image, down, across, group * inputs + word * depth)
        return [
            Slice(staged, place, [depth]),
            Slice(packed, [group, panel, tap_row, tap, word, 0, 0], [lanes, depth]),
            *(Slice(start, [group, panel, 0], [lanes]) for start in starts),
        ]

    axes = [*_pixel_axes(conv), ("g", conv.groups), ("panel", panels * parts)]
    intrinsic = DotIntrinsic(lanes, depth, dot.data, stored, bool(starts), dot.narrow_pairs)
    sums = out.tiles("sums", axes, steps, intrinsic, slices)
    _ask_for_nest(sums, conv, dot, key, by_pixel)

    def result(f: Formula) -> Value:
        *pixel, channel = conv.place(f.point)
        group = channel // conv.outputs if conv.groups > 1 else 0
        o = channel % conv.outputs if conv.groups > 1 else channel
        places = ([*pixel, group, o // lanes * parts + n, o % lanes] for n in range(parts))
        return _completed(f, conv, [f.read(sums, place) for place in places], excess)

    out.finish(result)


def _fed_lanes(conv: Convolution, target: Target) -> int | None:
    """If only a depthwise product reads its requantised sums, the width of that one's panels."""
    reader: Any = conv.op
    for _ in range(2):
        readers = readers_of(reader.results[0]) if reader and reader.results else []
        reader = readers[0] if len(readers) == 1 else None
    if not is_depthwise(reader) or not rolls_rows(target) or conv.groups > 1:
        return None
    taps = Shaped.of(reader.inputs[1]).shape[reader.options["kernel_layout"].index("H")]
    # It stages about a word for every two columns.
    lanes = panel_widths(target, conv.outputs, 2 * taps * estimate(conv.columns.outputs))[0]
    return lanes if lanes % (target.vector_bits // 32) == 0 else None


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
    """Writes a depthwise product. A lane is a channel, and a word holds its taps along a row.

    The taps rarely fill their words. So the next outputs of the row read the same words, with
    their weights moved along, and fewer words are staged.
    """
    rows, columns, depth = conv.rows, conv.columns, dot.depth
    packing = PACKINGS.get((dot.data, dot.weights, depth))
    words, hop = ceil_div(columns.taps, depth), depth * columns.dilation
    spare = words * depth - columns.taps if columns.dilation == 1 else 0
    periods = range(1, 2 + spare // columns.stride * (out.target.vector_bits >= 128))
    # Words are staged only for the columns at which one starts.
    pitches = {n: gcd(n * columns.stride, hop * (words > 1)) for n in periods if depth % n == 0}
    period = max(pitches, key=pitches.__getitem__)
    pitch, step = pitches[period], period * columns.stride
    last = (columns.outputs - 1) // period * step + (words - 1) * hop
    held = min(depth, columns.taps + step - columns.stride)
    bytes_as = "int8" if packing is qnn.Packing.S8_S8 else "uint8"
    offset = 0 if conv.data_dtype == "int16" else _offset(conv.data_dtype, bytes_as)
    element: IntegerType = value_type(conv.data_dtype)
    factor = IntegerType(32 // depth) if packing else i16

    def stage(f: Formula) -> Value:
        image, row, slot, channel = f.point

        def tap(n: int) -> Value:
            column = slot * pitch + n * columns.dilation
            index = conv.data_index(image, row, column, channel // conv.outputs)
            margins = columns.margins(column, last + n * columns.dilation + 1)
            return f.either(
                margins,
                lambda: f.read(conv.op.inputs[0], index),
                lambda: f.number(conv.zero_point, element),
            )

        def word(taps: Sequence[Value]) -> Value:
            parts = [f.resize(f.xor(each, abs(offset)), factor, signed=False) for each in taps]
            # The weights of a part that holds no tap are zeros.
            return (
                f.add(qnn.PackOp((parts + parts[-1:] * depth)[:depth])).result
                if packing
                else parts[0]
            )

        return f.either(
            rows.margins(row, rows.reach(rows.outputs)),
            lambda: word([tap(n) for n in range(held)]),
            lambda: word([f.number(conv.zero_point, element)]),
        )

    axes = [("n", conv.batch), ("h", rows.reach(rows.outputs)), ("w", last // pitch + 1)]
    axes.append(("c", as_index(conv.channels)))
    staged = out.compute("staged", axes, "int32" if packing else "int16", stage)
    filled = _padded(weights[..., 0], 2, words * depth)
    moved = np.stack([np.roll(filled, n * columns.stride, 2) for n in range(period)], 1)
    split = np.moveaxis(moved.reshape(-1, period, rows.taps, words, depth), 0, 3)
    elements = np.ascontiguousarray(split, "<i1" if depth == 4 else "<i2")
    packed = out.constant("packed", elements.view("<i4" if packing else "<i2")[..., 0])
    excess = _excess(conv, weights, offset)
    starts = -excess if conv.op.result.dtype == "int32" else 0 * excess

    def total(f: Formula) -> Value:
        image, row, column, channel = f.point

        def term(offsets: Sequence[IndexExpr]) -> Value:
            tap_row, word = offsets
            slot = column // period * (step // pitch) + word * (hop // pitch)
            place = [image, row * rows.stride + tap_row * rows.dilation, slot, channel]
            x = f.read_as(staged, place, i32)
            w = f.read_as(packed, [column % period, tap_row, word, channel], i32)
            return f.add(qnn.DotOp(x, w, packing)).result if packing else f.times(x, w)

        start = f.parameter("start", starts, "int32") if starts.any() else None
        return f.sum([("rh", rows.taps), ("word", words)], term, start)

    def result(f: Formula) -> Value:
        return _completed(f, conv, [f.read(sums, conv.place(f.point))], excess + starts)

    sums = out.compute("sums", [*_pixel_axes(conv), ("c", conv.channels)], "int32", total)
    _ask_for_nest(sums, conv, dot, key, by_pixel=False, period=period)
    out.finish(result)


def _ask_for_nest(
    sums: Value, conv: Convolution, dot: Dot, key: str, by_pixel: bool, period: int = 1
) -> None:
    assert isinstance(sums.owner, Operation)
    window = (conv.rows.span, conv.rows.stride, conv.columns.span, conv.columns.stride)
    ways = (int(by_pixel), int(conv.is_in_place), period)
    Staging(key, dot.name, *window, conv.inputs, *ways).attach(sums.owner)


def _pixel_axes(conv: Convolution) -> list[tuple[str, IndexExpr]]:
    return [("n", conv.batch), ("h", conv.rows.outputs), ("w", conv.columns.outputs)]


def _offset(source: str, stored: str) -> int:
    """What moves bytes of one signedness into the range of the other."""
    return np.iinfo(stored).min - np.iinfo(source).min if stored != "int16" else 0


def _padded(array: NDArray[Any], axis: int, extent: int) -> NDArray[Any]:
    widths = [(0, (extent - size) * (n == axis)) for n, size in enumerate(array.shape)]
    return np.pad(array, widths)


def _excess(conv: Convolution, weights: Weights | None, offset: int) -> NDArray[np.int64]:
    """For each channel, what the staged zero point adds to a sum, less any constant bias."""
    excess = np.zeros(conv.channels, np.int64)
    if weights is not None:
        excess += (conv.zero_point + offset) * weights.sum((1, 2, 3), np.int64)
    for known in map(known_value, conv.op.inputs[2:]):
        excess -= 0 if known is None else known
    return excess


def _completed(
    f: Formula, conv: Convolution, parts: Sequence[Value], excess: NDArray[np.int64]
) -> Value:
    """A sum with a bias that is no constant, and without the excess that it still has."""
    dtype = conv.op.result.dtype
    total = reduce(f.plus, (f.resize(part, value_type(dtype)) for part in parts))
    for bias in conv.op.inputs[2:]:
        if known_value(bias) is None:
            total = f.plus(total, f.read(bias, [f.point[conv.channel_axis]]))
    trailing = [1] * (len(f.point) - 1 - conv.channel_axis)
    return f.less(total, "excess", excess.astype(dtype).reshape(-1, *trailing))
