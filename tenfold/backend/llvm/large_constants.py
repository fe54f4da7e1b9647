"""Keeps large constants away from LLVM, whose text would take three times their size and more.

The text has a stand-in of the same size, which starts with a mark and is otherwise zero. The data
is then written over the stand-in in the object code.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from tenfold.backend.llvm.values import byte_string

LARGE_BYTES = 2**14
"""The size from which a constant is large. LLVM may still fold the reads of a smaller one."""


class LargeConstant(NamedTuple):
    mark: bytes
    """A digest of the symbol and the data, which nothing else in the object can hold."""
    data: bytes

    @staticmethod
    def of(symbol: str, data: bytes) -> LargeConstant:
        digest = hashlib.sha256(symbol.encode())
        digest.update(data)
        return LargeConstant(digest.digest(), data)

    @property
    def stand_in(self) -> str:
        """An initialiser with its type. Its global must be `externally_initialized`."""
        rest = f"[{len(self.data) - len(self.mark)} x i8]"
        return f"<{{[{len(self.mark)} x i8], {rest}}}> <{{{byte_string(self.mark)}, {rest} undef}}>"


def filled_object(code: bytes, constants: Sequence[LargeConstant]) -> bytes:
    """The object code with the data in place of each stand-in that LLVM has kept."""
    places, start = dict[int, bytes](), 0
    for mark, data in constants:  # They usually lie in this order.
        if (place := code.find(mark, start)) >= 0 or (place := code.find(mark)) >= 0:
            places[place], start = data, place + len(data)
    parts, end = list[bytes | memoryview](), 0
    for place in sorted(places):
        parts += [memoryview(code)[end:place], places[place]]
        end = place + len(places[place])
    return b"".join([*parts, memoryview(code)[end:]])


def filled_text(text: str, constants: Sequence[LargeConstant]) -> str:
    """The LLVM IR with the data in place of the stand-ins, which it has in this order."""
    parts: list[str] = []
    for constant in constants:
        before, _, text = text.partition(constant.stand_in)
        parts += [before, byte_string(constant.data)]
    return "".join([*parts, text])
