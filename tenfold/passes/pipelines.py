"""The order of the passes. Each list, joined by commas, is also a pipeline for `xdsl-opt -p`."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

from xdsl.passes import ModulePass

from tenfold.passes import PASSES
from tenfold.passes.loops import LOOP_PIPELINE


def _passes(*names: str, **options: Any) -> list[ModulePass]:
    return [resolve_name(PASSES[name])(**options) for name in names]


def tensors_to_loops(check_bounds: bool = False) -> list[ModulePass]:
    """From tensor ops and their schedule to loops that still read like that schedule."""
    return [
        *_passes("te-check-reads"),
        *_passes("sched-to-loops", check_bounds=check_bounds),
    ]


def loops_to_native(check_bounds: bool = False) -> list[ModulePass]:
    """From marked loops to what the LLVM emitter takes."""
    return [
        *_passes(*LOOP_PIPELINE),
        *_passes(*["loops-check-accesses"] * check_bounds),  # Last, so that it checks all others.
        *_passes("native-expand-math", "native-outline-parallel"),
    ]
