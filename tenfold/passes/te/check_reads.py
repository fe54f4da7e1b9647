from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from tenfold.analysis.index import IndexExpr, Var, as_index
from tenfold.analysis.schedule import Definition, Part, Program, Stage, Tensor
from tenfold.analysis.schedule.program import is_tensor_function
from tenfold.dialects import te
from tenfold.dialects.conventions import source_location
from tenfold.errors import TenfoldIndexError

_MOST_CORNERS = 256


@dataclass(frozen=True)
class CheckReadsPass(ModulePass):
    """Refuses a program with a read that is certain to fall outside its tensor.

    The proof is a witness: a corner of the compute's domain at which the read happens and its
    index is out of range, whatever the sizes and the data. The IR is not changed.
    """

    name = "te-check-reads"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, func.FuncOp) and is_tensor_function(function):
                program = Program(function.body.block)
                for stage in program.stages:
                    if stage.formula is not None and stage.formula.definition is not None:
                        _Checker(program, stage, stage.formula.definition).check()


class _Checker:
    def __init__(self, program: Program, stage: Stage, definition: Definition) -> None:
        self.program, self.stage, self.definition = program, stage, definition

    def check(self) -> None:
        definition, reader = self.definition, self.program.reader
        for part in (Part.BOUNDS, Part.INIT, Part.TERM):
            for op in definition.operations(part):
                if isinstance(op, te.ReadOp):
                    subscripts = [reader.read(index) for index in op.indices]
                    self._read(op, part, self.program.tensors[op.tensor], subscripts)
        if isinstance(definition.op, te.TensorComputeOp):
            for value, origins, extents in definition.slices():
                for corner in (origins, [o + e - 1 for o, e in zip(origins, extents, strict=True)]):
                    self._read(definition.op.call, Part.TERM, self.program.tensors[value], corner)

    def _read(
        self, op: Operation, part: Part, tensor: Tensor, subscripts: Sequence[IndexExpr]
    ) -> None:
        definition = self.definition
        axes = list(zip(definition.point, definition.shape, strict=True))
        if part is Part.TERM:
            axes += zip(definition.offsets, definition.extents, strict=True)
        reached, whole = self._conditions(op, part)
        if not whole or any(map(definition.depends_on_data, [*reached, *(e for _, e in axes)])):
            return
        facts = self.program.facts
        for var, extent in axes:
            facts = facts.within(var, 0, extent)
        limits = [
            limit
            for index, size in zip(subscripts, tensor.shape, strict=True)
            for limit in (index, size - 1 - index)
            if not definition.depends_on_data(limit) and not facts.proves(limit)
        ]
        if not limits:
            return
        # Sizes that leave nothing to compute are no excuse.
        sizes = self.program.reader.sizes
        facts = self.program.facts.assuming(*(e - 1 for _, e in axes if e.variables <= sizes))
        reached += [extent - 1 for _, extent in axes]
        for corner in islice(_corners(axes), _MOST_CORNERS):
            if any(facts.refutes(limit.substitute(corner)) for limit in limits) and all(
                facts.proves(condition.substitute(corner)) for condition in reached
            ):
                index = [facts.simplify(expr.substitute(corner)) for expr in subscripts]
                element = [corner[var] for var in definition.point]
                raise TenfoldIndexError(
                    f"element {element} of {self.stage.name!r} reads {tensor.name}{index}, outside "
                    f"the shape {list(tensor.shape)}. Guard the read with if_then_else (Select "
                    "evaluates both sides), or clamp the index.",
                    source_location(op),
                )

    def _conditions(self, op: Operation, part: Part) -> tuple[list[IndexExpr], bool]:
        """What must be non-negative for the op to run, and whether that is all it takes."""
        branches: list[tuple[SSAValue[Any], bool]] = []
        while (parent := op.parent_op()) is not None and parent is not self.definition.op:
            if isinstance(parent, scf.IfOp):
                branches.append((parent.cond, op.parent_region() is parent.true_region))
            op = parent
        if part is Part.TERM and self.definition.where is not None:
            branches.append((self.definition.where, True))
        found = [self.program.reader.condition(*branch) for branch in branches]
        return [expr for exprs, _ in found for expr in exprs], all(whole for _, whole in found)


def _corners(axes: Sequence[tuple[Var, IndexExpr]]) -> Iterator[dict[Var, IndexExpr]]:
    """The two extreme corners come first, since they are the usual witnesses."""
    count = len(axes)
    for group in ([(False,) * count, (True,) * count], product((False, True), repeat=count)):
        for ends in group:
            corner: dict[Var, IndexExpr] = {}
            for (var, extent), at_end in zip(axes, ends, strict=True):
                corner[var] = extent.substitute(corner) - 1 if at_end else as_index(0)
            yield corner
