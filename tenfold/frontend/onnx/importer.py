"""Walks a .onnx file's nodes, and translates each to `nn` and `qnn` ops."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from tenfold.dialects.model_attributes import Quantization
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.files import StrPath
from tenfold.frontend.models import checks
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.frontend.models.fields import Fields, refuse_unread
from tenfold.frontend.onnx.call import Call, input_fields
from tenfold.frontend.onnx.converters import CONVERTERS, ON_CONSTANTS
from tenfold.frontend.onnx.file import QONNX, Input, ModelFile, Node, attribute_defaults, parse
from tenfold.frontend.onnx.known import KnownTensors
from tenfold.frontend.onnx.layers import LayerMarker
from tenfold.frontend.onnx.operator_check import check_operators
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, constant


def read_onnx(path: StrPath, *, batch: int | None = None) -> ModuleOp:
    """The model in a .onnx file (QDQ, QOperator or QONNX), op for op in the file's own layout.

    `batch` is the size of the first axis of those inputs that leave it open.
    """
    batch = checks.checked_batch(batch)
    data = checks.read_model_file(path)
    with checks.refusing(f"cannot load '{os.fspath(path)}'"), np.errstate(all="ignore"):
        file = parse(data, Path(path).parent)
        check_operators(file)
        return _Importer(file, batch).module()


class _Importer:
    def __init__(self, file: ModelFile, batch: int | None) -> None:
        self._file, self._batch, self._known = file, batch, KnownTensors()
        self._builder = ModelBuilder(QONNX if file.is_qonnx else "onnxruntime")
        self._layers = LayerMarker(file, self._builder, self._known)
        self._tensors: dict[str, Tensor] = {}

    def module(self) -> ModuleOp:
        for declared in self._file.inputs:
            self._add_input(declared)
        checks.check_batch_applies(self._batch, map(extents, self._tensors.values()))
        for node in self._file.nodes:
            with checks.refusing(node.subject):
                self._add_node(node)
        return self._builder.finish([self._output(name) for name in self._file.outputs])

    def _add_input(self, declared: Input) -> None:
        if others := [axis for axis, size in enumerate(declared.shape) if axis and not size]:
            raise checks.open_axes_error(declared.name, others)
        sizes = [size or self._batch or 1 for size in declared.shape]
        shape = checks.checked_shape(sizes, declared.name)
        name = self._builder.unique_name(declared.name, "input")
        quantization = self._input_quantization(declared)
        levels = self._file.levels(declared.name) if declared.dtype == "float32" else None
        tensor = self._builder.input(name, shape, declared.dtype, quantization, levels)
        self._layers.add_input(declared.name, Port(name, tensor, quantization, levels))
        self._tensors[declared.name] = tensor

    def _input_quantization(self, declared: Input) -> Quantization | None:
        """The scale and zero point of the first operator that dequantises the input."""
        for node in self._file.nodes if declared.dtype in BYTES else ():
            names = node.inputs[1:3]
            dequantises = node.operator.startswith(("DequantizeLinear", "QLinear", "QGemm"))
            constants = names and all(name in self._file.initializers for name in names)
            if dequantises and constants and node.inputs[0] == declared.name:
                scale, *zero = (self._file.array(self._file.initializers[name]) for name in names)
                if scale.size == 1 and all(z.size == 1 and z.dtype.name in BYTES for z in zero):
                    return Quantization(
                        float(np.float32(scale.item())), sum(z.item() for z in zero)
                    )
        return None

    def _tensor(self, name: str) -> Tensor:
        if name not in self._tensors:
            if name not in self._file.initializers:
                raise TenfoldValueError(
                    f"tensor {name!r} is an optional output that is not supported, such as a "
                    "pool's indices; export the model without it"
                )
            array = self._file.array(self._file.initializers[name])
            self._known.raise_budget(array.size)
            self._tensors[name] = constant(array, name if name.isprintable() else "constant")
        return self._tensors[name]

    def _add_node(self, node: Node) -> None:
        operands = [self._tensor(name) if name else None for name in node.inputs]
        names = [self._builder.unique_name(name, "tensor") for name in node.outputs]
        call = self._call(node, input_fields(operands), names[0])
        results = (CONVERTERS.get(node.kind) or ON_CONSTANTS[node.kind])(call)
        refuse_unread(call.attributes, call.inputs)
        results = [results] if isinstance(results, Tensor) else results
        given = {key: each for key, each in zip(node.inputs, operands, strict=True) if key}
        for source, name, tensor in zip(node.outputs, names, results, strict=False):
            if tensor not in self._known:
                checks.checked_shape(extents(tensor), name)
            self._tensors[source] = self._layers.add(node, given, source, name, tensor)

    def _call(self, node: Node, inputs: Fields, name: str) -> Call:
        defaults = attribute_defaults(node.operator, node.domain, self._file.opset)
        attributes = Fields("attribute {}", node.attributes, defaults)
        # Hints about memory, and the names that ONNX leaves to a tool's own notes.
        attributes.ignore("consumed_inputs", *(n for n in node.attributes if n.startswith("__")))
        return Call(node, inputs, attributes, name, self._file, self._known, self._builder)

    def _output(self, source: str) -> Port:
        if source in self._layers.ports:
            return self._layers.ports[source]
        tensor, name = self._tensor(source), self._builder.unique_name(source, "output")
        checks.checked_shape(extents(tensor), name)
        return Port(name, constant(self._known[tensor], name))
