"""Recursion that Python's stack does not bound."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from operator import attrgetter
from typing import Any, TypeVar

_T = TypeVar("_T")
Task = Generator["Task[Any]", Any, _T]
"""A call of a recursive function. It yields each call that it makes, and is sent the result."""


def run(task: Task[_T]) -> _T:
    stack: list[Task[Any]] = [task]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as done:
            stack.pop()
            result = done.value
    return result


def postorder(
    roots: Iterable[_T], children: Callable[[_T], Iterable[_T]] = attrgetter("operands")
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
