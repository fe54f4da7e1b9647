"""Prints IR as xDSL does, but in time and memory that suit megabytes of weights."""

from __future__ import annotations

from io import StringIO
from typing import Any

from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, ModuleOp, TensorType
from xdsl.ir import Attribute
from xdsl.printer import Printer

_LONGEST_LIST = 100
"""xDSL prints more elements than this as one hexadecimal string."""


class _Printer(Printer):
    """xDSL's own makes a Python number of every element first, at some 50 bytes each."""

    def print_attribute(self, attribute: Attribute) -> None:
        if not isinstance(attribute, DenseIntOrFPElementsAttr) or len(attribute) <= _LONGEST_LIST:
            super().print_attribute(attribute)
            return
        dense: DenseIntOrFPElementsAttr[Any] = attribute
        data = dense.data.data
        first = data[: len(data) // len(dense)]
        if data == first * len(dense):
            one = TensorType(dense.get_element_type(), [1])
            DenseIntOrFPElementsAttr(one, BytesAttr(first)).print_without_type(self)
        else:
            self.print_string(f'dense<"0x{data.hex().upper()}">')
        self.print_string(" : ")
        self.print_attribute(dense.get_type())


def ir_text(module: ModuleOp) -> str:
    """The same text as `str(module)`."""
    _Printer(stream := StringIO()).print_op(module)
    return stream.getvalue()
