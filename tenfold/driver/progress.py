"""The line that shows how a long piece of work is going."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress

_BAR = 20


class Progress:
    """Writes to standard error, only if that is a terminal, and only after `delay` seconds."""

    def __init__(self, title: str, delay: float = 0) -> None:
        self._stream = sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None
        self._title, self._due, self._shown = title, time.monotonic() + delay, False

    def show(self, fraction: float, text: str) -> None:
        if self._stream is None or time.monotonic() < self._due:
            return
        fraction, columns, self._shown = min(fraction, 1), 80, True
        with suppress(OSError, ValueError):
            columns = os.get_terminal_size(self._stream.fileno()).columns or columns
        line = f"{self._title} [{'#' * int(fraction * _BAR):<{_BAR}}] {fraction:4.0%}  {text}"
        print(f"\r{line[: columns - 1]:<{columns - 1}}", end="", file=self._stream, flush=True)

    def close(self) -> None:
        if self._shown:
            print(file=self._stream, flush=True)
