"""`cached_property` without a lock.

Until Python 3.12, `functools.cached_property` has one lock for all instances. The child of a `fork`
would wait for ever on a lock that another thread held at the time.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class cached_property(Generic[_T]):
    """An attribute that is computed on first use. Threads that race all get the first result."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: object = None) -> _T:
        if instance is None:
            return self  # pyright: ignore[reportReturnType]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
