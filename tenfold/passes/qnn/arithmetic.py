"""Writes arithmetic that reads the same for a scalar and for a vector."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    VectorType,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.type import get_element_type_or_self

from tenfold.dialects import native, vec
from tenfold.passes.writer import LoopWriter

Value = SSAValue[Any]
Operand = Value | int | float
"""A number stands for a constant of the other operand's type."""


def is_vector(value: Value) -> bool:
    return isinstance(value.type, VectorType)


def lanes_of(value: Value) -> int:
    return value.type.get_shape()[0] if is_vector(value) else 1


def element_of(value: Value) -> Any:
    return get_element_type_or_self(value.type)


def shaped_like(value: Value, element: Any) -> Any:
    return VectorType(element, [lanes_of(value)]) if is_vector(value) else element


@lru_cache(maxsize=1024)
def _mask(picks: tuple[int, ...]) -> DenseArrayBase[Any]:
    """A model repeats a few masks thousands of times, and xDSL checks every lane of a new one."""
    return DenseArrayBase.from_list(i64, picks)


class Arithmetic(LoopWriter):
    """A value that is asked for twice is made once. Floats are rounded as written."""

    def once(self, key: Hashable, make: Callable[[], Operation]) -> Value:
        if (value := self.recall(key)) is None:
            self.remember(key, value := self.add(make()).results[0])
        return value

    def number(self, number: Any, type_: Any) -> Value:
        element: Any = get_element_type_or_self(type_)
        if isinstance(element, AnyFloat):
            return self.constant(FloatAttr(float(number), element))
        half = 1 << element.bitwidth - 1
        wrapped = (int(number) + half) % (2 * half) - half
        if not isinstance(type_, VectorType):
            return self.constant(IntegerAttr(wrapped, element))
        dense = DenseIntOrFPElementsAttr.from_list
        return self.once((wrapped, type_), lambda: arith.ConstantOp(dense(type_, [wrapped])))

    def _pair(self, a: Operand, b: Operand) -> tuple[Value, Value]:
        type_ = next(each.type for each in (a, b) if isinstance(each, SSAValue))
        x, y = (n if isinstance(n, SSAValue) else self.number(n, type_) for n in (a, b))
        return x, y

    def apply(self, kind: Any, a: Operand, b: Operand) -> Value:
        x, y = self._pair(a, b)
        return self.once((kind, x, y), lambda: kind(x, y))

    def _unless_zero(self, kind: Any, a: Operand, b: Operand) -> Value:
        is_zero = isinstance(b, int) and b == 0
        return a if is_zero and isinstance(a, SSAValue) else self.apply(kind, a, b)

    def plus(self, a: Operand, b: Operand) -> Value:
        return self._unless_zero(arith.AddiOp, a, b)

    def minus(self, a: Operand, b: Operand) -> Value:
        return self._unless_zero(arith.SubiOp, a, b)

    def times(self, a: Operand, b: Operand) -> Value:
        return self.apply(arith.MuliOp, a, b)

    def xor(self, a: Operand, b: Operand) -> Value:
        return self._unless_zero(arith.XOrIOp, a, b)

    def mask(self, a: Operand, b: Operand) -> Value:
        return self.apply(arith.AndIOp, a, b)

    def shl(self, a: Operand, b: Operand) -> Value:
        return self._unless_zero(arith.ShLIOp, a, b)

    def ashr(self, a: Operand, b: Operand) -> Value:
        return self._unless_zero(arith.ShRSIOp, a, b)

    def lshr(self, a: Operand, b: Operand) -> Value:
        return self._unless_zero(arith.ShRUIOp, a, b)

    def at_most(self, a: Value, limit: Operand) -> Value:
        if isinstance(element_of(a), IntegerType):
            return self.apply(arith.MinSIOp, a, limit)
        return self.select(self.compare("olt", a, limit), a, limit)

    def at_least(self, a: Value, limit: Operand) -> Value:
        if isinstance(element_of(a), IntegerType):
            return self.apply(arith.MaxSIOp, a, limit)
        return self.select(self.compare("ogt", a, limit), a, limit)

    def clamp(self, a: Value, low: Operand, high: Operand) -> Value:
        """NaN gives `low`."""
        return self.at_most(self.at_least(a, low), high)

    def compare(self, predicate: str, a: Operand, b: Operand) -> Value:
        x, y = self._pair(a, b)
        home = vec if is_vector(x) else arith
        kind = home.CmpiOp if isinstance(element_of(x), IntegerType) else home.CmpfOp
        return self.once((predicate, x, y), lambda: kind(x, y, predicate))

    def select(self, condition: Value, a: Operand, b: Operand) -> Value:
        kind = vec.SelectOp if is_vector(condition) else arith.SelectOp
        return self.add(kind(condition, *self._pair(a, b))).results[0]

    def resize(self, value: Value, element: IntegerType, signed: bool = True) -> Value:
        """An integer, extended or truncated."""
        if element == element_of(value):
            return value
        home: Any = vec if is_vector(value) else arith
        extend = home.ExtSIOp if signed else home.ExtUIOp
        narrows = element.bitwidth < element_of(value).bitwidth
        return self.convert(home.TruncIOp if narrows else extend, value, element)

    def convert(self, kind: Any, value: Value, element: Attribute) -> Value:
        return self.once((kind, value, element), lambda: kind(value, shaped_like(value, element)))

    def call(self, intrinsic: str, operands: Sequence[Value], type_: Attribute) -> Value:
        return self.add(native.CallOp(f"llvm.{intrinsic}", operands, type_)).results[0]

    # Vectors only.

    def view(self, value: Value, element: IntegerType) -> Value:
        """The same bits as lanes of another width."""
        if element == element_of(value):
            return value
        lanes = lanes_of(value) * element_of(value).bitwidth // element.bitwidth
        type_ = VectorType(element, [lanes])
        return self.once((vector.BitcastOp, value, type_), lambda: vector.BitcastOp(value, type_))

    def shuffle(self, first: Value, lanes: Iterable[int], second: Value | None = None) -> Value:
        picks, other = tuple(lanes), second or first
        if picks == tuple(range(lanes_of(first))):
            return first
        mask, type_ = _mask(picks), VectorType(element_of(first), [len(picks)])
        return self.once(
            (picks, first, other), lambda: vector.ShuffleOp(first, other, mask, result_type=type_)
        )

    def pieces(self, value: Value, size: int) -> list[Value]:
        """Vectors of `size` lanes each. The last is filled up with lanes that do not matter."""
        count = lanes_of(value)
        starts = range(0, count, size)
        return [self.shuffle(value, ((at + n) % count for n in range(size))) for at in starts]

    def join(self, pieces: Sequence[Value], lanes: int) -> Value:
        """The first `lanes` lanes of equal vectors laid end to end."""
        while len(pieces) > 2:
            pairs = zip(pieces[::2], [*pieces[1::2], pieces[-1]], strict=False)
            pieces = [self.shuffle(a, range(2 * lanes_of(a)), b) for a, b in pairs]
        return self.shuffle(pieces[0], range(lanes), pieces[-1])


def power_of_two_above(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()
