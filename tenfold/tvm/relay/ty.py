"""The types of Relay expressions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tenfold.errors import TenfoldValueError
from tenfold.frontend.operators.common import integers
from tenfold.frontend.te import Array
from tenfold.frontend.te.dtypes import scalar_dtype

__all__ = ["TensorType", "TupleType", "Type"]


class Type:
    """The base class of types."""


@dataclass(frozen=True, init=False, repr=False)
class TensorType(Type):
    shape: Array[int]
    dtype: str

    def __init__(self, shape: Iterable[Any], dtype: Any = "float32") -> None:
        sizes = integers(shape, "the sizes of a Relay tensor")
        if min(sizes, default=0) < 0:
            raise TenfoldValueError(f"the sizes of a Relay tensor are 0 or more, not {sizes}")
        object.__setattr__(self, "shape", Array(sizes))
        object.__setattr__(self, "dtype", scalar_dtype(dtype, "a Relay tensor"))

    @property
    def concrete_shape(self) -> tuple[int, ...]:
        return tuple(self.shape)

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, self.shape))
        return f"Tensor[({sizes}), {self.dtype}]" if self.shape else self.dtype


@dataclass(frozen=True, init=False, repr=False)
class TupleType(Type):
    fields: Array[Type]

    def __init__(self, fields: Iterable[Type]) -> None:
        object.__setattr__(self, "fields", Array(fields))

    def __repr__(self) -> str:
        return repr(tuple(self.fields))
