"""`tvm.transform`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Self

from tenfold.errors import TenfoldTypeError, TenfoldValueError

__all__ = ["PassContext", "Sequential"]

_ENTERED: ContextVar[tuple[PassContext, ...]] = ContextVar("pass_contexts", default=())


class PassContext:
    """Classic build options. They are kept and change nothing: every build is fully optimised,
    and no optimisation changes a result."""

    def __init__(
        self,
        opt_level: int = 2,
        required_pass: Iterable[str] | None = None,
        disabled_pass: Iterable[str] | None = None,
        instruments: Iterable[Any] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(opt_level, int):
            raise TenfoldTypeError(f"opt_level must be an integer, not {opt_level!r}")
        if instruments:
            raise TenfoldValueError("pass instruments are not supported; leave them out")
        if not isinstance(config, Mapping | None):
            raise TenfoldTypeError(f"config must be a dict, not {config!r}")
        self.opt_level, self.config = opt_level, dict(config or {})
        self.required_pass = _names(required_pass, "required_pass")
        self.disabled_pass = _names(disabled_pass, "disabled_pass")

    def __enter__(self) -> Self:
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ENTERED.set(_ENTERED.get()[:-1])

    @staticmethod
    def current() -> PassContext:
        return entered[-1] if (entered := _ENTERED.get()) else PassContext()


def _names(given: Iterable[str] | None, what: str) -> list[str]:
    if isinstance(given, str) or not isinstance(given, Iterable | None):
        raise TenfoldTypeError(f"{what} must be a list or set of names, not {given!r}")
    return [] if given is None else list(given)


class Sequential:
    """A pass that runs others in order. As in `PassContext`, the options change nothing."""

    def __init__(
        self,
        passes: Iterable[Callable[[Any], Any]] = (),
        opt_level: int = 0,
        name: str = "sequential",
    ) -> None:
        self.passes = list(passes) if isinstance(passes, Iterable) else []
        if not isinstance(passes, Iterable) or not all(map(callable, self.passes)):
            raise TenfoldTypeError(
                f"Sequential takes a list of passes, such as [InferType()], not {passes!r}"
            )

    def __call__(self, mod: Any) -> Any:
        for each in self.passes:
            mod = each(mod)
        return mod
