"""The types of Relay expressions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tenfold.errors import TenfoldTypeError
from tenfold.language.te import Array
from tenfold.language.te.dtypes import scalar_dtype
from tenfold.tvm.runtime.ndarray import constant_shape

__all__ = ["TensorType", "TupleType", "Type"]


class Type:
    """The base class of types."""


@dataclass(frozen=True, init=False, repr=False)
class TensorType(Type):
    """The type of a tensor: its constant `shape` and its `dtype`."""

    shape: Array[int]
    dtype: str

    def __init__(self, shape: Iterable[Any], dtype: Any = "float32") -> None:
        object.__setattr__(self, "shape", Array(constant_shape(shape, "a Relay tensor")))
        object.__setattr__(self, "dtype", scalar_dtype(dtype, "a Relay tensor"))

    @property
    def concrete_shape(self) -> tuple[int, ...]:
        return tuple(self.shape)

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, self.shape))
        return f"Tensor[({sizes}), {self.dtype}]" if self.shape else self.dtype


@dataclass(frozen=True, init=False, repr=False)
class TupleType(Type):
    """The type of a tuple, whose members have the types in `fields`."""

    fields: Array[Type]

    def __init__(self, fields: Iterable[Type]) -> None:
        types = Array(fields) if isinstance(fields, Iterable) else None
        if types is None or not all(isinstance(each, Type) for each in types):
            raise TenfoldTypeError(f"TupleType takes a list of Relay types, not {fields!r}")
        object.__setattr__(self, "fields", types)

    def __repr__(self) -> str:
        return repr(tuple(self.fields))
