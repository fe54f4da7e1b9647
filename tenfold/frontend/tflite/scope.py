"""Converts the operators of a graph one by one, and keeps the value of each of its tensors."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks
from tenfold.frontend.models.builder import ModelBuilder
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.nn import reductions
from tenfold.frontend.tflite.converters import find_converter
from tenfold.frontend.tflite.file import (
    FileGraph,
    FileOperator,
    FileTensor,
    ModelFile,
    damaged,
    value_dtype,
)
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.liveness import needed_operators
from tenfold.frontend.tflite.operand import Operand
from tenfold.frontend.tflite.storage import Constants
from tenfold.frontend.tflite.variables import Variables
from tenfold.language.control import Failure, branch
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, constant

_DEEPEST_CALL = 16
_MOST_REPEATS = 64
"""How often the operators of subgraphs may be converted, on average."""


class FileContext:
    """What all the graphs of a file share. It is the `Context` of each layer."""

    def __init__(self, file: ModelFile, match: str, builder: ModelBuilder) -> None:
        self.file, self.match = file, match
        self.known = KnownTensors()
        self.constants = Constants(file.size, self.known)
        self.variables = Variables(builder, self.known)
        self._depth = 0
        self._budget = _MOST_REPEATS * sum(len(graph.operators) + 1 for graph in file.graphs)

    def subgraph(self, index: int) -> FileGraph:
        if not 0 < index < len(self.file.graphs):
            raise damaged(f"it runs subgraph {index} and has {len(self.file.graphs)}")
        return self.file.graphs[index]

    def call(
        self, graph: FileGraph, inputs: Sequence[Tensor], name: str, inline: bool
    ) -> list[Tensor]:
        self._budget -= len(graph.operators) + 1
        if self._depth == _DEEPEST_CALL or self._budget < 0:
            raise TenfoldValueError(
                "its subgraphs run each other too deeply or too often; export a flatter model"
            )
        self._depth += 1
        try:
            with nullcontext() if inline else self.variables.frozen():
                return Scope(self).run(graph, inputs, name)
        finally:
            self._depth -= 1


class Scope:
    """One conversion of one graph."""

    def __init__(self, context: FileContext) -> None:
        self._context = context
        self._values: dict[FileTensor, Tensor] = {}

    def __getitem__(self, declared: FileTensor) -> Tensor:
        if declared in self._values:
            return self._values[declared]
        if declared.is_variable:
            return self._context.variables.read(declared, declared)
        return self._context.constants[declared]

    def get(self, declared: FileTensor | None) -> Tensor | None:
        """The value of an input of the graph, or of a result so far."""
        return declared and self._values.get(declared)

    def define(self, declared: FileTensor, tensor: Tensor) -> None:
        if declared in self._values or declared.data.size:
            raise damaged(f"tensor {declared.label!r} gets its value in two ways")
        self._values[declared] = tensor

    def convert(self, operator: FileOperator, names: Sequence[str]) -> list[Tensor]:
        """A tensor for each output. `names` has a name for each, or for the operator without."""
        converter = find_converter(operator)
        dtypes = list(map(value_dtype, operator.outputs))
        operands = [
            each and Operand(each, self[each], n, self._context.known)
            for n, each in enumerate(operator.inputs)
        ]
        layer = Layer(names, operator, operands, self._context)
        converted = converter(layer)
        layer.refuse_unread()
        results = [converted] if isinstance(converted, Tensor) else list(converted)
        if len(results) != len(operator.outputs):
            raise damaged(f"it gives {len(results)} outputs, and has {len(operator.outputs)}")
        for tensor, declared, dtype in zip(results, operator.outputs, dtypes, strict=True):
            checks.checked_size(extents(tensor), declared.label)
            if tensor.dtype != dtype:
                raise damaged(f"it gives {tensor.dtype}, and its output is declared {dtype}")
        for message, condition in layer.conditions.items():
            results = _guarded(results, condition, message, layer.name)
        return list(map(self._simplified, results))

    def _simplified(self, result: Tensor) -> Tensor:
        """An empty tensor is a constant, whatever it comes from. Arithmetic on sizes is folded."""
        shape = extents(result)
        if 0 in shape and all(isinstance(size, int) for size in shape):
            return constant(np.empty(shape, result.dtype), result.name)
        return self._context.known.sizes.folded(result)

    def run(self, graph: FileGraph, inputs: Sequence[Tensor], prefix: str) -> list[Tensor]:
        """The outputs of a subgraph. The names of its tensors start with `prefix`."""
        given, wanted = [each.dtype for each in inputs], list(map(value_dtype, graph.inputs))
        if given != wanted:
            raise damaged(f"a subgraph takes {wanted[:16]}, and is given {given[:16]}")
        for declared, tensor in zip(graph.inputs, inputs, strict=True):
            self.define(declared, tensor)
        for operator in needed_operators(self._context.file, graph, graph.outputs):
            names = [f"{prefix}.{each.index}" for each in operator.outputs] or [prefix]
            with checks.refusing(f"{operator.kind} in its subgraph"):
                results = self.convert(operator, names)
                for declared, tensor in zip(operator.outputs, results, strict=True):
                    self.define(declared, tensor)
        return [self[each] for each in graph.outputs]


def _guarded(results: list[Tensor], condition: Tensor, message: str, name: str) -> list[Tensor]:
    holds = reductions.all(condition, name=f"{name}.holds")
    return list(branch(holds, lambda: results, lambda: Failure(message), name))
