"""Passes on quantised operators."""

PASSES: dict[str, str] = {}
