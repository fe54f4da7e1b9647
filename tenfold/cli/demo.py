"""`tenfold demo`: compiles and checks a few programs, and shows their speed beside NumPy's."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from tenfold.backend.threads import get_num_threads
from tenfold.cli import DONE, REFUSED
from tenfold.programs.reports import counted
from tenfold.target.cpu import host_target

PROGRAMS = (
    "tenfold.cli.demo_tensors:row_sum",
    "tenfold.cli.demo_tensors:matrix_product",
    "tenfold.cli.demo_tensors:fixed_point_multiply",
    "tenfold.cli.demo_digits:digits",
)
"""Functions that each compile a program, run it once, and return its `Trial`."""

_ROW = "{:<42} {:>10} {:>10} {:>9}   {}"


@dataclass(frozen=True)
class Trial:
    """A compiled program, and the same computation in NumPy."""

    title: str
    ours: Callable[[], object]
    numpy: Callable[[], object]
    correct: bool
    remark: str
    """What `correct` means, such as "bit-exact"."""


def run(args: argparse.Namespace) -> int:
    print(f"Compiling for {host_target().cpu}, on {counted(get_num_threads(), 'thread')}.\n")
    print(_ROW.format("", "tenfold", "NumPy", "speed-up", "result"), flush=True)
    status = DONE
    for program in PROGRAMS:
        trial: Trial = resolve_name(program)()
        if not trial.correct:
            print(f"tenfold: error: {trial.title}: the result is wrong", file=sys.stderr)
            status = REFUSED
            continue
        ours, numpy = _best_seconds(trial.ours), _best_seconds(trial.numpy)
        times = (f"{ours * 1e3:.3f} ms", f"{numpy * 1e3:.3f} ms", f"{numpy / ours:.1f}x")
        print(_ROW.format(trial.title, *times, trial.remark), flush=True)
    if "OPENBLAS_CORETYPE" in os.environ:
        print("\nOPENBLAS_CORETYPE is set, which may slow down NumPy's matrix product.")
    return status


def _best_seconds(call: Callable[[], object]) -> float:
    """Returns the fastest call of 0.3 s, which outlasts the other side's spinning threads."""
    samples: list[float] = []
    end = time.perf_counter() + 0.3
    while len(samples) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return min(samples)
