"""Replaces the innermost loops of a nest by the statements of a tensor intrinsic."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from xdsl.dialects import arith
from xdsl.ir import Region, SSAValue

from tenfold.analysis.index import IndexExpr, Interval, Var, as_index, product, relax
from tenfold.analysis.schedule import Axis, Definition, Part, Rule, Tensor
from tenfold.analysis.schedule.dataflow_primitives import unmixed
from tenfold.analysis.schedule.definition import SizeReader, is_index
from tenfold.dialects import te
from tenfold.dialects.conventions import source_location
from tenfold.passes.sched.lowering.buffers import compact_strides
from tenfold.passes.sched.lowering.formulas import Evaluator, Frame
from tenfold.passes.sched.lowering.loops import OpenLoops
from tenfold.passes.sched.lowering.matching import Matcher, MismatchError, Node
from tenfold.passes.sched.lowering.regions import Nest, Point
from tenfold.passes.sched.lowering.storage import Storage

_Value = SSAValue[Any]
_ZERO = as_index(0)


class View(NamedTuple):
    """The part of a real tensor that one of the intrinsic's buffers stands for."""

    tensor: Tensor
    origin: Sequence[IndexExpr]
    dimensions: Sequence[int]
    """The tensor's dimension behind each of the buffer's."""
    extents: Sequence[IndexExpr]


def tile_of(evaluator: Evaluator, nest: Nest, point: Point, depth: int) -> Tile | None:
    """The intrinsic that stands for the loops from `depth` on, if any does."""
    stage = nest.stage
    assert stage.formula is not None
    definition = stage.formula.definition
    called = definition is not None and isinstance(definition.op, te.TensorComputeOp)
    if depth < len(stage.loops) and stage.loops[depth] in stage.intrinsics:
        intrinsic, location = stage.intrinsics[stage.loops[depth]]
        cannot = f"cannot tensorize axis {stage.loops[depth].name!r} of stage {stage.name!r}"
        return MatchedTile(evaluator, nest, point, depth, intrinsic, cannot, location)
    if called:
        assert definition is not None
        assert isinstance(definition.op, te.TensorComputeOp)
        intrinsic, location = definition.op.call.definition, source_location(definition.op)
        return CalledTile(
            evaluator, nest, point, depth, intrinsic, f"cannot compute {stage.name!r}", location
        )
    return None


