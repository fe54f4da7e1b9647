"""The order of the passes. Each list, joined by commas, is also a pipeline for `xdsl-opt -p`."""

from __future__ import annotations

import os
from pkgutil import resolve_name
from typing import Any

from xdsl.passes import ModulePass

from tenfold.passes import PASSES
from tenfold.passes.loops import LOOP_PIPELINE


def _passes(*names: str, **options: Any) -> list[ModulePass]:
    return [resolve_name(PASSES[name])(**options) for name in names]


def simplify_graph() -> list[ModulePass]:
    """From a graph as a frontend translated it to the one that is compiled, and that users see."""
    return _passes()


def operators_to_tensors() -> list[ModulePass]:
    """From a model's operators to tensor ops, each with a schedule."""
    return _passes("nn-to-te", "bnn-to-extern", "qnn-to-te", "sched-auto")


def tensors_to_loops(check_bounds: bool = True) -> list[ModulePass]:
    """From tensor ops and their schedule to loops that still read like that schedule."""
    return [
        *_passes("nn-to-te", "qnn-to-te", "te-check-reads"),
        *_passes("sched-to-loops", check_bounds=check_bounds),
    ]


def loops_to_native(*, arena: bool = False, audit: bool = False) -> list[ModulePass]:
    """From marked loops to what the LLVM emitter takes.

    `audit`, or `TENFOLD_CHECK_ACCESSES=1`, adds a test of every access that rests on no proof.
    """
    audit = audit or os.environ.get("TENFOLD_CHECK_ACCESSES") == "1"
    return [
        *_passes(*LOOP_PIPELINE),
        *_passes(*["loops-check-accesses"] * audit),  # Last, to check all others.
        *_passes(*["model-plan-arena"] * arena),  # While parallel loops can still be split.
        *_passes("loops-widen-indices"),  # After all that rewrites an index.
        *_passes("qnn-select-instructions", "native-expand-math"),
        *_passes("native-outline-parallel"),
        *_passes("loops-defer-checks"),  # Once each thread has a serial loop of its own.
        *_passes("native-outline-parts"),
    ]


def model_to_native(check_bounds: bool = True, timed: bool = False) -> list[ModulePass]:
    """From a model's tensors, after `model-prepare`, to one function with an arena."""
    return [
        *operators_to_tensors(),
        *tensors_to_loops(check_bounds),
        *_passes("model-outline-layers", "loops-flatten", "model-elide-copies"),
        *loops_to_native(arena=True),
        *_passes(*["model-repeat-layers"] * timed),
    ]
