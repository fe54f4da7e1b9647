"""Moves register writes out of the loops that only repeat them."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from tenfold.dialects import mmio
from tenfold.passes.loops.structure import Loop, is_defined_in, move
from tenfold.passes.mmio.structure import observed_registers, surely_runs, transparent_functions


@dataclass(frozen=True)
class HoistWritesPass(ModulePass):
    """Writes a register once before a loop, where every iteration would write it the same value.

    The loop must be known to run, it must write no other value to that register, and nothing
    earlier in the body may use the register.
    """

    name = "mmio-hoist-writes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in transparent_functions(op):
            for loop in list(function.walk(region_first=True)):  # Inner loops first.
                if isinstance(loop, Loop) and surely_runs(loop):
                    _hoist_from(loop)


def _hoist_from(loop: Loop) -> None:
    writes = [op for op in loop.walk() if isinstance(op, mmio.WriteOp)]
    observed: set[int] = set()
    for op in list(loop.body.block.ops):
        if not isinstance(op, mmio.WriteOp):
            observed |= observed_registers(op)
        elif (
            all(other.value is op.value for other in writes if other.register == op.register)
            and op.register not in observed
            and not is_defined_in(op.value, loop)
        ):
            move(op, InsertPoint.before(loop))
