"""Arithmetic on bit planes: a number in each bit position, with one vector for each digit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from tenfold.passes.bnn.cpu.choices import slice_bits
from tenfold.passes.bnn.cpu.code import Buffer, Code, Value, integers
from tenfold.passes.bnn.cpu.stages import WORD

_XOR, _MAJORITY = 0x96, 0xE8  # Truth tables of three inputs.


def plane_words(code: Code) -> int:
    return slice_bits(code.target) // WORD


def zero_plane(code: Code) -> Value:
    return code.value(0, integers(WORD, plane_words(code)))


def load_plane(buffer: Buffer, number: int) -> Value:
    words = plane_words(buffer.code)
    return buffer.load(number * words, words)


def load_planes(buffer: Buffer, count: int) -> list[Value]:
    return [load_plane(buffer, number) for number in range(count)]


def store_planes(buffer: Buffer, planes: Iterable[Value]) -> None:
    for number, plane in enumerate(planes):
        buffer.store(number * plane_words(buffer.code), plane)


def _has_ternary_logic(code: Code) -> bool:
    return slice_bits(code.target) in code.target.isa.ternary_logic


def _ternary_logic(table: int, a: Value, b: Value, c: Value) -> Value:
    code = a.code
    name = code.target.isa.ternary_logic[slice_bits(code.target)]
    return code.intrinsic(name, a.type, a, b, c, code.value(table, integers(32)))


def majority(a: Value, b: Value, late: Value) -> Value:
    if _has_ternary_logic(a.code):
        return _ternary_logic(_MAJORITY, a, b, late)
    return (a & b) | (late & (a | b))


@dataclass
class _Column:
    """The bits of one weight that are still to be added."""

    bits: list[Value] = field(default_factory=list[Value])
    pairs: list[tuple[Value, Value]] = field(default_factory=list[tuple[Value, Value]])
    """Two bits as `(a, a ^ b)`."""


class _Adder:
    """Adds bits as soon as it can, so that few are live at once.

    A full adder is two instructions with AVX-512, three with NEON's select, and otherwise five.
    There, two adders that take and give bits in pairs need only eight, so a bit costs 4.5.
    """

    def __init__(self, code: Code, width: int) -> None:
        self.code, self.width = code, width
        self.columns = [_Column() for _ in range(width)]
        self.has_ternary_logic = _has_ternary_logic(code)
        self.keeps_pairs = not self.has_ternary_logic and not code.target.isa.has_bit_select

    def push(self, digit: int, bit: Value) -> None:
        column = self.columns[digit]
        column.bits.append(bit)
        if len(column.bits) == 3:
            total, a, b = column.bits
            column.bits = [total]
            if self.has_ternary_logic:
                column.bits = [_ternary_logic(_XOR, total, a, b)]
                if digit + 1 < self.width:
                    self.push(digit + 1, majority(a, b, total))
                return
            column.pairs.append((a, a ^ b))
        self._drain(digit, 2 if self.keeps_pairs else 1)

    def _drain(self, digit: int, least: int) -> None:
        """Adds pairs to the column's first bit while there are at least that many."""
        column = self.columns[digit]
        while column.bits and len(column.pairs) >= least:
            total, (a, odd) = column.bits[0], column.pairs.pop(0)
            column.bits[0] = partial = total ^ odd
            if digit + 1 == self.width:
                continue
            if not column.pairs:
                self.push(digit + 1, (odd & total) | (~odd & a))
                continue
            b, other_odd = column.pairs.pop(0)
            column.bits[0] = partial ^ other_odd
            # Each of the two carries, xor `partial`.
            first, second = odd | (a ^ total), ~other_odd & (b ^ partial)
            self.columns[digit + 1].pairs.append((first ^ partial, first ^ second))
            self._drain(digit + 1, 2)

    def finish(self, digit: int) -> Value:
        """The digit of the sum, once every lower one is finished."""
        column, carries = self.columns[digit], digit + 1 < self.width
        if column.pairs and not column.bits:
            a, odd = column.pairs.pop(0)
            column.bits.append(odd)
            if carries:
                self.push(digit + 1, a & ~odd)
        self._drain(digit, 1)
        if len(column.bits) < 2:
            return column.bits[0] if column.bits else zero_plane(self.code)
        a, b = column.bits
        if carries:
            self.push(digit + 1, a & b)
        return a ^ b


def add_rows(
    code: Code, width: int, rows: Iterator[Value], start: Sequence[Value] = ()
) -> list[Value]:
    """The low `width` planes of `start` plus the count of `rows`, each taken when it is due."""
    adder = _Adder(code, width)
    for digit, plane in enumerate(start):
        adder.push(digit, plane)
    for row in rows:
        adder.push(0, row)
    return [adder.finish(digit) for digit in range(width)]


@dataclass(frozen=True)
class Term:
    """A number of `width` planes in memory, times two to the `shift`."""

    planes: Buffer
    width: int
    shift: int = 0
    is_uniform: bool = False
    """The number is the same in every position, and a plane is stored as one word."""

    def plane(self, digit: int) -> Value:
        if self.is_uniform:
            return self.planes.load(digit).splat(plane_words(self.planes.code))
        return load_plane(self.planes, digit)


def add_terms(code: Code, width: int, terms: Sequence[Term]) -> Iterator[Value]:
    """The low `width` planes of a sum. Each is computed when it is asked for."""
    adder = _Adder(code, width)
    for digit in range(width):
        for term in terms:
            if 0 <= digit - term.shift < term.width:
                adder.push(digit, term.plane(digit - term.shift))
        yield adder.finish(digit)
