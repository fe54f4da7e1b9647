"""Finds the products among the stages, and gives each of their axes a role."""

from __future__ import annotations

from math import lcm

from tenfold.analysis.index import Mod
from tenfold.analysis.schedule import Axis, Stage
from tenfold.analysis.schedule.zeros import spread_of
from tenfold.passes.sched.auto.bodies import column_axis, lane_axis
from tenfold.passes.sched.auto.editor import Editor, ceil_div
from tenfold.passes.sched.auto.products.depthwise import rolls_rows
from tenfold.passes.sched.auto.products.epilogue import epilogue
from tenfold.passes.sched.auto.products.nest import Product
from tenfold.passes.sched.auto.survey import Summary, depends
from tenfold.passes.sched.lowering.buffers import is_known

_TRANSPOSING = 8
"""About how many multiply-adds take as long as transposing one element."""
_LONGEST_PERIOD = 4


def as_product(editor: Editor, sums: Stage, root: Stage) -> Product | None:
    """The roles of the axes of `sums`, if it is a reduction that gains from a register tile."""
    survey, summary, axes = editor.survey, editor.survey.summaries[sums], sums.axes
    column = column_axis(editor, summary)
    if not sums.reduce_axes or sums in survey.recurrent or column is None or summary.cost > 32:
        return None
    if not summary.has_fixed_bounds or lane_axis(editor, summary) is not None:
        return None
    periods = _periods(editor, summary)
    column = _best_column(editor, summary, column, periods)
    reads = [access for access in summary.terms if depends(access, column)]
    sharing = {
        n: sum(not depends(access, axis) for access in reads)
        for n, axis in enumerate(axes)
        if axis is not column and survey.extent(axis) > 1
    }
    most, position = max(sharing.values(), default=0), axes.index(column)
    rows = [n for n, shared in sharing.items() if shared == most > 0]
    is_chain = sums.definition is not None and sums.definition.chained_product is not None
    if not rows and not is_chain and not any(is_known(access.tensor.stage) for access in reads):
        return None
    batches = [n for n in range(len(axes)) if n not in (*rows, position)]
    product = Product(sums, root, batches, rows, position, (rows[-1] if rows else None, position))
    period = periods.get(axes[rows[-1]], 1) if rows else 1
    if column in periods or period > _LONGEST_PERIOD:
        return product
    taps = [n for n, axis in enumerate(sums.reduce_axes) if axis in periods]
    return product._replace(taps=taps, period=period) if taps else product


def finished_by(editor: Editor, root: Summary, unscheduled: set[Stage]) -> Product | None:
    """The product that `root` is, or is the epilogue of. A longer epilogue has been inlined."""
    survey, stages = editor.survey, [root.stage]
    for stage in dict.fromkeys(access.tensor.stage for access in root.accesses):
        if stage in unscheduled and epilogue(survey, stage, survey.summaries[stage].readers):
            stages.append(stage)
    return next(filter(None, (as_product(editor, stage, root.stage) for stage in stages)), None)


def rolled_data(editor: Editor, product: Product, fusable: set[Stage]) -> Stage | None:
    """The padded data of a depthwise product on images with the channels last, if it has such."""
    survey, sums = editor.survey, editor.survey.summaries[product.sums]
    if len(sums.axes) != 4 or product.column != 3 or product.rows[-2:] != [1, 2] or product.taps:
        return None
    row, _, channel = sums.axes[1:]
    found = {
        a.tensor.stage
        for a in sums.terms
        if depends(a, row) and a.subscripts[-1] is not None and survey.stride(a, channel) == 1
    }
    if len(found) != 1 or (data := found.pop()) not in fusable or len(data.axes) != 4:
        return None
    summary = survey.summaries[data]
    is_own = list(summary.readers) == [product.sums] and not summary.reduces
    is_wide = survey.extent(channel) >= editor.lanes(summary.widest_bits)
    fits = survey.extent(data.axes[2]) * editor.target.vector_bits <= 2 * editor.target.l1_bytes
    return data if is_own and is_wide and fits and rolls_rows(editor.target) else None


def _periods(editor: Editor, summary: Summary) -> dict[Axis, int]:
    """The axes that decide which terms are zeros, and after how many steps they do so again."""
    spread = spread_of(editor.survey.program, summary.stage) if summary.may_reorder else None
    atoms = [atom for each in (spread.remainders if spread else ()) for atom, _ in each.terms]
    found = {
        axis: lcm(
            *(a.rhs.value or 1 for a in atoms if isinstance(a, Mod) and axis.var in a.lhs.variables)
        )
        for axis in (*summary.axes, *summary.stage.reduce_axes)
    }
    return {axis: period for axis, period in found.items() if period > 1}


def _best_column(editor: Editor, summary: Summary, last: Axis, periods: dict[Axis, int]) -> Axis:
    """The last axis, unless its vectors would be poorly used, as in a convolution with the channels
    first. Then it is one that only the weights have, which are packed along it."""
    survey, lanes = editor.survey, editor.lanes(summary.widest_bits)
    if lanes == 1 or len(summary.axes) < 3 or not summary.may_reorder:
        return last

    def filled(axis: Axis) -> float:
        return survey.extent(axis) / (ceil_div(survey.extent(axis), lanes) * lanes)

    def share(axis: Axis) -> float:
        own = [access for access in summary.terms if depends(access, axis)]
        others = [other for other in summary.axes if other is not axis]
        if len(own) != 1 or axis in periods or any(depends(own[0], other) for other in others):
            return 0
        if own[0] not in survey.direct[summary.stage] or axis.var.expr not in own[0].subscripts:
            return 0
        uses, terms = survey.count(others), survey.count(summary.stage.reduce_axes)
        return filled(axis) * uses / (uses + _TRANSPOSING) * terms / (terms + _TRANSPOSING)

    best = max((a for a in summary.axes if a is not last), key=share)
    strides = [abs(survey.stride(access, last)) for access in summary.terms]
    slides = any(
        depends(a, last) and sum(depends(a, b) for b in summary.axes) > 1 for a in summary.terms
    )
    usual = filled(last) / periods.get(last, 1) * (0.8 if max(strides, default=0) > 1 else 1)
    if not slides or not share(best):
        return last
    return best if editor.pick(summary, "turn", int(share(best) > 1.03 * usual), (0, 1)) else last
