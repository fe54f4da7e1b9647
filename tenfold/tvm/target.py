"""`tvm.target`."""

from __future__ import annotations

from contextvars import ContextVar
from types import SimpleNamespace
from typing import Self

from tenfold.errors import TenfoldValueError
from tenfold.target.cpu import check_host, parse_target

__all__ = ["Target", "create"]

_ENTERED: ContextVar[tuple[Target, ...]] = ContextVar("targets", default=())


class Target(str):
    """A checked target string. Inside `with target:`, it is the default of `tvm.build`."""

    __slots__ = ()
    kind = SimpleNamespace(name="llvm")

    def __new__(cls, target: str, host: str | None = None) -> Self:
        check_host(parse_target(target), host)
        return super().__new__(cls, target)

    def __enter__(self) -> Self:
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ENTERED.set(_ENTERED.get()[:-1])

    @staticmethod
    def current(allow_none: bool = True) -> Target | None:
        """Returns the innermost entered target. If none is, `allow_none` allows `None`."""
        entered = _ENTERED.get()
        if not entered and not allow_none:
            raise TenfoldValueError("no target is set; enter one with `with Target('llvm'):`")
        return entered[-1] if entered else None


def create(target: str) -> Target:
    """Returns `Target(target)`, as scripts up to TVM 0.7 spell it."""
    return Target(target)
