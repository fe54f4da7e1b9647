"""Walks over expressions. Each visits a shared node once, and none recurses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol, Self, TypeVar


class Node(Protocol):
    """What the walks need of an expression. `Expr` documents each member."""

    dtype: str

    @property
    def operands(self) -> Sequence[Any]: ...
    @property
    def label(self) -> object: ...
    def with_operands(self, operands: Sequence[Any]) -> Self: ...
    def spelling(self) -> Sequence[Any]: ...


_T = TypeVar("_T")
_Node = TypeVar("_Node", bound=Node)


def _operands(node: Any) -> Iterable[Any]:
    return node.operands


def postorder(
    roots: Iterable[_T], children: Callable[[_T], Iterable[_T]] = _operands
) -> Iterator[_T]:
    """Every node of a DAG once, after its children, from left to right."""
    seen: dict[int, _T] = {}
    path: list[_T] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if id(node) not in seen:
                seen[id(node)] = node
                path.append(node)
                pending.append(iter(children(node)))
                break
        else:
            pending.pop()
            if path:
                yield path.pop()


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
