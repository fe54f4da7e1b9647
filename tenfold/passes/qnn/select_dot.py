"""The forms of `qnn.dot`, each added to a total. None saturates."""

from __future__ import annotations

from xdsl.dialects import vector
from xdsl.dialects.builtin import DenseArrayBase, IntegerType, VectorType, i8, i16, i32, i64

from tenfold.analysis.dot_intrinsic import native_packing
from tenfold.dialects.qnn import Packing
from tenfold.passes.qnn.arithmetic import Arithmetic, Value, is_vector, lanes_of, power_of_two_above
from tenfold.target.cpu import Target

_PMADDWD = {4: "x86.sse2.pmadd.wd", 8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"}
_SIGN_BITS = 0x80808080


def register_lanes(target: Target, lanes: int) -> int:
    """The 32-bit lanes of the x86 integer register to use for a vector of so many."""
    widest = 16 if target.has("avx512bw") else 8 if target.has("avx2") else 4
    return min(widest, max(power_of_two_above(lanes), 4))


def dot(b: Arithmetic, total: Value, x: Value, w: Value, packing: Packing, target: Target) -> Value:
    def accumulate(intrinsic: str, size: int, element: IntegerType, adds: bool = True) -> Value:
        results: list[Value] = []
        for part, *words in zip(*(b.pieces(v, size) for v in (total, x, w)), strict=True):
            factors = [b.view(word, element) for word in words]
            result = b.call(intrinsic, [part] * adds + factors, part.type)
            results.append(result if adds else b.plus(part, result))
        return b.join(results, lanes_of(total))

    native, in_pairs = native_packing(target), packing is Packing.S16_S16
    if is_vector(total) and target.arch == "x86_64":
        size = register_lanes(target, lanes_of(total))
        if native is Packing.U8_S8 and packing is not Packing.S8_S8:
            size = size if target.has("avx512vnni") else min(size, 8)
            name, element = ("vpdpwssd", i16) if in_pairs else ("vpdpbusd", i8)
            return accumulate(f"x86.avx512.{name}.{32 * size}", size, element)
        if in_pairs:
            return accumulate(_PMADDWD[size], size, i16, adds=False)
        # The even bytes and the odd ones are two sets of pairs.
        for odd in (False, True):
            xs = _bytes_as_pairs(b, x, odd, packing is Packing.S8_S8)
            total = dot(b, total, xs, _bytes_as_pairs(b, w, odd, True), Packing.S16_S16, target)
        return total
    if is_vector(total) and native is Packing.S8_S8 and not in_pairs:
        if packing is Packing.S8_S8:
            return accumulate(f"{target.arch}.neon.sdot.v4i32.v16i8", 4, i8)
        # An unsigned byte is its signed twin less -128.
        signs, zero = b.number(_SIGN_BITS, x.type), b.number(0, x.type)
        total = dot(b, total, b.xor(x, signs), w, native, target)
        return b.minus(total, dot(b, zero, signs, w, native, target))
    if in_pairs and target.has("dsp") and target.vector_bits < 128:
        return _by_smlad(b, total, x, w)

    bits = 32 // packing.depth
    for start in range(0, 32, bits):
        raised = (b.shl(word, 32 - bits - start) for word in (x, w))
        lower = (b.lshr if packing is Packing.U8_S8 else b.ashr, b.ashr)
        factors = (shift(word, 32 - bits) for shift, word in zip(lower, raised, strict=True))
        total = b.plus(total, b.times(*factors))
    return total


def _bytes_as_pairs(b: Arithmetic, words: Value, odd: bool, signed: bool) -> Value:
    raised = b.shl(b.view(words, i16), 0 if odd else 8)
    return b.view((b.ashr if signed else b.lshr)(raised, 8), i32)


def _by_smlad(b: Arithmetic, total: Value, x: Value, w: Value) -> Value:
    if not is_vector(total):
        return b.call("arm.smlad", [x, w, total], i32)
    results: list[Value] = []
    for lane in range(lanes_of(total)):
        where = {"static_position": DenseArrayBase.from_list(i64, [lane])}
        extracts = (
            vector.ExtractOp.create(operands=[value], result_types=[i32], properties=where)
            for value in (total, x, w)
        )
        result = _by_smlad(b, *(b.add(extract).results[0] for extract in extracts))
        results.append(b.add(vector.BroadcastOp(result, VectorType(i32, [1]))).results[0])
    return b.join(results, len(results))
