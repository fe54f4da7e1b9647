"""Estimates what one tile of a root needs of its producers, and so which to compute there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf, prod
from typing import NamedTuple

from tenfold.analysis.index import Facts
from tenfold.analysis.schedule import Part, Stage
from tenfold.passes.sched.auto.editor import Editor, ceil_div
from tenfold.passes.sched.auto.survey import Summary, bits

Box = Sequence[range]
_MOST_MEMBERS = 12


class Group(NamedTuple):
    """The producers to compute inside a tile, readers first, with the extents of their regions."""

    members: dict[Summary, list[int]]
    tile_bytes: int
    saved_bytes: int
    """The size of the tensors that then never exist as a whole."""


NO_GROUP = Group({}, 0, 0)


def fuse_producers(
    editor: Editor, root: Summary, tile: Sequence[int], fusable: set[Stage], spare_work: float = 0
) -> Group:
    """The producers to compute inside each tile of `root`.

    One joins if all its readers have, and the tiles repeat at most a quarter of its work, or
    `spare_work` instructions in all.
    """
    survey = editor.survey
    extents = [survey.extent(axis) for axis in root.axes]
    tiles = prod(ceil_div(extent, size) for extent, size in zip(extents, tile, strict=True))
    cover = tiles * prod(tile) / max(prod(extents), 1)
    # A tile off the diagonal and away from the edges, where mirrored and transposed reads part.
    first = next((n for n, size in enumerate(tile) if size < extents[n]), None)
    starts = [extents[n] // size // 3 * size if n == first else 0 for n, size in enumerate(tile)]
    boxes: dict[Summary, Box] = {root: [range(a, a + n) for a, n in zip(starts, tile, strict=True)]}

    members: dict[Summary, list[int]] = {}
    tile_bytes = saved = 0
    pending = producers_of(editor, root)
    while pending and len(members) < _MOST_MEMBERS:
        producer = max(pending, key=lambda summary: summary.position)
        pending.remove(producer)
        readers = [survey.summaries[reader] for reader in producer.readers]
        if producer.stage not in fusable or not all(reader in boxes for reader in readers):
            continue
        box = needed_box(editor, producer, {reader: boxes[reader] for reader in readers})
        if box is None or _loses_lanes(editor, producer, box):
            continue
        size = prod(map(len, box))
        # A ragged last tile needs less of a producer, unless every tile needs all of it.
        share = size / survey.count(producer.axes)
        repeats = tiles * (share / cover if share < 1 else 1)
        if repeats <= 1.25 or (repeats - 1) * editor.work(producer) <= spare_work:
            boxes[producer], members[producer] = box, list(map(len, box))
            tile_bytes += sum(size * bits(t.element_type) // 8 for t in producer.stage.tensors)
            saved += sum(map(survey.bytes_of, producer.stage.tensors))
            pending |= producers_of(editor, producer)
    return Group(members, tile_bytes, saved)


def _loses_lanes(editor: Editor, producer: Summary, box: Box) -> bool:
    """Whether the box takes one element of each row, so that its vectors would be gathered."""
    whole = [editor.survey.extent(axis) for axis in producer.axes]
    if len(box) < 2 or len(box[-1]) > 1 or whole[-1] < editor.lanes(32) or producer.reduces:
        return False
    is_dense = any(editor.survey.stride(a, producer.axes[-1]) == 1 for a in producer.accesses)
    return is_dense and any(len(span) > 1 for span in box)


def producers_of(editor: Editor, summary: Summary) -> set[Summary]:
    return {editor.survey.summaries[access.tensor.stage] for access in summary.accesses}


def needed_box(editor: Editor, producer: Summary, readers: Mapping[Summary, Box]) -> Box | None:
    """The box that the readers' boxes read. `None` if it is read ahead of their loops."""
    survey = editor.survey
    shape = survey.shape(producer.stage.tensors[0])
    lows, highs = [inf] * len(shape), [-inf] * len(shape)
    for reader, box in readers.items():
        facts = Facts()
        for axis, span in zip(reader.axes, box, strict=True):
            facts = facts.within(axis.var, span.start, span.stop)
        for axis in reader.stage.reduce_axes:
            facts = facts.within(axis.var, 0, survey.extent(axis))
        for access in reader.accesses:
            if access.tensor.stage is not producer.stage:
                continue
            if access.part is Part.BOUNDS and not reader.has_fixed_bounds:
                return None
            for n, index in enumerate(access.subscripts):
                low, high = (
                    (-inf, inf) if index is None else facts.bounds(survey.with_typical_sizes(index))
                )
                lows[n], highs[n] = min(lows[n], low), max(highs[n], high)
    starts = [int(min(max(low, 0), size - 1)) for low, size in zip(lows, shape, strict=True)]
    stops = [int(max(min(high + 1, size), 1)) for high, size in zip(highs, shape, strict=True)]
    return [range(start, max(stop, start + 1)) for start, stop in zip(starts, stops, strict=True)]
