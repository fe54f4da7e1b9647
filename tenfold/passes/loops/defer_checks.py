"""loops-defer-checks: takes the branch out of a loop of checked gathers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.builder import ImplicitBuilder
from xdsl.context import Context
from xdsl.dialects import arith, cf, memref, vector
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects import vec
from tenfold.dialects.conventions import LoopKind, target_string
from tenfold.passes.loops.structure import (
    Loop,
    Value,
    functions,
    is_defined_in,
    is_marked,
    loop_around,
    remove_dead_ops,
    unsigned_less,
    walk,
)
from tenfold.passes.loops.vectors import lane_count
from tenfold.passes.writer import INDEX
from tenfold.target.cpu import parse_target


@dataclass(frozen=True)
class DeferChecksPass(ModulePass):
    """Clamps the indices of a checked gather, and checks the greatest of them after the loop.

    Nothing is read outside the tensor, and the call fails just when it would have. It applies with
    AVX-512, where a branch on a mask between gathers costs a quarter of their time.
    """

    name = "loops-defer-checks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not parse_target(target_string(op)).isa.has_slow_mask_branches:
            return
        for function in functions(op):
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
    """All is done on the integers before they are cast, which are often half as wide."""
    indices: Any = cast.operands[0]
    type_, element = indices.type, indices.type.element_type
    before, inside, after = Block(), Block(), Block()
    with ImplicitBuilder(before):
        zero, one, most = (_constant(n, INDEX) for n in (0, 1, 2 ** (element.bitwidth - 1) - 1))
        last = arith.IndexCastOp(arith.MinSIOp(arith.SubiOp(size, one), most), element).result
        limit = vector.BroadcastOp(last, type_).vector
        greatest = memref.AllocaOp.get(element, shape=[lane_count(indices)]).memref
        vector.StoreOp(vector.BroadcastOp(_constant(0, element), type_).vector, greatest, [zero])
    with ImplicitBuilder(inside):
        _check(check, arith.CmpiOp(size, zero, "sgt").result)  # An empty tensor has no last index.
        so_far = vector.LoadOp(greatest, [zero], type_).result
        vector.StoreOp(arith.MaxUIOp(so_far, indices).result, greatest, [zero])
        cast.operands[0] = arith.MinUIOp(indices, limit).result
    with ImplicitBuilder(after):
        inside_lanes = vec.CmpiOp(vector.LoadOp(greatest, [zero], type_).result, limit, "ule")
        every = check.arg.owner
        assert isinstance(every, Operation)
        _check(check, every.clone({every.operands[0]: inside_lanes.results[0]}).results[0])
    Rewriter.inline_block(before, InsertPoint.before(loop))
    Rewriter.inline_block(inside, InsertPoint.before(cast))
    Rewriter.inline_block(after, InsertPoint.after(loop))
    Rewriter.erase_op(check)


def _constant(value: int, type_: Any) -> Value:
    return arith.ConstantOp(IntegerAttr(value, type_)).result


def _check(model: cf.AssertOp, condition: Value) -> None:
    cf.AssertOp(condition, model.msg).location = model.location
