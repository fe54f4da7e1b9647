"""Reads back the dataclasses that a file's description holds as JSON."""

from __future__ import annotations

from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

_fields = cache(get_type_hints)


def from_json(kind: Any, value: Any) -> Any:
    """The inverse of `asdict`. A value that is not what `kind` annotates is a `TypeError`."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:  # Always `X | None`.
        return None if value is None else from_json(parts[0], value)
    if origin is tuple and isinstance(value, list):
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        if len(parts) == len(value):
            return tuple(map(from_json, parts, value))
    elif isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        return kind(**{name: from_json(_fields(kind)[name], value[name]) for name in value})
    elif type(value) is kind and (kind is not int or value.bit_length() < 64):
        return value
    raise TypeError(f"{str(value)[:40]} is no {getattr(kind, '__name__', kind)}")
