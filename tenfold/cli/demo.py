"""`tenfold demo`: compiles and checks a few programs, and shows their speed beside NumPy's."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable

from tenfold.backend.threads import get_num_threads
from tenfold.cli.demo_programs import digits, fixed_point_multiply, matrix_product, row_sum
from tenfold.programs.reports import Report, counted
from tenfold.programs.timing import time_calls
from tenfold.target.cpu import host_target

PROGRAMS = (row_sum, matrix_product, fixed_point_multiply, digits)
"""Each compiles a program, runs it once, and returns its `Trial`."""

_ROW = "{:<42} {:>10} {:>10} {:>9}   {}"


def run(args: argparse.Namespace) -> Report:
    print(f"Compiling for {host_target().cpu}, on {counted(get_num_threads(), 'thread')}.\n")
    print(_ROW.format("", "tenfold", "NumPy", "speed-up", "result"), flush=True)
    failed = False
    for program in PROGRAMS:
        trial = program()
        if not trial.correct:
            print(f"tenfold: error: {trial.title}: the result is wrong", file=sys.stderr)
            failed = True
            continue
        ours, numpy = _best_seconds(trial.ours), _best_seconds(trial.numpy)
        times = (f"{ours * 1e3:.3f} ms", f"{numpy * 1e3:.3f} ms", f"{numpy / ours:.1f}x")
        print(_ROW.format(trial.title, *times, trial.remark), flush=True)
    if "OPENBLAS_CORETYPE" in os.environ:
        print("\nOPENBLAS_CORETYPE is set, which may slow down NumPy's matrix product.")
    return Report({}, [], failed)


def _best_seconds(call: Callable[[], object]) -> float:
    """Returns the best time within 0.3 s, which outlasts the other side's spinning threads."""
    return time_calls(call, (), 0.3).min