class Tile:
    def __init__(
        self,
        evaluator: Evaluator,
        nest: Nest,
        point: Point,
        depth: int,
        intrinsic: te.IntrinsicOp,
        cannot: str,
        location: Any,
    ) -> None:
        self.evaluator, self.writer, self.nest, self.point = (
            evaluator,
            evaluator.writer,
            nest,
            point,
        )
        self.intrinsic, self.stage, self.depth = intrinsic, nest.stage, depth
        self._cannot, self._location = f"{cannot} with {intrinsic.label.data!r}", location
        self.pattern = Definition(intrinsic.compute, SizeReader(intrinsic.pattern.block))
        self.sizes: dict[Var, IndexExpr] = {}
        """The real value of each symbolic extent of the pattern."""
        self.inside = nest.ranges(self.stage.loops[depth:])
        formula = self.stage.formula
        assert formula is not None
        self.formula = formula

        outer = [loop for loop in self.stage.loops[:depth] if loop.reduces]
        self.steps = [nest.variables[loop] for loop in outer if loop in nest.variables]
        """The reduction loops outside the tile."""
        definition = formula.definition
        reduction = definition.reduction if definition and formula.reduces else None
        has_init = reduction is not None and bool(reduction.init) and formula.start is Part.INIT
        can_reset = bool(intrinsic.reset.blocks) and not has_init
        self.resets = can_reset and bool(outer) and set(unmixed(self.stage, True)[0]) >= set(outer)
        # Without a reset, the body runs in the first step; that needs the first step to happen.
        facts = nest.facts[depth]
        first = dict.fromkeys([*self.steps, *self.inside], _ZERO)
        runs = [nest.extents[loop] - 1 for loop in outer] + [
            g.substitute(first) for g in point.guards
        ]
        if definition is not None and formula.offsets:
            bindings = formula.bindings
            pairs = zip(definition.extents, formula.offsets, strict=True)
            runs += (
                [
                    (e.substitute(bindings) - 1 - o).substitute(point.values).substitute(first)
                    for e, o in pairs
                ]
                if outer
                else []
            )
        certain = all(nest.facts[0].proves(e) or (not outer and facts.proves(e)) for e in runs)
        mixed = not set(unmixed(self.stage, True)[0]) >= set(outer)
        self.needs_start = formula.reduces and (self.resets or has_init or mixed or not certain)
        self.accumulates = has_init or (bool(outer) and self.needs_start)
        if (outer or has_init) and not intrinsic.update.blocks:
            self.refuse(
                "part of the reduction is outside the tile, and the intrinsic has no update. "
                "Return (body, reset, update) from its fcompute"
            )
        if self.needs_start and not self.resets and reduction is None:
            self.refuse("its reduction may be empty, and the intrinsic has no reset. Give it one")

    def refuse(self, cause: str) -> NoReturn:
        raise Rule.TENSORIZE.error(f"{self._cannot}: {cause}.", self._location)

    def views(self, frame: Frame) -> list[View]:
        raise NotImplementedError

    def scalar(self, frame: Frame, parameter: _Value) -> _Value:
        raise NotImplementedError

    def bind_extents(
        self, wanted: Sequence[IndexExpr], real: Sequence[IndexExpr], what: str
    ) -> list[int]:
        """Drop leading extents of 1 until the ranks agree. Returns the positions that remain."""
        kept = list(range(len(real)))
        for position in range(len(real)):
            if len(kept) > len(wanted) and real[position] == 1:
                kept.remove(position)
        for size, position in zip(wanted, kept, strict=False):
            if isinstance(size.atom, Var):
                self.sizes.setdefault(size.atom, real[position])
        if [size.substitute(self.sizes) for size in wanted] != [real[n] for n in kept]:
            self.refuse(
                f"{what} has the extents {list(real)}, and the pattern's has {list(wanted)}. "
                "Split by the pattern's extents"
            )
        return kept

    def input_shape(self, tensor: _Value) -> tuple[IndexExpr, ...]:
        shapes = [use.operation for use in tensor.uses if isinstance(use.operation, te.ShapeOp)]
        return self.pattern.reader.shape(tensor, iter(shapes[0].sizes if shapes else ()))

    def write(self, loops: OpenLoops, frame: Frame, storage: Storage) -> None:
        facts = self.writer.facts
        for var, (low, high) in self.inside.items():
            assert low is not None
            assert high is not None
            facts = facts.within(var, low, high + 1)
        if not all(facts.proves(facts.simplify(guard)) for guard in loops.pending):
            self.refuse(
                "some tiles are cut short, by a split that does not divide or by a bound that "
                "varies. Choose factors that divide, or pad the tensors"
            )
        intrinsic = self.intrinsic
        if self.accumulates or not self.steps:
            self._call(intrinsic.update if self.accumulates else intrinsic.body, frame, storage, {})
            return
        progress = IndexExpr.sum((var.expr, 1) for var in self.steps)
        for region, condition in ((intrinsic.body, -progress), (intrinsic.update, progress - 1)):
            with self.writer.guard([condition]):
                self._call(region, frame, storage, {})

    def reset(self, frame: Frame, storage: Storage) -> None:
        block = self.intrinsic.reset.block
        inputs = sum(2 + te.tensor_type(tensor).get_num_dims() for tensor in self.intrinsic.inputs)
        if any(argument.uses for argument in block.args[:inputs]):
            self.refuse(
                "its reset uses an input, but runs before any is read. Write only the identity"
            )
        self._call(
            self.intrinsic.reset, frame, storage, dict.fromkeys(self.steps, _ZERO), inputs=False
        )

    def _call(
        self,
        region: Region,
        frame: Frame,
        storage: Storage,
        fixed: Mapping[Var, IndexExpr],
        inputs: bool = True,
    ) -> None:
        writer, intrinsic = self.writer, self.intrinsic
        makers: list[Callable[[], _Value] | None] = []
        views = (
            self.views(frame) if inputs else [None] * len(intrinsic.inputs) + self.output_views()
        )
        for position, (view, declared) in enumerate(zip(views, intrinsic.buffers, strict=True)):
            if view is None:
                makers += [None] * (2 + te.tensor_type(declared).get_num_dims())
                continue
            buffer = storage.buffer(view.tensor)
            makers.append(lambda buffer=buffer: buffer.flat(writer))
            for expr in self._address(view, position, buffer.layout.offset):
                makers.append(lambda expr=expr: writer.index(expr.substitute(fixed)))
        makers += [lambda scalar=scalar: self.scalar(frame, scalar) for scalar in intrinsic.scalars]
        pairs = zip(region.block.args, makers, strict=True)
        self.evaluator.splice(
            region.block, {arg: make() for arg, make in pairs if make and arg.uses}
        )

    def output_views(self) -> list[View]:
        raise NotImplementedError

    def _address(
        self, view: View, position: int, offset_of: Callable[[Sequence[IndexExpr]], IndexExpr]
    ) -> list[IndexExpr]:
        """A view's offset and strides, checked against what the intrinsic declared."""
        facts, name = self.writer.facts, view.tensor.name
        steps = [Var("step") for _ in view.dimensions]
        index = list(view.origin)
        for dimension, step, extent in zip(view.dimensions, steps, view.extents, strict=True):
            index[dimension] += step
            facts = facts.within(step, 0, extent)
        offset = facts.simplify(offset_of(index))
        strides: list[IndexExpr] = []
        for step in steps:
            stride, offset = offset.split(step.expr)
            strides.append(stride)
        if any(expr.variables.intersection(steps) for expr in (offset, *strides)):
            self.refuse(
                f"the tile of {name!r} has no fixed strides in its layout. Tile it as the layout does"
            )

        declared = [as_index(int(s)) for s in self.intrinsic.strides.data[position].get_values()]
        wanted = declared or compact_strides(view.extents)
        for n, extent in enumerate(view.extents):
            if extent == 1 and wanted[n] != te.ANY_STRIDE:
                strides[n] = wanted[n]
            elif wanted[n] not in (te.ANY_STRIDE, strides[n]):
                self.refuse(
                    f"the tile of {name!r} has the strides {strides}, and its buffer declares "
                    f"{wanted}. Declare it with strides=[te.var(), ...], or pack the tensor"
                )
        factor = self.intrinsic.offset_factors.get_values()[position]
        if (rest := facts.simplify(offset % int(factor))) != 0 and (not factor or offset.is_affine):
            self.refuse(
                f"the tile of {name!r} is at offset {rest if not factor else offset}, and its buffer declares "
                f"offset_factor={factor}. Declare it with offset_factor=1"
            )
        return [offset, *strides]

    def _size(self, parameter: _Value) -> _Value:
        """The value of a scalar parameter that is an extent of the pattern."""
        var = self.pattern.reader.variable(parameter)
        if var not in self.sizes:
            self.refuse(
                f"nothing in its formula gives the scalar {var.name!r} a value. Use it in the pattern"
            )
        size = self.writer.index(self.sizes[var])
        return (
            size
            if is_index(parameter)
            else self.writer.add(arith.IndexCastOp(size, parameter.type)).result
        )


