"""Where an intrinsic is used, and the parts of real tensors that its buffers stand for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from xdsl.dialects import cf

from tenfold.analysis.index import IndexExpr, Interval, Var, as_index
from tenfold.analysis.schedule import Axis, Formula, Part, Rule, Stage, Tensor
from tenfold.dialects import te
from tenfold.errors import SourceLocation
from tenfold.language.loop_writer import LoopWriter
from tenfold.lazy import cached_property
from tenfold.passes.sched.lowering.buffers import Layout, compact_strides
from tenfold.passes.sched.lowering.regions import Nest, Point


@dataclass(frozen=True)
class TileSite:
    """`intrinsic` stands for the loops of `nest` from `depth` on."""

    nest: Nest
    point: Point
    depth: int
    intrinsic: te.IntrinsicOp
    action: str
    """What the user asked for, as it follows "cannot" in a refusal."""
    location: SourceLocation | None

    @property
    def stage(self) -> Stage:
        return self.nest.stage

    @property
    def formula(self) -> Formula:
        assert self.stage.formula is not None
        return self.stage.formula

    @cached_property
    def inside(self) -> dict[Var, Interval]:
        """The variables of the loops that are replaced."""
        return self.nest.ranges(self.stage.loops[self.depth :])

    @cached_property
    def outer_reductions(self) -> list[Axis]:
        return [loop for loop in self.stage.loops[: self.depth] if loop.reduces]

    @cached_property
    def steps(self) -> list[Var]:
        """The variables of the reduction loops outside the tile."""
        return list(self.nest.ranges(self.outer_reductions))

    @property
    def has_init(self) -> bool:
        """Whether the stage writes a start of its own, so that the pattern's does not count.

        The partial results of a reduction with an init do so too, if the intrinsic can go on from
        there: their start must be neutral, which the pattern's identity need not be.
        """
        definition = self.formula.definition
        if definition is None or definition.reduction is None or not definition.reduction.init:
            return False
        return self.formula.start is Part.INIT or bool(self.intrinsic.update.blocks)

    def refuse(self, cause: str) -> NoReturn:
        message = f"cannot {self.action} with {self.intrinsic.label.data!r}: {cause}."
        raise Rule.TENSORIZE.error(message, self.location)


class View(NamedTuple):
    tensor: Tensor
    origin: Sequence[IndexExpr]
    dimensions: Sequence[int]
    """The tensor's dimension behind each of the buffer's."""
    extents: Sequence[IndexExpr]


def address(
    writer: LoopWriter, site: TileSite, position: int, view: View, layout: Layout
) -> list[IndexExpr]:
    """A view's offset and then its strides, checked against what buffer `position` declares."""
    facts, tile = writer.facts, f"the tile of {view.tensor.name!r}"
    steps = [Var("step") for _ in view.dimensions]
    index = list(view.origin)
    for dimension, step, extent in zip(view.dimensions, steps, view.extents, strict=True):
        index[dimension] += step
        facts = facts.within(step, 0, extent)
    offset = facts.simplify(layout.offset(index))
    strides: list[IndexExpr] = []
    for step in steps:
        stride, offset = offset.split(step.expr)
        strides.append(stride)
    if any(expr.variables.intersection(steps) for expr in (offset, *strides)):
        site.refuse(f"{tile} has no fixed strides in its layout. Tile it as the layout does")

    declared = [as_index(int(s)) for s in site.intrinsic.strides.data[position].get_values()]
    wanted = declared or compact_strides(view.extents)
    for n, extent in enumerate(view.extents):
        if extent == 1 and wanted[n] != te.ANY_STRIDE:
            strides[n] = wanted[n]  # It is never taken.
    if any(want not in (te.ANY_STRIDE, real) for want, real in zip(wanted, strides, strict=True)):
        listed = ", ".join("any" if want == te.ANY_STRIDE else str(want) for want in wanted)
        site.refuse(
            f"{tile} has the strides {strides}, and its buffer declares [{listed}]. Declare it "
            "with strides=[te.var(), ...], or pack the tensor"
        )

    factor = int(site.intrinsic.offset_factors.get_values()[position])
    if (rest := facts.simplify(offset % factor)) != 0:
        cause = (
            f"{tile} is at offset {offset}, and its buffer declares offset_factor={factor}. "
            "Declare it with offset_factor=1"
        )
        if not factor or offset.is_affine:
            site.refuse(cause)
        writer.add(cf.AssertOp(writer.test([-rest]), f"{cause}."))  # The sizes of the call decide.
    return [offset, *strides]
