"""The elements that exist in the stages between a scan's state and its update.

Such a stage is declared for every step, but the first rows of a scan come from its init. For
those rows `state[t - 1]` does not exist, so no schedule may compute them, even needlessly.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from tenfold.analysis.index import Facts, IndexExpr, Interval, as_index, maximum, minimum, relax
from tenfold.analysis.schedule.axes import bind
from tenfold.analysis.schedule.stage import Access, Stage


def restrict_steps(
    scan: Stage,
    states: Sequence[Stage],
    stages: Sequence[Stage],
    accesses: Callable[[Stage], list[Access]],
    facts: Facts,
) -> None:
    """Narrow the domain of each stage that depends on `states` to a box around what is read."""
    dependent = dict.fromkeys(states)
    for stage in stages[min(map(stages.index, states)) : stages.index(scan)]:
        if any(access.tensor.stage in dependent for access in accesses(stage)):
            dependent[stage] = None

    needed: dict[tuple[Stage, int], list[Interval]] = defaultdict(list)
    for stage in (scan, *reversed(dependent)):
        axes = (*stage.axes, *stage.reduce_axes)
        ranges = {axis.var: Interval(as_index(0), axis.extent - 1) for axis in axes}
        if stage.formula is not None:
            domain = list(stage.formula.domain)
            for dimension, axis in enumerate(stage.axes):
                low, high = _hull(needed[stage, dimension], axis.extent, facts)
                ranges[axis.var] = Interval(low, high)
                domain += [axis.var.expr - low] * (low != 0)
                domain += [high - axis.var] * (high != axis.extent - 1)
            stage.formula = replace(stage.formula, domain=tuple(domain))
            if (definition := stage.formula.definition) is not None:
                point = bind(stage.axes, [var.expr for var in definition.point])
                definition.domain = [guard.substitute(point) for guard in domain]
        for access in accesses(stage):
            sizes = {var for size in access.tensor.shape for var in size.variables}
            for dimension, index in enumerate(access.subscripts):
                interval = Interval()
                if index is not None:
                    data = dict.fromkeys(index.variables - sizes, interval)
                    interval = relax(index, data | ranges, facts)
                usable = (
                    end if end is not None and end.variables <= sizes else None for end in interval
                )
                needed[access.tensor.stage, dimension].append(Interval(*usable))


def _hull(
    intervals: Sequence[Interval], size: IndexExpr, facts: Facts
) -> tuple[IndexExpr, IndexExpr]:
    """The first and last index of a dimension that any of the intervals may hold."""
    first, last = as_index(0), size - 1
    if not intervals:
        return first, last
    low = minimum(*(first if low is None else low for low, _ in intervals))
    high = maximum(*(last if high is None else high for _, high in intervals))
    return facts.simplify(maximum(low, first)), facts.simplify(minimum(high, last))
