"""Replaces the innermost loops of a nest by the statements of a tensor intrinsic.

A `Binding` says what the intrinsic's buffers and scalars stand for. A `Start` says how each output
tile gets its first value, and so which of body, reset and update run. `Tile` writes them.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from math import inf

from xdsl.dialects import cf
from xdsl.ir import Region

from tenfold.analysis.combiners import constant_number
from tenfold.analysis.index import IndexExpr, as_index, maximum
from tenfold.analysis.schedule import Part
from tenfold.analysis.schedule.dataflow_primitives import unfused_loops
from tenfold.dialects import te
from tenfold.dialects.conventions import Value, source_location
from tenfold.passes.sched.lowering.formulas import Evaluator, Frame
from tenfold.passes.sched.lowering.loops import OpenLoops
from tenfold.passes.sched.lowering.regions import Nest, Point
from tenfold.passes.sched.lowering.tile_bindings import Binding, CalledBinding, MatchedBinding
from tenfold.passes.sched.lowering.tile_views import TileSite, View, address


class Start(Enum):
    BODY = auto()
    """The body runs in the first step of the reduction, and the update in any others."""
    CHECKED_BODY = auto()
    """The same, after a check that there is a first step: nothing else could write the tile."""
    RESET = auto()
    """The reset runs once, and the update in every step."""
    FORMULA = auto()
    """The stage's own loops write its identity or init, and the intrinsic goes on from there."""


def tile_of(evaluator: Evaluator, nest: Nest, point: Point, depth: int) -> Tile | None:
    """The intrinsic that stands for the loops from `depth` on, if any does."""
    stage = nest.stage
    op = stage.definition and stage.definition.op
    if depth < len(stage.loops) and stage.loops[depth] in stage.intrinsics:
        intrinsic, location = stage.intrinsics[stage.loops[depth]]
        action = f"tensorize axis {stage.loops[depth].name!r} of stage {stage.name!r}"
        site = TileSite(nest, point, depth, intrinsic, action, location)
        return Tile(MatchedBinding(evaluator, site))
    if isinstance(op, te.TensorComputeOp):
        action = f"compute stage {stage.name!r}"
        site = TileSite(nest, point, depth, op.call.definition, action, source_location(op))
        return Tile(CalledBinding(evaluator, site, op.call))
    return None


class Tile:
    """Writes the calls of one intrinsic for one stage."""

    def __init__(self, binding: Binding) -> None:
        self._binding, self._site, self._evaluator = binding, binding.site, binding.evaluator
        self._writer, self._intrinsic = binding.evaluator.writer, binding.site.intrinsic
        _check_predicate(self._site)
        self._start = _choose_start(self._site)

    @property
    def needs_start(self) -> bool:
        """Whether anything must run before the first step of the reduction."""
        return self._start is not Start.BODY

    @property
    def resets(self) -> bool:
        """Whether the intrinsic's `reset` initialises each tile, and not the stage's own loops."""
        return self._start in (Start.RESET, Start.CHECKED_BODY)

    def reset(self, frame: Frame) -> None:
        site = self._site
        if self._start is Start.CHECKED_BODY:
            message = (
                f"the reduction of stage {site.stage.name!r} is empty, and intrinsic "
                f"{self._intrinsic.label.data!r} has no reset to write the identity. Give it one."
            )
            self._writer.add(cf.AssertOp(self._writer.test(_first_step_conditions(site)), message))
            return
        arguments, views = iter(self._intrinsic.reset.block.args), list[View | None]()
        for position, tensor in enumerate(self._intrinsic.inputs):
            own = [next(arguments) for _ in range(2 + te.tensor_type(tensor).get_num_dims())]
            is_used = any(argument.uses for argument in own)
            views.append(self._binding.first_values(frame, position) if is_used else None)
        self._call(self._intrinsic.reset, [*views, *self._binding.outputs], frame)

    def write(self, loops: OpenLoops, frame: Frame) -> None:
        """One step: the body or the update."""
        site, intrinsic = self._site, self._intrinsic
        facts = self._writer.facts
        for axis in (*site.stage.axes, *site.stage.reduce_axes):
            value = site.point.values[axis.var]
            if value.variables.isdisjoint(site.inside):  # Its own guards have been passed.
                facts = facts.assuming(facts.simplify(axis.extent - 1 - value))
        for loop in site.stage.loops[site.depth :]:
            if loop in site.nest.variables:
                facts = facts.within(site.nest.variables[loop], 0, site.nest.extents[loop])
        if not all(facts.proves(facts.simplify(guard)) for guard in loops.pending):
            site.refuse(
                "some tiles are cut short, by a split that does not divide or by a bound that "
                "varies. Choose factors that divide, or pad the tensors"
            )
        views = [*(inputs := self._binding.inputs(frame)), *self._binding.outputs]
        if self._evaluator.checked:
            for view in inputs:
                self._check_bounds(view)
        if self._start in (Start.RESET, Start.FORMULA) and _accumulates(site):
            self._call(intrinsic.update, views, frame)
        elif not site.steps:
            self._call(intrinsic.body, views, frame)
        else:
            progress = IndexExpr.sum((var.expr, 1) for var in site.steps)
            for region, condition in (intrinsic.body, -progress), (intrinsic.update, progress - 1):
                with self._writer.guard([condition]):
                    self._call(region, views, frame)

    def _check_bounds(self, view: View) -> None:
        """Checks at run time that a tile whose position depends on data lies inside its tensor."""
        ends = dict(enumerate(view.tensor.shape))
        for dimension, extent in zip(view.dimensions, view.extents, strict=True):
            ends[dimension] = maximum(ends[dimension] - extent + 1, 0)
        self._evaluator.check_read(
            self._intrinsic, self._site.stage, view.tensor, view.origin, ends
        )

    def _call(self, region: Region, views: Sequence[View | None], frame: Frame) -> None:
        """Copy a region's statements, with a value for each argument that they use."""
        writer, arguments = self._writer, iter(region.block.args)
        values: dict[Value, Value] = {}
        for position, view in enumerate(views):
            rank = te.tensor_type(self._intrinsic.buffers[position]).get_num_dims()
            memory, *indices = (next(arguments) for _ in range(2 + rank))
            if view is not None:
                buffer = self._evaluator.storage.buffer(view.tensor)
                exprs = address(writer, self._site, position, view, buffer.layout)
                pairs = zip(indices, exprs, strict=True)
                values |= {index: writer.index(expr) for index, expr in pairs if index.uses}
                values |= {memory: buffer.flat()} if memory.uses else {}
        for argument, parameter in zip(arguments, self._intrinsic.scalars, strict=True):
            if argument.uses:
                values[argument] = self._binding.scalar(frame, parameter)
        self._evaluator.splice(region.block, values)


