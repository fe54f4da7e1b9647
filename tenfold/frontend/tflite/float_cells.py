"""The recurrent cells on floats. With int8 weights, each product quantises its input."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.nn.elementwise import add, multiply
from tenfold.frontend.nn.movement import concatenate
from tenfold.frontend.nn.products import dense
from tenfold.frontend.nn.recurrent import Activation, Cell, Linear, LstmCell, SimpleCell, within
from tenfold.frontend.qnn.dynamic import hybrid_dense
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.hybrid import weights_of
from tenfold.frontend.tflite.layer import ACTIVATIONS, Layer, Operand
from tenfold.frontend.tflite.lstm_operands import LstmOperands, check_shape
from tenfold.language.operation import call, extents
from tenfold.language.te import Tensor, constant, functions
from tenfold.operators.levels import clipped

Inputs = Callable[[Tensor, Tensor | None], Tensor]
"""The product of a cell's input and of any second input, with the bias."""

_TANH = 4
_EPSILON = float(np.float32(1e-8))


def simple_cell(layer: Layer, first: int, auxiliary: int | None, name: str) -> tuple[Inputs, Cell]:
    """The cell whose weights, recurrent weights and bias start at position `first`."""
    weights, recurrent, bias = (layer.input(first + n) for n in range(3))
    second = None if auxiliary is None else layer.optional_input(auxiliary)
    units = weights.with_rank(2).shape[0]
    check_shape(recurrent, [(units, units)])
    check_shape(bias, [(units,)])
    if second:
        check_shape(second, [(units, second.with_rank(2).shape[1])])
    cell = SimpleCell(name, _linear(layer, [recurrent], [], f"{name}.state"), _activation(layer))
    return _inputs(layer, [weights], [second] if second else [], [bias], name), cell


def lstm_cell(layer: Layer, given: LstmOperands, name: str) -> tuple[Inputs, Cell]:
    """The product of the input, and the cell. A bias comes after any layer normalisation."""
    layer.options.ignore("DiagonalRecurrentTensors", "ProjClip")  # The operands say the first.
    weights, recurrent, auxiliary, biases = (
        list(each.values())
        for each in (given.weights, given.recurrent, given.auxiliary, given.biases)
    )
    activation = _activation(layer)
    cell = LstmCell(
        name,
        _recurrent(layer, recurrent, f"{name}.state"),
        given.order,
        activation=activation,
        output_activation=activation,
        peepholes={letter: _real(each) for letter, each in given.peepholes.items()},
        norms={x: partial(_normalised, layer, given, x, f"{name}.{x}") for x in given.norms},
        cell_limit=limit(layer, "CellClip"),
        projection=_projection(layer, given, f"{name}.projection"),
    )
    return _inputs(layer, weights, auxiliary, [] if given.norms else biases, name), cell


def limit(layer: Layer, option: str) -> float:
    """A clip, of which 0 means none."""
    if not (value := layer.option(option, 0.0)) >= 0:
        raise damaged(f"its {option} is {value}")
    return value or math.inf


def _activation(layer: Layer) -> Activation:
    if (code := layer.option("FusedActivationFunction", 0)) == _TANH:
        return functions.tanh
    if not 0 <= code < len(ACTIVATIONS):
        raise TenfoldValueError(
            f"its activation {code} is not TANH or one of {', '.join(ACTIVATIONS)}; "
            "export the model with one of those"
        )
    low, high = list(ACTIVATIONS.values())[code]
    return lambda x: x if low is None else clipped(x, low, high or math.inf)


def _inputs(
    layer: Layer,
    weights: Sequence[Operand],
    auxiliary: Sequence[Operand],
    biases: Sequence[Operand],
    name: str,
) -> Inputs:
    def product(data: Tensor, second: Tensor | None) -> Tensor:
        total = _linear(layer, weights, biases, f"{name}.input")(data)
        if second is None or not auxiliary:
            return total
        return add(total, _linear(layer, auxiliary, [], f"{name}.second")(second), total.name)

    return product


def _linear(
    layer: Layer, weights: Sequence[Operand], biases: Sequence[Operand], name: str
) -> Linear:
    """One product for the stacked weights of several gates."""
    asymmetric = bool(layer.option("AsymmetricQuantizeInputs", False))
    bias = _stacked(biases, f"{name}.bias") if biases else None

    def product(data: Tensor) -> Tensor:
        check_shape(weights[0], [(weights[0].shape[0], extents(data)[-1])])
        if all(each.dtype == "float32" for each in weights):
            return dense(data, _stacked(weights, f"{name}.weights"), bias, name=name)
        arrays, scales = zip(*map(_quantised, weights), strict=True)
        stacks = np.concatenate(arrays), np.concatenate(scales)
        return hybrid_dense(data, *stacks, bias, asymmetric=asymmetric, name=name)

    return product


def _recurrent(layer: Layer, weights: Sequence[Operand], name: str) -> Linear:
    if all(len(each.shape) == 2 for each in weights):
        return _linear(layer, weights, [], name)

    def product(state: Tensor, each: Operand) -> Tensor:
        if len(each.shape) == 1:
            return multiply(state, _real(each), name)
        return _linear(layer, [each], [], name)(state)

    return lambda state: concatenate([product(state, each) for each in weights], -1, name)


def _projection(layer: Layer, given: LstmOperands, name: str) -> Linear | None:
    if given.projection is None:
        return None
    biases = [given.projection_bias] if given.projection_bias else []
    product, most = _linear(layer, [given.projection], biases, name), limit(layer, "ProjClip")
    return lambda data: layer.map(lambda x: within(x, most), product(data), name=name)


def _normalised(layer: Layer, given: LstmOperands, gate: str, name: str, sums: Tensor) -> Tensor:
    normal = call(nn.NormOp, [sums], name, kind="standard", axes=(1,), epsilon=_EPSILON)
    scale, bias = _real(given.norms[gate]), _real(given.biases[gate])
    return layer.map(lambda x, a, b: x * a + b, normal, scale, bias, name=name)


def _stacked(operands: Sequence[Operand], name: str) -> Tensor:
    parts = list(map(_real, operands))
    return concatenate(parts, 0, name) if parts[1:] else parts[0]


def _real(operand: Operand) -> Tensor:
    if operand.dtype == "float32":
        return operand.tensor
    array, scales = _quantised(operand)
    return constant((array.T * scales).T, operand.tensor.name)


def _quantised(operand: Operand) -> tuple[Any, Any]:
    """The int8 weights, and a scale for each of their rows."""
    if operand.dtype not in ("int8", "uint8"):
        raise TenfoldValueError(
            f"tensor {operand.declared.label!r} is {operand.dtype}; convert the model with "
            "float32 or int8 there, and one type for the weights of all gates"
        )
    array, scales = weights_of(operand)
    return array, np.broadcast_to(np.ravel(scales), len(array))
