"""Passes on register programs."""

PASSES: dict[str, str] = {}
