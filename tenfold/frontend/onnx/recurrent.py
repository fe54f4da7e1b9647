"""RNN, GRU and LSTM."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.frontend.models.dtypes import FLOAT, FLOATS
from tenfold.frontend.nn.elementwise import add
from tenfold.frontend.nn.movement import concatenate, strided_slice, transpose, zeros
from tenfold.frontend.nn.products import dense
from tenfold.frontend.nn.recurrent import (
    Activation,
    Cell,
    GruCell,
    Linear,
    LstmCell,
    SimpleCell,
    gates_of,
    run_cell,
    within,
)
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.elementwise import relu, thresholded
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.products import converted, widened
from tenfold.frontend.qnn.dynamic import quantize_unsigned
from tenfold.language.control import Failure, branch
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.nodes import Select
from tenfold.operators import scalars
from tenfold.operators.levels import centred

_ACTIVATIONS: dict[str, tuple[Callable[..., Expr], tuple[float, ...]]] = {
    "relu": (relu, ()),
    "tanh": (functions.tanh, ()),
    "sigmoid": (functions.sigmoid, ()),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1, 0)),
    "leakyrelu": (scalars.leaky_relu, (0.01,)),
    "thresholdedrelu": (thresholded, (1,)),
    "scaledtanh": (lambda x, alpha, beta: alpha * functions.tanh(beta * x), (1, 1)),
    "hardsigmoid": (scalars.hard_sigmoid, (0.2, 0.5)),
    "elu": (scalars.elu, (1,)),
    "softsign": (scalars.softsign, ()),
    "softplus": (scalars.softplus, ()),
}
"""Each function, with the defaults of the alpha and the beta that it takes."""


@dataclass(frozen=True)
class Direction:
    """The parameters of one of a node's directions."""

    call: Call
    number: int
    count: int
    units: int
    activations: Sequence[Activation]
    limit: float
    """Of the input of each activation of a gate."""

    @property
    def name(self) -> str:
        return self.call.name + ".backward" * self.number

    def part(self, position: int, *shape: Any, axis: int = 0) -> Tensor | None:
        """This direction's part of an input, which must have that shape."""
        if (given := self.call.optional(position)) is None:
            return None
        whole = widened(self.call, given)
        if extents(whole) != (wanted := (*shape[:axis], self.count, *shape[axis:])):
            raise damaged(f"its input {position} is {list(extents(whole))}, not {list(wanted)}")
        own = strided_slice(whole, [self.number], [self.number + 1], axes=[axis], name=self.name)
        return self.call.emit(nn.ReshapeOp, own, shape=shape)

    def gated(self, position: int) -> Activation:
        return lambda x: self.activations[position](within(x, self.limit))

    def weights(self, gates: int) -> tuple[Tensor, Tensor]:
        """Those of the input, and those of the state."""
        rows, depth = gates * self.units, self.call.shape(0)[2]
        first, second = self.part(1, rows, depth), self.part(2, rows, self.units)
        if first is None or second is None:
            raise damaged("the layer lacks its weights")
        return first, second

    def biases(self, gates: int) -> Sequence[Tensor]:
        """Those of the input and of the state, or none."""
        both = self.part(3, 2 * gates * self.units)
        return [] if both is None else list(gates_of(both, "xh").values())

    def bias(self, gates: int) -> Tensor | None:
        both = self.biases(gates)
        return add(*both, f"{self.name}.bias") if both else None

    def linear(self, weights: Tensor, bias: Tensor | None, role: str) -> Linear:
        return partial(dense, weight=weights, bias=bias, name=f"{self.name}.{role}")


def _simple(side: Direction) -> tuple[Linear, Cell]:
    first, second = side.weights(1)
    cell = SimpleCell(side.name, side.linear(second, None, "state"), side.gated(0))
    return side.linear(first, side.bias(1), "input"), cell


