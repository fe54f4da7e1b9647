"""Gives each tensor of a function its buffer, at the moment that it is first needed."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType

from tenfold.analysis.schedule import Rule, Stage, StageKind, Tensor
from tenfold.dialects import te
from tenfold.dialects.conventions import Value, name_hint, named, signless
from tenfold.language.arithmetic import INDEX
from tenfold.passes.sched.lowering.buffers import (
    Buffer,
    Layout,
    allocate,
    is_known,
    known_data,
    laid_out,
    whole_spans,
)
from tenfold.passes.sched.lowering.placement import Placement, Site
from tenfold.passes.sched.lowering.regions import Nest
from tenfold.passes.symbols import Symbols
from tenfold.passes.writer import LoopWriter


def read_by_extern(placement: Placement, stage: Stage) -> bool:
    """Whether an extern reads the stage, which must then be stored whole and row-major."""
    return any(reader.kind is StageKind.EXTERN for reader in placement.readers[stage])


def argument_layout(placement: Placement, tensor: Tensor) -> Layout:
    """The layout of a caller's array. It follows `transform_layout`, but is never padded."""
    stage = tensor.stage
    if stage.layouts and read_by_extern(placement, stage):
        raise Rule.LAYOUT.error(
            f"cannot transform the layout of argument {tensor.name!r}: an extern reads it as it "
            "was declared. Give the extern a cache_read of it."
        )
    return Layout.of(stage, whole_spans(tensor), placement.program.facts, padded=False)


class Storage:
    """The buffers of one function."""

    def __init__(self, writer: LoopWriter, placement: Placement, constants: Symbols) -> None:
        self._writer, self._placement, self._constants = writer, placement, constants
        self.buffers: dict[Tensor, Buffer] = {}
        self.allocations: list[Value] = []

    def is_folded(self, stage: Stage) -> bool:
        """Whether a stage is laid out while compiling, so that it needs no loops."""
        placement = self._placement
        whole = placement.sites.get(stage) is None and stage not in placement.outputs
        sites = (Site(stage, position) for position in range(len(stage.loops)))
        return whole and is_known(stage) and not any(map(placement.attached.get, sites))

    def buffer(self, tensor: Tensor) -> Buffer:
        if tensor not in self.buffers:
            stage = tensor.stage
            assert self.is_folded(stage), "a stage is stored before it is read"
            plain = read_by_extern(self._placement, stage)
            layout = Layout.of(stage, whole_spans(tensor), self._writer.facts, plain)
            data = laid_out(tensor.name, known_data(stage), layout)
            stem, element = name_hint(tensor.name), signless(tensor.element_type)
            fetch = self._constants.add_constant(stem, data, element, at_start=True)
            self._writer.scopes[0].block.add_op(fetch)
            self.buffers[tensor] = Buffer(named(fetch.results[0], tensor.name), layout)
        return self.buffers[tensor]

    def allocate(self, nest: Nest) -> None:
        """Buffers for those of a stage's tensors that are not arguments."""
        stage, placement = nest.stage, self._placement
        for tensor in stage.tensors:
            if tensor in self.buffers:
                continue
            spans = list(nest.spans.values()) if stage.formula else whole_spans(tensor)
            plain = stage.formula is None or read_by_extern(placement, stage)
            layout = Layout.of(stage, spans, placement.program.facts, plain)
            if nest.rolling is not None:
                layout.wrapped[nest.rolling.dimension] = spans[nest.rolling.dimension].extent
            value = allocate(self._writer, tensor.name, layout.type(tensor), layout.shape)
            self.allocations.append(value)
            self.buffers[tensor] = Buffer(value, layout)
        if isinstance(stage.op, te.ScanOp):
            for state, tensor in zip(stage.op.states, stage.tensors, strict=True):
                self.buffers[placement.program.tensors[state]] = self.buffers[tensor]

    def cell(self, name: str) -> Buffer:
        """A variable that holds an index, and starts at zero."""
        cell = Buffer(allocate(self._writer, name, MemRefType(INDEX, []), []), Layout([], []))
        self.allocations.append(cell.value)
        cell.store(self._writer, [], self._writer.index(0))
        return cell
