"""Where memrefs come from: the heap, the stack, globals, and views of other memrefs."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce
from typing import Any, cast

import numpy as np
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IndexType, NoneAttr, StringAttr
from xdsl.ir import SSAValue

from tenfold.backend.llvm.emitter import FunctionEmitter, UnsupportedError, handles
from tenfold.backend.llvm.large_constants import LARGE_BYTES, LargeConstant
from tenfold.backend.llvm.values import (
    I1,
    I8,
    PTR,
    VOID,
    Buffer,
    Type,
    Value,
    byte_string,
    constant,
)
from tenfold.backend.signature import is_written
from tenfold.dialects import native
from tenfold.dialects.conventions import NAME
from tenfold.errors import TenfoldMemoryError

ALIGNMENT = 64
STACK_BUDGET = 256 << 10
"""The bytes of `memref.alloca` that a function keeps on the stack. More go to the heap."""
_TILE_BYTES = 2 << 10
"""An `alloca` this small may become registers, so it stays on the stack whatever the total."""

_NULL = Value(PTR, "null")
# Every live heap pointer is kept in this array, which the function frees as it returns. That
# takes code in proportion to the allocations, however many places can fail.
_HEAP_SLOTS = Value(PTR, "%heap")


def _alignment(op: Any) -> int:
    alignment = ALIGNMENT if op.alignment is None else max(ALIGNMENT, op.alignment.value.data)
    if alignment.bit_count() != 1 or alignment > 1 << 16:
        raise UnsupportedError(f"the alignment {alignment} is not a power of two up to 65536")
    return alignment


@handles(memref.AllocOp, memref.AllocaOp)
def _allocate(e: FunctionEmitter, op: memref.AllocOp | memref.AllocaOp) -> None:
    zero = e.index_constant(0)
    dynamic = [e.intrinsic("smax", e.value(size), zero) for size in op.dynamic_sizes]
    buffer = e.dense_buffer(op.memref.type, _NULL, dynamic)
    count = math.prod(size.known for size in buffer.sizes if size.known is not None)
    size = count * buffer.element_bytes
    fits = size <= _TILE_BYTES or e.stack_bytes + size <= STACK_BUDGET
    if isinstance(op, memref.AllocaOp) and not dynamic and fits:
        e.stack_bytes += size
        pointer = e.stack_slot(f"[{count} x {buffer.stored}]", _alignment(op), op.memref.name_hint)
        e.bind(op.memref, replace(buffer, pointer=pointer, base=pointer, on_stack=True))
    else:
        pointer, slot = _allocate_on_heap(e, op, size)
        e.bind(op.memref, replace(buffer, pointer=pointer, base=pointer, heap_slot=slot))


def _factors(size: SSAValue[Any], depth: int = 32) -> list[SSAValue[Any]]:
    """The terms of a product, such as a flattened shape, whose overflow must be noticed."""
    factors: list[SSAValue[Any]] = []
    pending = [size]
    while pending:
        value = pending.pop()
        if isinstance(value.owner, arith.MuliOp) and len(factors) + len(pending) < depth:
            pending += value.owner.operands
        else:
            factors.append(value)
    return factors


def _checked_bytes(e: FunctionEmitter, op: Any, static_bytes: int, limit: int) -> Value:
    """The size of an allocation, or `limit` if it is larger."""
    ceiling = e.index_constant(limit)
    total = e.index_constant(min(static_bytes, limit))
    pair = Type(f"{{{e.index}, i1}}")
    for size in op.dynamic_sizes:
        for factor in _factors(size):
            extent = e.intrinsic("smax", e.value(factor), e.index_constant(0))
            product = e.call(f"llvm.umul.with.overflow.{e.index}", pair, [total, extent])
            low = e.intrinsic("umin", e.compute(e.index, f"extractvalue {product}, 0"), ceiling)
            total = e.select(e.compute(I1, f"extractvalue {product}, 1"), ceiling, low)
    return total


def _allocate_on_heap(e: FunctionEmitter, op: Any, static_bytes: int) -> tuple[Value, Value]:
    name = op.attributes.get(NAME)
    name = name.data if isinstance(name, StringAttr) else op.memref.name_hint
    what = f"the temporary {name!r}" if name else "a temporary"
    amount = "" if op.dynamic_sizes else f" ({static_bytes:,} bytes)"
    message = f"out of memory for {what}{amount}; compute it in smaller pieces with compute_at"

    slot = e.offset(_HEAP_SLOTS, PTR, e.index_constant(e.heap_slots))
    e.heap_slots += 1
    uses = op.memref.uses
    if not any(
        isinstance(u.operation, memref.DeallocOp) and u.operation.parent is op.parent for u in uses
    ):
        _free(e, slot)  # What an earlier iteration may have left.
    alignment = _alignment(op)
    limit = (1 << (e.index.bits - 1)) - 1 - alignment
    size = _checked_bytes(e, op, static_bytes, limit)
    e.require(e.compare("ult", size, limit), message, op, TenfoldMemoryError)
    # Unlike aligned_alloc, malloc reuses a large block from one call to the next.
    block = e.call("malloc", PTR, [e.add(size, e.index_constant(alignment))])
    e.require(e.compare("ne", block, _NULL), message, op, TenfoldMemoryError)
    e.store(block, slot, e.index.bits // 8)
    bumped = e.offset(block, I8, e.index_constant(alignment - 1))
    return e.call(f"llvm.ptrmask.p0.{e.index}", PTR, [bumped, e.index_constant(-alignment)]), slot


def _free(e: FunctionEmitter, slot: Value) -> None:
    e.call("free", VOID, [e.load(PTR, slot, e.index.bits // 8)])
    e.store(_NULL, slot, e.index.bits // 8)


@handles(memref.DeallocOp)
def _deallocate(e: FunctionEmitter, op: memref.DeallocOp) -> None:
    slot = e.buffer(op.memref).heap_slot
    if slot is None:
        raise UnsupportedError("only the function that allocated a memref may free it")
    _free(e, slot)


def free_live_allocations(e: FunctionEmitter) -> None:
    """Frees whatever is still allocated. This comes last in a function."""
    if not e.heap_slots:
        return
    e.do_on_entry(f"{_HEAP_SLOTS.name} = alloca [{e.heap_slots} x ptr]")
    e.do_on_entry(f"store [{e.heap_slots} x ptr] zeroinitializer, {_HEAP_SLOTS}")
    before, loop, after = e.block, e.label("free"), e.label("freed")
    e.jump(loop)
    e.start(loop)
    number = e.phi(e.index)
    _free(e, e.offset(_HEAP_SLOTS, PTR, number.value))
    following = e.binary("add", number.value, 1)
    number.add(e.index_constant(0), before)
    number.add(following, loop)
    e.branch(e.compare("ult", following, e.heap_slots), loop, after)
    e.start(after)


@handles(memref.GetGlobalOp)
def _get_global(e: FunctionEmitter, op: memref.GetGlobalOp) -> None:
    name = op.name_.root_reference.data
    definition = e.module.symbol_ops.get(name)
    if not isinstance(definition, memref.GlobalOp) or definition.type != op.memref.type:
        raise UnsupportedError(f"the module has no global {name!r} of type {op.memref.type}")
    if not definition.type.has_static_shape():
        raise UnsupportedError(f"the global {name!r} must have a static shape")
    is_constant = definition.constant is not None
    if is_constant and is_written(op.memref, e.module.functions):
        raise UnsupportedError(f"the constant {name!r} is written to")
    symbol = e.module.symbol("data", name)
    buffer = e.dense_buffer(op.memref.type, Value(PTR, f"@{symbol}"), ())
    if symbol not in e.module.definitions:
        kind = "unnamed_addr constant" if is_constant else "global"
        if (data := _initial_bytes(definition, buffer)) is None:
            initializer = (
                f"[{math.prod(definition.type.get_shape())} x {buffer.stored}] zeroinitializer"
            )
        elif is_constant and len(data) >= LARGE_BYTES:
            e.module.large_constants.append(large := LargeConstant.of(symbol, data))
            kind, initializer = "externally_initialized constant", large.stand_in
        else:
            initializer = byte_string(data)
        e.module.definitions[symbol] = (
            f"@{symbol} = internal {kind} {initializer}, align {_alignment(definition)}\n"
        )
    e.bind(op.memref, replace(buffer, writable=not is_constant))


def _initial_bytes(definition: memref.GlobalOp, buffer: Buffer) -> bytes | None:
    count = math.prod(definition.type.get_shape())
    dense = definition.initial_value
    if not isinstance(dense, DenseIntOrFPElementsAttr):
        return None
    data = dense.data.data
    if buffer.element == I1:
        data = (np.frombuffer(data, np.uint8) != 0).tobytes()
    elif isinstance(dense.get_element_type(), IndexType):
        data = np.frombuffer(data, "<i8").astype(f"<i{buffer.element_bytes}").tobytes()
    if len(data) == buffer.element_bytes:
        data *= count
    if len(data) != count * buffer.element_bytes:
        raise UnsupportedError(f"{dense.type} is no initial value for {definition.type}")
    return data


@handles(memref.DimOp)
def _dim(e: FunctionEmitter, op: memref.DimOp) -> None:
    sizes, axis = e.buffer(op.source).sizes, e.value(op.index).known
    if axis is None or not 0 <= axis < len(sizes):
        raise UnsupportedError(f"the axis must be a constant below the rank, {len(sizes)}")
    e.bind(op.result, sizes[axis])


@handles(memref.ReinterpretCastOp)
def _reinterpret_cast(e: FunctionEmitter, op: memref.ReinterpretCastOp) -> None:
    source = e.buffer(op.source)
    if e.element_of(op.result.type) != source.element:
        raise UnsupportedError("it cannot change the element type; use memref.view")
    (offset,) = e.mixed(op.static_offsets.get_values(), map(e.value, op.offsets))
    view = replace(
        source,
        pointer=e.offset(source.base, source.stored, offset),
        sizes=e.mixed(op.static_sizes.get_values(), map(e.value, op.sizes)),
        strides=e.mixed(op.static_strides.get_values(), map(e.value, op.strides)),
    )
    e.bind(op.result, view)


@handles(memref.ViewOp)
def _view(e: FunctionEmitter, op: memref.ViewOp) -> None:
    source, shift, *sizes = op.operands
    whole = e.buffer(source)
    pointer = e.offset(whole.pointer, I8, e.value(shift))
    view = e.dense_buffer(op.result.type, pointer, map(e.value, sizes))
    e.bind(op.result, replace(view, writable=whole.writable, on_stack=whole.on_stack))


@handles(native.RowOp)
def _row(e: FunctionEmitter, op: native.RowOp) -> None:
    whole = e.buffer(op.buffer)
    pointer = e.offset(whole.pointer, whole.stored, e.multiply(e.value(op.index), whole.strides[0]))
    row = replace(whole, sizes=whole.sizes[1:], strides=whole.strides[1:], heap_slot=None)
    e.bind(op.result, replace(row, pointer=pointer, base=pointer))


@handles(memref.CopyOp)
def _copy(e: FunctionEmitter, op: memref.CopyOp) -> None:
    if not all(isinstance(cast("Any", each.type).layout, NoneAttr) for each in op.operands):
        raise UnsupportedError("both buffers must have the identity layout")
    source, destination = map(e.buffer, op.operands)
    size = reduce(e.multiply, source.sizes, e.index_constant(source.element_bytes))
    arguments = [destination.pointer, source.pointer, size, constant(I1, 0)]
    e.call_declared(f"llvm.memcpy.p0.p0.{e.index}", VOID, arguments)


@handles(memref.CastOp)
def _cast(e: FunctionEmitter, op: memref.CastOp) -> None:
    e.element_of(op.dest.type)
    source = e.buffer(op.source)
    shape = cast("Any", op.dest.type).get_shape()
    sizes = (
        size if static < 0 else e.index_constant(static)
        for size, static in zip(source.sizes, shape, strict=True)
    )
    e.bind(op.dest, replace(source, sizes=tuple(sizes)))
