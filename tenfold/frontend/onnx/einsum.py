"""Einsum, as diagonals, sums and matrix products."""

from __future__ import annotations

import math
import operator
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

from tenfold.dialects import nn
from tenfold.frontend.models.dtypes import NUMBERS
from tenfold.frontend.onnx.call import Call, Converter, broadcast
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import reshaped, sliced, transposed
from tenfold.frontend.onnx.products import converted, widened
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

Labels = list[str]
"""A letter for each axis. Those under an ellipsis are numbered from its end."""

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_MOST_COMPARED = 8
"""The next product is chosen among so many operands."""


class _Operand(NamedTuple):
    tensor: Tensor
    labels: Labels


def einsum(call: Call) -> Tensor:
    dtype = call.input(0, NUMBERS).dtype
    tensors = [widened(call, call.input(n, [dtype])) for n in range(len(call.inputs))]
    inputs, output = _parsed(call.text("equation"), [each.ndim for each in tensors])
    sizes: dict[str, int] = {}
    for tensor, labels in zip(tensors, inputs, strict=True):
        for label, size in zip(labels, extents(tensor), strict=True):
            (sizes[label],) = broadcast([sizes.get(label, 1)], [size])
    contraction = _Contraction(call, sizes, output)
    result = contraction.of(list(map(_Operand, tensors, inputs)))
    return converted(call, reshaped(call, result, [sizes[label] for label in output]), dtype)


def _parsed(equation: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    misfit = damaged(f"its equation {equation!r} does not fit inputs of ranks {list(ranks)}")

    def labels_of(term: str, rank: int | None, spread: int = 0) -> Labels:
        if not (parts := _TERM.fullmatch(term)):
            raise misfit
        before, dots, after = parts.groups()
        count = spread if rank is None else rank - len(before + after)
        if rank is not None and (count < 0 or (count and not dots)):
            raise misfit
        return [*before, *(str(n) for n in reversed(range(count)) if dots), *after]

    if len(terms := left.split(",")) != len(ranks):
        raise misfit
    inputs = list(map(labels_of, terms, ranks))
    counts = Counter(label for labels in inputs for label in labels)
    lone = sorted(label for label, count in counts.items() if count == 1 and label.isalpha())
    output = labels_of(
        right if arrow else "..." + "".join(lone), None, sum(map(str.isdigit, counts))
    )
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise misfit
    return inputs, output


class _Contraction:
    """Multiplies operands two at a time, and sums each axis as soon as nothing else needs it."""

    def __init__(self, call: Call, sizes: dict[str, int], output: Labels) -> None:
        self.call, self.sizes, self.output = call, sizes, output

    def of(self, given: Sequence[_Operand]) -> Tensor:
        """The result, without its axes of size 1."""
        operands = list(map(self._plain, given))
        operands = [self._summed(x, self._needed(operands, [n])) for n, x in enumerate(operands)]
        while len(operands) > 1:
            pairs = combinations(range(min(len(operands), _MOST_COMPARED)), 2)
            first, second = min(pairs, key=lambda pair: self._result_size(operands, pair))
            needed = self._needed(operands, (first, second))
            operands[first] = self._product(operands[first], operands.pop(second), needed)
        (result,) = operands
        return self._arranged(result, *([x] for x in self.output if x in result.labels))

    def _needed(self, operands: Sequence[_Operand], but: Collection[int]) -> set[str]:
        return set(self.output).union(*(x.labels for n, x in enumerate(operands) if n not in but))

    def _result_size(self, operands: Sequence[_Operand], pair: Collection[int]) -> int:
        kept = self._needed(operands, pair) & {x for n in pair for x in operands[n].labels}
        return math.prod(self.sizes[label] for label in kept)

    def _plain(self, operand: _Operand) -> _Operand:
        """Without the axes of size 1, and with the diagonal of each two that share a label."""
        axes = [
            pair
            for pair in zip(operand.labels, extents(operand.tensor), strict=True)
            if pair[1] != 1
        ]
        tensor = reshaped(self.call, operand.tensor, [size for _, size in axes])
        labels = [label for label, _ in axes]
        while label := next((each for each in labels if labels.count(each) > 1), None):
            twins = [n for n, each in enumerate(labels) if each == label][:2]
            others, size = [n for n in range(len(labels)) if n not in twins], self.sizes[label]
            moved = transposed(self.call, tensor, [*others, *twins])
            squares = reshaped(self.call, moved, (*extents(moved)[:-2], size * size))
            tensor = sliced(self.call, squares, {len(others): slice(None, None, size + 1)})
            labels = [*(labels[n] for n in others), label]
        return _Operand(tensor, labels)

    def _summed(self, operand: _Operand, needed: set[str]) -> _Operand:
        if not (axes := tuple(n for n, x in enumerate(operand.labels) if x not in needed)):
            return operand
        total = self.call.emit(nn.ReduceOp, operand.tensor, kind="sum", axes=axes)
        return _Operand(total, [label for label in operand.labels if label in needed])

    def _arranged(self, operand: _Operand, *groups: Labels) -> Tensor:
        """With one axis for each group of labels."""
        order = [operand.labels.index(label) for group in groups for label in group]
        shape = [math.prod(self.sizes[label] for label in group) for group in groups]
        return reshaped(self.call, transposed(self.call, operand.tensor, order), shape)

    def _product(self, lhs: _Operand, rhs: _Operand, needed: set[str]) -> _Operand:
        shared = [label for label in lhs.labels if label in rhs.labels]
        batch, depth = ([x for x in shared if (x in needed) == stays] for stays in (True, False))
        rows, columns = ([x for x in side.labels if x not in shared] for side in (lhs, rhs))
        each = [[label] for label in batch]
        factors = (
            self._arranged(lhs, *each, rows, depth),
            self._arranged(rhs, *each, depth, columns),
        )
        product = (
            self.call.emit(nn.MatmulOp, *factors)
            if depth
            else self.call.map(operator.mul, *factors)
        )
        labels = batch + rows + columns
        return _Operand(reshaped(self.call, product, [self.sizes[x] for x in labels]), labels)


CONVERTERS: dict[str, Converter] = {"Einsum": einsum}
