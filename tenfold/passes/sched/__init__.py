"""Passes that choose and apply schedules."""

PASSES: dict[str, str] = {}
