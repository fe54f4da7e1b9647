"""What a script is told when it reaches for a classic name that tenfold does not have."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NoReturn

from tenfold.errors import TenfoldError


class _AbsentError(TenfoldError, AttributeError):
    """It is an `AttributeError`, so that `hasattr` and `import` work as usual."""


def refuse_others(
    module: str, way_out: str, known: Mapping[str, str] | None = None
) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`. `known` has a better way out for some names."""

    def refuse(name: str) -> NoReturn:
        raise _AbsentError(f"{module} has no {name!r}; {(known or {}).get(name, way_out)}")

    return refuse
