"""Finds room of a fixed size for the temporaries that a function would take from the heap."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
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
    named,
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
from tenfold.passes.model.packing import Lifetime, pack
from tenfold.target.cpu import Target

_BARE_STACK = 2 << 10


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


def replace_by_view(allocation: Operation, memory: Value, offset: Operation) -> Operation:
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
    return view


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
    used, found = 0, defaultdict[Loop | None, list[Operation]](list)
    for op in walk(function):
        if type(op) not in ALLOCATIONS or (keep_top and is_among_layers(op) and not op.operands):
            continue
        # Such a buffer may become registers, but only if it stays by itself.
        if type(op) is memref.AllocaOp and not op.operands and used + largest_bytes(op) <= limit:
            used += largest_bytes(op)
        else:
            found[_parallel_loop(op)].append(op)
    room, pooled = (limit if target.has_os else min(limit, _BARE_STACK)) - used, 0
    for loop in sorted(found, key=lambda loop: loop is not None):
        # Those of the function itself stay while its loops run, and those of the loops take turns.
        pool, rest = _Pool(function, target), _Pool(function, target)
        for op in sorted(
            found[loop], key=lambda op: (-len(enclosing_loops(op)), largest_bytes(op))
        ):
            (pool if pool.size_with(op) <= room else rest).add(op)
        pool.put_on_stack(function.body.block if loop is None else loop.body.block)
        rest.put_in_arena(loop)
        if loop is None:
            used, room = used + pool.size, room - pool.size
        else:
            pooled = max(pooled, pool.size)
    return used + pooled


class _Pool:
    """Temporaries in one piece of memory. Two that are never alive together share their bytes."""

    def __init__(self, function: func.FuncOp, target: Target) -> None:
        self._function, self._threads = function, target.cores if target.has_os else 1
        self._alignment = 64 if target.has_os else 8
        self._times = {op: time for time, op in enumerate(function.walk())}
        self._lifetimes: dict[Operation, Lifetime] = {}

    @property
    def size(self) -> int:
        return pack(list(self._lifetimes.values()), self._alignment)[1]

    def _lifetime(self, allocation: Operation) -> Lifetime:
        """Until its `memref.dealloc`, or else the end of its block."""
        assert allocation.parent is not None
        users = (use.operation for use in allocation.results[0].uses)
        ends = [user for user in users if isinstance(user, memref.DeallocOp)]
        is_freed = bool(ends) and all(end.parent is allocation.parent for end in ends)
        last = max(self._times[op] for op in (ends if is_freed else allocation.parent.ops))
        return Lifetime(self._times[allocation], last, largest_bytes(allocation))

    def size_with(self, allocation: Operation) -> int:
        return pack([*self._lifetimes.values(), self._lifetime(allocation)], self._alignment)[1]

    def add(self, allocation: Operation) -> None:
        self._lifetimes[allocation] = self._lifetime(allocation)

    def put_on_stack(self, block: Block) -> None:
        if self._lifetimes:
            memory = memref.AllocaOp.get(i8, shape=[self.size])
            Rewriter.insert_op(memory, InsertPoint.at_start(block))
            self._replace(named(memory.memref, "scratch"), index_constant)

    def put_in_arena(self, loop: Loop | None) -> None:
        """Inside a parallel loop, each thread gets a part."""
        if not self._lifetimes:
            return
        first, top = min(self._lifetimes, key=self._times.__getitem__), self._function.body.block
        shares = {} if loop is None else _share_out(loop, self._threads)
        stride, numbers = -(-self.size // 64) * 64, list(map(counter, shares))

        def offset(start: int) -> Operation:
            if not numbers:
                return index_constant(start)
            return affine.ApplyOp(numbers, _map(AffineExpr.dimension(0) * stride + start))

        size = stride * sum(shares.values()) or self.size
        memory = memref.AllocOp([], [], bytes_type(size))
        Rewriter.insert_op(
            memory, InsertPoint.before(top.find_ancestor_op_in_block(first) or first)
        )
        self._replace(named(memory.memref, "scratch"), offset)

    def _replace(self, memory: Value, offset: Callable[[int], Operation]) -> None:
        starts, _ = pack(list(self._lifetimes.values()), self._alignment)
        for op, start in zip(self._lifetimes, starts, strict=True):
            replace_by_view(op, memory, offset(start))


def _parallel_loop(op: Operation) -> Loop | None:
    """The outermost, which is the one that threads share."""
    loops = [loop for loop in enclosing_loops(op) if loop_kind(loop) is LoopKind.PARALLEL]
    return loops[-1] if loops else None


def _map(*results: AffineExpr) -> AffineMapAttr:
    return AffineMapAttr(AffineMap(1, 0, results))


def _share_out(loop: Loop, threads: int) -> dict[Any, int]:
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
