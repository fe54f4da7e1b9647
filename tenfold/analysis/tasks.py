"""Recursion that Python's stack does not bound: a task yields the tasks whose results it needs."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

_T = TypeVar("_T")
Task = Generator["Task[Any]", Any, _T]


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
