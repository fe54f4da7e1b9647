"""The decisions of the automatic scheduler, which a tuner can overrule."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tenfold.errors import TenfoldValueError


class Knob(NamedTuple):
    value: int
    default: int
    alternatives: tuple[int, ...]
    """All the values that it can take, the default among them."""


class Choices:
    """Gives each decision its default or its override, and records which were asked for.

    Any overrides give a legal schedule, because one that does not apply is ignored.
    Tuning logs store the keys, so a key must never change its meaning.
    """

    def __init__(self, overrides: Mapping[str, int] | None = None) -> None:
        self.overrides = dict(overrides or {})
        self.asked: dict[str, Knob] = {}

    @staticmethod
    def parse(texts: Iterable[str]) -> Choices:
        """From a pass's option, which gives each as `key=value`."""
        try:
            return Choices({key: int(value) for key, value in (text.split("=") for text in texts)})
        except ValueError:
            raise TenfoldValueError(
                f'each choice must be a key and a whole number, such as "2.rows=4": {texts}'
            ) from None

    def pick(self, key: str, default: int, alternatives: Iterable[int]) -> int:
        values = tuple(sorted({default, *alternatives}))
        value = self.overrides.get(key, default)
        value = value if value in values else default
        if len(values) > 1:
            self.asked[key] = Knob(value, default, values)
        return value
