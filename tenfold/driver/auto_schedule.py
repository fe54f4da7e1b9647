"""`auto_schedule`: a schedule that is chosen for the target, with nothing measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tenfold.analysis import schedule as model
from tenfold.analysis.fingerprint import fingerprint
from tenfold.analysis.tuning_log import Key, logged_choices
from tenfold.backend.threads import threads_on
from tenfold.driver.nesting import room_to_nest
from tenfold.driver.passes import few_collections
from tenfold.files import StrPath
from tenfold.language.schedule import Schedule
from tenfold.language.schedule.schedule import as_operations
from tenfold.language.te import Operation, PlaceholderOp, Tensor
from tenfold.passes.sched.auto import Choices, plan
from tenfold.target.cpu import Target, parse_target

Outputs = Operation | Tensor | Sequence[Operation | Tensor]


def auto_schedule(
    outputs: Outputs, target: str | Target = "llvm", *, tuning: StrPath | None = None
) -> Schedule:
    """Returns an ordinary schedule that suits the target. It can be printed, edited and built.

    Args:
        outputs: The program's output tensors, or their operations.
        target: The CPU to plan for.
        tuning: A log that `tune` wrote. If it lacks this program, target or number of threads,
            there is a warning and the schedule is the untuned one.

    Example:
        f = tenfold.build(tenfold.auto_schedule(C), [A, B, C])
    """
    cpu = parse_target(target)
    with few_collections(), room_to_nest():
        schedule, choices = Schedule(as_operations(outputs)), {}
        if tuning is not None:
            values = [tensor.value for tensor in _results(schedule) if tensor.value is not None]
            program = fingerprint(schedule.script.program.block, values)
            choices = logged_choices(tuning, Key(program, str(cpu), threads_on(cpu)))
        plan_schedule(schedule, cpu, choices)
    return schedule


def plan_schedule(schedule: Schedule, target: Target, choices: Mapping[str, int]) -> None:
    plan(schedule.script, target, _results(schedule), Choices(choices))


def _results(schedule: Schedule) -> list[model.Tensor]:
    computed = [op for op in schedule.outputs if not isinstance(op, PlaceholderOp)]
    return [tensor for op in computed for tensor in schedule.model_stage(op).tensors]
