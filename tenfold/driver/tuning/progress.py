"""The line that shows how a search is going."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

_BAR = 20


class Progress:
    """Writes to standard error, and only if that is a terminal."""

    def __init__(self) -> None:
        self._stream = sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None

    def show(self, fraction: float, text: str) -> None:
        if self._stream is None:
            return
        fraction, columns = min(fraction, 1), 80
        with suppress(OSError, ValueError):
            columns = os.get_terminal_size(self._stream.fileno()).columns or columns
        line = f"tuning [{'#' * int(fraction * _BAR):<{_BAR}}] {fraction:4.0%}  {text}"
        print(f"\r{line[: columns - 1]:<{columns - 1}}", end="", file=self._stream, flush=True)

    def close(self) -> None:
        if self._stream is not None:
            print(file=self._stream, flush=True)
