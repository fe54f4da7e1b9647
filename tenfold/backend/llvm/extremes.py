"""IEEE 754's `minimum` and `maximum`, in which a NaN wins and -0 is below 0.

They are the inner loop of a reduction, so each target gets its shortest exact form.
"""

from __future__ import annotations

import math

from tenfold.backend.llvm.emitter import FunctionEmitter
from tenfold.backend.llvm.values import Value, constant

_FRACTION_BITS = {16: 10, 32: 23, 64: 52}


def extreme(e: FunctionEmitter, greatest: bool, a: Value, b: Value) -> Value:
    if a.type.element != "half" and e.target.arch == "aarch64":
        return e.intrinsic("maximum" if greatest else "minimum", a, b)
    if a.type.element != "half" and e.target.arch == "x86_64":
        return _both_ways(e, greatest, a, b)
    # 32-bit NEON would flush denormals to zero, and the other cases would call helpers.
    return _on_integers(e, greatest, a, b)


def _bits(e: FunctionEmitter, value: Value) -> Value:
    return e.cast("bitcast", value, value.type.of(f"i{value.type.bits}"))


def _both_ways(e: FunctionEmitter, greatest: bool, a: Value, b: Value) -> Value:
    """x86's `maxps` gives its second operand for a NaN or a tie, so this asks in both orders.

    The answers differ only for a NaN, which an `or` of the bits keeps, and for two zeros. The `or`
    gives a minimum its sign too; that of a maximum is the `and`.
    """
    test = "ogt" if greatest else "olt"
    one, other = (_bits(e, e.select(e.compare(test, x, y), x, y)) for x, y in ((a, b), (b, a)))
    result = e.binary("or", one, other)
    if greatest:
        sign = e.binary("and", e.binary("xor", one, other), 1 << a.type.bits - 1)
        result = e.binary("xor", result, sign)
    return e.cast("bitcast", result, a.type)


def _on_integers(e: FunctionEmitter, greatest: bool, a: Value, b: Value) -> Value:
    """As signed integers, the bits of two floats are in order, or reversed if both are negative."""
    x, y, magnitude = _bits(e, a), _bits(e, b), (1 << a.type.bits - 1) - 1
    both_negative = e.compare("slt", e.binary("and", x, y), 0)
    first = e.binary("xor", e.compare("sgt" if greatest else "slt", x, y), both_negative)
    largest = e.intrinsic("umax", e.binary("and", x, magnitude), e.binary("and", y, magnitude))
    infinity = magnitude >> _FRACTION_BITS[a.type.bits] << _FRACTION_BITS[a.type.bits]
    nan = _bits(e, constant(a.type, math.nan))
    result = e.select(e.compare("ugt", largest, infinity), nan, e.select(first, x, y))
    return e.cast("bitcast", result, a.type)
