"""Writes the loops of a product. From the outside in, they are

    batches, then blocks of rows          a block's operands fit the cache
      panels of columns                   a panel is as wide as a tile
        tiles of rows
          the terms, then the tile        the sums, in registers
          the tile                        the epilogue

In a tile the rows are unrolled, and the columns are vector lanes. Each sum takes its terms in the
order of its reduction axes, whatever the sizes, so no choice here changes a float result.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tenfold.analysis.schedule import Axis, Stage
from tenfold.analysis.schedule.axes import AxisKind
from tenfold.passes.sched.auto.editor import Editor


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


class Sites(NamedTuple):
    """The places in a nest at which operands can be computed."""

    sums: Stage
    block: Axis | None
    """The root's loop around all panels, if it has one."""
    panel: tuple[Stage, Axis]
    """The loop around the tiles that share a panel, or a stretch of it."""


def build_nest(editor: Editor, nest: Nest) -> Sites:
    product, root = nest.product, nest.product.root
    sums = editor.cache_write(root) if root is product.sums else product.sums
    axes = list(root.axes)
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
        rows[-1], *in_tile = editor.split(root, rows[-1], nest.rows)
    editor.reorder(root, [*loops, *rows, *in_tile, lane])
    loops[nest.threads] = editor.parallel(root, loops[nest.threads])
    editor.unroll(root, *in_tile)
    editor.vectorize(root, lane)
    editor.compute_at(sums, root, rows[-1] if in_tile else loops[-1])
    stretches = _accumulate(editor, nest, sums)
    panel = (root, loops[-1]) if stretches is None else (sums, stretches)
    return Sites(sums, loops[blocks - 1] if blocks else None, panel)


def _accumulate(editor: Editor, nest: Nest, sums: Stage) -> Axis | None:
    """Puts the terms outside the tile. Returns the loop over stretches, if there is one."""
    row, column = nest.product.tile_axes
    rows, lane = [] if row is None else [sums.axes[row]], sums.axes[column]
    terms, outer = list(sums.reduce_axes), list[Axis]()
    if nest.stretch is not None:
        stretches, terms[0] = editor.split(sums, terms[0], nest.stretch)
        tiles, rows[0] = editor.split(sums, rows[0], nest.rows)
        outer = [stretches, tiles]
    unrolled = terms[len(terms) - nest.unrolled_terms :]
    if not unrolled and nest.repeats > 1:
        terms[-1:] = editor.split(sums, terms[-1], nest.repeats)
        unrolled = terms[-1:]
    fixed = [axis for axis in sums.axes if axis in sums.loops and axis not in (lane, *rows)]
    in_intrinsic = lane.kind is AxisKind.OPAQUE
    editor.reorder(sums, [*fixed, *outer, *terms, *rows, *([] if in_intrinsic else [lane])])
    editor.unroll(sums, *rows, *unrolled)
    if lane.extent.value is None:  # The region is a constant, but say so whatever is inferred.
        _, lane = editor.split(sums, lane, nest.width)
    if not in_intrinsic:
        editor.vectorize(sums, lane)
    return outer[0] if outer else None
