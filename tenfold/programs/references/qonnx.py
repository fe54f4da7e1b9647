"""Runs a QONNX file in the QONNX executor, node by node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.programs.references.answers import TOLERANCE, Answers, Array, Results, Run, margin


def open_qonnx(path: Path, outputs: Sequence[Any] | None) -> Run:
    return _Executor(path, outputs).run


class _Executor:
    def __init__(self, path: Path, outputs: Sequence[str] | None) -> None:
        self._model = import_module("qonnx.core.modelwrapper").ModelWrapper(str(path))
        self._outputs = outputs or [each.name for each in self._model.graph.output]
        for node in self._model.graph.node:  # Cleaning up renames the tensors.
            node.doc_string = "\n".join(node.output)
        self._model = import_module("qonnx.util.cleanup").cleanup_model(self._model)

    def run(self, inputs: Sequence[Array], layers: Mapping[str, Array]) -> Results:
        values = self._model.make_empty_exec_context()
        for port, array in zip(self._model.graph.input, inputs, strict=True):
            if (shape := values[port.name].shape) != array.shape:
                raise ValueError(f"it runs only the file's own shape, {list(shape)}")
            values[port.name] = array
        answers: dict[str, Answers] = {}
        for node in self._model.graph.node:
            self._execute(node, values)
            for name, source in zip(node.output, node.doc_string.split("\n"), strict=False):
                answers[source] = (values[name],)
                if source in layers and layers[source].shape == values[name].shape:
                    answers[source] += self._nearest(node, values, layers[source])
                    values[name] = layers[source]
        return [answers[name] for name in self._outputs], {name: answers[name] for name in layers}

    def _execute(self, node: Any, values: dict[str, Array]) -> Array:
        opset = self._model.get_opset_imports().get(node.domain, 1)
        import_module("qonnx.core.onnx_exec").execute_node(node, values, self._model.graph, opset)
        return values[node.output[0]]

    def _nearest(self, node: Any, values: Mapping[str, Array], ours: Array) -> Answers:
        """What a quantiser gives for the float within the tolerance that is best for `ours`."""
        if not any(part in node.op_type for part in ("Quant", "Trunc", "Threshold")):
            return ()
        slack = margin(real := values[node.input[0]], TOLERANCE)
        ends = [self._execute(node, {**values, node.input[0]: real + x}) for x in (-slack, slack)]
        return (ours.clip(np.minimum(*ends), np.maximum(*ends)),)
