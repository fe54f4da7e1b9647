"""The time that `auto_schedule` takes, beside that of the build that follows it."""

from functools import partial

import tenfold
from benchmarks.contests import automatically
from benchmarks.harness import Benchmark, Setting, Side, time_at_most
from benchmarks.suites.auto import CASES
from benchmarks.workloads import Workload


def _prepare(workload: Workload, setting: Setting) -> list[Side]:
    """The `auto` suite checks what these schedules compute."""
    tensors = workload.tensors()
    plan = partial(automatically, tensors, setting.target)
    build = partial(tenfold.build, plan(), tensors, setting.target)
    return [Side("auto_schedule", plan), Side("its build", build)]


BENCHMARKS = [
    Benchmark(workload.name, time_at_most(1), partial(_prepare, workload), threaded=False)
    for workload, _, _ in CASES
]
