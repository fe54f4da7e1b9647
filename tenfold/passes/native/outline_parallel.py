"""Turns parallel loops into functions that the thread pool can call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import affine, arith, func, memref, scf
from xdsl.dialects.builtin import AffineMapAttr, MemRefType, ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects import native
from tenfold.dialects.conventions import LoopKind, loop_kind, named, set_loop_kind, source_location
from tenfold.errors import TenfoldError
from tenfold.language.arithmetic import INDEX, InsertBefore, Value
from tenfold.passes.loops.structure import Loop, move
from tenfold.passes.native.outlining import outline
from tenfold.passes.symbols import Symbols

_MOVABLE = (affine.ApplyOp, affine.MinOp, memref.DimOp, memref.AllocOp)


@dataclass(frozen=True)
class OutlineParallelPass(ModulePass):
    """Replaces each outermost parallel loop by a `native.parallel_for` of a new function.

    The function runs a range of the iterations. A `memref.alloc` directly in the loop's body,
    whose size is the same in every iteration, is made once for the range. Parallel loops inside
    another become serial.
    """

    name = "native-outline-parallel"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        symbols = Symbols(op)
        for function in [each for each in op.ops if isinstance(each, func.FuncOp)]:
            for loop in _outermost_parallel_loops(function):
                name = symbols.fresh(f"{function.sym_name.data}_parallel", numbered=True)
                _outline(loop, function, name)


def _outermost_parallel_loops(function: func.FuncOp) -> list[Loop]:
    loops: list[Loop] = []
    for op in function.walk():
        if op.regions and loop_kind(op) is LoopKind.PARALLEL and isinstance(op, Loop):
            if loops and loops[-1].is_ancestor(op):
                set_loop_kind(op, LoopKind.SERIAL)
            else:
                loops.append(op)
    return loops


def _outline(loop: Loop, parent: func.FuncOp, name: str) -> None:
    if loop.results:
        raise TenfoldError(
            "a parallel loop cannot carry values from one iteration to the next; "
            "make it serial, or use rfactor",
            source_location(loop),
        )
    entry = Block(arg_types=[INDEX, INDEX])
    begin, end = named(entry.args[0], "begin"), named(entry.args[1], "end")
    outside = InsertBefore(loop)
    body = loop.body.detach_block(loop.body.block)
    if isinstance(body.last_op, affine.YieldOp | scf.YieldOp):
        body.erase_op(body.last_op)
    body.add_op(affine.YieldOp.get())
    count = _count_from_zero(loop, body, outside)

    bound = AffineMapAttr(AffineMap(0, 1, (AffineExpr.symbol(0),)))
    ranged = affine.ForOp.from_region([begin], [end], [], [], bound, bound, Region(body))
    ranged.location = loop.location
    entry.add_ops([ranged, func.ReturnOp()])
    _hoist_allocations(ranged)
    outlined, captured = outline(entry, name, parent)
    outlined.location = loop.location
    outside.add(native.ParallelForOp(name, count, captured))
    Rewriter.erase_op(loop)


def _count_from_zero(loop: Loop, body: Block, outside: InsertBefore) -> Value:
    """Makes the argument of `body` count the iterations, and gives their number."""

    def bounds(map_: AffineMap, operands: Sequence[Value]) -> list[Value]:
        maps = (AffineMap(map_.num_dims, map_.num_symbols, (each,)) for each in map_.results)
        return [outside.emit(affine.ApplyOp, operands, INDEX, map=AffineMapAttr(m)) for m in maps]

    assert body.first_op is not None
    inside, counter = InsertBefore(body.first_op), body.args[0]
    if isinstance(loop, affine.ForOp):
        upper = reduce(outside.at_most, bounds(loop.upperBoundMap.data, loop.upperBoundOperands))
        stride = loop.step.value.data
        if stride == 1 and loop.lowerBoundMap.data.results == (AffineExpr.constant(0),):
            return upper
        lower = reduce(outside.at_least, bounds(loop.lowerBoundMap.data, loop.lowerBoundOperands))
        step, number = outside.number(stride, INDEX), body.insert_arg(INDEX, 0)
        position = AffineMap(2, 0, (AffineExpr.dimension(0) * stride + AffineExpr.dimension(1),))
        value = inside.emit(affine.ApplyOp, [number, lower], INDEX, map=AffineMapAttr(position))
    else:
        lower, upper, step = (outside.resize(each, INDEX) for each in (loop.lb, loop.ub, loop.step))
        number = body.insert_arg(INDEX, 0)
        value = inside.resize(inside.plus(inside.times(number, step), lower), loop.lb.type)
    value.name_hint = counter.name_hint
    counter.replace_all_uses_with(value)
    body.erase_arg(counter)
    return outside.apply(arith.CeilDivSIOp, outside.minus(upper, lower), step)


def _hoist_allocations(loop: affine.ForOp) -> None:
    """Moves allocations of an invariant size out of the loop, with what computes that size."""
    body = loop.body.block
    invariant: dict[Operation, list[Operation | Block]] = {}  # With the sources in the body.
    for op in body.ops:
        # Arithmetic is total, so it may run early.
        movable = op.dialect_name() == "arith" or isinstance(op, _MOVABLE)
        if movable and all(free.parent is body for free in _deallocations(op)):
            sources = [v.owner for v in op.operands if body in (v.owner, v.owner.parent)]
            if all(source in invariant for source in sources):
                invariant[op] = sources
    hoisted: set[Operation | Block] = set()
    for op in reversed(invariant):
        if isinstance(op, memref.AllocOp) or op in hoisted:
            hoisted.update([op, *invariant[op]])
    for op in filter(hoisted.__contains__, invariant):
        move(op, InsertPoint.before(loop))
        for free in _deallocations(op):
            move(free, InsertPoint.after(loop))


def _deallocations(op: Operation) -> list[Operation]:
    """The ops that free the result of `op`, directly or through a view."""
    found: list[Operation] = []
    if op.results and isinstance(op.results[0].type, MemRefType):
        for use in op.results[0].uses:
            user = use.operation
            found += [user] if isinstance(user, memref.DeallocOp) else _deallocations(user)
    return found
