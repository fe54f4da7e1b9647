"""loops-unroll: writes out the iterations of the loops marked `unroll`."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import cf, func
from xdsl.ir import Block, Operation

from tenfold.analysis.index import IndexExpr, Max, Min
from tenfold.dialects.conventions import LoopKind, source_location
from tenfold.errors import SourceLocation
from tenfold.passes.loops.extents import possible_extents
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.rebuilder import Iterations, Rebuilder
from tenfold.passes.loops.structure import Loop, as_loop, counter, is_marked, walk
from tenfold.passes.loops.symbolic_values import Condition, Symbolic
from tenfold.target.cpu import Target

_MOST_UNROLLED_OPS = 100_000
"""More than this from one loop would take minutes to compile."""

_BRANCH_OPS = 100
"""What a loop, branch or check counts as: LLVM's time grows faster than the number of blocks."""

_MOST_GUARDED_COPIES = 16
_MOST_GUARDED_OPS, _GUARDED_BUDGET = 4000, 20_000
"""Of one loop, and of all those in a nest. Copies that have guards, around or inside them, serve
the edges of small register tiles. Each takes several times as long to write as a plain one."""


@dataclass(frozen=True)
class UnrollPass(FunctionPass):
    """Replaces each loop marked `unroll` by a copy of its body for each iteration.

    If the extent is not a constant but has a small limit, each copy is guarded, which keeps the
    subscripts of a register tile constant. Otherwise the loop stays a serial loop. So does a large
    one whose copies would have guards around or inside them and, with a warning, any other whose
    copies would be too much code.
    """

    name = "loops-unroll"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        Unroller(function).run()


class Unroller(Rebuilder):
    def __init__(self, function: func.FuncOp) -> None:
        super().__init__(function)
        self._body_sizes: dict[Operation, int] = {}

    def concerns(self, op: Operation) -> bool:
        return is_marked(op, LoopKind.UNROLL)

    def rebuild_loop(self, whole: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        if self.unrolls(whole):
            return self._unroll(whole, carried)
        return super().rebuild_loop(whole, carried)

    def unrolls(self, whole: Iterations) -> bool:
        return is_marked(whole.loop, LoopKind.UNROLL)

    def _unroll(self, whole: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        start, extent = self.facts.simplify(whole.start), self.extent(whole)
        if (copies := self._copies(whole, start, extent)) is None:
            return self.write_loop(whole, carried, LoopKind.SERIAL)
        for number in range(copies):
            carried = self.choose(
                Condition((extent - number - 1,)).given(self.facts),
                partial(self.iterate, whole, start + number, carried),
                carried.copy,
            )
        return carried

    def _body_size(self, loop: Loop) -> int:
        if loop not in self._body_sizes:
            size = sum(map(self.reader.unrolled_size, loop.body.block.ops))
            self._body_sizes[loop] = size + _BRANCH_OPS * sum(map(_branches, walk(loop)))
        return self._body_sizes[loop]

    def _copies(self, whole: Iterations, start: IndexExpr, extent: IndexExpr) -> int | None:
        """How many copies to write, or `None` to keep the loop."""
        if (copies := extent.value) is None:
            possible = possible_extents(extent, self.facts)
            # A clamped start is in every subscript, so copies would make none of them constant.
            if not possible or possible[-1] > _MOST_GUARDED_COPIES or not start.is_affine:
                return None
            copies = possible[-1]
        elif not self._fits(whole, copies):
            return None
        elif copies < 2 or not any(map(self._is_clamped, walk(whole.loop)[1:])):
            return copies
        size = copies * self._body_size(whole.loop)
        if size > min(_MOST_GUARDED_OPS, _GUARDED_BUDGET - self.growth):
            return None
        self.growth += size
        return copies

    def _is_clamped(self, op: Operation) -> bool:
        """Whether it is a loop whose bounds keep their guards, however the nest is unrolled."""
        if not op.regions or (loop := as_loop(op)) is None:
            return False
        start, stop, _ = self.reader.bounds(loop)
        clamps = (atom for atom, _ in (stop - start).terms if isinstance(atom, Min | Max))
        owners = (self.reader.values[var].owner for atom in clamps for var in atom.variables)
        return not all(
            isinstance(owner, Block) and is_marked(owner.parent_op() or op, LoopKind.UNROLL)
            for owner in owners
        )

    def _fits(self, whole: Iterations, copies: int) -> bool:
        loop = whole.loop
        if (size := copies * self._body_size(loop)) <= _MOST_UNROLLED_OPS:
            return True
        name = counter(loop).name_hint or "i"
        at = source_location(loop) or SourceLocation("<ir>", 0)
        message = (
            f"loop '{name}' is not unrolled: its {copies:,} iterations would count as "
            f"{size:,} operations, and the limit is {_MOST_UNROLLED_OPS:,}. Split it, for "
            f"example split({name}, factor=8), and unroll only the inner axis"
        )
        warnings.warn_explicit(message, UserWarning, at.file, at.line)
        return False


def _branches(op: Operation) -> bool:
    is_written_out = is_marked(op, LoopKind.UNROLL, LoopKind.VECTORIZE)
    return isinstance(op, cf.AssertOp) or (bool(op.regions) and not is_written_out)
