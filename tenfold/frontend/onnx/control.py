"""If, Scan and Loop."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.control import MOST_STEPS
from tenfold.errors import TenfoldError, TenfoldIndexError, TenfoldValueError
from tenfold.frontend.models.loops import MOST_UNROLLED, Results, WhileLoop
from tenfold.frontend.nn.movement import strided_slice, transpose
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.graph import Graph, InvalidError, damaged
from tenfold.language.control import Failure, Tensors, branch, loop
from tenfold.language.operation import extents
from tenfold.language.te import Tensor
from tenfold.symbolic.sizes import axes_of, greater, largest


def if_(call: Call) -> Tensors:
    """A branch that is invalid for the inputs' shapes fails only the calls that take it."""
    condition, names = call.input(0, ["bool"]), ("then_branch", "else_branch")
    if any(size != 1 for size in extents(condition)):
        raise damaged(f"its condition has the shape {list(extents(condition))}")
    if any(len(call.graph(name).outputs) != len(call.node.outputs) for name in names):
        raise damaged(f"its branches do not give {len(call.node.outputs)} outputs")
    if (known := call.known.get(condition)) is not None:
        return call.subgraph(names[not known.item()], [], inline=True)
    faults: list[TenfoldError] = []

    def side(name: str) -> Tensors | Failure:
        try:
            return _tensors(call.subgraph(name, []))
        except (InvalidError, TenfoldIndexError) as error:
            if faults:
                raise faults[0] from None
            faults.append(error)
            fault = error.fault if isinstance(error, InvalidError) else None
            return Failure(
                f"layer '{call.name}' (If) took its {name}, which does not work on inputs of "
                f"these shapes: {fault or error.message}{_way_out(call)}"
            )

    return branch(condition, partial(side, names[0]), partial(side, names[1]), call.name)


def _way_out(call: Call) -> str:
    """A branch that does not suit all the sizes of an open axis may still suit one."""
    read = map(call.importer.value, call.node.reads)
    axes = axes_of(size for each in read if isinstance(each, Tensor) for size in extents(each))
    if not axes:
        return ""
    names = " or ".join(repr(axis.name) for axis in axes)
    return f"; if it works on these, give the open axis {names} a fixed size in shapes="


def scan(call: Call) -> Tensors:
    """Before opset 9, each input and output has a batch as its first axis."""
    if (count := call.integer("num_scan_inputs")) < 1 or count > len(call.graph("body").inputs):
        raise damaged(f"its num_scan_inputs is {count}")
    if call.file.opset >= 9:
        return _scan(call, count, list(map(call.input, range(len(call.inputs)))), "scan_input_")

    def sample(_: Tensors, inputs: Tensors) -> Results:
        return [], _scan(call, count, inputs, "")

    return loop(sample, [], list(map(call.input, range(1, len(call.inputs)))), call.name)[1]


def _scan(call: Call, count: int, inputs: Tensors, prefix: str) -> Tensors:
    states, given = inputs[:-count], inputs[-count:]
    if (made := len(call.graph("body").outputs) - len(states)) < 0 or len(given) < count:
        raise damaged("its inputs and its body do not fit each other")
    axes, backward = (_each(call, prefix + name, count) for name in ("axes", "directions"))
    reverse = sum(map(bool, backward)) * 2 > count
    sequences = [
        _flipped(call, _moved(call, tensor, axis, 0), bool(direction) != reverse)
        for tensor, axis, direction in zip(given, axes, backward, strict=True)
    ]
    if len({extents(each)[0] for each in sequences}) > 1:
        raise damaged(f"its sequences have the lengths {[extents(x)[0] for x in sequences]}")

    def step(carried: Tensors, rows: Tensors) -> Results:
        results = _tensors(call.subgraph("body", [*carried, *rows]))
        return results[: len(states)], results[len(states) :]

    last, stacked = loop(step, states, sequences, call.name, reverse=reverse)
    axes, backward = (_each(call, f"scan_output_{name}", made) for name in ("axes", "directions"))
    return last + [
        _moved(call, _flipped(call, tensor, bool(direction) != reverse), 0, axis)
        for tensor, axis, direction in zip(stacked, axes, backward, strict=True)
    ]


def _each(call: Call, attribute: str, count: int) -> Sequence[int]:
    if len(values := call.integers(attribute) or (0,) * count) != count:
        raise damaged(f"its attribute {attribute} must have {count} entries")
    return values


def _moved(call: Call, tensor: Tensor, source: int, destination: int) -> Tensor:
    if not all(-tensor.ndim <= axis < tensor.ndim for axis in (source, destination)):
        raise damaged(f"a sequence of rank {tensor.ndim} has no axis {source or destination}")
    order = list(range(tensor.ndim))
    order.insert(destination % tensor.ndim, order.pop(source))
    return tensor if order == sorted(order) else transpose(tensor, order, call.name)


def _flipped(call: Call, tensor: Tensor, flips: bool) -> Tensor:
    return strided_slice(tensor, [-1], [-(2**31)], [-1], name=call.name) if flips else tensor


def loop_(call: Call) -> Tensors:
    """The variables are the step's number, the condition, and then the node's own."""
    body, first = call.graph("body"), list(map(call.inputs.read, range(2, len(call.inputs))))
    if (
        len(body.inputs) != len(first) + 2
        or len(body.outputs) <= len(first)
        or any(x is None for x in first)
    ):
        raise damaged("its inputs and its body do not fit each other")
    most = call.scalar(0, "trip count", 0) if call.optional(0, ["int64"]) is not None else None
    number_shape, flag_shape = ((1,) * len(each.shape or ()) for each in body.inputs[:2])
    condition = call.input(1, ["bool"]) if call.has(1) else np.True_
    number = call.tensor(np.zeros(number_shape, np.int64))

    def step(variables: Tensors) -> Results:
        goes_on, *results = call.subgraph("body", variables)
        _tensors([goes_on, *results[len(first) :]])
        counted = call.map(lambda n: n + 1, variables[0])
        goes_on = call.emit(nn.ReshapeOp, goes_on, shape=flag_shape)
        return [counted, goes_on, *results[: len(first)]], results[len(first) :]

    bound = None if most is None or largest(most) > MOST_STEPS else greater(most, 0)
    whole = WhileLoop(lambda x: x[1], step, call.name, call.known, bound, _handed_on(body))
    flag = call.emit(nn.ReshapeOp, condition, shape=flag_shape)
    last, stacked = whole.results([number, flag, *first])
    return [*last[2:], *stacked]


def _handed_on(body: Graph) -> set[int]:
    """The inputs of a loop's body that it gives back unchanged."""
    same = {each.name: n for n, each in enumerate(body.inputs)}
    for node in body.nodes:
        if node.kind == "Identity" and node.inputs and node.inputs[0] in same:
            same[node.outputs[0]] = same[node.inputs[0]]
    return {n for n, name in enumerate(body.outputs, 1) if same.get(name) == n}


def _tensors(values: Sequence[object]) -> list[Tensor]:
    if len(tensors := [each for each in values if isinstance(each, Tensor)]) < len(values):
        raise TenfoldValueError(
            "its graph gives a sequence or an optional value; export the model with tensors there"
        )
    return tensors


CONVERTERS: dict[str, Converter] = {"If": if_, "Loop": loop_, "Scan": scan}

LIMITS = {
    "If": "Branches of different shapes, or that give sequences, unless the condition is known "
    "while compiling",
    "Loop": "No bound that is known while compiling; scan outputs, if data can stop it; shapes "
    f"or sequences that change, over more than {MOST_UNROLLED} steps",
    "Scan": "The `sequence_lens` of opset 8",
}
