"""Writes the loops of a product. From the outside in, they are

    batches, then blocks of rows          a block's operands fit the cache
      panels of columns                   a panel is as wide as a tile
        tiles of rows
          the terms, then the tile        the sums, in registers
          the tile                        the epilogue

In a tile the rows are unrolled, and the columns are vector lanes. Each sum takes its terms in the
same order whatever the sizes, so no choice here changes a float result.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tenfold.analysis.schedule import Axis, Stage
from tenfold.analysis.schedule.axes import AxisKind
from tenfold.analysis.schedule.zeros import SKIP_ZEROS
from tenfold.passes.sched.auto.editor import Editor
from tenfold.passes.sched.auto.survey import bits


class Product(NamedTuple):
    """A reduction and the role of each axis of its result, by position."""

    sums: Stage
    root: Stage
    """The last stage of its epilogue, or else `sums`."""
    batches: Sequence[int]
    """The axes that no vector operand is shared across."""
    rows: Sequence[int]
    """The axes that share them. A tile spans the last."""
    column: int
    tile_axes: tuple[int | None, int]
    """The row and the column of a tile among the axes of `sums`, which may have another layout."""

    taps: Sequence[int] = ()
    """If one operand is spread out with zeros, the reduction axes that decide which terms are."""
    period: int = 1
    """How far apart the rows of a tile are, so that the same terms are zeros for all of them."""

    @property
    def is_turned(self) -> bool:
        """Whether the columns are not the axis along which the result is stored."""
        return bool(self.rows) and self.column < self.rows[-1] and self.tile_axes[1] >= 0

    def terms(self, sums: Stage) -> list[Axis]:
        """The reduction axes of the stage, in the order of the loops."""
        axes = sums.reduce_axes
        return [axes[n] for n in sorted(range(len(axes)), key=lambda n: n not in self.taps)]

    def inside(self, outside: int) -> Product:
        """Without so many leading axes, over which a stream loops."""
        batches, rows = ([n for n in axes if n >= outside] for axes in (self.batches, self.rows))
        tile_axes = self.tile_axes if rows or not self.rows else (None, self.tile_axes[1])
        period = self.period if rows else 1
        return self._replace(batches=batches, rows=rows, tile_axes=tile_axes, period=period)


@dataclass(frozen=True)
class Nest:
    """All that was decided about the loops of a product."""

    product: Product
    rows: int
    width: int
    """The size of a tile."""
    blocks: Mapping[int, int]
    """The size of a block, along each axis of rows that is cut."""
    threads: slice
    """The loops over batches, blocks and panels that become one parallel loop."""
    unrolled_terms: int = 0
    """How many of the last reduction loops are written out."""
    repeats: int = 1
    """If none is, the terms that each step of the last one takes."""
    stretch: int | None = None
    """How much of the first reduction axis all tiles of a block take before they go on."""
    group: int | None = None
    """The columns of a group, if no panel may span two."""
    span: int | None = None
    """How many rows have their sums finished before any goes on, if that is more than a tile."""


class Sites(NamedTuple):
    """The places in a nest at which operands can be computed."""

    sums: Stage
    block: Axis | None
    """The root's loop around all panels, if it has one."""
    panel: tuple[Stage, Axis]
    """The loop around the tiles that share a panel, or a stretch of it."""
    row: tuple[Stage, Axis]
    """The loop around one row of those tiles."""


def build_nest(editor: Editor, nest: Nest) -> Sites:
    product, root = nest.product, nest.product.root
    sums = editor.cache_write(root) if root is product.sums else product.sums
    axes = editor.share(root).enter()
    loops = [axes[n] for n in product.batches]
    for n, size in nest.blocks.items():
        block, axes[n] = editor.split(root, axes[n], size)
        loops.append(block)
    blocks, lane = len(loops), axes[product.column]
    for size in filter(None, (nest.group, nest.width)):
        panel, lane = editor.split(root, lane, size)
        loops.append(panel)
    rows, in_tile = [axes[n] for n in product.rows], list[Axis]()
    if rows and nest.stretch is None:
        rows[-1], *in_tile = editor.split(root, rows[-1], nest.span or nest.rows)
    if product.is_turned:  # It is stored in squares, which are transposed in registers.
        side = editor.lanes(bits(root.tensors[0].element_type))
        across, column = editor.split(root, lane, side)
        down, lane = editor.split(root, in_tile[0], side)
        in_tile = [across, down, column]
    editor.reorder(root, [*loops, *rows, *in_tile, lane])
    loops[nest.threads] = editor.parallel(root, loops[nest.threads])
    editor.unroll(root, *in_tile[-1:] if product.is_turned or not nest.span else ())
    editor.vectorize(root, lane)
    editor.compute_at(sums, root, rows[-1] if in_tile else loops[-1])
    stretches = _accumulate(editor, nest, sums)
    panel = (root, loops[-1]) if stretches is None else (sums, stretches)
    return Sites(
        sums, loops[blocks - 1] if blocks else None, panel, (root, [*loops, *rows[:-1]][-1])
    )


def _accumulate(editor: Editor, nest: Nest, sums: Stage) -> Axis | None:
    """Puts the terms outside the tile. Returns the loop over stretches, if there is one."""
    product, axes = nest.product, list(sums.axes)
    row, column = product.tile_axes
    if product.is_turned:
        *axes, lane = editor.transform_layout(
            sums, lambda i: [*i[:column], *i[column + 1 :], i[column]]
        )
        axes.insert(column, lane)
    rows, lane = [] if row is None else [axes[row]], axes[column]
    terms, outer, stretches = product.terms(sums), list[Axis](), None
    if nest.stretch is not None:
        stretches, terms[0] = editor.split(sums, terms[0], nest.stretch)
        outer.append(stretches)
    if nest.stretch is not None or nest.span is not None:
        tiles, rows[0] = editor.split(sums, rows[0], nest.rows * product.period)
        outer.append(tiles)
    if product.period > 1:
        rows[0], phase = editor.split(sums, rows[0], product.period)
        editor.unroll(sums, phase)
        outer.append(phase)
    unrolled = terms[len(terms) - nest.unrolled_terms :]
    if not unrolled and nest.repeats > 1:
        terms[-1:] = editor.split(sums, terms[-1], nest.repeats)
        unrolled = terms[-1:]
    fixed = [axis for axis in axes if axis in sums.loops and axis not in (lane, *rows)]
    in_intrinsic = lane.kind is AxisKind.OPAQUE
    editor.reorder(sums, [*fixed, *outer, *terms, *rows, *([] if in_intrinsic else [lane])])
    editor.unroll(sums, *rows, *unrolled)
    if lane.extent.value is None:  # The region is a constant, but say so whatever is inferred.
        _, lane = editor.split(sums, lane, nest.width)
    if not in_intrinsic:
        editor.vectorize(sums, lane)
    if product.taps:
        editor.pragma(sums, terms[0], SKIP_ZEROS)
    return stretches
