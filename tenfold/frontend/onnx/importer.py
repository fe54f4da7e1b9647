"""Walks a .onnx file's nodes, and builds the model."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, i64

from tenfold.analysis.layers import marked_layers, model_function
from tenfold.dialects.model_attributes import FILE_ORDER, FILE_SHAPE, Quantization
from tenfold.errors import TenfoldValueError
from tenfold.files import StrPath
from tenfold.frontend.models import checks
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.models.fields import refuse_unread
from tenfold.frontend.onnx.call import Budget, Call
from tenfold.frontend.onnx.converters import CONVERTERS, FOLDERS
from tenfold.frontend.onnx.factors import declared_range
from tenfold.frontend.onnx.file import QONNX, Input, ModelFile, Node, parse
from tenfold.frontend.onnx.spans import mark_spans
from tenfold.frontend.onnx.survey import check_operators, shared_tensors
from tenfold.frontend.onnx.values import Activation, Constant, Value
from tenfold.frontend.onnx.view import View
from tenfold.language.te import Tensor, constant


def read_onnx(path: StrPath, *, batch: int | None = None) -> ModuleOp:
    """The model in a .onnx file: QDQ, QOperator or QONNX.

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
        self._file, self._batch, self._budget = file, batch, Budget()
        self._is_qonnx = bool(file.datatypes) or any(n.domain == QONNX for n in file.nodes)
        self._builder = ModelBuilder(QONNX if self._is_qonnx else "onnxruntime")
        self._values: dict[str, Value] = {}
        self._ports: dict[str, Port] = {}
        self._outputs, self._shared = set(file.outputs), shared_tensors(file)
        self._known: set[Tensor] = set()
        """The inputs, and the tensors that end a layer."""
        self._views: dict[str, View] = {}
        """Of the layers that are not stored as the file has them."""

    def module(self) -> ModuleOp:
        for declared in self._file.inputs:
            self._add_input(declared)
        checks.check_batch_applies(self._batch, (value.shape for value in self._values.values()))
        for node in self._file.nodes:
            with checks.refusing(f"layer {node.label!r} ({node.operator})"):
                self._add_node(node)
        module = self._builder.finish([self._output(name) for name in self._file.outputs])
        for name, op in marked_layers(model_function(module)).items():
            if view := self._views.get(name):
                op.attributes[FILE_ORDER] = DenseArrayBase.from_list(i64, view.order)
                op.attributes[FILE_SHAPE] = DenseArrayBase.from_list(i64, view.shape)
        mark_spans(module, self._file, self._values)
        return module

    def _add_input(self, declared: Input) -> None:
        if others := [axis for axis, size in enumerate(declared.shape) if axis and not size]:
            raise checks.open_axes_error(declared.name, others)
        sizes = [size or self._batch or 1 for size in declared.shape]
        shape = checks.checked_shape(sizes, declared.name)
        name = self._builder.unique_name(declared.name, "input")
        quantization = self._input_quantization(declared)
        levels = self._input_levels(declared)
        tensor = self._builder.input(name, shape, declared.dtype, quantization, levels)
        self._known.add(tensor)
        self._ports[declared.name] = Port(name, tensor, quantization)
        value = Activation(View.of(tensor), quantization=quantization)
        self._values[declared.name] = self._annotated(declared.name, value)

    def _input_quantization(self, declared: Input) -> Quantization | None:
        """What the first operator to dequantise the input takes it for."""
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

    def _input_levels(self, declared: Input) -> tuple[int, int, int] | None:
        datatype = self._file.datatypes.get(declared.name, "")
        ends = declared_range(datatype) if declared.dtype == "float32" else None
        return ends and (*ends, 2 if datatype == "BIPOLAR" else 1)

    def _annotated(self, name: str, value: Activation) -> Activation:
        datatype = self._file.datatypes.get(name, "")
        if value.coding or value.dtype != "float32" or not declared_range(datatype):
            return value
        return replace(value.evaluated(), declared=datatype)

    def _value(self, name: str) -> Value:
        if name not in self._values:
            if name not in self._file.initializers:
                raise TenfoldValueError(
                    f"tensor {name!r} is an optional output that is not supported, such as a "
                    "pool's indices; export the model without it"
                )
            array = self._file.array(self._file.initializers[name])
            self._budget.earn(array.size)
            self._values[name] = Constant(array)
        return self._values[name]

    def _add_node(self, node: Node) -> None:
        operands = [self._value(name) if name else None for name in node.inputs]
        names = [self._builder.unique_name(name, "tensor") for name in node.outputs]
        convert = CONVERTERS.get(node.kind) or FOLDERS[node.kind]
        results = convert(call := Call.of(node, operands, names[0], self._file, self._budget))
        refuse_unread(call.attributes, call.inputs)
        given = {each.view.stored for each in operands if isinstance(each, Activation)}
        results = [results] if isinstance(results, Constant | Activation) else results
        for source, name, value in zip(node.outputs, names, results, strict=False):
            if isinstance(value, Activation):
                checks.checked_shape(value.shape, name)
                if value.view.stored not in given and not value.origin:
                    value = replace(value, origin=node.operator)
                if source in self._shared:
                    value = replace(value, fused=None, limits=None)
                value = self._annotated(source, self._layer(source, name, node, value))
            self._values[source] = value

    def _layer(self, source: str, name: str, node: Node, value: Activation) -> Activation:
        """Ends a layer at an output of the model, and wherever there are new integers to keep."""
        operator, view = value.origin or node.operator, value.view
        if source in self._outputs:
            tensor, quantization = value.evaluated(name).view.arranged(), value.quantization
            tensor = self._builder.layer(tensor, name, operator, source, quantization)
            self._ports[source] = Port(name, tensor, quantization)
        elif view.stored not in self._known and self._ends_layer(node, value):
            quantization = value.coding.quantization if value.coding else value.quantization
            quantization = None if value.steps else quantization
            tensor = self._builder.layer(view.stored, name, operator, source, quantization)
            value = value.moved(replace(view, stored=tensor))
            if not view.is_plain:
                self._views[name] = view
        else:
            return value
        self._known.add(tensor)
        return replace(value, origin="")

    def _ends_layer(self, node: Node, value: Activation) -> bool:
        if value.is_stored:
            return value.dtype != "float32"
        is_final = not value.steps or node.domain == QONNX
        return self._is_qonnx and is_final and value.coding is not None and not value.holds_sums

    def _output(self, source: str) -> Port:
        if source in self._ports:
            return self._ports[source]
        value, name = self._value(source), self._builder.unique_name(source, "output")
        assert isinstance(value, Constant)
        checks.checked_shape(value.shape, name)
        return Port(name, constant(value.array, name))
