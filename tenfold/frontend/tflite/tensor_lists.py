"""Finds the lists that a loop fills row by row, so that it can stack the rows instead.

TensorFlow writes a row as DYNAMIC_UPDATE_SLICE, or by joining the rows before it, the row, and the
rows after it. The first copies the whole list in each step, and the parts of the second have
shapes that depend on the step.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from tenfold.frontend.tflite.file import FileGraph, FileOperator, FileTensor


class RowWrite(NamedTuple):
    """In each step, one row of a variable of the loop becomes `row`, of shape [1, ...]."""

    variable: int
    row: FileTensor
    place: FileTensor
    """One number."""
    following: FileTensor | None
    """For a join, where the rows after it start, which must be `place` + 1."""


def row_writes(condition: FileGraph, body: FileGraph) -> list[RowWrite]:
    """The variables that the body writes a row of, and that nothing else in the loop reads."""
    producers = {tensor: each for each in body.operators for tensor in each.outputs}
    uses = Counter(x for g in (condition, body) for each in g.operators for x in each.inputs)
    uses.update([*condition.outputs, *body.outputs])
    found: list[RowWrite] = []
    ports = zip(condition.inputs, body.inputs, body.outputs, strict=True)
    for variable, (tested, old, new) in enumerate(ports):
        if uses[tested] or uses[new] != 1 or (last := producers.get(new)) is None:
            continue
        row = last.input(1)
        if row is None or len(last.inputs) != 3:
            continue
        if last.kind == "DYNAMIC_UPDATE_SLICE" and last.input(0) is old and uses[old] == 1:
            is_row = row.sizes[:1] == [1] and row.sizes[1:] == old.sizes[1:]
            if is_row and (index := _leading(producers, last.input(2), 0)):
                found.append(RowWrite(variable, row, index, None))
        elif _joins_rows(last) and uses[old] == 2:
            before, after = (producers.get(each) for each in last.inputs[::2] if each)
            if before and after and all(_slices(each, old) for each in (before, after)):
                index = _leading(producers, before.input(2), -1)
                following = _leading(producers, after.input(1), 0)
                is_whole = _is_all(before.input(1), 0) and _is_all(after.input(2), -1)
                if is_whole and index and following:
                    found.append(RowWrite(variable, row, index, following))
    return found


def _joins_rows(operator: FileOperator) -> bool:
    """Whether it joins three tensors along their first axis, and leaves their values alone."""
    if operator.kind != "CONCATENATION" or any(operator.options.values()):
        return False
    return all(each and _same_grid(each, operator.outputs[0]) for each in operator.inputs)


def _same_grid(a: FileTensor, b: FileTensor) -> bool:
    return np.array_equal(a.scales, b.scales) and np.array_equal(a.zero_points, b.zero_points)


def _slices(operator: FileOperator, tensor: FileTensor) -> bool:
    return operator.kind == "SLICE" and operator.input(0) is tensor


def _leading(
    producers: dict[FileTensor, FileOperator], numbers: FileTensor | None, others: int
) -> FileTensor | None:
    """The first part of a list of integers, if all the other parts are the constant `others`."""
    operator = numbers and producers.get(numbers)
    if not operator or operator.kind not in ("CONCATENATION", "PACK"):
        return None
    first, rest = operator.input(0), operator.inputs[1:]
    is_one = first is not None and set(first.sizes) <= {1}
    return first if is_one and all(_is_all(each, others) for each in rest) else None


def _is_all(tensor: FileTensor | None, value: int) -> bool:
    if tensor is None or tensor.dtype != "int32" or not tensor.data.size:
        return False
    return tensor.data.tobytes() == np.full(tensor.data.size // 4, value, "<i4").tobytes()