class CalledTile(Tile):
    """The intrinsic of a `te.tensor_compute`, which names its slices itself."""

    @property
    def _op(self) -> te.TensorComputeOp:
        assert self.formula.definition is not None
        assert isinstance(self.formula.definition.op, te.TensorComputeOp)
        return self.formula.definition.op

    def output_views(self) -> list[View]:
        start = dict.fromkeys(self.inside, _ZERO)
        origin = [self.point.values[axis.var].substitute(start) for axis in self.stage.axes]
        count = len(self.pattern.shape)
        extents = [axis.extent for axis in self.stage.axes][len(origin) - count :]
        self.bind_extents(self.pattern.shape, extents, "the output")
        return [
            View(t, origin, range(len(origin) - count, len(origin)), extents)
            for t in self.stage.tensors
        ]

    def views(self, frame: Frame) -> list[View]:
        call, views = self._op.call, list[View]()
        origins = iter(self.evaluator.indices(frame, call.origins))
        extents = iter(self.evaluator.indices(frame, call.extents))
        for value, declared in zip(call.tensors, self.intrinsic.inputs, strict=True):
            tensor = self.stage.resolve(self.evaluator.program.tensors[value])
            origin, sizes = (
                [next(origins) for _ in tensor.shape],
                [next(extents) for _ in tensor.shape],
            )
            kept = self.bind_extents(
                self.input_shape(declared), sizes, f"the slice of {tensor.name!r}"
            )
            views.append(View(tensor, origin, kept, [sizes[n] for n in kept]))
        return views + self.output_views()

    def scalar(self, frame: Frame, parameter: _Value) -> _Value:
        value = self._op.call.scalars[self.intrinsic.scalars.index(parameter)]
        return self.evaluator.values(frame, [value])[0]


