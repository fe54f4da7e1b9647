"""loops-defer-checks: takes the branch out of a loop of checked gathers."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, cf, func, memref, vector
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from tenfold.dialects import vec
from tenfold.dialects.conventions import LoopKind
from tenfold.language.arithmetic import INDEX, InsertBefore, Value, element_of, lanes_of
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.structure import (
    Loop,
    is_defined_in,
    is_marked,
    loop_around,
    remove_dead_ops,
    unsigned_less,
    walk,
)
from tenfold.target.cpu import Target


@dataclass(frozen=True)
class DeferChecksPass(FunctionPass):
    """Clamps the indices of a checked gather, and checks the greatest of them after the loop.

    Nothing is read outside the tensor, and the call fails just when it would have. It applies with
    AVX-512, where a branch on a mask between gathers costs a quarter of their time.
    """

    name = "loops-defer-checks"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        if not target.isa.has_slow_mask_branches:
            return
        checks = [each for each in walk(function) if isinstance(each, cf.AssertOp)]
        if sum(map(_defer, checks)):
            remove_dead_ops(function.body.block)


def _defer(check: cf.AssertOp) -> bool:
    every, loop = check.arg.owner, loop_around(check)
    if loop is None or is_marked(loop, LoopKind.PARALLEL):
        return False
    if not isinstance(every, vector.ReductionOp) or every.kind.data != "and" or every.acc:
        return False
    if (sides := unsigned_less(every.vector, vec.CmpiOp)) is None:
        return False
    cast, sizes = (side.owner for side in sides)
    if not (
        isinstance(cast, vec.IndexCastOp)
        and cast.parent is check.parent
        and isinstance(sizes, vector.BroadcastOp)
        and not is_defined_in(sizes.source, loop)
    ):
        return False
    _rewrite(check, loop, cast, sizes.source)
    return True


def _rewrite(check: cf.AssertOp, loop: Loop, cast: Operation, size: Value) -> None:
    """Defers one check. It works on the integers before their cast, which are often narrower."""
    indices = cast.operands[0]
    element, lanes = element_of(indices), lanes_of(indices)
    b = InsertBefore(loop)
    last = b.at_most(b.minus(size, 1), 2 ** (element.bitwidth - 1) - 1)
    limit, zero = b.broadcast(b.resize(last, element), lanes), b.number(0, INDEX)
    greatest = b.add(memref.AllocaOp.get(element, shape=[lanes])).memref
    b.add(vector.StoreOp(b.number(0, indices.type), greatest, [zero]))

    def require(condition: Value) -> None:
        b.add(cf.AssertOp(condition, check.msg)).location = check.location

    b = InsertBefore(cast)
    require(b.compare("sgt", size, zero))  # An empty tensor has no last index.
    so_far = b.emit(vector.LoadOp, [greatest, zero], indices.type)
    b.add(vector.StoreOp(b.apply(arith.MaxUIOp, so_far, indices), greatest, [zero]))
    cast.operands[0] = b.apply(arith.MinUIOp, indices, limit)

    assert loop.next_op is not None
    b = InsertBefore(loop.next_op)
    so_far = b.emit(vector.LoadOp, [greatest, zero], indices.type)
    require(b.reduce("and", b.compare("ule", so_far, limit)))
    Rewriter.erase_op(check)
