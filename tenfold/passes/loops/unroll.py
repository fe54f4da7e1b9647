"""loops-unroll: writes out the iterations of the loops marked `unroll`."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects import cf, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from tenfold.dialects.conventions import LoopKind, source_location
from tenfold.errors import SourceLocation
from tenfold.passes.loops.condition import Condition
from tenfold.passes.loops.extents import NestReader, possible_extents
from tenfold.passes.loops.held import Held
from tenfold.passes.loops.rebuilder import Range, Rebuilder
from tenfold.passes.loops.structure import counter, is_marked, walk
from tenfold.target.cpu import Target

_MOST_UNROLLED_OPS = 100_000
"""More than this from one loop would take minutes to compile."""

_BRANCH_OPS = 100
"""What a loop, branch or check counts as: LLVM's time grows faster than the number of blocks."""

_MOST_GUARDED_COPIES = 16


@dataclass(frozen=True)
class UnrollPass(ModulePass):
    """Replaces each loop marked `unroll` by a copy of its body for each iteration.

    If the extent is not a constant but has a small limit, each copy is guarded, which keeps the
    subscripts of a register tile constant. Otherwise the loop stays a serial loop. So does, with
    a warning, one whose copies would be too much code.
    """

    name = "loops-unroll"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        Unroller.apply(op)


class Unroller(Rebuilder):
    def __init__(self, function: func.FuncOp, target: Target) -> None:
        super().__init__(function, target)
        self.reader = NestReader()
        self._body_sizes: dict[Operation, int] = {}

    def concerns(self, op: Operation) -> bool:
        return is_marked(op, LoopKind.UNROLL)

    def rebuild_loop(self, whole: Range, carried: list[Held]) -> list[Held]:
        if self.unrolls(whole):
            return self._unroll(whole, carried)
        return super().rebuild_loop(whole, carried)

    def unrolls(self, whole: Range) -> bool:
        return is_marked(whole.loop, LoopKind.UNROLL)

    def _unroll(self, whole: Range, carried: list[Held]) -> list[Held]:
        start, extent = self.facts.simplify(whole.start), self.extent(whole)
        if (copies := extent.value) is None:
            possible = possible_extents(extent, self.facts)
            if not possible or possible[-1] > _MOST_GUARDED_COPIES:
                return self.write_loop(whole, carried, LoopKind.SERIAL)
            copies = possible[-1]
        if not self._fits(whole, copies):
            return self.write_loop(whole, carried, LoopKind.SERIAL)
        for number in range(copies):
            carried = self.choose(
                Condition((extent - number - 1,)).given(self.facts),
                partial(self.iterate, whole, start + number, carried),
                carried.copy,
            )
        return carried

    def _fits(self, whole: Range, copies: int) -> bool:
        loop = whole.loop
        if loop not in self._body_sizes:
            size = sum(map(self.reader.unrolled_size, loop.body.block.ops))
            self._body_sizes[loop] = size + _BRANCH_OPS * sum(map(_branches, walk(loop)))
        if (size := copies * self._body_sizes[loop]) <= _MOST_UNROLLED_OPS:
            return True
        name, at = (
            counter(loop).name_hint or "i",
            source_location(loop) or SourceLocation("<ir>", 0),
        )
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
