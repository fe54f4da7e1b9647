"""The forms of `qnn.saturate`."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, VectorType, i8, i16, i32

from tenfold.analysis.fixed_point import INT32_MAX, INT32_MIN
from tenfold.dialects import qnn
from tenfold.language.arithmetic import Arithmetic, Value, element_of, is_vector, lanes_of
from tenfold.passes.qnn.select_dot import register_lanes
from tenfold.target.isa import InstructionSet

_SMALL_OFFSET = 1 << 14
"""An offset below this cannot bring a value that saturated 16 bits back into 8."""


def saturate(b: Arithmetic, op: qnn.SaturateOp, isa: InstructionSet) -> Value:
    x, element, (offset, low, high) = op.value, element_of(op.result), op.numbers
    saturates = isa.packs or isa.narrows_saturating
    if not (saturates and is_vector(x) and element == i8 and abs(offset) < _SMALL_OFFSET):
        if high - offset < INT32_MIN or low - offset > INT32_MAX:
            return b.number(high if offset > 0 else low, op.result.type)
        clamped = b.clamp(x, max(low - offset, INT32_MIN), min(high - offset, INT32_MAX))
        return b.resize(b.plus(clamped, offset), element)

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
    ordered = [b.view(b.shuffle(b.view(each, i32), order), i8) for each in packed]
    return b.join(ordered, lanes_of(x))
