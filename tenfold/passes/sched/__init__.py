"""Passes that choose and apply schedules."""

PASSES: dict[str, str] = {
    "sched-auto": "auto:AutoSchedulePass",
    "sched-to-loops": "to_loops:SchedToLoopsPass",
}
