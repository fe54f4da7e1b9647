"""Walks over expressions. Each visits a shared node once, and none recurses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar

from tenfold.analysis.recursion import postorder


class Node(Protocol):
    """What the walks need of an expression. `Expr` documents each member."""

    dtype: str

    @property
    def operands(self) -> Sequence[Any]: ...
    @property
    def label(self) -> object: ...
    def with_operands(self, operands: Sequence[Any]) -> Self: ...
    def spelling(self) -> Sequence[Any]: ...


_Node = TypeVar("_Node", bound=Node)


def rewrite(root: _Node, replace: Callable[[_Node], _Node]) -> _Node:
    """Rebuild from the leaves up. `replace` sees each node with its operands already rebuilt."""
    done: dict[int, _Node] = {}
    for node in postorder([root]):
        operands = [done[id(operand)] for operand in node.operands]
        changed = any(new is not old for new, old in zip(operands, node.operands, strict=True))
        done[id(node)] = replace(node.with_operands(operands) if changed else node)
    return done[id(root)]


def same(a: Node, b: Node) -> bool:
    """Whether two expressions are written alike, over the same variables and tensors."""
    compared: set[tuple[int, int]] = set()
    pending = [(a, b)]
    while pending:
        x, y = pending.pop()
        if x is y or (id(x), id(y)) in compared:
            continue
        if type(x) is not type(y) or (x.dtype, x.label) != (y.dtype, y.label):
            return False
        if len(x.operands) != len(y.operands):
            return False
        compared.add((id(x), id(y)))
        pending.extend(zip(x.operands, y.operands, strict=True))
    return True
