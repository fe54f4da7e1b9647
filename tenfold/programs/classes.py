"""Reads a program's first output as classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tenfold.backend.tensors import TensorInfo
from tenfold.errors import TenfoldValueError
from tenfold.files import read_text

_MOST_CLASSES = 1 << 16
"""For a model that gives only a class's index, when no file names the classes."""


@dataclass(frozen=True)
class Classes:
    names: Sequence[str]
    """Empty for an output that is not a classification."""
    is_index: bool
    """Whether the output is the class itself, as after an ArgMax, or a score for each class."""
    per_sample: int = 1
    """How many answers a sample has: the size of its batch."""

    def choose(self, output: NDArray[Any]) -> NDArray[Any]:
        """Returns the index in `names` of each answer in a stack of outputs."""
        count = len(self.names)
        if not self.is_index:
            return output.reshape(-1, count).argmax(axis=1)
        if (stray := output[(output < 0) | (output >= count)]).size:
            raise TenfoldValueError(
                f"the model gives class {stray[0]}, which is not one of 0 to {count - 1}; "
                "give --classes a line for each class, or leave out --labels and --classes"
            )
        return output.ravel()


def classes_of(output: TensorInfo, names_file: str | None, required: bool) -> Classes:
    """Returns a model's classes, numbered unless a file names them. Without `required`, an
    output that is not a vector of scores has none."""
    is_index = output.dtype == "int64" and math.prod(output.shape[1:]) == 1
    sizes = [size for size in output.shape[len(output.shape) > 1 :] if size != 1]
    if is_index:
        count = _MOST_CLASSES * required
    elif len(sizes) == 1 and math.prod(output.shape):
        count = sizes[0]
    elif required:
        raise TenfoldValueError(
            f"the output {output} is neither a class nor a score for each class; "
            "leave out --labels and --classes"
        )
    else:
        count = 0
    if names_file is None:
        names = [str(number) for number in range(count)]
    else:
        names = [line.strip() for line in read_text(names_file).split("\n") if line.strip()]
        if not names or (len(names) != count and not is_index):
            needed = "" if is_index else f", but the model has {count}"
            raise TenfoldValueError(
                f"'{names_file}' names {len(names)} classes{needed}; "
                "give a line for each, a background class included"
            )
    return Classes(names, is_index, math.prod(output.shape) // (1 if is_index else max(count, 1)))
