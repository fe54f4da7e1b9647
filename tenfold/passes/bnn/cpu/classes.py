"""Shares sums between neurons, at compile time.

Take a few neurons as a group, and sort the inputs into classes by their weights in that group.
Each input is then added once for the whole group, and a neuron is a sum of classes.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import log2

import numpy as np
from numpy.typing import NDArray

from tenfold.passes.bnn.cpu import choices

LARGEST_GROUP = 8
_MATCHED_AT_ONCE = 2048
"""The neurons among which groups are looked for. The work is quadratic in this."""


@dataclass(frozen=True, eq=False)
class Classes:
    """The classes of each group. A class's number has a digit for each neuron, highest first."""

    members: NDArray[np.intp]
    """[group, place]: rows of the matrix. A few occur twice, to fill the last group."""
    widths: list[int]
    """The bits of the largest class that is left when 0, 1... of the digits have been merged."""
    program: NDArray[np.int64]
    """For each group and each class but 0: its offset, its count of steps, its rows' offsets."""


def share(
    digits: NDArray[np.int8], radix: int, most: int, row_stride: int, class_stride: int
) -> Classes:
    """Sorts inputs into at most `most` classes a group. The row after the last pads each list."""
    rows, columns = digits.shape
    size = _group_size(rows, int(digits.any(axis=0).sum()), radix, most)
    order = np.arange(rows + -rows % size) % rows
    pieces = np.array_split(order.reshape(-1, size), -(-rows // _MATCHED_AT_ONCE))
    members = np.concatenate([_unlike_groups(digits, piece) for piece in pieces])

    groups, count = len(members), radix**size
    numbers = np.zeros((groups, columns), np.int16)
    for place in range(size):
        numbers = numbers * radix + digits[members[:, place]]
    keys = numbers + np.arange(groups)[:, None] * count
    sizes = np.bincount(keys.ravel(), minlength=groups * count).reshape(groups, count)
    merged = (sizes.reshape(groups, radix**level, -1).sum(1)[:, 1:] for level in range(size))
    widths = [max(1, int(each.max()).bit_length()) for each in merged]

    head, step = choices.CLASS_HEAD, choices.CLASS_STEP
    steps = -(-np.maximum(sizes - head, 0) // step)
    lengths = 2 + head + step * steps
    lengths[:, 0] = 0
    # In order of length, so that the branch that ends a class is easy to predict.
    by_length = np.argsort(lengths, axis=1, kind="stable")
    ordered, starts = np.take_along_axis(lengths, by_length, 1), np.empty_like(lengths)
    np.put_along_axis(starts, by_length, ordered.cumsum().reshape(ordered.shape) - ordered, 1)

    program = np.full(lengths.sum(), columns * row_stride)
    program[starts[:, 1:]] = np.arange(1, count) * class_stride
    program[starts[:, 1:] + 1] = steps[:, 1:]
    inputs = np.argsort(numbers, axis=1, kind="stable")
    sorted_numbers = np.take_along_axis(numbers, inputs, 1)
    shifts = np.take_along_axis(starts + 2 - (sizes.cumsum(1) - sizes), sorted_numbers, 1)
    listed = sorted_numbers > 0
    program[(shifts + np.arange(columns))[listed]] = inputs[listed] * row_stride
    return Classes(members, widths, program)


def _group_size(rows: int, columns: int, radix: int, most: int) -> int:
    """The group size with the fewest adders. Larger groups share more, but merge more classes."""

    def adders(size: int) -> float:
        count = radix**size
        mean = columns / count
        beyond_head = max(0, mean - choices.CLASS_HEAD + choices.CLASS_STEP / 2)
        summing = (count - 1) * (choices.CLASS_HEAD + beyond_head)
        merging = 2 * (count - size - 1) * (log2(mean + 1) + 2)
        return (summing + merging) * -(-rows // size)

    sizes = [n for n in range(1, LARGEST_GROUP + 1) if n <= rows and radix**n <= most]
    return min(sizes, key=adders)


def _unlike_groups(digits: NDArray[np.int8], groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Regroups rows so that each group's are uncorrelated, which keeps its largest class small.

    The arithmetic is exact, so every machine chooses alike.
    """
    rows, (count, size) = groups.ravel(), groups.shape
    exact = np.float32 if digits.shape[1] < 1 << 20 else np.float64
    signs = (digits[rows][:, digits.any(axis=0)] * 2 - digits.max()).astype(exact)
    clashes = np.abs(signs @ signs.T).astype(np.int64)
    hardest = np.argsort(-clashes.sum(1), kind="stable")
    chosen = np.empty_like(groups)
    chosen[:, 0] = hardest[:count]
    costs = clashes[hardest[:count]]
    for place in range(1, size):
        is_open = np.ones(count, bool)
        for row in hardest[place * count : (place + 1) * count]:
            group = np.where(is_open, costs[:, row], np.iinfo(np.int64).max).argmin()
            chosen[group, place], is_open[group] = row, False
            costs[group] += clashes[row]
    return rows[chosen]
