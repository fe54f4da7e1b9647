"""RNN and LSTM: for one step, over a sequence, and in both directions.

Their states are variable tensors, so they carry from call to call.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tenfold.errors import TenfoldValueError
from tenfold.frontend.nn.movement import concatenate, transpose
from tenfold.frontend.nn.recurrent import Cell, run_cell
from tenfold.frontend.tflite import float_cells, integer_lstm
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.float_cells import Inputs
from tenfold.frontend.tflite.geometry import with_shape
from tenfold.frontend.tflite.layer import Layer, Operand
from tenfold.frontend.tflite.lstm_operands import LstmOperands
from tenfold.language.operation import extents
from tenfold.language.te import Tensor


@dataclass(frozen=True)
class _Direction:
    name: str
    inputs: Inputs
    cell: Cell
    states: Sequence[Operand]
    units: Sequence[int]
    """Of each state, for one sample."""

    def outputs(
        self, layer: Layer, data: Tensor, second: Tensor | None = None, reverse: bool = False
    ) -> Tensor:
        """Runs it over [steps, batch, depth], and updates the variables."""
        batch, first = extents(data)[1], list[Tensor]()
        for state, units in zip(self.states, self.units, strict=True):
            if math.prod(state.shape) != batch * units:
                raise TenfoldValueError(
                    f"its state {state.declared.label!r} has the shape {list(state.shape)}, which "
                    f"is not for a batch of {batch}; load the model with the batch of its file"
                )
            first.append(with_shape(state.stored, (batch, units)))
        outputs, last = run_cell(self.cell, first, self.inputs(data, second), self.name, reverse)
        for state, value in zip(self.states, last, strict=True):
            layer.update(state.position, value)
        return outputs


def _rnn(layer: Layer, first: int, name: str, auxiliary: int | None = None) -> _Direction:
    layer.input(0, ["float32"])
    parts = float_cells.simple_cell(layer, first, auxiliary, name)
    state = layer.input(first + 3, ["float32"])
    return _Direction(name, *parts, [state], layer.input(first).shape[:1])


def _lstm(layer: Layer, given: LstmOperands, state: int, name: str) -> _Direction:
    if layer.input(0, ["float32", "int8", "int16"]).dtype == "float32":
        states = [layer.input(state + n, ["float32"]) for n in (0, 1)]
        parts = float_cells.lstm_cell(layer, given, name)
    else:
        states = [layer.input(state), layer.input(state + 1)]
        parts = integer_lstm.lstm_cell(layer, given, states, name)
    return _Direction(name, *parts, states, [given.outputs, given.cells])


def _lone_rnn(layer: Layer) -> _Direction:
    return _rnn(layer, 1, layer.name)


def _lone_lstm(layer: Layer) -> _Direction:
    if layer.option("KernelType", 0):
        raise TenfoldValueError(
            "it is the basic kernel of TensorFlow 1, which is not supported; convert it again"
        )
    return _lstm(layer, LstmOperands.read(layer, 1, 20, None), 18, layer.name)


def _both_rnns(layer: Layer, names: Sequence[str]) -> list[_Direction]:
    return [_rnn(layer, 1 + 4 * n, name, 10 + n) for n, name in enumerate(names)]


def _both_lstms(layer: Layer, names: Sequence[str]) -> list[_Direction]:
    layer.input(0, ["float32"])
    return [
        _lstm(layer, LstmOperands.read(layer, 1 + 17 * n, None, 40 + 4 * n), 35 + 2 * n, name)
        for n, name in enumerate(names)
    ]


def one_step(make: Callable[[Layer], _Direction], layer: Layer) -> Tensor:
    data = layer.input(0).with_rank(2).stored
    outputs = make(layer).outputs(layer, with_shape(data, (1, *extents(data))))
    return with_shape(outputs, extents(outputs)[1:])


def sequence(make: Callable[[Layer], _Direction], layer: Layer) -> Tensor:
    data = _swapped(layer, layer.input(0).with_rank(3).stored)
    return _swapped(layer, make(layer).outputs(layer, data))


def bidirectional(
    make: Callable[[Layer, Sequence[str]], list[_Direction]], auxiliary: int, layer: Layer
) -> list[Tensor]:
    """A second input goes to both directions, or without weights takes the first's place in one."""
    forward, backward = make(layer, [f"{layer.name}.forward", f"{layer.name}.backward"])
    first, given = layer.input(0).with_rank(3), layer.optional_input(auxiliary, ["float32"])
    if given and given.with_rank(3).shape[:2] != first.shape[:2]:
        raise damaged(f"its inputs have the shapes {list(first.shape)} and {list(given.shape)}")
    data, second = _swapped(layer, first.tensor), given and _swapped(layer, given.tensor)
    has_weights = any(layer.operands[auxiliary + 1 :])
    sides = [
        forward.outputs(layer, data, second),
        backward.outputs(layer, data if has_weights or second is None else second, second, True),
    ]
    sides = [concatenate(sides, 2, layer.name)] if layer.option("MergeOutputs", False) else sides
    return [_swapped(layer, each) for each in sides]


def _swapped(layer: Layer, tensor: Tensor) -> Tensor:
    """From the file's order of the steps and the batch to the steps first, or back."""
    if layer.option("TimeMajor", False):
        return tensor
    if 1 in (shape := extents(tensor))[:2]:
        return with_shape(tensor, (shape[1], shape[0], shape[2]))
    return transpose(tensor, (1, 0, 2), f"{tensor.name}.swapped")


CONVERTERS = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": partial(bidirectional, _both_lstms, 39),
    "BIDIRECTIONAL_SEQUENCE_RNN": partial(bidirectional, _both_rnns, 9),
    "LSTM": partial(one_step, _lone_lstm),
    "RNN": partial(one_step, _lone_rnn),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": partial(sequence, _lone_lstm),
    "UNIDIRECTIONAL_SEQUENCE_RNN": partial(sequence, _lone_rnn),
}

LIMITS = {
    "LSTM": "The basic kernel; integers with 8-bit gates",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "int16 inputs with coupled gates, peepholes, a projection or "
    "layer normalisation",
}