def _check_predicate(site: TileSite) -> None:
    for axis in site.stage.predicate[0] if site.stage.predicate else ():
        if site.point.values.get(axis.var, as_index(0)).variables & site.inside.keys():
            site.refuse(
                f"the store predicate uses axis {axis.name!r}, which varies inside the tile. "
                "Write it in terms of the loops outside"
            )


def _starts_at_infinity(site: TileSite) -> bool:
    """Whether the stage's identity is infinite, as that of a float maximum is.

    A reset that wrote the greatest finite value would serve for all but infinite data, so the stage
    writes such an identity itself.
    """
    definition = site.formula.definition
    identity = definition.values(Part.IDENTITY) if definition else ()
    return any(constant_number(value) in (inf, -inf) for value in identity)


def _accumulates(site: TileSite) -> bool:
    """Whether a call has to add to what the tile already holds."""
    return bool(site.outer_reductions) or site.has_init


def _choose_start(site: TileSite) -> Start:
    intrinsic, outer = site.intrinsic, site.outer_reductions
    if _accumulates(site) and not intrinsic.update.blocks:
        cause = (
            f"reduction loop {outer[0].name!r} is outside the tile" if outer else "it has an init"
        )
        site.refuse(
            f"{cause}, and the intrinsic has no update. Return (body, reset, update) from its "
            "fcompute"
        )
    if site.has_init:
        return Start.FORMULA
    # A loop that is fused from a spatial and a reduction loop moves between tiles as it reduces.
    is_plain = set(outer) <= set(unfused_loops(site.stage, reducing=True)[0])
    if is_plain and outer and intrinsic.reset.blocks:
        return Start.FORMULA if _starts_at_infinity(site) else Start.RESET
    facts = site.nest.facts[0 if outer else site.depth]
    if is_plain and all(map(facts.proves, _first_step_conditions(site))):
        return Start.BODY
    if site.formula.definition is not None and site.formula.definition.reduction is not None:
        return Start.FORMULA
    if not is_plain:
        site.refuse("a spatial loop is fused with a reduction loop. Keep the two apart")
    return Start.CHECKED_BODY


def _first_step_conditions(site: TileSite) -> list[IndexExpr]:
    """All non-negative if the first step of the reduction is not skipped."""
    formula, conditions = site.formula, list(site.point.guards)
    conditions += [site.nest.extents[loop] - 1 for loop in site.outer_reductions]
    if site.outer_reductions and formula.definition is not None:
        for extent, offset in zip(formula.definition.extents, formula.offsets, strict=False):
            room = extent.substitute(formula.bindings) - 1 - offset
            conditions.append(room.substitute(site.point.values))
    first = dict.fromkeys([*site.steps, *site.inside], as_index(0))
    return [condition.substitute(first) for condition in conditions]
