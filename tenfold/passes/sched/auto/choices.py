"""The decisions of the automatic scheduler, which a tuner can overrule."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Knob(NamedTuple):
    value: int
    default: int
    alternatives: tuple[int, ...]
    """All the values that it can take, the default among them."""


class Choices:
    """Any overrides give a legal schedule, because one that does not apply is ignored.

    Tuning logs store the keys, so a key must never change its meaning.
    """

    def __init__(self, overrides: Mapping[str, int] | None = None) -> None:
        self.overrides = dict(overrides or {})
        self.asked: dict[str, Knob] = {}

    def pick(self, key: str, default: int, alternatives: Iterable[int]) -> int:
        values = tuple(sorted({default, *alternatives}))
        value = self.overrides.get(key, default)
        value = value if value in values else default
        if len(values) > 1:
            self.asked[key] = Knob(value, default, values)
        return value
