"""Removes register writes that no start can see."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tenfold.dialects import mmio
from tenfold.passes.loops.structure import Loop
from tenfold.passes.mmio.structure import (
    branches,
    observed_registers,
    surely_runs,
    transparent_functions,
)


@dataclass(frozen=True)
class DropDeadWritesPass(ModulePass):
    """Removes each write that is overwritten before any start uses it or anything reads it.

    The module is taken to be the device's whole driver, with its functions called in any order.
    So a value matters after a return only if some function uses that register without setting it.
    """

    name = "mmio-drop-dead-writes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        bodies = [function.body.block for function in transparent_functions(op)]
        if len(bodies) == sum(isinstance(each, func.FuncOp) for each in op.ops):
            inherited = set[int]().union(*(_live_before(body, set(), None) for body in bodies))
        else:
            inherited = {write.register for write in op.walk() if isinstance(write, mmio.WriteOp)}
        dead: list[mmio.WriteOp] = []
        for body in bodies:
            _live_before(body, inherited, dead)
        for write in dead:
            Rewriter.erase_op(write)


def _live_before(block: Block, live: set[int], dead: list[mmio.WriteOp] | None) -> set[int]:
    """The registers that matter before `block`, given those that matter after it."""
    live = set(live)
    for op in reversed(block.ops):
        if isinstance(op, mmio.WriteOp):
            if op.register not in live and dead is not None:
                dead.append(op)
            live.discard(op.register)
        elif isinstance(op, Loop):
            # An iteration is followed by the next or by the exit. Going round again would add
            # nothing: a register that is live through the body is already live after it.
            needed_by_body = _live_before(op.body.block, set(), None)
            before = _live_before(op.body.block, live | needed_by_body, dead)
            live = before if surely_runs(op) else before | live
        elif isinstance(op, scf.IfOp):
            live = set[int]().union(*(_live_before(arm, live, dead) for arm in branches(op)))
        elif isinstance(op, mmio.RegisterOp):
            live |= observed_registers(op)
    return live
