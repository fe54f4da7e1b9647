"""The process that runs benchmarks in one setting. Thread pools and BLAS kernels are chosen as
libraries load, so each setting needs a process of its own."""

from __future__ import annotations

import os
import platform
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection

import numpy as np

import tenfold
from benchmarks.harness import Benchmark, Setting, Timing, race
from benchmarks.suites import all_benchmarks
from tenfold.target.cpu import parse_target


@dataclass(frozen=True)
class Outcome:
    """Our timing and the peer's; or none, after a check alone or a failure."""

    timings: tuple[Timing, Timing] | None = None
    failure: str = ""


def environment(setting: Setting, timed: bool) -> dict[str, str]:
    """The environment that gives every side the same threads and the same instruction set."""
    variables = dict(os.environ)
    for name in ("HL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        variables[name] = str(setting.threads)
    if not timed:
        return variables
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "NPY_DISABLE_CPU_FEATURES"):
        variables.pop(name, None)  # Each would slow NumPy down.
    target = parse_target(setting.target)
    if target.has("avx2") and not target.has("avx512f"):
        variables["OPENBLAS_CORETYPE"] = "Haswell"
        wider = [name for name in _numpy_features() if name.startswith(("AVX512", "X86_V4"))]
        variables["NPY_DISABLE_CPU_FEATURES"] = " ".join(wider)
    return variables


def serve(results: Connection, names: Sequence[str], setting: Setting, rounds: int) -> None:
    """Sends a line about the peers, then an `Outcome` for each name. No rounds: only check."""
    from threadpoolctl import threadpool_info, threadpool_limits

    tenfold.set_num_threads(setting.threads)
    threadpool_limits(setting.threads)
    libraries = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'unknown')} kernel)"
        for pool in threadpool_info()
    ]
    simd = (_numpy_features() or [platform.machine()])[-1]
    results.send(", ".join([f"NumPy {np.__version__} ({simd})", *libraries]))
    benchmarks = all_benchmarks()
    for name in names:
        results.send(attempt(benchmarks[name], setting, rounds))


def attempt(benchmark: Benchmark, setting: Setting, rounds: int) -> Outcome:
    doing = "preparing"
    try:
        sides = benchmark.prepare(setting)
        for side in sides:
            doing = f"checking {side.name}"
            side.run()
            side.check()
        doing = "timing"
        return Outcome(race(sides, rounds) if rounds else None)
    except Exception as error:  # The other rows are still worth having.
        traceback.print_exc(file=sys.stderr)
        return Outcome(failure=f"{type(error).__name__} while {doing}")


def _numpy_features() -> list[str]:
    return np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
