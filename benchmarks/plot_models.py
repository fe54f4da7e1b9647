"""Draws the speed of every model against its runtime, from two tables of `python -m benchmarks`.

python -m benchmarks models/ zoo/ --threads 1 > all.txt
python -m benchmarks models/ zoo/ --threads 1 --target x86-64-v3 > avx2.txt
python -m benchmarks.plot_models all.txt avx2.txt docs/model-speed.svg
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.plot import SVG, headed_picture, read_ratios
from tenfold.errors import TenfoldError
from tenfold.files import read_text, write_file
from tenfold.programs.picture import INK

_WIDTH, _LEFT, _RIGHT, _TOP, _PITCH = 760, 290, 56, 70, 15
_SERIES = {"All the CPU's features": "#2f6feb", "Both sides held to AVX2": "#e8871e"}


def draw(ratios: Mapping[str, float], held: Mapping[str, float]) -> str:
    """The axis is logarithmic, and the slowest model comes last."""
    bottom, every = _TOP + _PITCH * len(ratios), [*ratios.values(), *held.values()]
    low, high = min(0.7, *every), max(2, *every)

    def x(ratio: float) -> float:
        return _LEFT + (_WIDTH - _LEFT - _RIGHT) * math.log(ratio / low) / math.log(high / low)

    picture = headed_picture(
        "Speed as a multiple of each model's own runtime", _WIDTH, bottom + 30, 12
    )
    for number, (label, colour) in enumerate(_SERIES.items()):
        picture.add("circle", cx=18 + 190 * number, cy=44, r=4, fill=colour)
        picture.add("text", label, x=28 + 190 * number, y=48)
    for tick in (n for n in (1, 2, 3, 5, 10, 20, 50, 100) if n <= high):
        ink = INK if tick == 1 else "#d8dee4"
        picture.add("line", x1=x(tick), x2=x(tick), y1=_TOP - 8, y2=bottom, stroke=ink)
        picture.add("text", f"{tick}x", x=x(tick), y=bottom + 16, text_anchor="middle")
    for number, name in enumerate(sorted(ratios, key=ratios.__getitem__, reverse=True)):
        y, both = _TOP + _PITCH * number, (ratios[name], held.get(name))
        picture.add("text", name, x=_LEFT - 10, y=y + 4, text_anchor="end")
        for ratio, colour in reversed(list(zip(both, _SERIES.values(), strict=True))):
            if ratio is not None:
                picture.add("circle", cx=x(ratio), cy=y, r=4, fill=colour)
        picture.add("text", f"{both[0]:.2f}", x=x(max(filter(None, both))) + 9, y=y + 4)
    return str(picture)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.plot_models",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("tables", type=Path, nargs=2, help="with all features, and with AVX2")
    parser.add_argument("picture", type=Path, help="the SVG file to write")
    args = parser.parse_args(argv)
    try:
        ratios, held = (read_ratios(read_text(t), "(?:models|zoo)", ".+?") for t in args.tables)
        if not ratios:
            parser.error(f"'{args.tables[0]}' has no timed row of a model")
        write_file(args.picture, SVG, draw(ratios, held))
    except TenfoldError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
