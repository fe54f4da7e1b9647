"""Gives each tensor of a function its buffer, at the moment that it is first needed."""

from __future__ import annotations

from xdsl.dialects import memref
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute
from xdsl.rewriter import InsertPoint

from tenfold.analysis.index import as_index
from tenfold.analysis.schedule import Rule, Stage, StageKind, Tensor
from tenfold.dialects import te
from tenfold.dialects.conventions import NAME, Value, name_hint, named, signless
from tenfold.dialects.parts import Part
from tenfold.language.arithmetic import INDEX
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.sched.lowering.buffers import Buffer, Layout, is_known, known_data, laid_out
from tenfold.passes.sched.lowering.placement import Placement, Site
from tenfold.passes.sched.lowering.regions import Nest, Span
from tenfold.passes.symbols import Symbols, add_constant


def argument_layout(placement: Placement, tensor: Tensor) -> Layout:
    """The layout of a caller's array. It follows `transform_layout`, but is never padded."""
    stage = tensor.stage
    if stage in placement.outputs and (part := Part.of(stage.op)):
        origins = [*[0] * (len(part.strides) - 1), -part.start]
        numbers = (list(map(as_index, each)) for each in (origins, [part.size], part.strides))
        return Layout(next(numbers), next(numbers), strides=next(numbers))
    if stage.layouts and _read_by_extern(placement, stage):
        raise Rule.LAYOUT.error(
            f"cannot transform the layout of argument {tensor.name!r}: an extern reads it as it "
            "was declared. Give the extern a cache_read of it."
        )
    return Layout.of(stage, _whole(tensor), placement.program.facts, padded=False)


def _read_by_extern(placement: Placement, stage: Stage) -> bool:
    """Whether an extern reads the stage, which must then be stored whole and row-major."""
    return any(reader.kind is StageKind.EXTERN for reader in placement.readers[stage])


def _whole(tensor: Tensor) -> list[Span]:
    return [Span.whole(size) for size in tensor.shape]


class Storage:
    """The buffers of one function."""

    def __init__(self, writer: LoopWriter, placement: Placement, symbols: Symbols) -> None:
        self.writer, self.placement, self._symbols = writer, placement, symbols
        self.buffers: dict[Tensor, Buffer] = {}
        self.allocations: list[Value] = []

    def is_folded(self, stage: Stage) -> bool:
        """Whether a stage is laid out while compiling, so that it needs no loops."""
        placement = self.placement
        whole = placement.sites.get(stage) is None and stage not in placement.outputs
        sites = (Site(stage, position) for position in range(len(stage.loops)))
        return whole and is_known(stage) and not any(map(placement.attached.get, sites))

    def buffer(self, tensor: Tensor) -> Buffer:
        if tensor not in self.buffers:
            stage = tensor.stage
            assert self.is_folded(stage), "a stage is stored before it is read"
            plain = _read_by_extern(self.placement, stage)
            layout = Layout.of(stage, _whole(tensor), self.writer.facts, plain)
            data = laid_out(tensor.name, known_data(stage), layout)
            start = InsertPoint.at_start(self._symbols.module.body.block)
            symbol = self._symbols.unique(name_hint(tensor.name))
            fetch = add_constant(start, symbol, data, signless(tensor.element_type))
            self.writer.scopes[0].block.add_op(fetch)
            self.buffers[tensor] = Buffer(self.writer, named(fetch.results[0], tensor.name), layout)
        return self.buffers[tensor]

    def allocate(self, nest: Nest) -> None:
        """Buffers for those of a stage's tensors that are not arguments."""
        stage, placement = nest.stage, self.placement
        for tensor in stage.tensors:
            if tensor in self.buffers:
                continue
            spans = list(nest.spans.values()) if stage.formula else _whole(tensor)
            plain = stage.formula is None or _read_by_extern(placement, stage)
            layout = Layout.of(stage, spans, placement.program.facts, plain)
            if nest.rolling is not None:
                layout.wrapped[nest.rolling.dimension] = spans[nest.rolling.dimension].extent
            self.buffers[tensor] = self._allocate(tensor.name, tensor.element_type, layout)
        if isinstance(stage.op, te.ScanOp):
            for state, tensor in zip(stage.op.states, stage.tensors, strict=True):
                self.buffers[placement.program.tensors[state]] = self.buffers[tensor]

    def cell(self, name: str) -> Buffer:
        """A variable that holds an index, and starts at zero."""
        cell = self._allocate(name, INDEX, Layout([], []))
        cell.store(self.writer.index(0))
        return cell

    def lanes(self, name: str, element: Attribute, count: int) -> Buffer:
        return self._allocate(name, element, Layout([as_index(0)], [as_index(count)]))

    def _allocate(self, name: str, element: Attribute, layout: Layout) -> Buffer:
        sizes = [self.writer.index(size) for size in layout.shape if size.terms]
        allocation = self.writer.add(memref.AllocOp(sizes, [], layout.type(element)))
        allocation.attributes[NAME] = StringAttr(name)
        self.allocations.append(named(allocation.memref, name))
        return Buffer(self.writer, allocation.memref, layout)
