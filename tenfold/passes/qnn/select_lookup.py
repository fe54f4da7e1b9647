"""A gather from a table of 256 bytes, as shuffles of registers that hold the table."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import vector
from xdsl.dialects.builtin import MemRefType, i8

from tenfold.dialects import vec
from tenfold.language.arithmetic import INDEX, Arithmetic, Value, lanes_of, vector_type
from tenfold.target.isa import ByteShuffle

_ENTRIES = 256
_TABLE = MemRefType(i8, [_ENTRIES])


def can_shuffle(op: vec.GatherOp, instruction: ByteShuffle) -> bool:
    """Whether it reads such a table, and has as many lanes as it would take shuffles."""
    return op.base.type == _TABLE and lanes_of(op.result) >= _ENTRIES // instruction.entries


def look_up(b: Arithmetic, op: vec.GatherOp, instruction: ByteShuffle) -> Value:
    """The low bits of an index choose within each part of the table, and the others the part."""
    lanes, size, span = lanes_of(op.result), instruction.lanes, instruction.span
    first = b.broadcast(b.resize(op.offset, i8), lanes)
    indices = b.plus(b.resize(op.indices, i8), first)
    # Zeros fill the last register. With copies of two or four lanes there, LLVM's x86 back end
    # never finishes one lookup that follows another.
    filled = (min(lane, lanes) for lane in range(lanes + -lanes % size))
    indices = b.shuffle(indices, filled, b.number(0, indices.type))

    def register(start: int) -> Value:
        load = vector.LoadOp(op.base, [b.number(start, INDEX)], vector_type(i8, span))
        return b.shuffle(b.add(load).result, (lane % span for lane in range(size)))

    def choose(index: Value, start: int, count: int) -> Value:
        if count > instruction.entries:
            low, high = (choose(index, start + n * count // 2, count // 2) for n in (0, 1))
            bit = b.shl(index, 9 - count.bit_length())
            return b.select(b.compare("slt", bit, 0), high, low)
        operands: Sequence[Value] = registers[start // span : (start + count) // span]
        at = instruction.index_position
        operands = [*operands[:at], b.and_(index, count - 1), *operands[at:]]
        return b.call(instruction.intrinsic, operands, index.type)

    registers = list(map(register, range(0, _ENTRIES, span)))
    found = b.join([choose(index, 0, _ENTRIES) for index in b.pieces(indices, size)], lanes)
    return b.select(op.mask, found, op.pass_thru)
