"""Passes on loops over buffers."""

PASSES: dict[str, str] = {}
