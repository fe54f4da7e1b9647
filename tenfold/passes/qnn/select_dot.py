"""The forms of `qnn.pack`, and of `qnn.dot` added to a total. None saturates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import IntegerType, f32, i16, i32

from tenfold.dialects.qnn import Packing
from tenfold.language.arithmetic import (
    Arithmetic,
    Value,
    is_vector,
    lanes_of,
    power_of_two_above,
    vector_type,
)
from tenfold.language.dot_intrinsic import FACTORS
from tenfold.target.isa import Dot, InstructionSet

_SIGN_BITS = 0x80808080


def register_lanes(widest: int, lanes: int) -> int:
    """The 32-bit lanes of the narrowest register, up to `widest`, that holds so many."""
    return min(widest, max(power_of_two_above(lanes), 4))


def dot(
    b: Arithmetic, total: Value, x: Value, w: Value, packing: Packing, isa: InstructionSet
) -> Value:
    """`total` plus the dot products of the words `x` and `w`, by the best row that can be used."""

    def row(packing: Packing, in_vectors: bool) -> Dot | None:
        found = isa.dot(*FACTORS[packing], packing.depth, packing is Packing.U8_S7)
        fits = found and found.intrinsics and (1 not in found.intrinsics) == in_vectors
        return found if fits else None

    if is_vector(total):
        if instruction := row(packing, in_vectors=True):
            return _by_register(b, instruction, (total, x, w), isa)
        if _is_unsigned(packing) and row(Packing.S8_S8, in_vectors=True):
            # An unsigned byte is its signed twin less -128.
            signs, zero = b.number(_SIGN_BITS, x.type), b.number(0, x.type)
            total = dot(b, total, b.xor(x, signs), w, Packing.S8_S8, isa)
            return b.minus(total, dot(b, zero, signs, w, Packing.S8_S8, isa))
        if row(Packing.S16_S16, in_vectors=True):
            # The even bytes and the odd ones are two sets of pairs.
            for odd in (False, True):
                xs = _bytes_as_pairs(b, x, odd, packing is Packing.S8_S8)
                total = dot(b, total, xs, _bytes_as_pairs(b, w, odd, True), Packing.S16_S16, isa)
            return total
    if instruction := row(packing, in_vectors=False):
        return _by_lane(b, instruction, (total, x, w))

    bits = 32 // packing.depth
    for start in range(0, 32, bits):
        raised = (b.shl(word, 32 - bits - start) for word in (x, w))
        lower = (b.lshr if _is_unsigned(packing) else b.ashr, b.ashr)
        factors = (shift(word, 32 - bits) for shift, word in zip(lower, raised, strict=True))
        total = b.plus(total, b.times(*factors))
    return total


def _is_unsigned(packing: Packing) -> bool:
    return FACTORS[packing][0] == "uint8"


def pack(b: Arithmetic, parts: Sequence[Value], isa: InstructionSet) -> Value:
    """The words of a `qnn.pack`. Vectors are interleaved by halves, a register at a time."""
    bits, lanes = 32 // len(parts), lanes_of(parts[0])
    if not is_vector(parts[0]) or isa.vector_bits < 128:
        return reduce(
            b.or_, (b.shl(b.resize(x, i32, False), n * bits) for n, x in enumerate(parts))
        )
    if len(parts) == 1:
        return parts[0]
    if len(parts) == 4 and isa.byte_shuffle and isa.byte_shuffle.span > 16:
        # Any bytes of two registers can be picked at once, and each holds two of the parts.
        size = min(2 * isa.integer_lanes, max(power_of_two_above(lanes), 4))
        order = [lane + part * size for lane in range(size) for part in range(4)]
        pieces = zip(*(b.pieces(part, size) for part in parts), strict=True)
        halves = ([b.join(pair, 2 * size) for pair in (each[:2], each[2:])] for each in pieces)
        return b.join([as_written(b, b.shuffle(x, order, y)) for x, y in halves], lanes)
    size = min(isa.integer_lanes * len(parts), max(power_of_two_above(lanes), 4))
    order = [lane + side for lane in range(size) for side in (0, size)]

    def interleaved(low: Value, high: Value) -> Value:
        pairs = zip(b.pieces(low, size), b.pieces(high, size), strict=True)
        wide = IntegerType(2 * bits)
        return b.join([b.view(b.shuffle(x, order, y), wide) for x, y in pairs], lanes)

    return pack(b, list(map(interleaved, parts[::2], parts[1::2])), isa)


def as_written(b: Arithmetic, shuffled: Value) -> Value:
    """Its words, behind a fence. LLVM would merge the shuffle with the stores after it, into more
    shuffles than that."""
    words = b.view(shuffled, f32)
    return b.view(b.call("arithmetic.fence", [words], words.type), i32)


def _bytes_as_pairs(b: Arithmetic, words: Value, odd: bool, signed: bool) -> Value:
    raised = b.shl(b.view(words, i16), 0 if odd else 8)
    return b.view((b.ashr if signed else b.lshr)(raised, 8), i32)


def _call(b: Arithmetic, instruction: Dot, total: Value, data: Value, weights: Value) -> Value:
    values = {"total": total, "data": data, "weights": weights}
    operands = [values[name] for name in instruction.operands]
    result = b.call(instruction.intrinsics[lanes_of(total)], operands, total.type)
    return result if "total" in instruction.operands else b.plus(total, result)


def _by_register(
    b: Arithmetic, instruction: Dot, operands: Sequence[Value], isa: InstructionSet
) -> Value:
    lanes, element = lanes_of(operands[0]), IntegerType(32 // instruction.depth)
    size = register_lanes(min(isa.integer_lanes, max(instruction.intrinsics)), lanes)

    def step(total: Value, x: Value, w: Value) -> Value:
        x, w = b.view(x, element), b.view(w, element)
        if not instruction.narrow_pairs:
            return _call(b, instruction, total, x, w)
        pairs = b.call(instruction.intrinsics[size], [x, w], vector_type(i16, 2 * size))
        adder = isa.dot(*FACTORS[Packing.S16_S16], 2)
        assert adder is not None
        return _call(b, adder, total, pairs, b.number(1, pairs.type))

    results = list(map(step, *(b.pieces(value, size) for value in operands)))
    return b.join(results, lanes)


def _by_lane(b: Arithmetic, instruction: Dot, operands: Sequence[Value]) -> Value:
    if not is_vector(operands[0]):
        return _call(b, instruction, *operands)
    lanes = range(lanes_of(operands[0]))
    scalars = (_call(b, instruction, *(b.extract(each, n) for each in operands)) for n in lanes)
    return b.join([b.broadcast(scalar, 1) for scalar in scalars], len(lanes))
