"""Passes on binarised networks."""

PASSES: dict[str, str] = {}
