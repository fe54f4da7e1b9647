"""The operands of one direction of an LSTM, found by their positions and checked together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer, Operand

GATES = "ifgo"
"""Input, forget, new value and output: the order of a file's operands."""

ByGate = Mapping[str, Operand]


@dataclass(frozen=True)
class LstmOperands:
    """The operands by gate. Without an input gate, that is 1 less the forget gate."""

    weights: ByGate
    recurrent: ByGate
    """Each is [cells, outputs], or [cells] for a diagonal."""
    peepholes: ByGate
    biases: ByGate
    projection: Operand | None
    projection_bias: Operand | None
    norms: ByGate
    auxiliary: ByGate
    """The weights of a second input."""

    @staticmethod
    def read(layer: Layer, first: int, norms: int | None, auxiliary: int | None) -> LstmOperands:
        """The arguments are the positions of the first operand of each group."""
        order = GATES if layer.optional_input(first) else GATES[1:]

        def group(start: int | None, letters: str = GATES) -> ByGate:
            """The runtime looks at no operand of an input gate that has no weights."""
            positions = () if start is None else enumerate(letters, start)
            found = {letter: layer.optional_input(n) for n, letter in positions}
            return {letter: each for letter, each in found.items() if each and letter in order}

        operands = LstmOperands(
            *(group(first), group(first + 4), group(first + 8, "ifo"), group(first + 11)),
            *(layer.optional_input(first + 15), layer.optional_input(first + 16)),
            *(group(norms), group(auxiliary)),
        )
        operands._check(order)
        return operands

    @property
    def order(self) -> str:
        return "".join(self.weights)

    @property
    def cells(self) -> int:
        return self.weights["o"].shape[0]

    @property
    def outputs(self) -> int:
        return self.projection.shape[0] if self.projection else self.cells

    def _check(self, order: str) -> None:
        required, optional = (
            (self.weights, self.recurrent, self.biases),
            (self.norms, self.auxiliary),
        )
        if any("".join(each) != order for each in (*required, *filter(None, optional))):
            raise damaged("it has an operand for some of its gates, and not for others")
        depth = self.weights["o"].with_rank(2).shape[1]
        if self.projection:
            check_shape(self.projection.with_rank(2), [(self.outputs, self.cells)])
            if self.projection_bias:
                check_shape(self.projection_bias, [(self.outputs,)])
        diagonal = [(self.cells,)] if self.cells == self.outputs else []
        for letter in order:
            check_shape(self.weights[letter], [(self.cells, depth)])
            check_shape(self.recurrent[letter], [(self.cells, self.outputs), *diagonal])
        for each in (*self.peepholes.values(), *self.biases.values(), *self.norms.values()):
            check_shape(each, [(self.cells,)])
        for each in self.auxiliary.values():
            check_shape(each, [(self.cells, *self.auxiliary["o"].with_rank(2).shape[1:])])


def check_shape(operand: Operand, allowed: Sequence[tuple[Any, ...]]) -> None:
    if operand.shape not in allowed:
        raise damaged(
            f"tensor {operand.declared.label!r} has the shape {list(operand.shape)}, "
            f"and must have {list(allowed[0])}"
        )
