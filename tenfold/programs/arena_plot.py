"""Draws a model's arena: the layers from left to right, and each buffer where it lies."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree import ElementTree

from tenfold.driver.model.description import ArenaBlock
from tenfold.files import Kind, matching
from tenfold.programs.reports import short_names

_ID = "tenfold-arena"
ARENA_PLOT = Kind("a plot of an arena", (".svg",), matching(rb'<svg [^>]*id="%b"' % _ID.encode()))

_LEFT, _TOP, _RIGHT, _HEIGHT, _BELOW = 90, 64, 20, 360, 240
_NARROWEST, _WIDEST, _LEAST_WIDTH = 13, 60, 640
_COLOURS = ("#4e79a7", "#59a14f", "#b07aa1", "#76b7b2", "#edc948", "#9c755f")
_SCRATCH, _PEAK, _INK = "#bab0ac", "#e15759", "#1f2328"


def draw_arena(layers: Sequence[str], blocks: Sequence[ArenaBlock], size: int, title: str) -> str:
    """`layers` name the calls in order. Pointing at a buffer shows its name and its size."""
    step = min(max(_LEAST_WIDTH / max(len(layers), 1), _NARROWEST), _WIDEST)
    width, bottom = _LEFT + max(step * len(layers), _LEAST_WIDTH) + _RIGHT, _TOP + _HEIGHT
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", id=_ID, role="img")
    svg.attrib |= {"viewBox": f"0 0 {width:.0f} {bottom + _BELOW}", "width": f"{width:.0f}"}
    svg.attrib |= {"font-family": "sans-serif", "font-size": "11", "fill": _INK}

    def add(tag: str, text: str = "", note: str = "", **attributes: float | str) -> None:
        spelled = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
            for name, value in attributes.items()
        }
        element = ElementTree.SubElement(svg, tag, spelled)
        element.text = _xml(text)
        if note:
            ElementTree.SubElement(element, "title").text = _xml(note)

    def level(offset: float) -> float:
        return bottom - offset * _HEIGHT / max(size, 1)

    add("title", title)
    add("rect", width="100%", height="100%", fill="white")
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
        add("line", x1=_LEFT - 4, x2=_LEFT, y1=level(offset), y2=level(offset), stroke=_INK)
    add(
        "path",
        d=f"M{_LEFT} {_TOP}V{bottom}H{_LEFT + step * len(layers):.1f}",
        fill="none",
        stroke=_INK,
    )
    for number, (name, whole) in enumerate(zip(names, layers, strict=True)):
        place = f"translate({_LEFT + (number + 0.5) * step + 4:.1f} {bottom + 6}) rotate(-90)"
        note, colour = f"{whole}: {alive[number]:,} bytes alive", _PEAK if number == peak else _INK
        add("text", name, note, transform=place, text_anchor="end", fill=colour)
    return ElementTree.tostring(svg, "unicode") + "\n"


def _xml(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
