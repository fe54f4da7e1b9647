"""IF and WHILE."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.loops import MOST_UNROLLED, Results, WhileLoop
from tenfold.frontend.nn.indexing import take
from tenfold.frontend.nn.movement import concatenate, reshape
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.tensor_lists import RowWrite, row_writes
from tenfold.language.control import Tensors, branch
from tenfold.language.operation import extents
from tenfold.language.te import Tensor


def if_(layer: Layer) -> Tensors:
    condition, inputs = layer.input(0, ["bool"]), _operands(layer, 1)
    graphs = layer.option("ThenSubgraphIndex"), layer.option("ElseSubgraphIndex")
    if any(size != 1 for size in condition.shape):
        raise damaged(f"its condition has the shape {list(condition.shape)}")
    if (known := condition.array) is not None:
        return layer.call(graphs[not known.item()], inputs, inline=True)
    then, otherwise = (partial(layer.call, graph, inputs) for graph in graphs)
    return branch(condition.tensor, then, otherwise, layer.name)


def while_(layer: Layer) -> Tensors:
    tests, first = layer.option("CondSubgraphIndex"), _operands(layer, 0)
    condition, body = layer.subgraph(tests), layer.subgraph(layer.option("BodySubgraphIndex"))
    counts = {len(each) for each in (first, condition.inputs, body.inputs, body.outputs)}
    if len(counts) > 1 or len(condition.outputs) != 1:
        raise damaged("its inputs, its condition and its body do not fit each other")
    # The body hands its lists on unchanged, and gives their rows and places as further outputs.
    writes, outputs = row_writes(condition, body), list(body.outputs)
    for write in writes:
        outputs[write.variable] = body.inputs[write.variable]
        outputs += [write.row, write.place, write.following or write.place]
    fixed = {n for n, each in enumerate(body.inputs) if outputs[n] is each}

    def step(variables: Tensors) -> Results:
        results = layer.context.call(replace(body, outputs=outputs), variables, layer.name, False)
        return results[: len(first)], results[len(first) :]

    def test(variables: Tensors) -> Tensor:
        return layer.call(tests, variables)[0]

    last, stacks = WhileLoop(test, step, layer.name, layer.known, fixed=fixed).results(first)
    results = list(last)
    for number, write in enumerate(writes):
        own = stacks[3 * number : 3 * number + 3]
        results[write.variable] = _filled(layer, write, first[write.variable], own)
    return results


def _operands(layer: Layer, start: int) -> list[Tensor]:
    return [layer.input(n).stored for n in range(start, len(layer.operands))]


def _filled(layer: Layer, write: RowWrite, first: Tensor, stacks: Sequence[Tensor]) -> Tensor:
    """The list after the loop. `stacks` has the row, the place and the following of each step."""
    rows, (indices, following) = stacks[0], map(layer.known.get, stacks[1:])
    steps, shape = extents(rows)[0], extents(first)
    if not steps:
        return first
    if not shape or not shape[0] or extents(rows)[1:] != (1, *shape[1:]):
        raise TenfoldValueError(
            f"it writes rows of shape {list(extents(rows)[1:])} to a list of shape {list(shape)}; "
            "export the model with a fixed batch and a fixed number of steps"
        )
    if indices is None or following is None or indices.size != steps or following.size != steps:
        raise TenfoldValueError(
            "data decides which rows of a list it writes; export the model with the rows in order"
        )
    places = np.clip(indices.ravel(), 0, shape[0] - 1)  # As DYNAMIC_UPDATE_SLICE does.
    if write.following and ((places != indices.ravel()) | (places + 1 != following.ravel())).any():
        raise TenfoldValueError(
            "the length of a list changes in it; export the model with lists of a fixed length"
        )
    rows = reshape(rows, (steps, *shape[1:]), layer.name)
    if np.array_equal(places, np.arange(shape[0])):
        return rows
    sources = np.arange(shape[0])
    np.maximum.at(sources, places, shape[0] + np.arange(steps))
    return take(concatenate([first, rows], 0, layer.name), sources, name=layer.name)


CONVERTERS = {"IF": if_, "WHILE": while_}

LIMITS = {
    "IF": "Branches of different shapes, or that write a variable, unless the condition is known "
    "while compiling",
    "WHILE": "No bound that is known while compiling; writes to a variable; shapes that change, "
    f"over more than {MOST_UNROLLED} steps",
}
