"""Room on Python's stack for deeply nested loops.

xDSL walks, prints and verifies IR with a few calls for each level of nesting, as our passes do. A
chain of 200 stages, each attached inside the next, needs more than Python's default of 1,000.
"""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from tenfold.backend.forking import fork_safe_lock
from tenfold.errors import TenfoldValueError

_FRAMES = 6_000
"""Well within the 8 MiB of a thread's stack, even if every frame is a generator's."""


@dataclass
class _Shared:
    """The limit belongs to the process, so the last thread to leave restores it."""

    users: int = 0
    limit: int = 0


_lock, _shared = fork_safe_lock(), _Shared()


@contextmanager
def room_to_nest() -> Generator[None]:
    with _lock:
        if not _shared.users:
            _shared.limit = sys.getrecursionlimit()
            sys.setrecursionlimit(max(_shared.limit, _FRAMES))
        _shared.users += 1
    try:
        yield
    except RecursionError:
        raise TenfoldValueError(
            "the program is nested too deeply to compile; split it over several stages, and give "
            "those compute_root"
        ) from None
    finally:
        with _lock:
            _shared.users -= 1
            if not _shared.users:
                sys.setrecursionlimit(_shared.limit)
