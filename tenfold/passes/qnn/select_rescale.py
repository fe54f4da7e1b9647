"""The forms of `qnn.rescale`."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects.builtin import i32, i64

from tenfold.dialects import qnn
from tenfold.dialects.qnn import Ties
from tenfold.language.arithmetic import (
    Arithmetic,
    Operand,
    Value,
    is_vector,
    lanes_of,
    power_of_two_above,
)
from tenfold.target.isa import InstructionSet, Rescale


def rescale(b: Arithmetic, op: qnn.RescaleOp, isa: InstructionSet) -> Value:
    ties, (least, greatest) = Ties(op.ties.data), op.shift_range
    x, m, s = op.operands
    if least < 1 or greatest > 62:
        return _for_any_shift(b, x, m, s, ties)
    if ties.twice and greatest <= 31:
        ties = Ties.UP
    if not is_vector(x):
        return _by_window(_Products(b, x, m), s, ties, least, greatest)
    lanes = lanes_of(x)
    if isa.rescale and ties is not Ties.AWAY and least >= (31 if ties.twice else 32):
        parts = zip(*(b.pieces(value, 4) for value in op.operands), strict=True)
        return b.join([_by_high_half(b, x, m, s, ties, isa.rescale) for x, m, s in parts], lanes)
    x, m, s = (b.pieces(value, max(power_of_two_above(lanes), 4))[0] for value in op.operands)
    products = (_Interleaved if isa.multiplies_even_lanes else _Products)(b, x, m)
    return b.join([_by_window(products, s, ties, least, greatest)], lanes)


class _Products:
    """The 64-bit products of all lanes."""

    def __init__(self, b: Arithmetic, x: Value, m: Value) -> None:
        self.b = b
        self.parts = [b.times(*pair) for pair in zip(self.widen(x), self.widen(m), strict=True)]

    def widen(self, value: Value) -> list[Value]:
        return [self.b.resize(value, i64)]

    def increase(self, shift: Value, addend: Callable[[Value, Value], Operand]) -> None:
        """Add to each product what `addend` makes of it and of its `shift`, widened."""
        pairs = zip(self.parts, self.widen(shift), strict=True)
        self.parts = [self.b.plus(product, addend(product, wide)) for product, wide in pairs]

    def window(self, start: Value | int) -> Value:
        """The 32 bits from bit `start`, which is at most 32."""
        amount = start if isinstance(start, int) else self.widen(start)[0]
        return self.b.resize(self.b.lshr(self.parts[0], amount), i32)


class _Interleaved(_Products):
    """The even lanes and the odd ones apart, which is how `pmuldq` takes them.

    No value crosses its 64 bits, and no 64-bit shift is arithmetic: AVX2 has none.
    """

    def widen(self, value: Value) -> list[Value]:
        b = self.b
        odd = b.shuffle(value, (lane | 1 for lane in range(lanes_of(value))))
        return [b.ashr(b.shl(b.view(half, i64), 32), 32) for half in (value, odd)]

    def window(self, start: Value | int) -> Value:
        b, (even, odd) = self.b, self.parts
        lanes, high = 2 * lanes_of(even), isinstance(start, int) and start == 32
        if isinstance(start, int) and not high:
            even, odd = b.lshr(even, start), b.shl(odd, 32 - start)
        elif not isinstance(start, int):
            starts = self.widen(start)
            even, odd = b.lshr(even, starts[0]), b.shl(odd, b.minus(32, starts[1]))
        picks = (lane + (lanes if lane % 2 else high) for lane in range(lanes))
        return b.shuffle(b.view(even, i32), picks, b.view(odd, i32))


def _by_window(products: _Products, s: Value, ties: Ties, least: int, greatest: int) -> Value:
    """Takes 32 bits of the product, and shifts those the rest of the way. `s` is in 1..62."""
    b = products.b

    def half(shift: Value) -> Value:
        return b.shl(1, b.minus(shift, 1))

    if ties is Ties.UP and least > 32:  # The low word cannot decide anything.
        rest = b.minus(s, 32)
        return b.ashr(b.plus(products.window(32), half(rest)), rest)
    if ties is Ties.UP_THEN_AWAY:
        first = b.at_most(s, 31)
        products.increase(first, lambda _, wide: half(wide) if least < 31 else 2**30)
        high, rest = products.window(first if least < 31 else 31), b.minus(s, first)
        # A negative number is one less before its halves go up. Nothing here can overflow.
        halved = b.ashr(b.plus(high, b.ashr(high, 31)), b.and_(b.minus(rest, 1), 31))
        result = b.ashr(b.plus(halved, 1), 1)
        return result if least > 31 else b.select(b.compare("eq", rest, 0), high, result)

    if ties is Ties.AWAY:
        products.increase(s, lambda product, wide: b.minus(half(wide), b.lshr(product, 63)))
    elif ties is Ties.UP:
        products.increase(s, lambda _, wide: half(wide))
    elif least > 31:
        products.increase(s, lambda _, wide: b.plus(half(wide), 2**30))
    else:
        # The first half is there only if the second lies above it.
        first = b.shl(b.resize(b.compare("sgt", s, 31), i32, signed=False), 30)
        products.increase(first, lambda _, wide: wide)
        products.increase(s, lambda _, wide: half(wide))
    if least >= 32:
        return b.ashr(products.window(32), b.minus(s, 32))
    if greatest <= 32:
        return products.window(s)
    start = b.at_most(s, 32)
    return b.ashr(products.window(start), b.minus(s, start))


def _by_high_half(b: Arithmetic, x: Value, m: Value, s: Value, ties: Ties, names: Rescale) -> Value:
    plain, rounding, shift = names
    high, left = b.call(rounding if ties.twice else plain, [x, m], x.type), b.minus(31, s)
    if ties is Ties.UP_THEN_AWAY:
        high = b.plus(high, b.ashr(b.and_(high, left), 31))
    return b.call(shift, [high, left], x.type)


def _for_any_shift(b: Arithmetic, x: Value, m: Value, s: Value, ties: Ties) -> Value:
    value, shift = b.times(b.resize(x, i64), b.resize(m, i64)), b.resize(b.clamp(s, -32, 64), i64)
    if ties.twice:
        is_twice = b.compare("sgt", shift, 31)
        value = b.select(is_twice, b.ashr(b.plus(value, 2**30), 31), value)
        shift = b.select(is_twice, b.minus(shift, 31), shift)
    lowered = b.plus(value, b.ashr(value, 63)) if ties in (Ties.AWAY, Ties.UP_THEN_AWAY) else value
    if ties is Ties.UP_THEN_AWAY:
        lowered = b.select(b.compare("sgt", s, 31), lowered, value)
    right = b.ashr(b.plus(b.ashr(lowered, b.minus(shift, 1)), 1), 1)
    left = b.shl(value, b.minus(0, shift))
    return b.resize(b.select(b.compare("sgt", shift, 0), right, left), i32)
