"""Prints expressions in Python's style."""

from __future__ import annotations

from collections import Counter

from tenfold.language.te import traversal
from tenfold.language.te.expr import Expr

_LARGEST_REPEATED = 40
"""A shared part with more nodes is printed once, as `(t0 := ...)`, to keep the text linear."""


def format_expr(root: Expr) -> str:
    sizes: dict[int, int] = {}
    uses: Counter[int] = Counter()
    for node in traversal.postorder([root]):
        size = 1 + sum(sizes[id(operand)] for operand in node.operands)
        sizes[id(node)] = min(size, _LARGEST_REPEATED + 1)
        uses.update(id(operand) for operand in node.operands)

    names: dict[int, str] = {}
    text: list[str] = []
    pending: list[str | Expr] = [root]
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
