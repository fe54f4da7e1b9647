"""Ways to turn a workload into the sides of a benchmark, which the suites share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import tenfold
from benchmarks.harness import Benchmark, Goal, Setting, Side
from benchmarks.numpy_peers import Peers
from benchmarks.schedules import Schedule
from benchmarks.workloads import Problem, Tensor, Workload
from tenfold.target.cpu import parse_target

Scheduler = Callable[[Sequence[Tensor], str], Schedule]
"""From a workload's tensors and a target to a schedule."""


def by_hand(schedule: Callable[..., Schedule]) -> Scheduler:
    return lambda tensors, target: schedule(tensors, parse_target(target))


def automatically(tensors: Sequence[Tensor], target: str) -> Schedule:
    return tenfold.auto_schedule(tensors[-1].op, target)


def build(workload: Workload, scheduler: Scheduler, setting: Setting) -> Any:
    tensors = workload.tensors()
    return tenfold.build(scheduler(tensors, setting.target), tensors, setting.target)


def halide(name: str) -> Peers:
    """A function of `halide_peers`, which is imported only if a benchmark needs Halide."""
    return lambda *arguments: getattr(import_module("benchmarks.halide_peers"), name)(*arguments)


def running(
    workload: Workload, scheduler: Scheduler, peers: Peers, goal: Goal, threaded: bool = True
) -> Benchmark:
    """Times the compiled workload against `peers`."""

    def prepare(setting: Setting) -> list[Side]:
        problem = Problem(workload)
        ours = problem.compiled_side("tenfold", build(workload, scheduler, setting))
        return [ours, *peers(problem, setting)]

    return Benchmark(workload.name, goal, prepare, threaded)


def compiling(name: str, make: Callable[[], Any], side_for: Callable[[str, Any], Side]) -> Side:
    """Times `make` itself. It is checked by running what it makes, as `side_for` says."""

    def check() -> None:
        side = side_for(name, make())
        side.run()
        side.check()

    return Side(name, make, check)
