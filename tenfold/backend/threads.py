"""How many threads parallel loops use, and the pool (`runtime/pool.ll`) that runs them."""

from __future__ import annotations

import ctypes
import os
from numbers import Integral

from tenfold.backend.abi import PARALLEL_FOR
from tenfold.backend.llvm import machine
from tenfold.backend.runtime import runtime_source
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.target.cpu import Target, host_target
from tenfold.target.cpu_host import usable_cpus

MAX_THREADS = 1024
_VARIABLE = "TENFOLD_NUM_THREADS"

_threads: int | None = None
_pool: machine.LoadedObject | None = None
"""Loaded for the first parallel kernel and never unloaded, since its workers outlive Python."""


def get_num_threads() -> int:
    """Returns the most threads that a parallel loop uses, the calling thread included."""
    return _default_threads() if _threads is None else _threads


def threads_on(target: Target) -> int:
    """The threads that code for `target` is tuned for: this process's, if it runs here."""
    return get_num_threads() if target.runs_on_host and target.num_cores is None else target.cores


def set_num_threads(count: int) -> None:
    """Sets how many threads all later parallel loops use, in every kernel.

    Args:
        count: From 1 to 1,024, the calling thread included.
    """
    global _threads
    if isinstance(count, bool) or not isinstance(count, Integral):
        raise TenfoldTypeError(f"the number of threads must be an int, not {count!r}")
    if not 1 <= count <= MAX_THREADS:
        raise TenfoldValueError(f"the number of threads must be 1 to {MAX_THREADS}, not {count}")
    with machine.exclusively():
        _threads = int(count)
        if _pool is not None:
            ctypes.CFUNCTYPE(None, ctypes.c_int64)(_pool["tenfold_pool_resize"])(_threads)


def _default_threads() -> int:
    text = os.environ.get(_VARIABLE, "").strip()
    if not text:
        return min(usable_cpus(), MAX_THREADS)
    if not (text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= MAX_THREADS):
        raise TenfoldValueError(f"{_VARIABLE} must be from 1 to {MAX_THREADS}, not {text!r}")
    return int(text)


def parallel_for_address() -> int:
    """The address of `tenfold_parallel_for`."""
    global _pool
    with machine.exclusively():
        if _pool is None:
            count, target = get_num_threads(), host_target()
            text = runtime_source("pool.ll") + (
                f"define internal void @relax() {{ call void {target.isa.spin_hint} ret void }}"
            )
            exports = (PARALLEL_FOR, "tenfold_pool_reset", "tenfold_pool_resize")
            pool = machine.LoadedObject([machine.object_code(text, target, "none")], exports, {})
            reset = ctypes.PYFUNCTYPE(None)(pool["tenfold_pool_reset"])
            reset()
            os.register_at_fork(after_in_child=reset)
            _pool = pool
            set_num_threads(count)
        return _pool[PARALLEL_FOR]
