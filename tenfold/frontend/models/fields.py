"""Notices whatever a file says about an operator that its converter did not read.

An importer hands a converter the operator's attributes, inputs and zero points as `Fields`, and
calls `refuse_unread` afterwards. So what a converter does not know of is never ignored.
"""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import Any

from tenfold.errors import TenfoldValueError

Key = str | int


class Fields:
    """Values by name or by position. `label` says what one is called, as in "attribute {}".

    A value that is `None`, or equal to its entry in `defaults`, need not be read.
    """

    def __init__(
        self, label: str, values: Mapping[Any, Any], defaults: Mapping[Any, Any] | None = None
    ) -> None:
        self._label, self._values, self._defaults = label, values, defaults or {}
        self._read: set[Key] = set()

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, key: Key) -> bool:
        return key in self._values

    def read(self, key: Key, default: Any = None) -> Any:
        """The value, which the caller must honour."""
        self._read.add(key)
        return self._values.get(key, default)

    def ignore(self, *keys: Key) -> None:
        """For those that cannot change the result, whatever their values."""
        self._read.update(keys)

    def accept(self, key: Key, *honoured: object) -> None:
        """For one of which only some values are honoured. Any other value stays unread."""
        if self._values.get(key) in honoured:
            self._read.add(key)

    def unread(self) -> list[str]:
        """In words."""
        return [
            self._label.format(key) + _shown(value)
            for key, value in self._values.items()
            if key not in self._read and value is not None and value != self._defaults.get(key)
        ]


def _shown(value: object) -> str:
    return f" = {reprlib.repr(value)}" if isinstance(value, int | float | str | tuple) else ""


def refuse_unread(*fields: Fields) -> None:
    if unread := [each for group in fields for each in group.unread()]:
        them = "it" if len(unread) == 1 else "them"
        raise TenfoldValueError(
            f"tenfold cannot honour its {' or its '.join(unread)}; export the model without {them}"
        )
