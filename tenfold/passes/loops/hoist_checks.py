"""loops-hoist-checks: checks both ends of a run of indices, in place of each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import arith, cf, func
from xdsl.ir import Operation

from tenfold.analysis.index import IndexExpr
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.rebuilder import Iterations, Rebuilder
from tenfold.passes.loops.structure import as_loop, counter, is_defined_in, unsigned_less
from tenfold.passes.loops.symbolic_values import Symbolic
from tenfold.target.cpu import Target

_LONGEST_STRIDE = 1 << 15
"""With a longer one, the distance between the ends might not fit 64 bits."""


@dataclass(frozen=True)
class HoistChecksPass(FunctionPass):
    """Moves a bounds check out of its loop, if the index only moves by a constant stride.

    The first and the last index are checked before the loop. Such checks come from a reduction
    whose bounds are data, as in a sparse product, and from the statements of an extern.
    """

    name = "loops-hoist-checks"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        _Hoister(function).run()


class _Run(NamedTuple):
    """`0 <= base + stride * counter < size`, in the variables of the old function."""

    base: IndexExpr
    stride: int
    size: IndexExpr


class _Hoister(Rebuilder):
    def concerns(self, op: Operation) -> bool:
        return self._run(op) is not None

    def _run(self, op: Operation) -> _Run | None:
        if not isinstance(op, cf.AssertOp) or (loop := as_loop(op.parent_op())) is None:
            return None
        if (sides := unsigned_less(op.arg, arith.CmpiOp)) is None:
            return None
        index, size = map(self.reader.read, sides)
        stride, base = index.linear_in(self.reader.variable(counter(loop))) or (0, index)
        values = (self.reader.values[var] for var in base.variables | size.variables)
        if abs(stride) > _LONGEST_STRIDE or any(is_defined_in(value, loop) for value in values):
            return None
        return _Run(base, stride, size)

    def rebuild_loop(self, whole: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        for op in whole.loop.body.block.ops:
            if (run := self._run(op)) is not None:
                with self.guard([whole.stop - whole.start - 1]):
                    for number in (whole.start, whole.stop - 1):
                        self._check(op, run, whole.counter_at(number))
        return super().rebuild_loop(whole, carried)

    def _check(self, op: Operation, run: _Run, at: IndexExpr) -> None:
        index, size = self.translate(run.base) + at * run.stride, self.translate(run.size)
        self.location = op.location
        inside = self.compare("ult", self.index(index), self.index(size))
        self.create(cf.AssertOp, [inside], (), op.properties, op.attributes)

    def require(self, op: cf.AssertOp, condition: Symbolic) -> None:
        if not self.concerns(op):
            super().require(op, condition)
