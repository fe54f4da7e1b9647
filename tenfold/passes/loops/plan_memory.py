"""loops-plan-memory: decides where each temporary lives, and how often it is allocated."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import func, memref, scf
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects.conventions import LoopKind, loop_kind
from tenfold.dialects.model_attributes import LAYER
from tenfold.language.arithmetic import InsertBefore
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.structure import (
    Loop,
    constant_bytes,
    enclosing_loops,
    is_defined_in,
    move,
    walk,
)
from tenfold.target.cpu import Target

_STACK_LIMITS = {True: (16 << 10, 64 << 10), False: (512, 2 << 10)}
"""The bytes for one buffer and for one function, with an operating system and without."""


@dataclass(frozen=True)
class PlanMemoryPass(FunctionPass):
    """Puts small temporaries on the stack, and allocates the others outside serial loops.

    The stack takes buffers of a constant size up to 16 KiB, and 64 KiB for a function in all
    (512 bytes and 2 KiB on bare metal). Those in the deepest loops come first. A heap buffer
    stays inside a parallel loop, where each iteration needs its own. In the layer of a model it
    moves only what may fit the registers, and leaves the rest to `model-plan-arena`.
    """

    name = "loops-plan-memory"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        largest, budget = _STACK_LIMITS[target.has_os]
        ops = walk(function)
        left = budget - sum(constant_bytes(o) or 0 for o in ops if type(o) is memref.AllocaOp)
        allocations = [inner for inner in ops if isinstance(inner, memref.AllocOp)]
        allocations.sort(key=lambda a: (-len(enclosing_loops(a)), constant_bytes(a) or 0))
        for allocation in allocations:
            if (release := _release(allocation)) is None:
                continue
            size = constant_bytes(allocation)
            if LAYER in function.attributes and (size is None or size > register_bytes(target)):
                continue
            if size is not None and size <= min(largest, left):
                left -= size
                _move_to_stack(allocation, release)
            else:
                _hoist(allocation, release)


def register_bytes(target: Target) -> int:
    return max(target.vector_registers * target.vector_bits // 8, 512)


def _release(allocation: memref.AllocOp) -> Operation | None:
    """The one `memref.dealloc` that ends the buffer's life, if it is in the same block."""
    users = [use.operation for use in allocation.memref.uses]
    releases = [user for user in users if isinstance(user, memref.DeallocOp)]
    return releases[0] if [r.parent for r in releases] == [allocation.parent] else None


def _move_to_stack(allocation: memref.AllocOp, release: Operation) -> None:
    new = memref.AllocaOp.create(
        result_types=allocation.result_types,
        properties=allocation.properties,
        attributes=allocation.attributes,
        location=allocation.location,
    )
    Rewriter.erase_op(release)
    Rewriter.replace_op(allocation, new)


def _hoist(allocation: memref.AllocOp, release: Operation) -> None:
    outermost, parent = None, allocation.parent_op()
    while isinstance(parent, Loop | scf.IfOp) and loop_kind(parent) is not LoopKind.PARALLEL:
        if any(is_defined_in(size, parent) for size in allocation.operands):
            break
        if isinstance(parent, Loop):
            outermost = parent
        elif allocation.operands:
            break  # The branch may be what keeps the size reasonable.
        parent = parent.parent_op()
    if outermost is None:
        return
    for position, size in enumerate(allocation.dynamic_sizes):
        # Where the loop does not run at all, the size may be negative.
        allocation.operands[position] = InsertBefore(outermost).at_least(size, 0)
    move(allocation, InsertPoint.before(outermost))
    move(release, InsertPoint.after(outermost))
