"""What the operators share: reading their attributes, and making their stages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tenfold.errors import TenfoldIndexError, TenfoldTypeError, TenfoldValueError
from tenfold.language.te import Tensor, constant_value
from tenfold.operators.formula import ordered_sum as ordered_sum
from tenfold.operators.formula import stage as stage


def shape_of(data: Tensor) -> tuple[int, ...]:
    if not isinstance(data, Tensor):
        raise TenfoldTypeError(f"expected a tensor, not {data!r}")
    sizes = [size for size in map(constant_value, data.shape) if size is not None]
    if len(sizes) != data.ndim:
        raise TenfoldValueError(f"'{data.name}' needs a constant shape here, not {data.shape}")
    return tuple(sizes)


def integers(value: Any, what: str) -> tuple[int, ...]:
    """A sequence of integers, or a single one."""
    items = [value] if _is_integer(value) or not isinstance(value, Iterable) else list(value)
    if not all(map(_is_integer, items)):
        raise TenfoldTypeError(f"{what} must be integers, not {value!r}")
    return tuple(map(int, items))


def _is_integer(value: Any) -> bool:
    try:
        value.__index__()
    except (AttributeError, TypeError, ValueError):
        return False
    return True


def axis_number(axis: Any, rank: int) -> int:
    """An axis counted from the front."""
    if not _is_integer(axis):
        raise TenfoldTypeError(f"an axis must be an integer, not {axis!r}")
    if not -rank <= int(axis) < rank:
        raise TenfoldIndexError(f"there is no axis {axis} in a tensor of rank {rank}")
    return int(axis) % rank
