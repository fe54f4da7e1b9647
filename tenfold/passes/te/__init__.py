"""Passes on tensor expressions."""

PASSES: dict[str, str] = {}
