"""Integer arithmetic. Every op is total: see "Defined results" in docs/runtime.md."""

from __future__ import annotations

from typing import Any

from xdsl.dialects import arith, math
from xdsl.ir import Operation

from tenfold.backend.llvm.builder import Builder
from tenfold.backend.llvm.emitter import FunctionEmitter, handles, lanewise
from tenfold.backend.llvm.values import I1, Type, Value, constant
from tenfold.dialects import vec

_OPCODES: dict[type[Operation], str] = {
    arith.AddiOp: "add",
    arith.SubiOp: "sub",
    arith.MuliOp: "mul",
    arith.AndIOp: "and",
    arith.OrIOp: "or",
    arith.XOrIOp: "xor",
}
_SHIFTS: dict[type[Operation], str] = {
    arith.ShLIOp: "shl",
    arith.ShRSIOp: "ashr",
    arith.ShRUIOp: "lshr",
}
_INTRINSICS: dict[type[Operation], str] = {
    arith.MinSIOp: "smin",
    arith.MaxSIOp: "smax",
    arith.MinUIOp: "umin",
    arith.MaxUIOp: "umax",
    math.CtPopOp: "ctpop",
}
_INTRINSICS_WITH_POISON_FLAG: dict[type[Operation], str] = {
    math.AbsIOp: "abs",
    math.CountLeadingZerosOp: "ctlz",
    math.CountTrailingZerosOp: "cttz",
}
_DIVISIONS: dict[type[Operation], tuple[bool, str]] = {
    arith.DivSIOp: (True, "trunc"),
    arith.DivUIOp: (False, "trunc"),
    arith.FloorDivSIOp: (True, "floor"),
    arith.CeilDivSIOp: (True, "ceil"),
    arith.CeilDivUIOp: (False, "ceil"),
    arith.RemSIOp: (True, "remainder"),
    arith.RemUIOp: (False, "remainder"),
}


@lanewise(*_OPCODES)
def _binary(e: FunctionEmitter, op: Operation, _: Type, lhs: Value, rhs: Value) -> Value:
    return e.binary(_OPCODES[type(op)], lhs, rhs)


@lanewise(*_INTRINSICS)
def _intrinsic(e: FunctionEmitter, op: Operation, _: Type, *operands: Value) -> Value:
    return e.intrinsic(_INTRINSICS[type(op)], *operands)


@lanewise(*_INTRINSICS_WITH_POISON_FLAG)
def _total_intrinsic(e: FunctionEmitter, op: Operation, _: Type, operand: Value) -> Value:
    return e.intrinsic(_INTRINSICS_WITH_POISON_FLAG[type(op)], operand, constant(I1, 0))


@lanewise(*_SHIFTS)
def _shift(e: FunctionEmitter, op: Operation, type_: Type, value: Value, amount: Value) -> Value:
    bits = type_.bits
    if amount.known is not None:
        amount = constant(type_, amount.known % (1 << bits) % bits)
    else:
        amount = e.binary("urem", amount, bits)
    return e.binary(_SHIFTS[type(op)], value, amount)


@lanewise(*_DIVISIONS)
def _division(e: FunctionEmitter, op: Operation, type_: Type, x: Value, divisor: Value) -> Value:
    signed, kind = _DIVISIONS[type(op)]
    signed &= type_.bits > 1  # One bit divides alike either way, and has no positive 1.
    if divisor.known is not None and divisor.known > 0:
        return divide(e, x, divisor, signed, kind)
    # Unfrozen, uninitialised memory could pass the tests below and still trap.
    x, divisor = (e.compute(type_, f"freeze {value}") for value in (x, divisor))
    traps = by_zero = e.compare("eq", divisor, 0)
    if signed:
        lowest = e.compare("eq", x, 1 << (type_.bits - 1))
        traps = e.binary("or", by_zero, e.binary("and", lowest, e.compare("eq", divisor, -1)))
    result = divide(e, x, e.select(traps, 1, divisor), signed, kind)
    return e.select(by_zero, x if kind == "remainder" else 0, result)


