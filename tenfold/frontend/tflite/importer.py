"""Walks a .tflite file's operators, and builds the model."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from tenfold.errors import TenfoldValueError
from tenfold.files import StrPath
from tenfold.frontend.models import checks
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite import elementwise, movement, pooling, products, tables
from tenfold.frontend.tflite.file import (
    FileOperator,
    FileTensor,
    ModelFile,
    checked_dtype,
    damaged,
    parse,
)
from tenfold.frontend.tflite.layer import Layer, Operand, declared_quantization
from tenfold.frontend.tflite.sizes import Sizes
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, constant

PROFILES = ("litert", "tflm")


class Converter(NamedTuple):
    convert: Callable[[Layer], Tensor]
    takes_floats: bool = False
    reads: int | None = None
    """How many of its inputs it needs, if not all. The others are worked out while compiling."""


CONVERTERS = {
    "ADD": Converter(partial(elementwise.binary, qnn.add)),
    "AVERAGE_POOL_2D": Converter(pooling.average_pool_2d),
    "CONCATENATION": Converter(movement.concatenation, takes_floats=True),
    "CONV_2D": Converter(products.conv_2d),
    "DEPTHWISE_CONV_2D": Converter(products.depthwise_conv_2d),
    "DEQUANTIZE": Converter(elementwise.dequantize),
    "EXPAND_DIMS": Converter(movement.expand_dims, takes_floats=True),
    "FULLY_CONNECTED": Converter(products.fully_connected),
    "LOGISTIC": Converter(tables.logistic),
    "MAX_POOL_2D": Converter(pooling.max_pool_2d),
    "MEAN": Converter(pooling.mean),
    "MUL": Converter(partial(elementwise.binary, qnn.mul)),
    "PAD": Converter(movement.pad, takes_floats=True),
    "PADV2": Converter(movement.pad, takes_floats=True),
    "QUANTIZE": Converter(elementwise.quantize, takes_floats=True),
    "RELU": Converter(elementwise.relu),
    "RELU6": Converter(elementwise.relu),
    "RELU_N1_TO_1": Converter(elementwise.relu),
    "RESHAPE": Converter(movement.reshape, takes_floats=True, reads=1),
    "RESIZE_BILINEAR": Converter(partial(movement.resize, "linear"), takes_floats=True),
    "RESIZE_NEAREST_NEIGHBOR": Converter(partial(movement.resize, "nearest"), takes_floats=True),
    "SOFTMAX": Converter(elementwise.softmax),
    "SQUEEZE": Converter(movement.squeeze, takes_floats=True),
    "SUB": Converter(partial(elementwise.binary, qnn.subtract)),
    "TANH": Converter(tables.tanh),
    "TRANSPOSE": Converter(movement.transpose, takes_floats=True),
}


def read_tflite(path: StrPath, *, match: str = "litert", batch: int | None = None) -> ModuleOp:
    """The model in a .tflite file, which gives the bits of the runtime that `match` names.

    `batch` is the size of the first axis of those inputs that leave it open.
    """
    if match not in PROFILES:
        raise TenfoldValueError(
            f"match must be 'litert' or 'tflm' for a .tflite file, not {match!r}"
        )
    batch = checks.checked_batch(batch)
    data = checks.read_model_file(path)
    with checks.refusing(f"cannot load '{os.fspath(path)}'"):
        return _Importer(parse(data), match, batch).module()


class _Importer:
    def __init__(self, file: ModelFile, match: str, batch: int | None) -> None:
        self._file, self._match, self._batch = file, match, batch
        self._builder = ModelBuilder(match)
        self._ports: dict[FileTensor, Port] = {}
        self._constants: dict[object, Tensor] = {}
        self._sizes = Sizes(file, self._ports)
        self._rebatched = False
        """Whether the batch is not the file's placeholder, so that declared shapes are stale."""

    def module(self) -> ModuleOp:
        if not self._file.outputs:
            raise damaged("it has no output")
        operators = _needed(self._file)
        _check_operators(operators)
        for tensor in self._file.inputs:
            self._add_input(tensor)
        checks.check_batch_applies(self._batch, (extents(p.tensor) for p in self._ports.values()))
        for operator in operators:
            name = self._name(operator.outputs[0])
            with checks.refusing(f"layer {name!r} ({operator.kind})"):
                self._add_layer(name, operator)
        return self._builder.finish([self._output(tensor) for tensor in self._file.outputs])

    def _name(self, tensor: FileTensor) -> str:
        return self._builder.unique_name(tensor.name, f"tensor_{tensor.index}")

    def _define(self, declared: FileTensor, port: Port) -> None:
        if self._ports.setdefault(declared, port) is not port or declared.data.size:
            raise damaged(f"tensor {declared.label!r} gets its value in two ways")

    def _add_input(self, declared: FileTensor) -> None:
        if others := [axis for axis in declared.open_axes if axis]:
            raise checks.open_axes_error(declared.label, others)
        sizes = [(self._batch or 1) if size is None else size for size in declared.sizes]
        shape = checks.checked_shape(sizes, declared.label)
        self._rebatched |= sizes != declared.shape.tolist()
        name, dtype = self._name(declared), checked_dtype(declared)
        quantization = declared_quantization(declared)
        tensor = self._builder.input(name, shape, dtype, quantization)
        self._define(declared, Port(name, tensor, quantization))

    def _add_layer(self, name: str, operator: FileOperator) -> None:
        if len(operator.outputs) != 1:
            raise damaged(f"it has {len(operator.outputs)} outputs")
        declared = operator.outputs[0]
        dtype = checked_dtype(declared)
        reads = enumerate(_reads(operator))
        operands = [each and Operand(each, self._value(each), n) for n, each in reads]
        layer = Layer(name, operator, operands, self._match, self._sizes)
        tensor = CONVERTERS[operator.kind].convert(layer)
        layer.refuse_unread()
        shape = checks.checked_shape(extents(tensor), declared.label)
        if tensor.dtype != dtype:
            raise damaged(f"it gives {tensor.dtype}, and its output is declared {dtype}")
        if declared.shape.size and not self._rebatched and not _fits(shape, declared.sizes):
            raise damaged(
                f"it gives the shape {list(shape)}, and {declared.shape[:16].tolist()} is declared"
            )
        quantization = declared_quantization(declared)
        tensor = self._builder.layer(tensor, name, operator.kind, declared.index, quantization)
        self._define(declared, Port(name, tensor, quantization))

    def _value(self, declared: FileTensor) -> Tensor:
        if declared in self._ports:
            return self._ports[declared].tensor
        dtype = checked_dtype(declared)
        is_empty_list = declared.shape.tolist() in ([0], [0, 2])  # Of axes, or of borders.
        shape = (0,) if is_empty_list else checks.checked_shape(declared.shape, declared.label)
        if not declared.data.size and not is_empty_list:
            raise damaged(f"tensor {declared.label!r} has no data, and nothing before computes it")
        key = (declared.data.ctypes.data, declared.data.size, dtype, shape)
        if key not in self._constants:  # Tensors with equal contents share a buffer.
            self._constants[key] = constant(declared.array(shape), f"constant_{declared.index}")
        return self._constants[key]

    def _output(self, declared: FileTensor) -> Port:
        if declared in self._ports:
            return self._ports[declared]
        return Port(self._name(declared), self._value(declared), declared_quantization(declared))