class MatchedTile(Tile):
    """The intrinsic of a `tensorize`, whose slices follow from matching its pattern."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        stage, pattern = self.stage, self.pattern
        definition = self.formula.definition
        if definition is not None and not isinstance(definition.op, te.ComputeOp):
            self.refuse("it already calls an intrinsic")
        self.axes: dict[Var, IndexExpr] = {}
        """The stage's axes, in terms of the pattern's."""
        self._origin, kept, extents = self._box(
            stage.axes, pattern.point, pattern.shape, "the tile"
        )
        _, _, depths = self._box(
            stage.reduce_axes, pattern.offsets, pattern.extents, "its reduction"
        )
        if product([*extents, *depths]) != product(
            self.nest.extents[loop] for loop in stage.loops[self.depth :]
        ):
            self.refuse(
                "its loops do not cover a solid block of each axis once. Put the inner parts of its splits inside"
            )
        self._outputs = [View(tensor, self._origin, kept, extents) for tensor in stage.tensors]

        facts = self.nest.facts[self.depth]
        ranges: dict[Var, Interval] = {}
        for var, extent in zip(
            [*pattern.point, *pattern.offsets], [*extents, *depths], strict=True
        ):
            facts, ranges[var] = facts.within(var, 0, extent), Interval(_ZERO, extent - 1)
        try:
            self.match = Matcher(self.evaluator.placement, pattern, self.sizes, facts).match(
                stage, self.axes
            )
        except MismatchError as mismatch:
            self.refuse(f"the loops compute something else: {mismatch}")
        self._inputs = [self._input(tensor, ranges) for tensor in self.intrinsic.inputs]

    def _box(
        self, axes: Sequence[Axis], variables: Sequence[Var], wanted: Sequence[IndexExpr], what: str
    ) -> tuple[list[IndexExpr], list[int], list[IndexExpr]]:
        facts = self.nest.facts[-1]
        origin: list[IndexExpr] = []
        extents: list[IndexExpr] = []
        for axis in axes:
            low, high = relax(facts.simplify(self.point.values[axis.var]), self.inside, facts)
            if low is None or high is None:
                self.refuse(f"its loops cover no block of axis {axis.name!r}")
            origin.append(facts.simplify(low))
            extents.append(facts.simplify(high - low + 1))
            self.axes[axis.var] = origin[-1]
        kept = self.bind_extents(wanted, extents, what)
        for position, var in zip(kept, variables, strict=True):
            self.axes[axes[position].var] += var
        return origin, kept, [extents[position] for position in kept]

    def _input(self, declared: _Value, ranges: Mapping[Var, Interval]) -> View:
        """The statements may touch the whole buffer, so the pattern must read all of it."""
        if declared not in self.match.inputs:
            self.refuse(f"its pattern's term does not read {declared.name_hint!r}")
        tensor, origin = self.match.inputs[declared]
        reads = [read for read in self.pattern.reads(Part.TERM) if read.tensor is declared]
        extents: list[IndexExpr] = []
        for dimension in range(len(reads[0].subscripts)):
            indices = [index for read in reads if (index := read.subscripts[dimension]) is not None]
            highs = [
                relax(i.substitute(self.sizes), ranges, self.nest.facts[self.depth]).high
                for i in indices
            ]
            extents.append(
                max((high + 1 for high in highs if high is not None), key=lambda e: e.constant)
            )
        self.bind_extents(self.input_shape(declared), extents, f"the region of {tensor.name!r}")
        return View(tensor, origin, range(len(origin) - len(extents), len(origin)), extents)

    def output_views(self) -> list[View]:
        return self._outputs

    def views(self, frame: Frame) -> list[View]:
        return self._inputs + self._outputs

    def scalar(self, frame: Frame, parameter: _Value) -> _Value:
        node: Node | None = self.match.scalars.get(parameter)
        if node is None:
            return self._size(parameter)
        corner = dict.fromkeys([*self.pattern.point, *self.pattern.offsets], _ZERO)
        values = {var: value.substitute(corner) for var, value in node.axes.items()}
        inner = self.evaluator.frame(node.stage, values)
        if node.stage is self.stage:
            inside = dict.fromkeys(self.inside, _ZERO)
            for argument, result in frame.arguments.items():
                if argument not in inner.arguments and isinstance(result, IndexExpr):
                    inner.arguments[argument] = result.substitute(inside)
        return self.evaluator.values(inner, [node.value])[0]
