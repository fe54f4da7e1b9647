"""Values cross between Python and compiled code in an array of 64-bit slots.

A slot holds an address, an integer, or the bits of a double.
"""

from __future__ import annotations

from tenfold.backend.llvm.builder import Builder
from tenfold.backend.llvm.values import DOUBLE, I32, I64, PTR, Type, Value, constant


def slot_address(b: Builder, slots: Value, number: int) -> Value:
    return b.offset(slots, I64, constant(I32, number))


def to_slot(b: Builder, value: Value) -> Value:
    if value.type == PTR:
        return b.cast("ptrtoint", value, I64)
    return b.resize(value, DOUBLE if value.type.is_float else I64)


def from_slot(b: Builder, slots: Value, number: int, type_: Type) -> Value:
    address = slot_address(b, slots, number)
    if type_ == PTR:
        return b.load(PTR, address, 8)
    return b.resize(b.load(DOUBLE if type_.is_float else I64, address, 8), type_)
