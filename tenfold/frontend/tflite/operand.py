"""One input of an operator, as the function that converts the operator sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.model_attributes import Quantization
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.fields import Fields
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.tflite.file import FileTensor
from tenfold.frontend.tflite.quantization import quantization
from tenfold.language.operation import extents
from tenfold.language.te import Tensor
from tenfold.lazy import cached_property

_ZERO_POINT = "zero point"


@dataclass(frozen=True)
class Operand:
    """An input of a layer: what the file says of it, and its value."""

    declared: FileTensor
    tensor: Tensor
    position: int
    known: KnownTensors

    @cached_property
    def fields(self) -> Fields:
        """Its zero point, which a converter reads through one of the next three properties."""
        given = self.declared.zero_points if "int" in self.dtype else np.zeros(0, int)
        first = given[given != 0][:1].sum().item()
        return Fields(f"input {self.position}'s {{}}", {_ZERO_POINT: first}, {_ZERO_POINT: 0})

    @property
    def quantization(self) -> Quantization:
        self.fields.read(_ZERO_POINT)
        return quantization(self.declared)

    @property
    def zero_points(self) -> NDArray[Any]:
        """Of weights, which may have one for each channel."""
        self.fields.read(_ZERO_POINT)
        return self.declared.zero_points

    @property
    def stored(self) -> Tensor:
        """For an operator that works on the stored integers, whatever they stand for."""
        self.fields.ignore(_ZERO_POINT)
        return self.tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return extents(self.tensor)

    @property
    def dtype(self) -> str:
        return self.tensor.dtype

    @property
    def array(self) -> NDArray[Any] | None:
        """Its value, if that is known while compiling."""
        return self.known.get(self.tensor)

    def with_rank(self, rank: int) -> Operand:
        if len(self.shape) != rank:
            raise TenfoldValueError(
                f"tensor {self.declared.label!r} must have {rank} axes, "
                f"and has the shape {list(self.shape)}"
            )
        return self
