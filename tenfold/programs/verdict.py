"""The outcome of comparing a program with its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    """The first element that differs, in the first tensor that does."""

    sample: str
    layer: str
    operator: str
    elements: int
    """How many of that tensor differ."""
    index: list[int]
    ours: float
    theirs: float


@dataclass(frozen=True)
class Verdict:
    reference: str
    samples: int
    layers: int
    """How many were compared, beside the outputs."""
    tolerance: float
    differing_samples: int
    first: Difference | None
    inexact: Sequence[str] = ()
    """The layers and outputs that are right, but do not have the reference's every bit."""
