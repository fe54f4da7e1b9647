"""Blocks a product that is written as a formula: a matrix product, a convolution, and the like.

Its operands are read where they lie. One that a tile would read with gaps is packed, a panel at a
time, and cheap producers are computed for each block of rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import isqrt, lcm, prod
from typing import NamedTuple

from tenfold.analysis.index import FloorDiv, IndexExpr
from tenfold.analysis.schedule import Access, Axis, Stage, Tensor
from tenfold.passes.sched.auto.editor import (
    ROWS_A_THREAD,
    TASKS_PER_CORE,
    Editor,
    ceil_div,
    power_of_two_below,
)
from tenfold.passes.sched.auto.footprints import NO_GROUP, Group, fuse_producers
from tenfold.passes.sched.auto.products.depthwise import panel_widths, roll_data
from tenfold.passes.sched.auto.products.nest import Nest, Product, build_nest
from tenfold.passes.sched.auto.products.register_tile import Tiles
from tenfold.passes.sched.auto.strips import attach
from tenfold.passes.sched.auto.survey import bits, depends
from tenfold.passes.sched.lowering.buffers import is_known

_LONGEST_SPAN = 64
_BLOCK_ROWS = 256
"""The rows that share each stretch of a reduction too long for its operand to stay in the cache."""


class Panel(NamedTuple):
    """An operand to pack, and its dimension that the columns index."""

    tensor: Tensor
    dimension: int
    others: list[int]
    """Its other dimensions, in the order in which they are packed."""


def _group_size(access: Access, column: Axis) -> int:
    """How many neighbouring columns read the same element, if it uses only `column // size`."""
    sizes: set[int | None] = set()
    for index in access.subscripts:
        if index is None:
            return 1
        for atom in (atom for atom, _ in index.terms if column.var in atom.expr.variables):
            if not isinstance(atom, FloorDiv) or atom.lhs != column.var.expr:
                return 1
            sizes.add(atom.rhs.value)
    return (sizes.pop() or 1) if len(sizes) == 1 else 1


class InPlace:
    """Decides the nest of one product, and where its operands are packed."""

    def __init__(self, editor: Editor, product: Product, rolled: Stage | None = None) -> None:
        """`rolled` is what `rolled_data` gives."""
        self.rolled = rolled
        self.whole, outside, *_ = editor.share(product.root)
        self.editor, self.survey = editor, editor.survey
        self.product = product = product.inside(outside)
        self.summary = summary = self.survey.summaries[product.sums]
        self.lanes = editor.lanes(max(bits(t.element_type) for t in product.sums.tensors))
        column = summary.axes[product.column]
        groups = {a: _group_size(a, column) for a in summary.terms if depends(a, column)}
        self.group = next((n for n in groups.values() if 2 * n > max(self.lanes, 2)), None)
        """The columns that share an operand, as in a grouped convolution, if they fill a tile."""
        self.reads = [access for access, size in groups.items() if size != self.group]
        """The operands that are loaded as vectors."""
        tiles = self._tiles()
        if rolled is None:
            vectors = tiles.pick_vectors(editor.choices, f"{summary.position}.vectors")
        else:
            span = isqrt(self.survey.count(product.sums.reduce_axes))
            ring = (
                span
                * self.survey.extent(rolled.axes[2])
                * bits(rolled.tensors[0].element_type)
                // 8
            )
            options = [
                ceil_div(n, self.lanes) for n in panel_widths(editor.target, tiles.length, ring)
            ]
            vectors = editor.pick(summary, "vectors", options[0], options)
        self.rows = tiles.pick_rows(vectors, editor.choices, f"{summary.position}.rows")
        self.width = min(vectors * self.lanes, tiles.length)
        self.panels = self._panels()

    def schedule(self, fusable: set[Stage], feeder: Stage | None = None) -> list[Stage]:
        """Writes the nest, and returns the stages that are now computed inside it."""
        editor, product, stretch = self.editor, self.product, self._stretch()
        is_alone = product.root not in editor.shares
        work = editor.work(self.summary) * (1 if feeder is None else 4)
        threaded = is_alone and editor.wants_threads(self.summary, work)
        if self.rolled is not None:
            return self._schedule_rolling(self.rolled, threaded, feeder)
        fusable = fusable - {panel.tensor.stage for panel in self.panels}
        chunk, group = self._chunk(threaded, stretch is not None, fusable)
        blocks = {n: chunk for n in product.rows[:1] if chunk < self.whole[n]}
        # A block's producers are computed once, so its panels then stay on one thread.
        cuts = dict.fromkeys(product.batches, 1) | blocks
        cuts |= {} if group.members else {product.column: self.group or self.width}
        counts = [ceil_div(self.whole[n], size) for n, size in cuts.items()]
        threads = slice(editor.loops_for_threads(counts) if threaded else 0)
        unrolling = self._unrolling(stretch)
        tile = self.rows, self.width
        nest = Nest(product, *tile, blocks, threads, *unrolling, stretch, self.group, self._span())
        sites = build_nest(editor, nest)
        for panel in self.panels:
            self._pack(panel, sites.sums, *sites.panel)
        members = attach(editor, group, product.root, sites.block) if sites.block else []
        return [product.sums, *members]

    def _schedule_rolling(self, data: Stage, threaded: bool, feeder: Stage | None) -> list[Stage]:
        """Each thread takes a band of rows, or if those are few some of the panels."""
        editor, product, height = self.editor, self.product, self.whole[1]
        bands = min(editor.cores, height // ROWS_A_THREAD) if threaded else 1
        blocks = {1: ceil_div(height, bands)} if bands > 1 else {}
        threads = slice((None if bands < editor.cores else -1) if threaded else 0)
        nest = Nest(product, self.rows, self.width, blocks, threads, *self._unrolling(None))
        sites = build_nest(editor, nest)
        for panel in self.panels:
            self._pack(panel, sites.sums, *sites.panel)
        roll_data(editor, data, sites.row, feeder, self.width)
        editor.vectorize(data, data.axes[-1])
        return [product.sums, data]

    def _tiles(self) -> Tiles:
        target, (row, column) = self.editor.target, self.product.tile_axes
        private = 0 if row is None else sum(depends(a, self.summary.axes[row]) for a in self.reads)
        return Tiles(
            target,
            next(dot for dot in target.isa.dots if dot.data == "float32"),
            1 if row is None else ceil_div(self.whole[row], self.product.period),
            self.group or self.whole[column],
            self.lanes,
            accumulators=len(self.product.sums.tensors),
            shared=len(self.reads) - private,
            private=private,
            temporaries=2 if self.summary.cost > 4 else 0,
        )

    def _span(self) -> int | None:
        """A tile for each phase. Rows that are then stored as vectors should be many more."""
        product, step = self.product, self.rows * self.product.period
        if not product.is_turned:
            return step if product.period > 1 else None
        length = self.whole[product.rows[-1]]
        return length if length <= _LONGEST_SPAN else lcm(step, self.lanes)

    def _panels(self) -> list[Panel]:
        """The vector operands that a tile would otherwise read with gaps, again and again."""
        survey, product, panels = self.survey, self.product, list[Panel]()
        column = self.summary.axes[product.column]
        uses = prod(self.whole[n] for n in product.rows) / self.rows
        direct = [access for access in survey.direct[product.sums] if access in self.reads]
        for access in direct:
            moving = [
                n
                for n, index in enumerate(access.subscripts)
                if index is None or column.var in index.variables
            ]
            if len(moving) != 1 or access.subscripts[moving[0]] != column.var.expr:
                continue
            if any(depends(access, self.summary.axes[n]) for n in product.rows):
                continue
            if sum(other.tensor is access.tensor for other in direct) > 1 or self.lanes == 1:
                continue
            strided = survey.stride(access, column) != 1
            if strided or survey.shape(access.tensor)[moving[0]] > self.width:
                large = survey.bytes_of(access.tensor) > self.editor.target.l1_bytes
                pays = is_known(access.tensor.stage) or strided or (large and uses >= 3)
                if self.editor.pick(self.summary, f"pack{direct.index(access)}", int(pays), (0, 1)):
                    panels.append(self._panel(access, moving[0]))
        return panels

    def _panel(self, access: Access, dimension: int) -> Panel:
        taps = {self.product.sums.reduce_axes[n].var for n in self.product.taps}
        is_tap = [index is not None and bool(taps & index.variables) for index in access.subscripts]
        others = (n for n in range(len(is_tap)) if n != dimension)
        return Panel(access.tensor, dimension, sorted(others, key=lambda n: not is_tap[n]))

    def _stretch(self) -> int | None:
        """How much of the first reduction axis to take at a time, if not all of it."""
        first, *rest = self.product.sums.reduce_axes
        row_bytes = sum(self.width * bits(a.tensor.element_type) // 8 for a in self.reads)
        step_bytes, extent = max(row_bytes * self.survey.count(rest), 1), self.survey.extent(first)
        fits = power_of_two_below(self.editor.target.l2_bytes // 2 // step_bytes)
        rows = () if self._span() or self.product.taps else self.product.rows
        if len(rows) != 1 or self.whole[rows[0]] < 2 * self.rows:
            return None
        default = fits // 2 if extent > fits > 1 else 0
        options = (0, *(size for size in (64, 128, 256, 512) if size < extent))
        return self.editor.pick(self.summary, "stretch", default, options) or None

    def _chunk(self, threaded: bool, blocked: bool, fusable: set[Stage]) -> tuple[int, Group]:
        """How many rows to take before the next columns, and the producers to compute for them."""
        editor, product, survey = self.editor, self.product, self.survey
        if not product.rows:
            return 1, NO_GROUP
        first = product.rows[0]
        height = self.whole[first]
        step = (self._span() or self.rows) if len(product.rows) == 1 else 1
        batches = prod(self.whole[n] for n in product.batches)
        tasks = batches * ceil_div(self.whole[product.column], self.width)
        broadcast = {a.tensor for a in self.summary.terms if depends(a, self.summary.axes[first])}
        share = prod(self.whole) / max(survey.count(product.root.axes), 1)
        streamed = int(sum(map(survey.bytes_of, broadcast)) * share) // max(batches, 1)
        repacks = any(not is_known(panel.tensor.stage) for panel in self.panels)
        # Each chunk packs its panels anew, so chunks fit the nearer cache only where that is free.
        cache = editor.target.l3_bytes if repacks else editor.target.l2_bytes
        count = ceil_div(streamed, cache // 4 or 1)
        if threaded:
            count = max(count, ceil_div(editor.cores * (2 if repacks else TASKS_PER_CORE), tasks))
        if blocked:
            count = max(count, ceil_div(height, _BLOCK_ROWS))
        options = (n for n in (1, 2, 4, 8, 16, 32) if n * step <= height)
        count = editor.pick(self.summary, "chunks", max(count, 1), options)
        chunk = ceil_div(ceil_div(height, count), step) * step

        tile = [
            1 if n in product.batches else min(chunk, height) if n == first else extent
            for n, extent in enumerate(self.whole)
        ]
        outer_tasks = batches * ceil_div(height, chunk)
        if outer_tasks < (2 * editor.cores if threaded else 2):
            return chunk, NO_GROUP
        group = fuse_producers(editor, self.summary, tile, fusable, editor.work(self.summary) / 32)
        fits = group.tile_bytes <= editor.target.l2_bytes // 2
        fuses = group.members and editor.pick(self.summary, "fuse", int(fits), (0, 1))
        return chunk, group if fuses else NO_GROUP

    def _unrolling(self, stretch: int | None) -> tuple[int, int]:
        """The `unrolled_terms` and the `repeats` of the nest. A short last loop is written out."""
        *outer, last = self.product.terms(self.product.sums)
        steps, is_fixed = self.survey.extent(last), last.extent.value is not None
        if stretch is not None and not outer:
            steps, is_fixed = stretch, True
        if self.product.is_turned and not self.product.taps:
            return 0, 1  # Neighbouring taps would keep each other's operands, and spill the sums.
        default = 2 if steps % 2 == 0 or steps > 32 else 1
        repeats = self.editor.pick(self.summary, "unroll", default, (1, 2, 4, 8))
        return int(is_fixed and steps <= 4), repeats

    def _pack(self, panel: Panel, tile: Stage, parent: Stage, loop: Axis) -> None:
        """Copy an operand so that each term's columns are side by side, after the last term's."""
        editor, (tensor, dimension, others), width = self.editor, panel, self.width
        copy = editor.cache_read(tensor, tile)

        def rest(indices: Sequence[IndexExpr]) -> list[IndexExpr]:
            return [indices[n] for n in others]

        def packed(indices: Sequence[IndexExpr]) -> list[IndexExpr]:
            group, column = list[IndexExpr](), indices[dimension]
            if self.group and self.group % width:
                group, column = [column // self.group], column % self.group
            return [*group, column // width, *rest(indices), column % width]

        if is_known(tensor.stage):
            editor.transform_layout(copy, packed)
            return
        editor.compute_at(copy, parent, loop)
        loops = copy.axes
        if dimension == len(loops) - 1:
            editor.vectorize(copy, editor.split(copy, loops[-1], width)[1])
            return
        *moved, lane = editor.transform_layout(copy, lambda i: [*rest(i), i[dimension]])
        loops = [moved[others.index(n)] for n in sorted(others)]
        editor.reorder(copy, loops)
        lanes = editor.lanes(bits(tensor.element_type))
        # A short run, such as a row of a window, is read together with those that follow it.
        is_short = all(n.extent.value for n in loops) and self.survey.extent(loops[-1]) < lanes
        source = editor.fuse(copy, loops[dimension:] if is_short else loops[-1:])
        blocks, lane = editor.split(copy, lane, min(lanes, width))
        steps, step = editor.split(copy, source, min(lanes, 16))
        editor.reorder(copy, [blocks, steps, step, lane])
        editor.unroll(copy, step)
        editor.vectorize(copy, lane)
