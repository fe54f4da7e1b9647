"""The attribute by which a result is stored inside a larger buffer."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Operation

from tenfold.dialects import te
from tenfold.dialects.conventions import source_location
from tenfold.errors import TenfoldValueError

PART = "tenfold.part"
"""On the op that gives a function's result: `array<i64: size, start, strides...>`, as in `Part`."""


class Part(NamedTuple):
    """The result's array is a flat one of `size` elements. The function writes only its own."""

    size: int
    start: int
    strides: tuple[int, ...]

    def attach(self, op: Operation) -> None:
        op.attributes[PART] = DenseArrayBase.from_list(i64, [self.size, self.start, *self.strides])

    @staticmethod
    def of(op: Operation | None) -> Part | None:
        if op is None or (mark := op.attributes.get(PART)) is None:
            return None
        shape = te.tensor_type(op.results[0]).get_shape()
        numbers = list(map(int, mark.get_values())) if isinstance(mark, DenseArrayBase) else []
        if (
            len(numbers) == len(shape) + 2
            and min(shape, default=0) > 0
            and min(numbers) >= 0
            and numbers[-1] == 1
        ):
            size, start, *strides = numbers
            if (
                start + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
                < size
            ):
                return Part(size, start, tuple(strides))
        message = f"{PART} must place a tensor of a constant shape inside its buffer"
        raise TenfoldValueError(message, source_location(op))
