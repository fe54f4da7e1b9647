"""The cells of recurrent networks on floats, and the loop that runs any cell over a sequence.

The product of a cell's input does not depend on the state, so it is taken for all steps at once.
A cell gets a row of that, and adds the product of its state.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from tenfold.frontend.nn.elementwise import add, multiply
from tenfold.frontend.nn.movement import strided_slice
from tenfold.language.control import Tensors, loop
from tenfold.language.operation import elementwise, extents
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.nodes import Select
from tenfold.operators.levels import clipped

Activation = Callable[[Expr], Expr]
Linear = Callable[[Tensor], Tensor]
"""A product by weights, from [..., k] to [..., units], with any bias."""
Cell = Callable[[Tensors, Tensor], Tensors]
"""From the states and a row of the input's product, to the next states. The first is the output."""


def run_cell(
    cell: Cell,
    states: Tensors,
    rows: Tensor,
    name: str,
    reverse: bool = False,
    lengths: Tensor | None = None,
) -> tuple[Tensor, Tensors]:
    """Returns the outputs [steps, batch, units] and the last states, each [batch, units].

    `rows` is [steps, batch, n]. `lengths`, int32 [batch, 1], ends each sample's sequence: beyond
    it, its states stay as they are and its outputs are zero.
    """

    def step(before: Tensors, row: Tensors) -> tuple[Tensors, Tensors]:
        after = cell(before, row[0])
        return after, after[:1]

    def masked_step(carried: Tensors, row: Tensors) -> tuple[Tensors, Tensors]:
        *before, left = carried
        after = cell(before, row[0])
        live = elementwise(lambda n: n <= 0 if reverse else n > 0, [left], f"{name}.live")
        kept = [
            elementwise(Select, [live, *each], name) for each in zip(after, before, strict=True)
        ]
        output = elementwise(lambda on, x: Select(on, x, const(0, x.dtype)), [live, kept[0]], name)
        return [*kept, elementwise(lambda n: n - 1, [left], f"{name}.left")], [output]

    if lengths is None:
        last, (outputs,) = loop(step, states, [rows], name, reverse=reverse)
        return outputs, last
    if reverse:  # It counts down the steps until a sample starts, and not until it ends.
        lengths = elementwise(lambda n: (extents(rows)[0] - n).astype(n.dtype), [lengths], name)
    last, (outputs,) = loop(masked_step, [*states, lengths], [rows], name, reverse=reverse)
    return outputs, last[:-1]


def gates_of(stacked: Tensor, letters: str) -> dict[str, Tensor]:
    """Equal parts of the last axis, one for each letter."""
    size = extents(stacked)[-1] // len(letters)
    return {
        letter: strided_slice(
            stacked, [n * size], [(n + 1) * size], axes=[-1], name=f"{stacked.name}.{letter}"
        )
        for n, letter in enumerate(letters)
    }


def within(x: Expr, limit: float) -> Expr:
    """The value, brought within `limit` of zero."""
    return x if limit == math.inf else clipped(x, -limit, limit)


@dataclass(frozen=True)
class SimpleCell:
    """`h = activation(x + recurrent(h))`."""

    name: str
    recurrent: Linear
    activation: Activation = functions.tanh

    def __call__(self, states: Tensors, row: Tensor) -> Tensors:
        terms = [row, self.recurrent(states[0])]
        return [elementwise(lambda x, h: self.activation(x + h), terms, self.name)]


@dataclass(frozen=True)
class GruCell:
    """A gated recurrent unit. Its gates are stacked as update (z), reset (r) and new value (n)."""

    name: str
    recurrent: Linear
    """For all three gates, or for the first two if there is an `after_reset`."""
    after_reset: Linear | None = None
    """For the new value, if the reset gate scales the state rather than the state's product."""
    gate: Activation = functions.sigmoid
    activation: Activation = functions.tanh

    def __call__(self, states: Tensors, row: Tensor) -> Tensors:
        (old,), name, x = states, self.name, gates_of(row, "zrn")
        h = gates_of(self.recurrent(old), "zr" if self.after_reset else "zrn")
        update, reset = (
            elementwise(lambda a, b: self.gate(a + b), [x[gate], h[gate]], f"{name}.{gate}")
            for gate in "zr"
        )
        kept = multiply(reset, old if self.after_reset else h["n"], f"{name}.kept")
        kept = self.after_reset(kept) if self.after_reset else kept

        def mixed(z: Expr, x: Expr, h: Expr, old: Expr) -> Expr:
            return (1 - z) * self.activation(x + h) + z * old

        return [elementwise(mixed, [update, x["n"], kept, old], name)]


@dataclass(frozen=True)
class LstmCell:
    """A long short-term memory, whose states are the output and the cell.

    Its gates are input (i), forget (f), new value (g) and output (o).
    """

    name: str
    recurrent: Linear
    order: str
    """The gates as they are stacked. If i or f is not among them, it is one less the other."""
    gate: Activation = functions.sigmoid
    activation: Activation = functions.tanh
    output_activation: Activation = functions.tanh
    peepholes: Mapping[str, Tensor] = field(default_factory=dict[str, Tensor])
    """For a gate, the weights by which it sees the cell. The output gate sees the new cell."""
    norms: Mapping[str, Linear] = field(default_factory=dict[str, Linear])
    """For a gate, what its sum goes through before the activation."""
    cell_limit: float = math.inf
    projection: Linear | None = None

    def __call__(self, states: Tensors, row: Tensor) -> Tensors:
        (output, cell), name = states, self.name
        sums = gates_of(add(row, self.recurrent(output), f"{name}.gates"), self.order)
        gate = partial(self._gate, sums)
        gates = {letter: gate(letter, cell) for letter in "ifg" if letter in sums}
        for lacking, other in ("if", "fi"):
            if lacking not in sums:
                gates[lacking] = elementwise(lambda x: 1 - x, [gates[other]], f"{name}.{lacking}")

        def mixed(i: Expr, f: Expr, g: Expr, old: Expr) -> Expr:
            return within(f * old + i * g, self.cell_limit)

        cell = elementwise(mixed, [*map(gates.__getitem__, "ifg"), cell], f"{name}.cell")
        shown = [gate("o", cell), cell]
        output = elementwise(lambda o, c: o * self.output_activation(c), shown, name)
        return [self.projection(output) if self.projection else output, cell]

    def _gate(self, sums: Mapping[str, Tensor], letter: str, cell: Tensor) -> Tensor:
        total, name = sums[letter], f"{self.name}.{letter}"
        if (weights := self.peepholes.get(letter)) is not None:
            total = elementwise(lambda x, w, c: x + w * c, [total, weights, cell], name)
        if norm := self.norms.get(letter):
            total = norm(total)
        return elementwise(self.activation if letter == "g" else self.gate, [total], name)
