"""te-check-reads: refuses reads that are certain to be out of bounds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from tenfold.analysis.index import Facts, IndexExpr, Var, as_index, maximum, minimum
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


class _Range(NamedTuple):
    var: Var
    first: IndexExpr
    last: IndexExpr


class _Checker:
    def __init__(self, program: Program, stage: Stage, definition: Definition) -> None:
        self.program, self.stage, self.definition = program, stage, definition
        self.elements = list(_elements(definition))
        self.terms = [
            _Range(offset, as_index(0), extent - 1)
            for offset, extent in zip(definition.offsets, definition.extents, strict=True)
        ]
        element = _within(program.facts, self.elements)
        self.inside = (element, _within(element, self.terms))
        """What holds for an element, and for one of its terms."""
        users = (use.operation for result in definition.op.results for use in result.uses)
        self.states = {
            state
            for scan in users
            if isinstance(scan, te.ScanOp) and set(scan.updates) & set(definition.op.results)
            for state in scan.states
        }
        """Those of the scans whose update this is."""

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
        ranges = self.elements + (self.terms if part is Part.TERM else [])
        reached, whole = self._conditions(op, part)
        counts = [last - first + 1 for _, first, last in ranges]
        if not whole or any(map(definition.depends_on_data, [*reached, *counts])):
            return
        outside = (
            f"outside the shape {list(tensor.shape)}. Guard the read with if_then_else (Select "
            "evaluates both sides), or clamp the index."
        )
        limits = {
            limit: outside
            for index, size in zip(subscripts, tensor.shape, strict=True)
            for limit in (index, size - 1 - index)
        }
        if tensor.value in self.states:
            limits[definition.point[0].expr - 1 - subscripts[0]] = (
                "which the scan has not computed yet. An update may read only earlier rows."
            )
        facts = self.inside[part is Part.TERM]
        doubtful = [e for e in limits if not definition.depends_on_data(e) and not facts.proves(e)]
        if not doubtful:
            return
        # Sizes that leave nothing to compute are no excuse.
        sizes = self.program.reader.sizes
        facts = self.program.facts.assuming(*(n - 1 for n in counts if n.variables <= sizes))
        reached += [count - 1 for count in counts]
        for corner in islice(_corners(ranges), _MOST_CORNERS):
            broken = [limit for limit in doubtful if facts.refutes(limit.substitute(corner))]
            if broken and all(facts.proves(condition.substitute(corner)) for condition in reached):
                index = [facts.simplify(expr.substitute(corner)) for expr in subscripts]
                element = [corner[var] for var in definition.point]
                raise TenfoldIndexError(
                    f"element {element} of {self.stage.name!r} reads {tensor.name}{index}, "
                    f"{limits[broken[0]]}",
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


def _elements(definition: Definition) -> Iterator[_Range]:
    """The box of elements that exist. Inside a scan it is smaller than the shape."""
    for var, extent in zip(definition.point, definition.shape, strict=True):
        first, last = as_index(0), extent - 1
        for guard in definition.domain:
            weight, rest = guard.linear_in(var) or (0, guard)
            first = maximum(first, -rest) if weight == 1 else first
            last = minimum(last, rest) if weight == -1 else last
        yield _Range(var, first, last)


def _within(facts: Facts, ranges: Sequence[_Range]) -> Facts:
    return facts.assuming(*(e for var, first, last in ranges for e in (-first + var, last - var)))


def _corners(axes: Sequence[_Range]) -> Iterator[dict[Var, IndexExpr]]:
    """The two extreme corners come first, since they are the usual witnesses."""
    count = len(axes)
    for group in ([(False,) * count, (True,) * count], product((False, True), repeat=count)):
        for ends in group:
            corner: dict[Var, IndexExpr] = {}
            for (var, first, last), at_end in zip(axes, ends, strict=True):
                corner[var] = (last if at_end else first).substitute(corner)
            yield corner
