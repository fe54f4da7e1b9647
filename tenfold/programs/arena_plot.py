"""Draws a model's arena: the layers from left to right, and each buffer where it lies."""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.driver.model.description import ArenaBlock
from tenfold.files import Kind, matching
from tenfold.programs.picture import INK, Picture
from tenfold.programs.reports import short_names

_ID = "tenfold-arena"
ARENA_PLOT = Kind("a plot of an arena", (".svg",), matching(rb'<svg [^>]*id="%b"' % _ID.encode()))

_LEFT, _TOP, _RIGHT, _HEIGHT, _BELOW = 90, 64, 20, 360, 240
_NARROWEST, _WIDEST, _LEAST_WIDTH = 13, 60, 640
_COLOURS = ("#4e79a7", "#59a14f", "#b07aa1", "#76b7b2", "#edc948", "#9c755f")
_SCRATCH, _PEAK = "#bab0ac", "#e15759"


def draw_arena(layers: Sequence[str], blocks: Sequence[ArenaBlock], size: int, title: str) -> str:
    """`layers` name the calls in order. Pointing at a buffer shows its name and its size."""
    step = min(max(_LEAST_WIDTH / max(len(layers), 1), _NARROWEST), _WIDEST)
    width, bottom = _LEFT + max(step * len(layers), _LEAST_WIDTH) + _RIGHT, _TOP + _HEIGHT
    add = (picture := Picture(title, width, bottom + _BELOW, 11, id=_ID)).add

    def level(offset: float) -> float:
        return bottom - offset * _HEIGHT / max(size, 1)

    add("text", title, x=12, y=22, font_size="14", font_weight="bold")
    alive = [sum(b.size for b in blocks if b.first <= n <= b.last) for n in range(len(layers))]
    names, peak = short_names(layers, 32), alive.index(max(alive)) if any(alive) else None
    summary = f"{size:,} bytes. No tensor passes from one layer to another."
    if peak is not None:
        summary = f"{size:,} bytes. The peak, {alive[peak]:,} bytes, is at {names[peak]}."
        add(
            "rect",
            x=_LEFT + peak * step,
            y=_TOP,
            width=step,
            height=_HEIGHT,
            fill=_PEAK,
            opacity="0.18",
        )
    add("text", summary, x=12, y=42, font_size="12")
    for number, block in enumerate(blocks):
        add(
            "rect",
            note=f"{block.name}: {block.size:,} bytes at {block.offset:,}",
            x=_LEFT + block.first * step + 1,
            y=level(block.offset + block.size),
            width=(block.last + 1 - block.first) * step - 2,
            height=max(level(0) - level(block.size), 0.5),
            fill=_SCRATCH if block.first == block.last else _COLOURS[number % len(_COLOURS)],
            stroke="white",
            stroke_width="0.5",
        )
    for offset in sorted({size * quarter // 4 for quarter in range(5)}):
        add("text", f"{offset:,}", x=_LEFT - 8, y=level(offset) + 4, text_anchor="end")
        add("line", x1=_LEFT - 4, x2=_LEFT, y1=level(offset), y2=level(offset), stroke=INK)
    add(
        "path",
        d=f"M{_LEFT} {_TOP}V{bottom}H{_LEFT + step * len(layers):.1f}",
        fill="none",
        stroke=INK,
    )
    for number, (name, whole) in enumerate(zip(names, layers, strict=True)):
        place = f"translate({_LEFT + (number + 0.5) * step + 4:.1f} {bottom + 6}) rotate(-90)"
        note, colour = f"{whole}: {alive[number]:,} bytes alive", _PEAK if number == peak else INK
        add("text", name, note, transform=place, text_anchor="end", fill=colour)
    return str(picture)
