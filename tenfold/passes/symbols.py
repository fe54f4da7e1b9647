"""Finds free names in a module, and adds constants under them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count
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
        return self._take(f"{stem}_{n}" if n or numbered else stem for n in self._numbers[stem])

    def unique(self, stem: str) -> str:
        """Takes `stem` or, if that is in use, numbers it by how many names there are."""
        return self._take(chain([stem], (f"{stem}_{n}" for n in count(len(self._taken)))))

    def _take(self, names: Iterator[str]) -> str:
        self._taken.add(name := next(each for each in names if each not in self._taken))
        return name


def add_constant(
    place: InsertPoint, name: str, data: NDArray[Any], element: Attribute
) -> memref.GetGlobalOp:
    """Inserts a global that holds `data`. Returns an op that fetches it, for the caller to add."""
    type_, value = MemRefType(element, data.shape), dense_attribute(data, element)
    constant = memref.GlobalOp.get(StringAttr(name), type_, value, constant=UnitAttr())
    Rewriter.insert_op(constant, place)
    return memref.GetGlobalOp(name, type_)
