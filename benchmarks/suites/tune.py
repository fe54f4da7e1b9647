"""What a minute of tuning adds to `auto_schedule`."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import tenfold
from benchmarks.contests import automatically, build, running
from benchmarks.harness import NO_GOAL, Setting, Side
from benchmarks.schedules import Schedule
from benchmarks.suites.auto import CASES
from benchmarks.workloads import Problem, Tensor, Workload


def _tuned(tensors: Sequence[Tensor], target: str) -> Schedule:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "tuning.jsonl"
        tenfold.tune(tensors[-1].op, target, log=log, seconds=60)
        return tenfold.auto_schedule(tensors[-1].op, target, tuning=log)


def _untuned(workload: Workload, problem: Problem, setting: Setting) -> list[Side]:
    return [problem.compiled_side("untuned", build(workload, automatically, setting))]


BENCHMARKS = [
    replace(running(workload, _tuned, partial(_untuned, workload), NO_GOAL), slow=True)
    for workload, _, _ in CASES
]