def _gru(side: Direction) -> tuple[Linear, Cell]:
    first, second = side.weights(3)
    if side.call.integer("linear_before_reset", 0):
        bias, state_bias = side.biases(3) or (None, None)
        products = side.linear(second, state_bias, "state"), None
    else:
        bias, ends = side.bias(3), [0, 2 * side.units, 3 * side.units]
        gates, new = (strided_slice(second, ends[n], ends[n + 1], name=side.name) for n in (0, 1))
        products = side.linear(gates, None, "state"), side.linear(new, None, "reset_state")
    cell = GruCell(side.name, *products, side.gated(0), side.gated(1))
    return side.linear(first, bias, "input"), cell


def _lstm_cell(side: Direction, recurrent: Linear) -> Cell:
    """As in onnxruntime, `clip` spares the cell, and `input_forget` replaces the forget gate."""
    peepholes = side.part(7, 3 * side.units)
    return LstmCell(
        side.name,
        recurrent,
        "io_g" if side.call.integer("input_forget", 0) else "iofg",
        side.gated(0),
        side.gated(1),
        side.activations[2],
        {} if peepholes is None else gates_of(peepholes, "iof"),
    )


def _lstm(side: Direction) -> tuple[Linear, Cell]:
    first, second = side.weights(4)
    cell = _lstm_cell(side, side.linear(second, None, "state"))
    return side.linear(first, side.bias(4), "input"), cell


def _dynamic_lstm(side: Direction) -> tuple[Linear, Cell]:
    """onnxruntime's LSTM with 8-bit weights. Each product quantises its input as a whole."""
    call, rows = side.call, 4 * side.units

    def product(position: int, bias: Tensor | None, data: Tensor) -> Tensor:
        name, first = f"{side.name}.{'input' if position == 1 else 'state'}", 6 + 2 * position
        shape = (rows,) if call.input(first, FLOAT).ndim == 2 else ()
        weights = side.part(position, extents(data)[-1], rows)
        scales, zero = side.part(first, *shape), side.part(first + 1, *shape)
        if weights is None or zero is None or weights.dtype not in BYTES:
            raise damaged("its weights are not bytes with a zero point")
        given = quantize_unsigned(data, name)
        sums = call.emit(nn.MatmulOp, given.centred(), call.map(centred, weights, zero))
        real = call.map(lambda n, a, b: n.astype("float32") * (a * b), sums, given.scale, scales)
        return real if bias is None else add(real, bias, name)

    call.input(0, FLOAT)
    return partial(product, 1, side.bias(4)), _lstm_cell(side, partial(product, 2, None))


def recurrence(
    make: Callable[[Direction], tuple[Linear, Cell]],
    defaults: Sequence[str],
    state_inputs: Sequence[int],
    call: Call,
) -> list[Tensor]:
    """Converts a node. `make` gives a direction's product of the input, and its cell."""
    direction = call.choice("direction", ("forward", "reverse", "bidirectional"))
    count, layout = 1 + (direction == "bidirectional"), int(bool(call.integer("layout", 0)))
    call.attributes.ignore("output_sequence")  # It only says whether the first output is named.
    dtype = call.input(0, FLOATS).dtype
    if len(call.shape(0)) != 3 or len(call.shape(2)) != 3:
        raise damaged(f"its input has the shape {list(call.shape(0))}, and must have three axes")
    data = widened(call, call.input(0))
    data = transpose(data, (1, 0, 2), call.name) if layout else data
    (steps, batch, _), units = extents(data), call.integer("hidden_size", call.shape(2)[2])
    if not (limit := call.real("clip", math.inf)) > 0:
        raise damaged(f"its clip is {limit}, and must be positive")
    activations, lengths = _activations(call, defaults, count), _lengths(call, steps, batch)
    results: list[list[Tensor]] = []
    for number in range(count):
        side = Direction(call, number, count, units, activations[number * len(defaults) :], limit)
        given = [side.part(position, batch, units, axis=layout) for position in state_inputs]
        states = [zeros((batch, units), data.dtype, side.name) if x is None else x for x in given]
        product, cell = make(side)
        reverse = direction == "reverse" or number == 1
        outputs, last = run_cell(cell, states, product(data), side.name, reverse, lengths)
        if lengths is not None:
            last = [call.map(_unless_empty, lengths, each) for each in last]
        results.append([outputs, *last])
    outputs, *last = zip(*results, strict=True)
    joined = [_joined(call, outputs, 1), *(_joined(call, each, layout) for each in last)]
    joined[0] = transpose(joined[0], (2, 0, 1, 3), call.name) if layout else joined[0]
    return [converted(call, each, dtype) for each in joined]


