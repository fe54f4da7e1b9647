"""Holds Ctrl-C back from code that cannot be left halfway."""

from __future__ import annotations

import signal
from collections.abc import Generator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def uninterrupted() -> Generator[None]:
    """A Ctrl-C in the block takes effect at its end."""
    handler = signal.getsignal(signal.SIGINT)
    frames: list[FrameType | None] = []
    try:
        if callable(handler):
            signal.signal(signal.SIGINT, lambda _, frame: frames.append(frame))
    except ValueError:  # This is not the main thread, which alone is interrupted.
        handler = None
    try:
        yield
    finally:
        if callable(handler):
            signal.signal(signal.SIGINT, handler)
            if frames:
                handler(signal.SIGINT, frames.pop())
