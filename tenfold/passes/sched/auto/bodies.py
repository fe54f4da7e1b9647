"""The inner loops of one stage: which axis fills the vector lanes, and what is unrolled."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd, prod

from tenfold.analysis.schedule import Access, Axis, Stage
from tenfold.dialects.parts import Part
from tenfold.passes.sched.auto.editor import Editor, ceil_div, power_of_two_below
from tenfold.passes.sched.auto.survey import Summary, bits, depends, period, row_window, run_length
from tenfold.passes.sched.lowering.buffers import is_known

_MOST_CASES = 8
_FEWEST_LANES = 4
_LONG_CHAIN = 16
_WORTH_PACKING = 8
"""How often a strided operand must be used before transposing it pays."""


def column_axis(editor: Editor, stage: Summary | Stage) -> Axis | None:
    """The last axis that moves: the one along which the stage stores."""
    return next((axis for axis in reversed(stage.axes) if editor.survey.extent(axis) > 1), None)


def lane_axis(editor: Editor, summary: Summary) -> Axis | None:
    """The reduction axis to spread over the lanes, if that beats spreading a spatial one."""
    survey, stage, reads = editor.survey, summary.stage, summary.terms
    lanes = editor.lanes(summary.widest_bits)
    if lanes == 1 or not summary.may_reorder or not summary.has_fixed_bounds:
        return None
    contiguous = [
        axis
        for axis in stage.reduce_axes
        if survey.extent(axis) >= 2 * _FEWEST_LANES
        if all(abs(survey.stride(access, axis)) <= 1 for access in reads)
    ]
    column = column_axis(editor, summary)
    if not contiguous or column is None or survey.extent(column) < _FEWEST_LANES:
        return max(contiguous, key=survey.extent, default=None)

    def is_costly(access: Access) -> bool:
        uses = survey.count(axis for axis in summary.axes if not depends(access, axis))
        packs = is_known(access.tensor.stage) or uses >= _WORTH_PACKING
        return abs(survey.stride(access, column)) > 2 and not packs

    return max(contiguous, key=survey.extent) if any(map(is_costly, reads)) else None


class Body:
    """Schedules a stage's inner loops. Make it before splitting any: rfactor would undo that."""

    def __init__(self, editor: Editor, summary: Summary) -> None:
        self.editor, self.summary, self.stage = editor, summary, summary.stage
        self.partial: Stage | None = None
        self.chains: Stage | None = None
        """What `partial` is folded from, if that is not the terms themselves."""
        self.rows = 1
        if (axis := lane_axis(editor, summary)) is not None:
            self._factor(axis)

    def _factor(self, axis: Axis) -> None:
        editor, summary, survey = self.editor, self.summary, self.editor.survey
        column = column_axis(editor, summary)
        if column is not None and survey.extent(column) >= 4:
            shares = any(not depends(a, column) and depends(a, axis) for a in summary.terms)
            self.rows = editor.pick(summary, "rows", 4 if shares else 1, (1, 2, 4, 8))
        # Four chains of additions hide their latency, but the fold at the end must stay short.
        lanes, extent = editor.lanes(bits(self.stage.tensors[0].element_type)), survey.extent(axis)
        chains = 1 if self.rows > 1 or extent < 8 * lanes else 2 if extent < 32 * lanes else 4
        if len(self.stage.tensors) > 1:  # Each choice waits long for the last.
            chains = max(min(extent // (8 * lanes), editor.target.vector_registers // 4 - 1), 1)
        width = min(lanes * editor.pick(summary, "vectors", chains, (1, 2, 4)), 128)
        _, lane = editor.split(self.stage, axis, min(width, power_of_two_below(extent)))
        self.partial = editor.rfactor(self.stage, lane, -1)
        if len(self.stage.tensors) > 1 and self.rows == 1 and survey.extent(lane) > lanes:
            # The chains first meet as whole vectors, which leaves few lanes to fold.
            _, lane = editor.split(self.stage, self.stage.reduce_axes[0], lanes)
            self.chains, self.partial = self.partial, editor.rfactor(self.stage, lane, -1)

    def finish(self, loops: Sequence[Axis], extents: Sequence[int]) -> None:
        """Vectorises and unrolls `loops`, which stand for the stage's last spatial axes."""
        axes = self.summary.axes[len(self.summary.axes) - len(loops) :]
        moving = [n for n, extent in enumerate(extents) if extent > 1]
        if self.partial is not None:
            self._lanes(self.partial, loops, extents, moving[-1] if moving else None)
        elif moving and self.summary.reduces:
            self._columns(loops[moving[-1]], axes[moving[-1]], extents[moving[-1]])
        elif moving:
            self._pointwise(
                [loops[n] for n in moving], [axes[n] for n in moving], [extents[n] for n in moving]
            )

    def _lanes(
        self, partial: Stage, loops: Sequence[Axis], extents: Sequence[int], row: int | None
    ) -> None:
        """Each lane reduces its share of the terms in a register; then the lanes are folded."""
        editor, stage = self.editor, self.stage
        *spatial, lane = partial.axes
        site = [loop for loop in stage.loops if not loop.reduces]
        unrolled: list[Axis] = []
        if row is not None and len(stage.tensors) > 1:
            # A tuple has no horizontal instruction, so many rows fold their lanes side by side.
            count = min(editor.lanes(32), power_of_two_below(extents[row]))
            outer, inner = editor.split(stage, loops[row], count)
            terms = editor.split(
                stage, stage.reduce_axes[0], min(count, editor.survey.extent(lane))
            )
            editor.reorder(stage, [*loops[row + 1 :], outer, *terms, inner])
            editor.unroll(stage, terms[1])
            editor.vectorize(stage, inner)
            _, rows = editor.split(partial, spatial[row - len(loops)], min(self.rows, count))
            site, unrolled = [outer], [rows]
        elif row is not None and self.rows > 1:
            outer, inner = editor.split(stage, loops[row], min(self.rows, extents[row]))
            editor.reorder(stage, [outer, *loops[row + 1 :], inner])
            site, unrolled = [loops[-1] if loops[row + 1 :] else outer], [spatial[row - len(loops)]]
        editor.compute_at(partial, stage, site[-1] if site else editor.fuse(stage, []))
        if (chains := self.chains) is not None:
            outer = [loop for loop in partial.loops if not loop.reduces and loop is not lane]
            editor.compute_at(chains, partial, outer[-1] if outer else editor.fuse(partial, []))
            editor.reorder(chains, [*chains.reduce_axes, chains.axes[-1]])
            editor.vectorize(chains, chains.axes[-1])
            unrolled = list(partial.reduce_axes)
            editor.reorder(partial, [*unrolled, lane])
        else:
            editor.reorder(partial, [*partial.reduce_axes, *unrolled, lane])
        editor.unroll(partial, *unrolled)
        editor.vectorize(partial, lane)

    def _columns(self, loop: Axis, axis: Axis, extent: int) -> None:
        """Neighbouring elements are reduced side by side, each in the order as written."""
        editor, stage, survey = self.editor, self.stage, self.editor.survey
        definition, is_fixed = stage.definition, self.summary.has_fixed_bounds
        assert definition is not None
        if not is_fixed and definition.point[stage.axes.index(axis)] in definition.bound_variables:
            return
        vectors = 2 if len(stage.tensors) > 1 else 4
        outer, inner = editor.split(stage, loop, self._width(extent, vectors))
        reduces, terms = stage.reduce_axes, survey.count(stage.reduce_axes)
        # A long reduction over far-apart rows is better walked a whole row at a time.
        by_rows = int(terms > 16 and is_fixed)
        by_rows = editor.pick(self.summary, "by_rows", by_rows, (0, by_rows))
        editor.reorder(stage, [*reduces, outer, inner] if by_rows else [outer, *reduces, inner])
        if all(a.extent.value is not None for a in reduces) and terms * self.summary.cost <= 64:
            editor.unroll(stage, *reduces)
        editor.vectorize(stage, inner)

    def _pointwise(self, loops: list[Axis], axes: list[Axis], extents: list[int]) -> None:
        editor, stage, summary, survey = self.editor, self.stage, self.summary, self.editor.survey
        if self._by_cases(loops, axes, extents):
            return
        gathers = all(abs(survey.stride(a, axes[-1])) > 4 for a in summary.accesses)
        if len(loops) == 1 and extents[-1] < _FEWEST_LANES and gathers and summary.accesses:
            return
        while len(loops) > 1 and self._is_one_run(loops[-2:], axes[-2:], extents[-1]):
            loops[-2:], extents[-2:] = [editor.fuse(stage, loops[-2:])], [extents[-2] * extents[-1]]
            del axes[-2]
        rows, is_stencil = 1, False
        if len(loops) > 1:
            reads = summary.accesses
            is_stencil = axes[-2] in row_window(reads, axes) and summary.cost <= 64
            transposes = any(
                abs(survey.stride(a, axes[-1])) > 4 and survey.stride(a, axes[-2]) == 1
                for a in reads
            )
            if is_stencil:  # Unrolled rows share their loads, and whatever was inlined.
                rows = editor.pick(summary, "rows", 4, (1, 2, 4, 8))
            elif transposes:  # A square block uses all of each cache line that it touches.
                rows = editor.lanes(summary.widest_bits)
            rows = min(rows, power_of_two_below(extents[-2]))
        registers, vectors = editor.target.vector_registers, 1
        if summary.cost <= 4 * registers and (rows == 1 or is_stencil):
            # A long formula is mostly one chain, so each vector waits for its own last step.
            vectors = 4 if summary.cost >= _LONG_CHAIN and registers >= 32 and rows == 1 else 2
        width = self._width(extents[-1], vectors)
        if (run := gcd(width, run_length(summary, axes[-1]))) >= editor.lanes(32) > 1:
            width = run
        outer, inner = editor.split(stage, loops[-1], width)
        if rows > 1:
            _, row = editor.split(stage, loops[-2], rows)
            editor.reorder(stage, [outer, row, inner])
            editor.unroll(stage, row)
            if is_stencil:
                self._prefetch(outer, axes[-1])
        editor.vectorize(stage, inner)

    def _by_cases(self, loops: list[Axis], axes: list[Axis], extents: list[int]) -> bool:
        """Writes out the cases of a formula side by side, so that they share their loads."""
        editor, stage = self.editor, self.stage
        periods = {
            n: p for n, axis in enumerate(axes[:-1]) if (p := period(self.summary, axis)) > 1
        }
        if not periods or prod(periods.values()) > _MOST_CASES:
            return False
        outer, cases = loops[:-1], list[Axis]()
        for n, size in periods.items():
            outer[n], case = editor.split(stage, loops[n], size)
            cases.append(case)
        steps, lanes = editor.split(stage, loops[-1], self._width(extents[-1], 1))
        editor.reorder(stage, [*outer, steps, *cases, lanes])
        editor.unroll(stage, *cases)
        editor.vectorize(stage, lanes)
        return True

    def _prefetch(self, loop: Axis, column: Axis) -> None:
        """Many rows at once are more streams than the hardware follows well."""
        editor, survey = self.editor, self.editor.survey
        streams = (a.tensor for a in self.summary.accesses if survey.stride(a, column) == 1)
        large = [t for t in dict.fromkeys(streams) if survey.bytes_of(t) > editor.target.l2_bytes]
        if large and (steps := editor.pick(self.summary, "prefetch", 4, (0, 2, 8, 16))):
            for tensor in large:
                editor.prefetch(self.stage, loop, tensor, steps)

    def _is_one_run(self, loops: Sequence[Axis], axes: Sequence[Axis], inner_extent: int) -> bool:
        """Whether two loops are better as one: rows are short or ragged, and follow each other."""
        survey, position = self.editor.survey, self.stage.loops.index(loops[0])
        lanes = self.editor.lanes(self.summary.widest_bits)
        if self.stage.loops[position + 1] is not loops[1] or loops[1].extent != inner_extent:
            return False
        part, row = Part.of(self.stage.op), self.stage.axes.index(axes[0])
        if part is not None and part.strides[row] != inner_extent:
            return False
        if inner_extent % (2 * lanes) == 0 or inner_extent > 16 * lanes or self.summary.branches:
            return False
        return all(
            all(index is not None and index.is_affine for index in access.subscripts)
            and survey.stride(access, axes[0]) == survey.stride(access, axes[1]) * inner_extent
            and survey.steps_evenly(access, axes[0])
            for access in self.summary.accesses
        )

    def _width(self, extent: int, vectors: int) -> int:
        """Enough lanes to fill a register with the narrowest data, within reason for the widest."""
        editor, summary = self.editor, self.summary
        tensors = [*self.stage.tensors, *(access.tensor for access in summary.accesses)]
        narrowest = min(bits(tensor.element_type) for tensor in tensors)
        lanes = editor.lanes(max(summary.widest_bits, narrowest))
        default = max(vectors, min(editor.lanes(narrowest) // lanes, 4))
        width = min(lanes * editor.pick(summary, "vectors", default, (1, 2, 4)), 128)
        # Equal steps leave no scrap of a tail, as 40 would in steps of 32.
        return min(extent, ceil_div(ceil_div(extent, ceil_div(extent, width)), lanes) * lanes)
