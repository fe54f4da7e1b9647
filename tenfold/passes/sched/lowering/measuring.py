"""Writes loops that find the largest extent of a reduction whose bounds depend on data."""

from __future__ import annotations

from tenfold.analysis.index import Var, as_index, maximum
from tenfold.analysis.schedule import Stage
from tenfold.analysis.schedule.axes import bind
from tenfold.analysis.schedule.definition import Definition
from tenfold.passes.sched.lowering.formulas import Evaluator, Frame
from tenfold.passes.sched.lowering.loops import OpenLoops
from tenfold.passes.sched.lowering.regions import Nest


def measure(evaluator: Evaluator, nest: Nest) -> None:
    """Write loops that evaluate the bounds, and define the stage's `Depths.measured` after them."""
    stage, writer, placement = nest.stage, evaluator.writer, evaluator.placement
    definition = stage.definition
    assert definition is not None
    cells = {var: evaluator.storage.cell(var.name) for var in placement.depths[stage].measured}
    with OpenLoops(writer) as loops:
        if stage in placement.measured_each_step:
            frame = _sweep_region(evaluator, loops, nest)
        else:
            frame = _sweep_whole(loops, stage, definition)
        ranges = evaluator.reduction_ranges(frame, definition)
        for var, cell in cells.items():
            so_far = writer.define(Var("longest"), cell.load())
            extent = ranges[evaluator.program.longest[var][1]][1]
            cell.store(writer.index(maximum(so_far, extent)))
    for var, cell in cells.items():
        writer.define(var, cell.load())


def _sweep_whole(loops: OpenLoops, stage: Stage, definition: Definition) -> Frame:
    """Run over all elements as they were declared, along the axes that the bounds use."""
    used = definition.bound_variables
    sizes = zip(definition.point, definition.shape, strict=True)
    point = loops.sweep(definition.names, [size if v in used else as_index(1) for v, size in sizes])
    values = dict(zip(definition.point, point, strict=True))
    loops.require(g.substitute(values) for g in definition.domain if g.variables & used)
    loops.require(size - 1 for size in definition.shape)
    return Frame.at(stage, point)


def _sweep_region(evaluator: Evaluator, loops: OpenLoops, nest: Nest) -> Frame:
    """Run over the elements of one step of a scan, whose later rows do not exist yet."""
    stage, unknown = nest.stage, set(evaluator.program.longest)
    assert stage.formula is not None
    spans = {a: span for a, span in nest.spans.items() if unknown.isdisjoint(a.extent.variables)}
    unknown.update(axis.var for axis in nest.spans if axis not in spans)
    offsets = loops.sweep([axis.name for axis in spans], [span.extent for span in spans.values()])
    point = [span.origin + offset for span, offset in zip(spans.values(), offsets, strict=True)]
    for (axis, span), index in zip(spans.items(), point, strict=True):
        loops.require([index, axis.extent - 1 - index, index - span.first, span.last - index])
    values = bind(spans, point)
    domain = (*stage.formula.domain, *nest.in_step)
    loops.require(g.substitute(values) for g in domain if unknown.isdisjoint(g.variables))
    return evaluator.frame(stage, values)
