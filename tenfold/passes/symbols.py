"""Finds free names in a module, and adds constants under them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from numpy.typing import NDArray
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects.conventions import dense_attribute
from tenfold.passes.loops.structure import symbols


class Symbols:
    """Gives out names for one module. It knows those that the module had at the start."""

    def __init__(self, module: ModuleOp) -> None:
        self.module, self._taken = module, symbols(module)
        self._numbers = defaultdict[str, Iterator[int]](count)

    def fresh(self, stem: str, numbered: bool = False) -> str:
        """Takes the first free name of `stem` (if `numbered`, `stem_0`), `stem_1` and so on."""
        names = (f"{stem}_{n}" if n or numbered else stem for n in self._numbers[stem])
        self._taken.add(name := next(each for each in names if each not in self._taken))
        return name

    def add_constant(
        self, stem: str, data: NDArray[Any], element: Attribute, at_start: bool = False
    ) -> memref.GetGlobalOp:
        """Adds a global that holds `data`. Returns an op that fetches it, for the caller to add."""
        name, type_ = self.fresh(stem), MemRefType(element, data.shape)
        value = dense_attribute(data, element)
        constant = memref.GlobalOp.get(StringAttr(name), type_, value, constant=UnitAttr())
        place = InsertPoint.at_start if at_start else InsertPoint.at_end
        Rewriter.insert_op(constant, place(self.module.body.block))
        return memref.GetGlobalOp(name, type_)
