"""What a caller must know about a model's inputs and outputs. It is plain data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.arguments import conversion_advice
from tenfold.backend.foreign_arrays import VIEW_ERRORS, view_of
from tenfold.errors import TenfoldTypeError, TenfoldValueError


@dataclass(frozen=True)
class TensorInfo:
    """An input or output of a model.

    If it is quantised, a stored integer q stands for `scale * (q - zero_point)`.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    scale: float | None = None
    zero_point: int | None = None
    levels: tuple[int, int, int] | None = None
    """The lowest, the highest and the step, for a float input that holds only whole numbers."""
    span: tuple[float, float] | None = None
    """The real values at the ends of the quantiser that a float input goes straight into."""
    aliases: tuple[str, ...] = ()
    """The other names that it answers to, such as that in the signature of a .tflite file."""

    @property
    def smallest_shape(self) -> tuple[int, ...]:
        """Its shape with each open axis at its lower bound."""
        return tuple(size[0] if isinstance(size, range) else size for size in self.shape)

    @property
    def largest_shape(self) -> tuple[int, ...]:
        """Its shape with each open axis at its upper bound."""
        return tuple(size[-1] if isinstance(size, range) else size for size in self.shape)

    def __str__(self) -> str:
        others = f" ({', '.join(self.aliases)})" * bool(self.aliases)
        text = f"{self.name}{others}: {self.dtype}{list(self.shape)}"
        if self.levels is not None:
            low, high, step = self.levels
            text += f", whole numbers from {low} to {high}" + f" in steps of {step}" * (step > 1)
        if self.scale is None:
            return text
        return f"{text}, scale {np.float32(self.scale)!s}, zero point {self.zero_point}"


def own_names(infos: Iterable[TensorInfo]) -> dict[str, str]:
    """Returns the tensors' own names, by each name that they answer to. An own name wins."""
    infos = list(infos)
    aliases = {alias: info.name for info in infos for alias in info.aliases}
    return aliases | {info.name: info.name for info in infos}


def as_input(value: Any, info: TensorInfo) -> NDArray[Any]:
    """Returns `value` as a contiguous, aligned array. It refuses another dtype or shape."""
    try:
        foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        array = view_of(value) if foreign else value
    except VIEW_ERRORS as error:
        raise TenfoldTypeError(f"input {info.name!r} is not a CPU array: {error}") from None
    if not isinstance(array, np.ndarray | np.generic):
        raise TenfoldTypeError(
            f"input {info.name!r} must be a NumPy array of {info.dtype}{list(info.shape)}, "
            f"not {type(value).__name__}"
        )
    array = np.asarray(array)
    if array.dtype.name != info.dtype:
        if info.scale is not None and array.dtype.kind == "f":
            way = (
                f"quantise it as round(x / {np.float32(info.scale)!s}) + {info.zero_point}, "
                f"clipped to {info.dtype}"
            )
        elif info.scale is not None and {array.dtype.name, info.dtype} == {"int8", "uint8"}:
            # The same bytes would stand for other numbers, even where they fit.
            way = (
                f"quantise the real values with its scale {np.float32(info.scale)!s} and zero "
                f"point {info.zero_point}"
            )
        else:
            way = conversion_advice(array, info.dtype)
        raise TenfoldTypeError(
            f"input {info.name!r} must have dtype {info.dtype}, not {array.dtype.name}; {way}"
        )
    if array.shape != info.shape:
        way = ""
        if (1, *array.shape) == info.shape:
            way = "; add the batch axis with x[None]"
        elif array.ndim and array.ndim == len(info.shape) and array.shape[1:] == info.shape[1:]:
            way = (
                f"; call it for {info.shape[0]} at a time, or if its file leaves the batch open, "
                f"load the model with batch={len(array)}"
            )
        raise TenfoldValueError(
            f"input {info.name!r} must have shape {info.shape}, not {array.shape}{way}"
        )
    return np.require(array, info.dtype, ["C", "A"])
