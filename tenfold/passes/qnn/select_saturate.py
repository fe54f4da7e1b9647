"""The forms of `qnn.saturate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import IntegerType, VectorType, i8, i16, i32
from xdsl.ir import Block, Operation
from xdsl.rewriter import Rewriter

from tenfold.analysis.fixed_point import INT32_MAX, INT32_MIN
from tenfold.analysis.index.reader import IndexReader
from tenfold.dialects import qnn
from tenfold.language.arithmetic import (
    Arithmetic,
    InsertBefore,
    Value,
    element_of,
    is_vector,
    lanes_of,
    shaped_like,
)
from tenfold.passes.loops.structure import (
    READS,
    WRITES,
    accessed,
    accessed_value,
    is_pure,
    root_buffer,
)
from tenfold.passes.qnn.select_dot import as_written, register_lanes
from tenfold.target.isa import InstructionSet

_SMALL_OFFSET = 1 << 14
"""An offset below this cannot bring a value that saturated 16 bits back into 8."""


def saturate(b: Arithmetic, op: qnn.SaturateOp, isa: InstructionSet) -> Value:
    x, element, (offset, low, high) = op.value, element_of(op.result), op.numbers
    saturates = isa.packs or isa.narrows_saturating
    if not (saturates and is_vector(x) and element == i8 and abs(offset) < _SMALL_OFFSET):
        return b.resize(_clamped(b, op), element)

    # Narrowing saturates by itself, and each step halves the registers that the next one has.
    signed = high < 128
    least, most = (-128, 127) if signed else (0, 255)
    if isa.packs:
        result = _by_packs(b, x, offset, signed, isa)
    else:
        halves = _plus(b, b.resize(b.clamp(x, -(2**15), 2**15 - 1), i16), offset)
        result = b.resize(b.clamp(halves, least, most), i8)
    if low > least:
        result = b.apply(arith.MaxSIOp if signed else arith.MaxUIOp, result, low)
    if high < most:
        result = b.apply(arith.MinSIOp if signed else arith.MinUIOp, result, high)
    return result


def _clamped(b: Arithmetic, op: qnn.SaturateOp) -> Value:
    offset, low, high = op.numbers
    if high - offset < INT32_MIN or low - offset > INT32_MAX:
        return b.number(high if offset > 0 else low, op.value.type)
    clamped = b.clamp(op.value, max(low - offset, INT32_MIN), min(high - offset, INT32_MAX))
    return b.plus(clamped, offset)


def clamp_widened(b: Arithmetic, op: qnn.SaturateOp, user: Operation) -> Value | None:
    """The result of `user`, if that only extends the saturated value to 32 bits again."""
    _, low, high = op.numbers
    is_signed = high < 1 << element_of(op.result).bitwidth - 1
    keeps = {"extsi": is_signed, "extui": low >= 0}.get(user.name.partition(".")[2])
    return _clamped(b, op) if keeps and element_of(user.results[0]) == i32 else None


def join_saturations(block: Block, isa: InstructionSet) -> None:
    """Makes one `qnn.saturate` of those that fill four registers together, and are only stored.

    Packing one register takes as many steps as packing two, and nearly as many as four. The stores
    move down to the last of them, so they must pass nothing that may touch their bytes.
    """
    reader, group = IndexReader(), list[tuple[qnn.SaturateOp, vector.StoreOp]]()

    def may_touch(op: Operation, store: vector.StoreOp) -> bool:
        if not isinstance(op, READS + WRITES):
            return not is_pure(type(op)) and not isinstance(op, memref.GetGlobalOp)
        if root_buffer(accessed(op)[0]) is not root_buffer(store.base):
            return False
        gap = _gap(reader, op, store)
        return gap is None or -lanes_of(accessed_value(op)) < gap < lanes_of(store.vector)

    ops: list[Any] = list(block.ops)
    for op in ops:
        source: Any = (
            op.vector.owner if type(op) is vector.StoreOp and len(op.indices) == 1 else None
        )
        joins = isinstance(source, qnn.SaturateOp) and _is_short(source, isa)
        differs = joins and group and not _is_like(source, group[0][0])
        if differs or any(may_touch(op, store) for _, store in group):
            _join(group, reader)
        if joins:
            group.append((source, op))
            if len(group) * lanes_of(source.value) == 4 * isa.integer_lanes:
                _join(group, reader)
    _join(group, reader)


def _is_short(op: qnn.SaturateOp, isa: InstructionSet) -> bool:
    is_short = lanes_of(op.value) <= 2 * isa.integer_lanes and lanes_of(op.value).bit_count() == 1
    return is_short and element_of(op.result) == i8 and op.result.has_one_use()


def _is_like(op: Any, other: qnn.SaturateOp) -> bool:
    return op.result.type == other.result.type and op.numbers == other.numbers


def _gap(reader: IndexReader, access: Any, store: vector.StoreOp) -> int | None:
    """How many elements after a store's another access starts."""
    is_plain = isinstance(access, vector.LoadOp | vector.StoreOp) and access.base is store.base
    return (
        (reader.read(access.indices[0]) - reader.read(store.indices[0])).value if is_plain else None
    )


def _join(group: list[tuple[qnn.SaturateOp, vector.StoreOp]], reader: IndexReader) -> None:
    """Empties the group. Stores that lie side by side become one."""
    if len(group) > 1:
        (first, start), b = group[0], InsertBefore(group[-1][1])
        lanes = lanes_of(first.value)
        whole = b.join([op.value for op, _ in group], lanes * len(group))
        narrow = b.add(qnn.SaturateOp(whole, *first.numbers, shaped_like(whole, i8))).result
        if all(_gap(reader, store, start) == n * lanes for n, (_, store) in enumerate(group)):
            b.add(vector.StoreOp(narrow, start.base, start.indices))
        else:
            for part, (_, store) in zip(b.pieces(narrow, lanes), group, strict=True):
                b.add(vector.StoreOp(part, store.base, store.indices))
        for op, store in group:
            Rewriter.erase_op(store)
            Rewriter.erase_op(op)
    group.clear()


def _plus(b: Arithmetic, halves: Value, offset: int) -> Value:
    if not offset:
        return halves
    return b.call("sadd.sat", [halves, b.number(offset, halves.type)], halves.type)


def _by_packs(b: Arithmetic, x: Value, offset: int, signed: bool, isa: InstructionSet) -> Value:
    """Narrows by two packs. Each interleaves its operands, so one shuffle restores the order."""
    size = register_lanes(isa.integer_lanes, lanes_of(x))

    def pack(dtype: str, values: Sequence[Value], element: IntegerType) -> list[Value]:
        type_ = VectorType(element, [size * 32 // element.bitwidth])
        pairs = zip(values[::2], [*values[1::2], values[-1]], strict=False)
        return [b.call(isa.packs[dtype, size], pair, type_) for pair in pairs]

    halves = [_plus(b, each, offset) for each in pack("int16", b.pieces(x, size), i16)]
    packed = pack("int8" if signed else "uint8", halves, i8)
    order = [4 * block + source for source in range(4) for block in range(size // 4)]
    ordered = [b.shuffle(b.view(each, i32), order) for each in packed]
    ordered = [b.view(as_written(b, each) if size > 4 else each, i8) for each in ordered]
    return b.join(ordered, lanes_of(x))