def _fits(shape: Sequence[int], sizes: Sequence[int | None]) -> bool:
    pairs = zip(shape, sizes, strict=False)
    return len(shape) == len(sizes) and all(size in (None, found) for found, size in pairs)


def _reads(operator: FileOperator) -> Sequence[FileTensor | None]:
    converter = CONVERTERS.get(operator.kind)
    return operator.inputs[: converter.reads if converter else None]


def _needed(file: ModelFile) -> list[FileOperator]:
    """The operators that the outputs depend on, in the file's order."""
    wanted: set[FileTensor | None] = set(file.outputs)
    needed: list[FileOperator] = []
    for operator in reversed(file.operators):
        if wanted.intersection(operator.outputs):
            needed.append(operator)
            wanted.update(_reads(operator))
    return needed[::-1]


def _check_operators(operators: Sequence[FileOperator]) -> None:
    def uses(chosen: Sequence[FileOperator]) -> list[tuple[str, str]]:
        return [(each.kind, each.outputs[0].label) for each in chosen]

    floats = [each for each in operators if _computes_in_floats(each)]
    unsupported = uses([each for each in operators if each.kind not in CONVERTERS])
    if floats:
        constants = [t for each in floats for t in each.inputs[1:2] if t and t.data.size]
        hybrid = any(tensor.dtype in ("int4", "int8", "uint8") for tensor in constants)
        advice = (
            "Convert it with full integer quantisation: give the converter a "
            "representative_dataset, and TFLITE_BUILTINS_INT8"
        )
        raise checks.float_model_error(uses(floats), unsupported, hybrid, advice)
    checks.refuse_unsupported(unsupported, CONVERTERS)


def _computes_in_floats(operator: FileOperator) -> bool:
    if operator.kind not in CONVERTERS or CONVERTERS[operator.kind].takes_floats:
        return False
    return any(tensor and "float" in tensor.dtype for tensor in operator.inputs[:1])
