"""Runs a pipeline, and shows the IR along the way on request."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import TextIO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.driver.nesting import room_to_nest
from tenfold.errors import TenfoldTypeError

Dump = bool | TextIO
"""Where the IR goes after each pass: nowhere, to standard error, or to an open text file."""

_pausers: set[int] = set()
"""The threads that turned the collector off."""


@contextmanager
def few_collections() -> Generator[None]:
    """Building IR makes many small cycles, and scanning them again and again is slow.

    The switch belongs to the process. The thread that turned it off turns it on again without
    waiting for the others, or builds that overlap would never be collected.
    """
    if not gc.isenabled():
        yield
        return
    try:
        _pausers.add(threading.get_ident())
        gc.disable()
        yield
    finally:
        gc.enable()
        _pausers.discard(threading.get_ident())


def _resume_in_child() -> None:
    """A fork leaves behind the threads that would have turned the collector on."""
    if _pausers:
        _pausers.clear()
        gc.enable()


os.register_at_fork(after_in_child=_resume_in_child)


@room_to_nest()
def run_passes(module: ModuleOp, passes: Iterable[ModulePass], dump_ir: Dump = False) -> None:
    """With `TENFOLD_VERIFY_IR=1`, as in the tests, the module is verified around every pass."""
    stream = sys.stderr if dump_ir is True else dump_ir or None
    if stream is not None and not hasattr(stream, "write"):
        raise TenfoldTypeError(f"dump_ir must be True or an open text file, not {dump_ir!r}")
    verify, context = os.environ.get("TENFOLD_VERIFY_IR") == "1", Context()
    if verify:
        module.verify()
    for step in passes:
        step.apply(context, module)
        if stream is not None:
            print(f"// IR after {step.name}\n{module!s}\n\n// -----\n", file=stream)
        if verify:
            module.verify()