def divide(b: Builder, x: Value, divisor: Value, signed: bool, kind: str) -> Value:
    """A quotient rounded by `kind`, or the remainder, for a divisor that cannot trap."""
    prefix = "s" if signed else "u"
    if kind == "remainder":
        return b.binary(f"{prefix}rem", x, divisor)
    if kind == "floor" and divisor.known is not None and divisor.known > 0:
        if divisor.known.bit_count() == 1:
            return b.binary("ashr", x, divisor.known.bit_length() - 1)
        sign = b.binary("ashr", x, x.type.bits - 1)  # floor(x / d) is ~(~x / d) for x < 0.
        return b.binary("xor", b.binary("udiv", b.binary("xor", x, sign), divisor), sign)
    quotient = b.binary(f"{prefix}div", x, divisor)
    if kind == "trunc":
        return quotient
    adjust = b.compare("ne", b.binary("mul", quotient, divisor), x)
    if signed:
        side = b.compare("slt" if kind == "floor" else "sge", b.binary("xor", x, divisor), 0)
        adjust = b.binary("and", adjust, side)
    return b.binary("sub" if kind == "floor" else "add", quotient, b.cast("zext", adjust, x.type))


@lanewise(math.IPowIOp)
def _power(e: FunctionEmitter, _: Operation, type_: Type, base: Value, exponent: Value) -> Value:
    result = power_by_squaring(e, "mul", base, exponent)
    # A negative power is a fraction, which truncates to 0 unless the base is 1 or -1.
    unit = e.binary("or", e.compare("eq", base, 1), e.compare("eq", base, -1))
    whole = e.binary("or", unit, e.compare("sge", exponent, 0))
    return e.select(whole, result, constant(type_, 0))


def power_by_squaring(b: Builder, multiply: str, base: Value, exponent: Value) -> Value:
    """`base` to the power of the unsigned `exponent`."""
    before, loop, after = b.block, b.label("power"), b.label("power_end")
    b.jump(loop)
    b.start(loop)
    initial = (constant(base.type, 1), base, exponent)
    phis = [b.phi(value.type) for value in initial]
    result, square, rest = (phi.value for phi in phis)
    odd = b.cast("trunc", rest, rest.type.of("i1"))
    result = b.select(odd, b.binary(multiply, result, square), result)
    rest = b.binary("lshr", rest, 1) if rest.type.bits > 1 else constant(rest.type, 0)
    following = (result, b.binary(multiply, square, square), rest)
    for phi, first, later in zip(phis, initial, following, strict=True):
        phi.add(first, before)
        phi.add(later, loop)
    more = b.compare("ne", rest, 0)
    if more.type.lanes:
        more = b.reduce_mask("or", more)
    b.branch(more, loop, after)
    b.start(after)
    return result


@handles(arith.MulSIExtendedOp, arith.MulUIExtendedOp)
def _extended_product(e: FunctionEmitter, op: Any) -> None:
    def high(type_: Type, *factors: Value) -> Value:
        wide, signed = type_.of(f"i{2 * type_.bits}"), isinstance(op, arith.MulSIExtendedOp)
        product = e.binary("mul", *(e.resize(factor, wide, signed) for factor in factors))
        return e.resize(e.binary("lshr", product, type_.bits), type_)

    e.map_lanes(op.low, op.operands, lambda _, lhs, rhs: e.binary("mul", lhs, rhs))
    e.map_lanes(op.high, op.operands, high)


@handles(arith.AddUIExtendedOp)
def _extended_sum(e: FunctionEmitter, op: arith.AddUIExtendedOp) -> None:
    e.map_lanes(op.sum, op.operands, lambda _, lhs, rhs: e.binary("add", lhs, rhs))
    e.map_lanes(op.overflow, (op.sum, op.lhs), lambda _, total, lhs: e.compare("ult", total, lhs))


@lanewise(arith.CmpiOp, vec.CmpiOp)
def _compare(e: FunctionEmitter, op: Any, _: Type, lhs: Value, rhs: Value) -> Value:
    return e.compare(arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data], lhs, rhs)


@lanewise(arith.SelectOp, vec.SelectOp)
def _select(e: FunctionEmitter, _op: Operation, _: Type, test: Value, a: Value, b: Value) -> Value:
    return e.select(test, a, b)


@lanewise(
    arith.ExtSIOp, arith.TruncIOp, arith.IndexCastOp, vec.ExtSIOp, vec.TruncIOp, vec.IndexCastOp
)
def _resize_signed(e: FunctionEmitter, _: Operation, type_: Type, value: Value) -> Value:
    return e.resize(value, type_) if value.known is None else constant(type_, value.known)


@lanewise(arith.ExtUIOp, vec.ExtUIOp)
def _resize_unsigned(e: FunctionEmitter, _: Operation, type_: Type, value: Value) -> Value:
    return e.resize(value, type_, signed=False)
