"""Every refusal is a `TenfoldError`.

Where classic TVM raises a built-in class, the refusal is that class too, so that a script's
`except ValueError` keeps working. `TenfoldError` is a `RuntimeError`, as `tvm.TVMError` is.
"""

from __future__ import annotations

import shlex
from dataclasses import dataclass


@dataclass(frozen=True)
class SourceLocation:
    """The line of the user's Python or .mlir file that an error is about."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class TenfoldError(RuntimeError):
    """Something that tenfold cannot honour.

    `message` names the cause and a way out. `location` is the user's line, where that is known.
    """

    def __init__(self, message: str, location: SourceLocation | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return self.message if self.location is None else f"{self.location}: {self.message}"


class TenfoldValueError(TenfoldError, ValueError):
    """A value of the right type that cannot be used."""


class TenfoldTypeError(TenfoldError, TypeError):
    """An argument of the wrong type, or the wrong number of arguments."""


class TenfoldIndexError(TenfoldError, IndexError):
    """An index or axis number out of range."""


class TenfoldAssertionError(TenfoldError, AssertionError):
    """A misuse that classic TVM rejects with an `assert`."""


class TenfoldMemoryError(TenfoldError, MemoryError):
    """Compiled code could not allocate a temporary."""


class ScheduleError(TenfoldError, ValueError):
    """A `message` about an illegal schedule at `location`. docs/schedules.md lists each `rule`."""

    def __init__(
        self, message: str, rule: str = "", location: SourceLocation | None = None
    ) -> None:
        super().__init__(message, location)
        self.rule = rule


def flag(option: str, value: str) -> str:
    """An option and its value, for a way out that the user can paste into a shell."""
    return f"{option}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"
