"""Reads a program's first output as classes."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.tensors import TensorInfo
from tenfold.errors import TenfoldValueError
from tenfold.files import read_text, suffix_of, unreadable
from tenfold.frontend.tables import TABLE_SUFFIXES, Table

_HEADINGS = ("name", "names", "display_name", "class_name", "class", "label", "category")
_NUMBER_HEADINGS = re.compile(r"(?i)(class|label|category)?[ _]?(id|index|idx|number)?")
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
    scale: float = 1
    zero_point: int = 0
    """A stored score q stands for `scale * (q - zero_point)`."""
    is_score: bool = False
    """Whether it has no classes but is one quantised number, such as a wake word's probability."""

    def real(self, output: NDArray[Any]) -> NDArray[np.float64]:
        """Returns the numbers that stored scores stand for."""
        return (output.astype(np.float64) - self.zero_point) * self.scale

    def top(self, output: NDArray[Any], most: int) -> list[list[tuple[int, float]]]:
        """Returns the best classes of each answer, with their scores as real numbers."""
        scores = self.real(output.reshape(-1, len(self.names)))
        best = np.argsort(-np.nan_to_num(scores, nan=np.inf), axis=1, kind="stable")[:, :most]
        return [
            [(int(n), float(row[n])) for n in each] for row, each in zip(scores, best, strict=True)
        ]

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


def classes_of(
    output: TensorInfo, names_file: str | None, required: bool, column: str | None = None
) -> Classes:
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
        names = _read_names(Path(names_file), column, None if is_index else count)
        if not names or (len(names) != count and not is_index):
            needed = "" if is_index else f", but the model has {count}"
            raise TenfoldValueError(
                f"'{names_file}' names {len(names)} classes{needed}; "
                "give a line for each, a background class included"
            )
    answers = math.prod(output.shape) // (1 if is_index else max(count, 1))
    is_score = output.scale is not None and math.prod(output.shape) == 1
    return Classes(names, is_index, answers, output.scale or 1, output.zero_point or 0, is_score)


def _read_names(path: Path, column: str | None, count: int | None) -> list[str]:
    """Reads the lines of a text file, or a column of a table without its heading."""
    text = read_text(path)
    if column is None and suffix_of(path) not in TABLE_SUFFIXES:
        return [line.strip() for line in text.split("\n") if line.strip()]
    table = Table.parse(path, text)

    def has_words(cells: Sequence[str]) -> bool:
        return table.width == 1 or not all(map(str.isdecimal, cells))

    cells = table.column(number := table.find(column, _HEADINGS, has_words, "--class-column"))
    is_headed = table.is_headed(number, column, _HEADINGS)
    first = int(is_headed if count is None else len(cells) == count + 1)
    if "" in cells[first:]:
        raise unreadable(path, f"row {cells.index('', first) + 1} names no class; give it a name")
    order = _class_numbers(table, first) or range(len(cells) - first)
    return [name for _, name in sorted(zip(order, cells[first:], strict=True))]


def _class_numbers(table: Table, first: int) -> list[int] | None:
    """The class of each row from `first` on, if a column numbers them from 0 in another order."""
    in_order = list(map(str, range(len(table.rows) - first)))
    for cells in map(table.column, range(table.width)):
        is_named = not first or _NUMBER_HEADINGS.fullmatch(cells[0])
        if is_named and cells[first:] != in_order and set(cells[first:]) == set(in_order):
            return list(map(int, cells[first:]))
    return None
