"""Prints expressions in Python's style."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from tenfold.language.te import traversal
from tenfold.language.te.folding import COMPARISONS
from tenfold.language.te.traversal import Node

_T = TypeVar("_T")

_LARGEST_REPEATED = 40
"""A shared part with more nodes is printed once, as `(t0 := ...)`, to keep the text linear."""

_LEVELS = (("or",), ("and",), COMPARISONS, ("|",), ("^",), ("&",), ("<<", ">>"), ("+", "-"))
PRECEDENCE = {op: n for n, ops in enumerate((*_LEVELS, ("*", "/", "//", "%"))) for op in ops}


def listed(opening: str, items: Iterable[str | _T], closing: str) -> list[str | _T]:
    """The spelling of a comma-separated list."""
    pieces = [piece for item in items for piece in (", ", item)]
    return [opening, *pieces[1:], closing]


def format_expr(root: Node) -> str:
    sizes: dict[int, int] = {}
    uses: Counter[int] = Counter()
    for node in traversal.postorder([root]):
        size = 1 + sum(sizes[id(operand)] for operand in node.operands)
        sizes[id(node)] = min(size, _LARGEST_REPEATED + 1)
        uses.update(id(operand) for operand in node.operands)

    names: dict[int, str] = {}
    text: list[str] = []
    pending: list[str | Node] = [root]
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            text.append(piece)
        elif id(piece) in names:
            text.append(names[id(piece)])
        else:
            if uses[id(piece)] > 1 and sizes[id(piece)] > _LARGEST_REPEATED:
                names[id(piece)] = f"t{len(names)}"
                text.append(f"({names[id(piece)]} := ")
                pending.append(")")
            pending.extend(reversed(piece.spelling()))
    return "".join(text)
