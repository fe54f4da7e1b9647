"""The cost of a call, and of a build from the definition to machine code."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import numpy_peers, schedules, workloads
from benchmarks.contests import build, by_hand, compiling, running
from benchmarks.harness import Benchmark, Setting, Side, time_at_most
from benchmarks.schedules import Schedule
from benchmarks.workloads import Problem, Workload


def _building(workload: Workload, schedule: Callable[..., Schedule], setting: Setting) -> Side:
    make = partial(build, workload, by_hand(schedule), setting)
    return compiling(f"building {workload.name}", make, Problem(workload).compiled_side)


def halide_compiling(workload: Workload, name: str, setting: Setting) -> Side:
    from benchmarks import halide_peers

    problem = Problem(workload)
    define = getattr(halide_peers, f"define_{name}")
    return compiling(
        "Halide's JIT",
        partial(halide_peers.compile_for, problem, halide_peers.Machine(setting), define),
        lambda name, function: problem.side(name, partial(halide_peers.bind, function)),
    )


def _against_halide(workload: Workload, name: str, setting: Setting) -> list[Side]:
    peer = halide_compiling(workload, name, setting)
    return [_building(workload, getattr(schedules, name), setting), peer]


def _long_chain(setting: Setting) -> list[Side]:
    return [_building(workloads.chain(stages), schedules.default, setting) for stages in (200, 20)]


BENCHMARKS = [
    running(
        workloads.TINY,
        by_hand(schedules.default),
        numpy_peers.ufunc(np.add),
        time_at_most(2),
        threaded=False,
    ),
    *(
        Benchmark(f"build-{name}", time_at_most(goal), prepare, threaded=False)
        for name, goal, prepare in [
            ("row-sum", 3, partial(_against_halide, workloads.ROW_SUM, "row_sum")),
            ("gemm", 3, partial(_against_halide, workloads.GEMM, "gemm")),
            ("chain-200", 12, _long_chain),
        ]
    ),
]
