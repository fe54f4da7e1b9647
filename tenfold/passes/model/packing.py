"""Offsets for buffers, such that two that are alive at once never overlap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Lifetime(NamedTuple):
    """A buffer of `size` bytes that is needed from step `first` to step `last`, inclusive."""

    first: int
    last: int
    size: int


def pack(buffers: Sequence[Lifetime], alignment: int) -> tuple[list[int], int]:
    """An aligned offset for each buffer, and the bytes that they need in all.

    The best packing is NP-hard to find. This keeps the best of a few greedy ones, and stops at one
    that needs no more than is alive at the busiest step.
    """
    sizes = [-(-buffer.size // alignment) * alignment for buffer in buffers]
    neighbours: list[list[int]] = [[] for _ in buffers]
    crowding, alive = [0] * len(buffers), list[int]()
    for new in sorted(range(len(buffers)), key=buffers.__getitem__):
        alive = [old for old in alive if buffers[old].last >= buffers[new].first]
        neighbours[new] += alive
        for old in alive:
            neighbours[old].append(new)
        alive.append(new)
        load = sum(sizes[each] for each in alive)
        for each in alive:
            crowding[each] = max(crowding[each], load)
    peak = max(crowding, default=0)

    orders: list[tuple[Callable[[int], tuple[int, int]], int | None]] = [
        (lambda n: (-sizes[n], buffers[n].first), None),
        (lambda n: (buffers[n].first, -sizes[n]), peak),
        (lambda n: (-crowding[n], -sizes[n]), None),
        (lambda n: (buffers[n].first - buffers[n].last, -sizes[n]), None),
    ]
    packings: list[tuple[int, list[int]]] = []
    for key, ceiling in orders:
        offsets = _place(sorted(range(len(buffers)), key=key), sizes, neighbours, ceiling)
        ends = (offset + buffer.size for offset, buffer in zip(offsets, buffers, strict=True))
        packings.append((max(ends, default=0), offsets))
        if packings[-1][0] <= peak:
            break
    total, offsets = min(packings)
    return offsets, total


def _place(
    order: Sequence[int], sizes: Sequence[int], neighbours: Sequence[list[int]], ceiling: int | None
) -> list[int]:
    """Each buffer takes the lowest gap that holds it.

    With a `ceiling`, one that cannot start at 0 goes against that if it can. A chain then
    alternates between the two ends, which is the best that can be done.
    """
    offsets: dict[int, int] = {}
    for new in order:
        taken = sorted((offsets[n], offsets[n] + sizes[n]) for n in neighbours[new] if n in offsets)
        offset = 0
        for start, end in taken:
            if start - offset >= sizes[new]:
                break
            offset = max(offset, end)
        if offset and ceiling and ceiling - sizes[new] >= max(end for _, end in taken):
            offset = ceiling - sizes[new]
        offsets[new] = offset
    return [offsets[position] for position in range(len(sizes))]
