"""What a model keeps between calls: variable tensors, and the variables behind resource handles."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.builder import ModelBuilder
from tenfold.frontend.models.checks import checked_shape
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.tflite.file import FileTensor, checked_dtype, damaged
from tenfold.frontend.tflite.quantization import declared_quantization
from tenfold.language.te import Tensor

Variable = FileTensor | int
"""A variable tensor, or the number in a resource handle."""


class Variables:
    """Follows the reads and writes of one call. What is read before it is written is state."""

    def __init__(self, builder: ModelBuilder, known: KnownTensors) -> None:
        self._builder, self._known = builder, known
        self._resources: list[tuple[str, str]] = []
        self._first: dict[Variable, NDArray[Any]] = {}
        self._states: dict[Variable, Tensor] = {}
        self._values: dict[Variable, Tensor] = {}
        self._is_frozen = False

    def handle(self, container: str, name: str) -> int:
        """The number of a resource variable."""
        if (container, name) not in self._resources:
            self._resources.append((container, name))
        return self._resources.index((container, name))

    def read(self, variable: Variable, like: FileTensor) -> Tensor:
        """Its present value. One that nothing has set is zero, and is declared by `like`."""
        if variable not in self._values:
            name = like.name if isinstance(variable, FileTensor) else self._name(variable)
            first = self._first[variable] if variable in self._first else _zeros(like)
            name = self._builder.unique_name(name, f"state_{len(self._states)}")
            state = self._builder.state(name, first, declared_quantization(like))
            self._states[variable] = self._values[variable] = state
        return self._values[variable]

    def write(self, variable: Variable, value: Tensor) -> None:
        if self._is_frozen:
            raise TenfoldValueError(
                "it writes a variable inside a loop or a branch; "
                "export the model with that write outside it"
            )
        self._values[variable] = value
        if variable in self._states:
            self._builder.update(self._states[variable], value)

    @contextmanager
    def frozen(self) -> Generator[None]:
        """For operators that run any number of times in a call. They may only read."""
        before, self._is_frozen = self._is_frozen, True
        try:
            yield
        finally:
            self._is_frozen = before

    @contextmanager
    def initialising(self) -> Generator[None]:
        """For operators that run once, before the first call. They give the first values."""
        if self._values:
            raise TenfoldValueError(
                "it comes after variables are used; export the model with it as the first operator"
            )
        yield
        if self._states or not all(value in self._known for value in self._values.values()):
            raise TenfoldValueError(
                "it computes the first value of a variable; export the model with a constant there"
            )
        self._first |= {variable: self._known[value] for variable, value in self._values.items()}
        self._values.clear()

    def _name(self, number: int) -> str:
        if not 0 <= number < len(self._resources):
            raise damaged("its resource handle does not come from a VAR_HANDLE")
        return self._resources[number][1]


def _zeros(like: FileTensor) -> NDArray[Any]:
    """The runtimes clear the bytes, but fill an int8 tensor with its zero point."""
    dtype, quantization = checked_dtype(like), declared_quantization(like)
    fill = quantization.zero_point if quantization and dtype == "int8" else 0
    return np.broadcast_to(np.array(fill, dtype), checked_shape(like.shape, like.label))