def _unless_empty(length: Expr, x: Expr) -> Expr:
    return Select(length > 0, x, const(0, x.dtype))


def _joined(call: Call, parts: Sequence[Tensor], axis: int) -> Tensor:
    """The results of the directions, along a new axis."""
    shape = (*extents(parts[0])[:axis], 1, *extents(parts[0])[axis:])
    parts = [call.emit(nn.ReshapeOp, each, shape=shape) for each in parts]
    return concatenate(parts, axis, call.name) if parts[1:] else parts[0]


def _activations(call: Call, defaults: Sequence[str], count: int) -> list[Activation]:
    """Those of each direction in turn. Each takes the next alpha and beta, if it has any."""
    names = _listed(call, "activations", str) or [*defaults] * count
    if len(names) < len(defaults) * count or not {n.lower() for n in names} <= _ACTIVATIONS.keys():
        raise damaged(f"its activations are {names}")
    supplies: list[Iterator[float]] = [
        iter(_listed(call, f"activation_{letter}", float)) for letter in ("alpha", "beta")
    ]

    def activation(name: str) -> Activation:
        function, usual = _ACTIVATIONS[name.lower()]
        parameters = list(map(float, map(next, supplies[: len(usual)], usual)))
        return lambda x: function(x, *parameters)

    return list(map(activation, names))


def _listed(call: Call, name: str, kind: type) -> list[Any]:
    values = call.attributes.read(name, ())
    if not isinstance(values, tuple) or not all(isinstance(each, kind) for each in values):
        raise damaged(f"its attribute {name} is of the wrong type")
    return list(values)


def _lengths(call: Call, steps: Any, batch: Any) -> Tensor | None:
    """The length of each sample as [batch, 1], unless all are known to be whole."""
    if (given := call.optional(4, ["int32"])) is None:
        return None
    if extents(given) != (batch,):
        raise damaged(f"its sequence_lens are {list(extents(given))}, for a batch of {batch}")
    lengths = call.emit(nn.ReshapeOp, given, shape=(batch, 1))
    fault = f"the sequence_lens of '{call.name}' must be from 0 to {steps}"
    if (known := call.known.get(given)) is not None and isinstance(steps, int):
        if np.any((known < 0) | (known > steps)):
            raise damaged(fault)
        return None if np.all(known == steps) else lengths
    inside = call.map(lambda n: (n >= 0) & (n <= steps), given)
    is_valid = call.emit(nn.ReduceOp, inside, kind="all", axes=(0,))
    return branch(is_valid, lambda: [lengths], lambda: Failure(fault), call.name)[0]


_LSTM_ACTIVATIONS = ("Sigmoid", "Tanh", "Tanh")

CONVERTERS: dict[str, Converter] = {
    "GRU": partial(recurrence, _gru, ("Sigmoid", "Tanh"), [5]),
    "LSTM": partial(recurrence, _lstm, _LSTM_ACTIVATIONS, [5, 6]),
    "RNN": partial(recurrence, _simple, ("Tanh",), [5]),
    "com.microsoft.DynamicQuantizeLSTM": partial(
        recurrence, _dynamic_lstm, _LSTM_ACTIVATIONS, [5, 6]
    ),
}
