"""Finds room of a fixed size for the temporaries that a function would take from the heap."""

from __future__ import annotations

import math
from typing import Any, cast

from xdsl.dialects import affine, arith, func, memref, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    i8,
)
from xdsl.ir import Block, Operation
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.index import Facts, Var, ceildiv, minimum
from tenfold.analysis.index.reader import IndexReader
from tenfold.dialects.conventions import (
    NAME,
    LoopKind,
    loop_kind,
    set_loop_kind,
    source_location,
)
from tenfold.dialects.model_attributes import LAYER
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import Value
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.loops.extents import facts_on_entry, loop_bounds
from tenfold.passes.loops.structure import (
    ALLOCATIONS,
    Loop,
    buffer_users,
    counter,
    element_bytes,
    enclosing_loops,
    is_row_major,
    walk,
)
from tenfold.target.cpu import Target


def bytes_type(size: int) -> MemRefType[Any]:
    return MemRefType(i8, [size])


def index_constant(number: int) -> arith.ConstantOp:
    return arith.ConstantOp(IntegerAttr(number, IndexType()))


def largest_bytes(allocation: Operation) -> int:
    """The most that an allocation can ask for, wherever the loops around it have got to."""
    type_: Any = allocation.results[0].type
    reader = IndexReader()
    facts = facts_on_entry(allocation, reader) if allocation.operands else Facts()
    for loop in reversed(enclosing_loops(allocation)) if allocation.operands else ():
        start, stop, _ = loop_bounds(loop, reader.read)
        facts = facts.within(reader.variable(counter(loop)), start, stop)
    sizes = [size for size in type_.get_shape() if size != DYNAMIC_INDEX]
    sizes += [max(facts.bounds(reader.read(size))[1], 0) for size in allocation.operands]
    if math.inf in sizes or not is_row_major(type_):
        name = allocation.attributes.get(NAME)
        name = name.data if isinstance(name, StringAttr) else allocation.results[0].name_hint
        raise TenfoldValueError(
            f"cannot plan the memory of the temporary {name!r}: a model never allocates, and "
            "this has no largest size. Give it a constant shape, or compute it at the root",
            source_location(allocation),
        )
    return int(math.prod(sizes)) * element_bytes(type_.element_type)


def replace_by_view(allocation: Operation, memory: Value, offset: Operation) -> None:
    """Makes the buffer a part of `memory`. `offset` is a new op that gives its first byte."""
    buffer = allocation.results[0]
    for user in list(buffer_users(buffer)):
        if isinstance(user, memref.DeallocOp):
            Rewriter.erase_op(user)
    view = memref.ViewOp.create(
        operands=[memory, offset.results[0], *allocation.operands], result_types=[buffer.type]
    )
    Rewriter.insert_op(offset, InsertPoint.before(allocation))
    Rewriter.replace_op(allocation, view)


def is_among_layers(op: Operation) -> bool:
    """Whether it is at the top of its function, or only inside a model's loops and branches."""
    parent = op.parent_op()
    return isinstance(parent, func.FuncOp) or (
        parent is not None and LAYER in parent.attributes and is_among_layers(parent)
    )


def place_scratch(function: func.FuncOp, target: Target, limit: int, keep_top: bool) -> int:
    """Leaves the function no allocation but those of a fixed size at the top of its body.

    The others go on the stack up to `limit` bytes. With `keep_top`, those among the layers of a
    model stay as they are. Returns the bytes that are on the stack.
    """
    top = function.body.block
    found = [op for op in walk(function) if type(op) in ALLOCATIONS]
    sizes = {
        op: largest_bytes(op)
        for op in found
        if not (keep_top and is_among_layers(op)) or op.operands
    }
    used = 0
    shared: dict[Operation, int] = {}

    def urgency(op: Operation) -> tuple[bool, bool, int]:
        return type(op) is memref.AllocOp, _parallel_loop(op) is None, sizes[op]

    for op in sorted(sizes, key=urgency):
        size, is_on_stack = sizes[op], type(op) is memref.AllocaOp
        # `loops-plan-memory` has already given bare metal all the stack that it can spare.
        if used + size <= limit and (is_on_stack or target.has_os):
            used += size
            if op.operands or not is_on_stack:
                memory = memref.AllocaOp.get(i8, shape=[size])
                Rewriter.insert_op(memory, InsertPoint.before(op))
                replace_by_view(op, memory.memref, index_constant(0))
            continue
        if (loop := _parallel_loop(op)) is not None and loop not in shared:
            shared.update(_share_out(loop, target.cores if target.has_os else 1))
        offset, count = index_constant(0), 1
        if (loop := _parallel_loop(op)) is not None:
            size, count = -(-size // 64) * 64, shared[loop]
            offset = affine.ApplyOp([counter(loop)], _map(AffineExpr.dimension(0) * size))
        memory = memref.AllocOp([], [], bytes_type(size * count))
        memory.attributes.update(op.attributes)
        Rewriter.insert_op(memory, InsertPoint.before(top.find_ancestor_op_in_block(op) or op))
        replace_by_view(op, memory.memref, offset)
    return used


def _parallel_loop(op: Operation) -> Loop | None:
    """The outermost, which is the one that threads share."""
    loops = [loop for loop in enclosing_loops(op) if loop_kind(loop) is LoopKind.PARALLEL]
    return loops[-1] if loops else None


def _map(*results: AffineExpr) -> AffineMapAttr:
    return AffineMapAttr(AffineMap(1, 0, results))


def _share_out(loop: Loop, threads: int) -> dict[Operation, int]:
    """Splits a parallel loop into a share for each thread, so that a share can own memory.

    Returns the new loop with its extent, or nothing if the loop has become serial instead.
    """
    for inner in walk(loop):
        if loop_kind(inner) is LoopKind.PARALLEL:
            set_loop_kind(inner, LoopKind.SERIAL)
    reader = IndexReader()
    start, stop, step = loop_bounds(loop, reader.read)
    if not step.value or loop.results:
        return {}
    trips = ceildiv(stop - start, step)
    if (count := min(threads, threads if trips.value is None else trips.value)) < 2:
        return {}
    writer, length = LoopWriter(Block()), ceildiv(trips, count) * step
    for var in sorted(start.variables | stop.variables, key=lambda var: var.key):
        writer.define(var, reader.values[var])
    with writer.loop(Var("share"), 0, count) as share:
        first = start + share * length
        low, high, stride = map(writer.index, (first, minimum(first + length, stop), step))
        inner = writer.add(scf.ForOp(low, high, stride, [], loop.detach_region(loop.body)))
    inner.attributes.update(loop.attributes)
    Rewriter.replace_op(cast(Operation, inner.body.block.last_op), scf.YieldOp())
    ops = [writer.scopes[0].block.detach_op(op) for op in list(writer.scopes[0].block.ops)]
    set_loop_kind(ops[-1], LoopKind.PARALLEL)
    Rewriter.replace_op(loop, ops, [])
    return {ops[-1]: count}
