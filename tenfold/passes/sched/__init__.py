"""Passes that choose and apply schedules."""

PASSES: dict[str, str] = {"sched-to-loops": "to_loops:SchedToLoopsPass"}
