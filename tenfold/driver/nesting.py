"""Room on Python's stack for deeply nested loops.

xDSL walks, prints and verifies IR with a few calls for each level of nesting, as our passes do. A
chain of 200 stages, each attached inside the next, needs more than Python's default of 1,000.
"""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import contextmanager

from tenfold.backend.forking import fork_safe_lock
from tenfold.errors import TenfoldValueError

_FRAMES = 6_000
"""Well within the 8 MiB of a thread's stack, even if every frame is a generator's."""

_lock, _users, _limit = fork_safe_lock(), 0, 0
"""The limit belongs to the process, so the last thread to leave restores it."""


@contextmanager
def room_to_nest() -> Generator[None]:
    global _users, _limit
    with _lock:
        if not _users:
            _limit = sys.getrecursionlimit()
            sys.setrecursionlimit(max(_limit, _FRAMES))
        _users += 1
    try:
        yield
    except RecursionError:
        raise TenfoldValueError(
            "the program is nested too deeply to compile; split it over several stages, and give "
            "those compute_root"
        ) from None
    finally:
        with _lock:
            _users -= 1
            if not _users:
                sys.setrecursionlimit(_limit)
