"""Resource variables, whose handles are numbers, and the subgraphs that run exactly once."""

from __future__ import annotations

import numpy as np

from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.te import Tensor, constant


def var_handle(layer: Layer) -> Tensor:
    names = (layer.options.read(option) or "" for option in ("Container", "SharedName"))
    return constant(np.int32(layer.context.variables.handle(*names)), layer.name)


def read_variable(layer: Layer) -> Tensor:
    return layer.context.variables.read(_variable(layer), layer.output)


def assign_variable(layer: Layer) -> list[Tensor]:
    layer.context.variables.write(_variable(layer), layer.input(1).stored)
    return []


def call_once(layer: Layer) -> list[Tensor]:
    with layer.context.variables.initialising():
        return layer.call(layer.option("InitSubgraphIndex"), [], inline=True)


def composite(layer: Layer) -> list[Tensor]:
    """STABLEHLO_COMPOSITE names an operator, and gives a subgraph that does the same."""
    layer.options.ignore("Name", "CompositeAttributes", "CompositeAttributesFormat", "Version")
    inputs = [layer.input(position).stored for position in range(len(layer.operands))]
    return layer.call(layer.option("DecompositionSubgraphIndex"), inputs, inline=True)


def _variable(layer: Layer) -> int:
    handle = layer.constant(0, "resource handle", ("resource", "int32"))
    if handle.size != 1:
        raise damaged(f"its resource handle has the shape {list(handle.shape)}")
    return handle.item()


CONVERTERS = {
    "ASSIGN_VARIABLE": assign_variable,
    "CALL_ONCE": call_once,
    "READ_VARIABLE": read_variable,
    "STABLEHLO_COMPOSITE": composite,
    "VAR_HANDLE": var_handle,
}
