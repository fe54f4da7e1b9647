"""What depthwise products share, whether their data is staged or only padded.

Their channels are independent. So a panel of channels runs down all the rows, and keeps its last
few rows of data in a rolling buffer that stays in the first cache. A product that only gives that
data, the feeder, is computed there too, one row of one panel at a time.
"""

from __future__ import annotations

from collections.abc import Collection

from tenfold.analysis.schedule import Axis, Stage
from tenfold.passes.sched.auto.editor import Editor, Share
from tenfold.passes.sched.auto.survey import Survey
from tenfold.target.cpu import Target

_FEWEST_FED_COLUMNS = 6
"""A shorter row is too small a tile for the feeder."""


def panel_widths(target: Target, channels: int, ring_bytes: int) -> list[int]:
    """The lanes that a panel may have, best first. `ring_bytes` is the buffer of each lane."""
    unit = max(target.vector_bits // 32, 1) if target.vector_bits >= 128 else 1
    widths = [min(unit * vectors, channels) for vectors in (2, 4, 3, 1)]
    spills = {n: n > unit and n * ring_bytes > target.l1_bytes * 3 // 4 for n in widths}
    return sorted(widths, key=lambda n: (spills[n], channels % min(n, unit * (n // unit or 1)) > 0))


def rolls_rows(target: Target) -> bool:
    """A processor without caches keeps less by staging a few pixels at a time."""
    return target.has_os and target.vector_bits >= 128


def feeder_of(survey: Survey, data: Stage, products: Collection[Stage]) -> Stage | None:
    """The one of `products` that only `data` reads, at its own channel and one row for each."""
    accesses = survey.summaries[data].accesses
    sources = {access.tensor.stage for access in accesses}.intersection(products)
    if len(sources) != 1 or (source := sources.pop()) in survey.outputs:
        return None
    if list(survey.summaries[source].readers) != [data] or len(source.axes) != len(data.axes):
        return None
    places = {a.subscripts[:-2] + a.subscripts[-1:] for a in accesses if a.tensor.stage is source}
    own = (*data.axes[:-2], data.axes[-1])
    is_shifted = len(places) == 1 and all(
        (index is not None and (index - axis.var.expr).value is not None) or axis.extent == 1
        for index, axis in zip(places.pop(), own, strict=True)
    )
    return source if is_shifted and survey.extent(source.axes[-2]) >= _FEWEST_FED_COLUMNS else None


def roll_data(
    editor: Editor, data: Stage, site: tuple[Stage, Axis], feeder: Stage | None, lanes: int
) -> None:
    """Computes `data` at the loop over rows, and its feeder for each row of that."""
    editor.compute_at(data, *site)
    editor.roll(data)
    if feeder is not None:
        extents = [*[1] * (len(feeder.axes) - 2), editor.survey.extent(feeder.axes[-2]), lanes]
        editor.shares[feeder] = Share(extents, 0, 0, feeder.axes.copy)
        editor.places[feeder] = data, data.axes[-3]
