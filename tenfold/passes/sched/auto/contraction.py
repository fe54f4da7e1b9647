"""The nest for a reduction that reuses its operands: a matrix product, a convolution, and the like.

A tile of `rows` by `width` accumulators stays in registers for the whole reduction. Operands that
move with the columns are loaded as vectors and shared by the rows; the others are broadcast. The
loops, from the outside in, are

    batches, chunks of rows, column tiles (operands are packed here), row tiles, the terms, the tile
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenfold.analysis.index import IndexExpr
from tenfold.analysis.schedule import Access, Axis, Stage, Tensor
from tenfold.passes.sched.auto.bodies import column_axis, lane_axis
from tenfold.passes.sched.auto.editor import TASKS_PER_CORE, Editor, ceil_div, power_of_two_below
from tenfold.passes.sched.auto.footprints import Group, fuse_producers
from tenfold.passes.sched.auto.strips import attach
from tenfold.passes.sched.auto.survey import (
    Summary,
    bits,
    depends,
    has_fixed_bounds,
    is_pointwise,
    terms,
)
from tenfold.passes.sched.lowering.buffers import is_known

_MOST_ROWS = 12
_LATENCY = 4
"""Cycles from one multiply-add to the next on the same accumulator."""
_BLOCK_ROWS = 256
"""The rows that share each stretch of a reduction too long for its operand to stay in the cache."""


class Contraction(NamedTuple):
    """Axes are given by position, as the stage that finishes the result has them too."""

    summary: Summary
    column: int
    row: int | None
    batches: list[int]
    """The axes that no vector operand is shared across."""
    others: list[int]
    """The rest, with `row` last."""
    vector_reads: list[Access]


class Panel(NamedTuple):
    """An operand to pack, and its dimension that the columns index."""

    tensor: Tensor
    dimension: int


def as_contraction(editor: Editor, summary: Summary) -> Contraction | None:
    survey, stage, axes = editor.survey, summary.stage, summary.axes
    column = column_axis(editor, summary)
    if not stage.reduce_axes or summary.in_scan or column is None or summary.cost > 32:
        return None
    if not has_fixed_bounds(stage, survey.program) or lane_axis(editor, summary) is not None:
        return None
    reads = [access for access in terms(summary) if depends(access, column)]
    sharing = {
        n: sum(not depends(access, axis) for access in reads)
        for n, axis in enumerate(axes)
        if axis is not column and survey.extent(axis) > 1
    }
    most = max(sharing.values(), default=0)
    others = [n for n, shared in sharing.items() if shared == most > 0]
    if not others and not any(is_known(access.tensor.stage) for access in reads):
        return None
    batches = [n for n, axis in enumerate(axes) if axis is not column and n not in others]
    return Contraction(
        summary, axes.index(column), others[-1] if others else None, batches, others, reads
    )


def finished_by(editor: Editor, root: Summary, inner: set[Stage]) -> Contraction | None:
    """The contraction that `root` is, or is an element-wise epilogue of."""
    if root.reduces:
        return as_contraction(editor, root)
    for stage in dict.fromkeys(access.tensor.stage for access in root.accesses):
        producer = editor.survey.summaries[stage]
        reads = (access for access in root.accesses if access.tensor.stage is stage)
        if (
            stage in inner
            and not root.in_scan
            and list(producer.readers) == [root.stage]
            and all(is_pointwise(access, root.axes) for access in reads)
            and (found := as_contraction(editor, producer))
        ):
            return found
    return None


class ContractionNest:
    def __init__(self, editor: Editor, root: Summary, found: Contraction) -> None:
        self.editor, self.survey, self.root, self.found = editor, editor.survey, root, found
        self.summary = found.summary
        self.whole = [self.survey.extent(axis) for axis in root.axes]
        self.lanes = editor.lanes(max(bits(t.element_type) for t in self.summary.stage.tensors))
        self.rows, self.width = self._register_tile()
        self.panels = self._panels()

    def _register_tile(self) -> tuple[int, int]:
        editor, found, lanes = self.editor, self.found, self.lanes
        height, length = 1 if found.row is None else self.whole[found.row], self.whole[found.column]
        row = None if found.row is None else self.summary.axes[found.row]
        private = sum(row is not None and depends(access, row) for access in found.vector_reads)
        shared, accumulators = len(found.vector_reads) - private, len(self.summary.stage.tensors)
        spare = 1 + private + (self.summary.cost > 4) * 2

        def step(rows: int, vectors: int) -> float:
            """Cycles for one term of a tile, with two arithmetic units and two loads a cycle."""
            loads = rows + vectors * (shared + rows * private)
            streamed = vectors * editor.target.vector_bits / 8 / 24
            return max(rows * vectors / 2, loads / 2, _LATENCY, streamed) + loads / 16

        def cycles(tile: tuple[int, int]) -> float:
            rows, vectors = tile
            return sum(
                tall * wide * step(r, v)
                for tall, r in _pieces(height, rows)
                for wide, v in _pieces(ceil_div(length, lanes), vectors)
            )

        fitting = [
            (rows, vectors)
            for vectors in range(1, min(8, ceil_div(length, lanes), 128 // lanes) + 1)
            for rows in range(1, min(_MOST_ROWS, height) + 1)
            if vectors * (rows * accumulators + (shared if rows > 1 else 0)) + spare
            <= editor.target.vector_registers
        ] or [(1, 1)]
        # A width that is a power of two keeps rows aligned, and is worth a percent or two.
        best = min(
            fitting, key=lambda tile: cycles(tile) * (1.03 if tile[1] & (tile[1] - 1) else 1)
        )
        vectors = editor.pick(self.summary, "vectors", best[1], (v for _, v in fitting))
        same = [tile for tile in fitting if tile[1] == vectors]
        rows = editor.pick(
            self.summary, "rows", min(same, key=cycles)[0], (r for r, _ in same[len(same) // 3 :])
        )
        return rows, min(vectors * lanes, length)

    def _panels(self) -> list[Panel]:
        """The vector operands that a tile would otherwise read with gaps, again and again."""
        survey, found, panels = self.survey, self.found, list[Panel]()
        column = self.summary.axes[found.column]
        uses = survey.count(self.summary.axes[n] for n in found.others) / self.rows
        direct = [
            access for access in survey.direct[self.summary.stage] if access in found.vector_reads
        ]
        for access in direct:
            moving = [
                n
                for n, index in enumerate(access.subscripts)
                if index is None or column.var in index.variables
            ]
            if len(moving) != 1 or access.subscripts[moving[0]] != column.var.expr:
                continue
            if any(depends(access, self.summary.axes[n]) for n in found.others):
                continue
            if sum(other.tensor is access.tensor for other in direct) > 1 or self.lanes == 1:
                continue
            strided = survey.stride(access, column) != 1
            if strided or survey.shape(access.tensor)[moving[0]] > self.width:
                large = survey.bytes_of(access.tensor) > self.editor.target.l1_bytes
                pays = is_known(access.tensor.stage) or strided or (large and uses >= 3)
                if self.editor.pick(self.summary, f"pack{direct.index(access)}", int(pays), (0, 1)):
                    panels.append(Panel(access.tensor, moving[0]))
        return panels

    def schedule(self, fusable: set[Stage]) -> list[Stage]:
        """Returns the producers that it took in."""
        editor, found, stage = self.editor, self.found, self.root.stage
        stretch = self._stretch()
        threaded = editor.wants_threads(self.summary, editor.work(self.summary))
        fusable = fusable - {panel.tensor.stage for panel in self.panels}
        chunk, group = self._chunk(threaded, stretch is not None, fusable)
        tile = self.summary.stage if self.root is not self.summary else editor.cache_write(stage)

        axes = self.root.axes
        outer, counts = [axes[n] for n in found.batches], [self.whole[n] for n in found.batches]
        rows = [axes[n] for n in found.others]
        if rows and chunk < self.whole[found.others[0]]:
            chunks, rows[0] = editor.split(stage, rows[0], chunk)
            outer, counts = (
                [*outer, chunks],
                [*counts, ceil_div(self.whole[found.others[0]], chunk)],
            )
        columns, lane = editor.split(stage, axes[found.column], self.width)
        unrolled: list[Axis] = []
        if rows and stretch is None:
            rows[-1], inner = editor.split(stage, rows[-1], self.rows)
            unrolled = [inner]
        editor.reorder(stage, [*outer, columns, *rows, *unrolled, lane])
        loops = [*outer, columns]
        if threaded:
            shared = len(outer) if group.members else len(loops)
            counts.append(ceil_div(self.whole[found.column], self.width))
            loops[:shared] = editor.parallel(stage, loops[:shared], counts)
        for loop in unrolled:
            editor.unroll(stage, loop)
        editor.vectorize(stage, lane)

        editor.compute_at(tile, stage, rows[-1] if unrolled else loops[-1])
        site = self._tile(tile, stretch) or (stage, loops[-1])
        for panel in self.panels:
            self._pack(panel, tile, *site)
        members = attach(editor, group, stage, loops[-2]) if group.members else []
        return [self.summary.stage, *members]

    def _stretch(self) -> int | None:
        """How much of the first reduction axis to take at a time, if not all of it."""
        first, *rest = self.summary.stage.reduce_axes
        row_bytes = sum(
            self.width * bits(a.tensor.element_type) // 8 for a in self.found.vector_reads
        )
        step_bytes, extent = max(row_bytes * self.survey.count(rest), 1), self.survey.extent(first)
        fits = power_of_two_below(self.editor.target.l2_bytes // 2 // step_bytes)
        if len(self.found.others) != 1 or self.whole[self.found.others[0]] < 2 * self.rows:
            return None
        default = fits // 2 if extent > fits > 1 else 0
        options = (0, *(size for size in (64, 128, 256, 512) if size < extent))
        return self.editor.pick(self.summary, "stretch", default, options) or None

    def _chunk(self, threaded: bool, blocked: bool, fusable: set[Stage]) -> tuple[int, Group]:
        """How many rows to take before the next columns, and the producers to compute for them."""
        editor, found, survey = self.editor, self.found, self.survey
        nothing = Group({}, 0, 0)
        if not found.others:
            return 1, nothing
        first = found.others[0]
        height, step = self.whole[first], self.rows if first == found.row else 1
        batches = survey.count(self.root.axes[n] for n in found.batches)
        tasks = batches * ceil_div(self.whole[found.column], self.width)
        broadcast = {a.tensor for a in terms(self.summary) if depends(a, self.summary.axes[first])}
        streamed = sum(map(survey.bytes_of, broadcast)) // max(batches, 1)
        repacks = any(not is_known(panel.tensor.stage) for panel in self.panels)
        # Each chunk packs its panels anew, so chunks fit the nearer cache only where that is free.
        count = ceil_div(
            streamed, (editor.target.l3_bytes if repacks else editor.target.l2_bytes) // 4 or 1
        )
        if threaded:
            count = max(count, ceil_div(editor.cores * (2 if repacks else TASKS_PER_CORE), tasks))
        if blocked:
            count = max(count, ceil_div(height, _BLOCK_ROWS))
        count = editor.pick(
            self.summary,
            "chunks",
            max(count, 1),
            (n for n in (1, 2, 4, 8, 16, 32) if n * step <= height),
        )
        chunk = ceil_div(ceil_div(height, count), step) * step

        tile = [
            1 if n in found.batches else min(chunk, height) if n == first else extent
            for n, extent in enumerate(self.whole)
        ]
        outer_tasks = batches * ceil_div(height, chunk)
        if outer_tasks < (2 * editor.cores if threaded else 2):
            return chunk, nothing
        group = fuse_producers(editor, self.summary, tile, fusable, editor.work(self.summary) / 32)
        fits = group.tile_bytes <= editor.target.l2_bytes // 2
        return chunk, group if group.members and editor.pick(
            self.summary, "fuse", int(fits), (0, 1)
        ) else nothing

    def _tile(self, tile: Stage, stretch: int | None) -> tuple[Stage, Axis] | None:
        """The accumulating loops. Returns the loop over stretches of the reduction, if any."""
        editor, found, reduces = self.editor, self.found, list(tile.reduce_axes)
        lane = tile.axes[found.column]
        rows = [] if found.row is None else [tile.axes[found.row]]
        outer: list[Axis] = []
        if stretch is not None:
            stretches, reduces[0] = editor.split(tile, reduces[0], stretch)
            row_tiles, rows[0] = editor.split(tile, rows[0], self.rows)
            outer = [stretches, row_tiles]
        last = self.survey.extent(reduces[-1])
        repeats = editor.pick(
            self.summary, "unroll", 2 if last % 2 == 0 or last > 32 else 1, (1, 2, 4, 8)
        )
        unrolled = list(rows)
        if reduces[-1].extent.value is not None and last <= 4:
            unrolled.append(reduces[-1])
        elif repeats > 1:
            reduces[-1:] = editor.split(tile, reduces[-1], repeats)
            unrolled.append(reduces[-1])
        fixed = [axis for axis in tile.axes if axis in tile.loops and axis not in (lane, *rows)]
        editor.reorder(tile, [*fixed, *outer, *reduces, *rows, lane])
        for loop in unrolled:
            editor.unroll(tile, loop)
        if lane.extent.value is None:  # The region is a constant, but say so whatever is inferred.
            _, lane = editor.split(tile, lane, self.width)
        editor.vectorize(tile, lane)
        return (tile, outer[0]) if outer else None

    def _pack(self, panel: Panel, tile: Stage, parent: Stage, loop: Axis) -> None:
        """Copy an operand so that each term's columns are side by side, after the last term's."""
        editor, (tensor, dimension), width = self.editor, panel, self.width
        copy = editor.cache_read(tensor, tile)

        def rest(indices: Sequence[IndexExpr]) -> list[IndexExpr]:
            return [index for n, index in enumerate(indices) if n != dimension]

        if is_known(tensor.stage):
            editor.transform_layout(
                copy, lambda i: [i[dimension] // width, *rest(i), i[dimension] % width]
            )
            return
        editor.compute_at(copy, parent, loop)
        loops = copy.axes
        if dimension == len(loops) - 1:
            editor.vectorize(copy, editor.split(copy, loops[-1], width)[1])
            return
        *_, source, lane = editor.transform_layout(copy, lambda i: [*rest(i), i[dimension]])
        lanes = editor.lanes(bits(tensor.element_type))
        blocks, lane = editor.split(copy, lane, min(lanes, width))
        steps, step = editor.split(copy, source, min(lanes, 16))
        editor.reorder(copy, [blocks, steps, step, lane])
        editor.unroll(copy, step)
        editor.vectorize(copy, lane)


def _pieces(length: int, size: int) -> list[tuple[int, int]]:
    """How many pieces of which size a length is cut into."""
    return [(length // size, size), (int(length % size > 0), length % size)]
