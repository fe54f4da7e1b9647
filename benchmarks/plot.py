"""Draws the speed ratios of a benchmark table as an SVG bar chart.

python -m benchmarks bnn/ --threads 1 --target x86-64-v3 > table.txt
python -m benchmarks.plot table.txt docs/bnn-speed.svg --title "AVX2, one thread"
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tenfold.errors import TenfoldError
from tenfold.files import Kind, matching, read_text, write_file
from tenfold.programs.picture import INK, Picture

_TIMES = r"[\d.]+ \w+ \([\d.]+\)"
SVG = Kind("an SVG picture", (".svg",), matching(rb"<svg "))
_WORDS = {"-batch": ", a batch", "-one": ", one image"}
_WIDTH, _LEFT, _RIGHT, _TOP, _PITCH = 640, 170, 60, 44, 28


class Bar(NamedTuple):
    label: str
    ratio: float


def read_ratios(table: str, suite: str, peer: str) -> dict[str, float]:
    """The speed in each timed row whose suite and peer match these patterns."""
    row = rf"^{suite}/(\S+) +\S+ +{_TIMES} +{peer} +{_TIMES} +([\d.]+)x speed"
    return {name: float(ratio) for name, ratio in re.findall(row, table, re.MULTILINE)}


def read_bars(table: str, peer: str) -> list[Bar]:
    """The timed rows that are measured against `peer`."""
    return [
        Bar(re.sub(r"-\w+$", lambda end: _WORDS.get(end[0], end[0]), name), ratio)
        for name, ratio in read_ratios(table, r"\S+", re.escape(peer)).items()
    ]


def headed_picture(title: str, width: int, height: int, font_size: int) -> Picture:
    picture = Picture(title, width, height, font_size)
    picture.add("text", title, x=12, y=24, font_weight="bold")
    return picture


def draw(bars: Sequence[Bar], title: str, peer: str) -> str:
    bottom = _TOP + _PITCH * len(bars)
    unit = (_WIDTH - _LEFT - _RIGHT) / max(1, *(bar.ratio for bar in bars))
    add = (picture := headed_picture(title, _WIDTH, bottom + 30, 13)).add
    for number, (label, ratio) in enumerate(bars):
        y = _TOP + _PITCH * number
        add("text", label, x=_LEFT - 8, y=y + 15, text_anchor="end")
        add("rect", x=_LEFT, y=y, width=ratio * unit, height=20, fill="#2f6feb")
        add("text", f"{ratio:.1f}x", x=_LEFT + ratio * unit + 6, y=y + 15)
    add("line", x1=_LEFT + unit, x2=_LEFT + unit, y1=_TOP - 6, y2=bottom, stroke=INK)
    add("text", f"{peer} = 1", x=_LEFT + unit, y=bottom + 16, text_anchor="middle")
    return str(picture)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.plot",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("table", type=Path, help="what python -m benchmarks printed")
    parser.add_argument("picture", type=Path, help="the SVG file to write")
    parser.add_argument("--peer", default="C popcount", help="draw the rows with this peer")
    parser.add_argument("--title", default="Binarised networks: speed against plain C")
    args = parser.parse_args(argv)
    try:
        if not (bars := read_bars(read_text(args.table), args.peer)):
            parser.error(f"'{args.table}' has no timed row whose peer is '{args.peer}'")
        write_file(args.picture, SVG, draw(bars, args.title, args.peer))
    except TenfoldError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
