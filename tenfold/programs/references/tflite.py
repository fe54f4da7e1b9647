"""Runs a .tflite file in LiteRT or TensorFlow Lite Micro, rewritten to show its layers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tenfold.programs.references.answers import TOLERANCE, Answers, Array, Results, Run, margin

Invoke = Callable[[Sequence[Array]], list[Array]]

_HYBRID_RECURRENCE = 0.02
"""The tolerance for a layer that quantises its own floats again at each step in time."""
_TFLM_ARENA = 256 << 20


def open_litert(path: Path, outputs: Sequence[Any] | None) -> Run:
    return _open(path, outputs, import_module("ai_edge_litert.schema_py_generated"), _litert)


def open_tflm(path: Path, outputs: Sequence[Any] | None) -> Run:
    schema = import_module("tflite_micro.tensorflow.lite.micro.python.schema_py_generated")
    return _open(path, outputs, schema, _tflm)


def _litert(data: bytes, _: int) -> Invoke:
    litert = import_module("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(
        model_content=data, experimental_op_resolver_type=litert.OpResolverType[_kernels(data)]
    )
    ports = [port["index"] for port in interpreter.get_input_details()]
    dtypes = [port["dtype"] for port in interpreter.get_input_details()]
    shapes: list[tuple[int, ...]] | None = None

    def invoke(inputs: Sequence[Array]) -> list[Array]:
        nonlocal shapes
        if shapes != (given := [array.shape for array in inputs]):
            for port, shape in zip(ports, shapes := given, strict=True):
                interpreter.resize_tensor_input(port, shape)
            interpreter.allocate_tensors()
        for port, dtype, array in zip(ports, dtypes, inputs, strict=True):
            interpreter.set_tensor(port, array.view(dtype) if dtype is np.complex64 else array)
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]

    return invoke


def _kernels(data: bytes) -> str:
    """The reference kernels, unless the file has what they lack."""
    if b"Convolution2DTransposeBias" in data:  # Only XNNPACK, on the default path, has it.
        return "AUTO"
    schema = import_module("ai_edge_litert.schema_py_generated")
    graph = schema.Model.GetRootAs(data).Subgraphs(0)
    grids = (graph.Tensors(index).Quantization() for index in range(graph.TensorsLength()))
    in_blocks = schema.QuantizationDetails.BlockwiseQuantization
    has_blocks = any(each and each.DetailsType() == in_blocks for each in grids)
    return "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if has_blocks else "BUILTIN_REF"


def _tflm(data: bytes, outputs: int) -> Invoke:
    micro = import_module("tflite_micro.python.tflite_micro.runtime")
    interpreter = micro.Interpreter.from_bytes(data, arena_size=_TFLM_ARENA)

    def invoke(inputs: Sequence[Array]) -> list[Array]:
        for position, array in enumerate(inputs):
            shape = interpreter.get_input_details(position)["shape"].tolist()
            if np.prod(shape) != array.size:
                way = f"--batch {shape[0]}" if shape[1:] == list(array.shape[1:]) else "no --shape"
                raise ValueError(f"it runs only the file's own shape, {shape}; give {way}")
            interpreter.set_input(array.reshape(shape), position)
        interpreter.invoke()
        return list(map(interpreter.get_output, range(outputs)))

    return invoke


class CutFile(NamedTuple):
    data: bytes
    outputs: list[int]
    """The tensors that it returns, in order."""
    fed: list[int]
    """The tensors whose readers now read further inputs, in the order of those."""
    loose: set[int]
    """The results of the operators that have both bytes and a state of floats, loops included."""


def cut_file(data: bytes, schema: Any, outputs: Sequence[int], layers: Collection[int]) -> CutFile:
    """Makes each layer an output of the file, and a new input for those that read it."""
    model = schema.ModelT.InitFromObj(schema.Model.GetRootAs(data))
    graph = model.subgraphs[0]
    graph.outputs = list(dict.fromkeys([*outputs, *layers]))
    graph.operators = _needed(graph.operators or [], graph.outputs)
    read = {index for operator in graph.operators for index in _listed(operator.inputs)}
    fed = [index for index in layers if index in read]
    twins = {index: len(graph.tensors) + n for n, index in enumerate(fed)}
    graph.tensors += [copy.copy(graph.tensors[index]) for index in fed]
    graph.inputs = [*_listed(graph.inputs), *twins.values()]
    for operator in graph.operators:
        operator.inputs = [twins.get(index, index) for index in _listed(operator.inputs)]
    _drop_unused_codes(model)
    for buffer in model.buffers:  # Data beyond the flatbuffer would lose its place.
        if buffer.offset > 1:
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    model.signatureDefs = model.metadata = None  # The latter may hold a plan of the memory.
    builder = import_module("flatbuffers").Builder(len(data))
    builder.Finish(model.Pack(builder), b"TFL3")
    loose = _hybrid_recurrences(model, schema.TensorType)
    return CutFile(bytes(builder.Output()), graph.outputs, fed, loose)


def _open(
    path: Path, cut: Sequence[int | str] | None, schema: Any, start: Callable[[bytes, int], Invoke]
) -> Run:
    data = path.read_bytes()
    graph = schema.Model.GetRootAs(data).Subgraphs(0)
    own, outputs = _listed(graph.OutputsAsNumpy()), [_index(graph, each) for each in cut or ()]

    @cache
    def prepare(layers: tuple[int, ...]) -> tuple[CutFile, Invoke]:
        file = CutFile(data, own, [], set())
        file = cut_file(data, schema, outputs or own, layers) if outputs or layers else file
        return file, start(file.data, len(file.outputs))

    def run(inputs: Sequence[Array], layers: Mapping[int, Array]) -> Results:
        file, invoke = prepare(tuple(layers))
        results = invoke([*inputs, *(layers[index] for index in file.fed)])
        answers: dict[int, Answers] = {n: (x,) for n, x in zip(file.outputs, results, strict=True)}
        for index in file.loose.intersection(layers):
            slack = margin(theirs := answers[index][0], _HYBRID_RECURRENCE)
            if theirs.shape == layers[index].shape:
                answers[index] += (layers[index].clip(theirs - slack, theirs + slack),)
        for index, ours in layers.items():
            if answers[index][0].dtype == np.complex64:
                answers[index] = _as_words(answers[index][0], ours)
        return [answers[index] for index in outputs or own], {n: answers[n] for n in layers}

    return run


def _as_words(theirs: Array, ours: Array) -> Answers:
    """Complex numbers as the uint64 that hold them in tenfold: the runtime's, and the nearest to
    ours that are within the tolerance."""
    if theirs.shape != ours.shape:
        return (theirs.view(np.uint64),)
    parts, own = (each.ravel().view(np.float32) for each in (theirs, ours))
    is_near = np.isclose(own, parts, 0, margin(parts, TOLERANCE), equal_nan=True)
    return theirs.view(np.uint64), np.where(is_near, own, parts).view(np.uint64)


def _index(graph: Any, tensor: int | str) -> int:
    """An input, or a result that is known while compiling, is no layer and comes by its name."""
    if isinstance(tensor, int):
        return tensor
    names = [graph.Tensors(index).Name() for index in range(graph.TensorsLength())]
    if tensor.encode() in names:
        return names.index(tensor.encode())
    return [f"tensor_{index}" for index in range(len(names))].index(tensor)


def _drop_unused_codes(model: Any) -> None:
    """A runtime refuses a file that so much as lists an operator that it lacks."""
    operators = [each for graph in model.subgraphs for each in graph.operators or ()]
    used = list(dict.fromkeys(operator.opcodeIndex for operator in operators))
    model.operatorCodes = [model.operatorCodes[index] for index in used]
    for operator in operators:
        operator.opcodeIndex = used.index(operator.opcodeIndex)


def _hybrid_recurrences(model: Any, types: Any) -> set[int]:
    graph, found = model.subgraphs[0], set[int]()
    for operator in graph.operators:
        tensors = [graph.tensors[n] for n in _listed(operator.inputs) if n >= 0]
        has_state = any(each.isVariable and each.type == types.FLOAT32 for each in tensors)
        if (body := getattr(operator.builtinOptions, "bodySubgraphIndex", None)) is not None:
            tensors, has_state = model.subgraphs[body].tensors, True
        if has_state and any(each.type in (types.INT8, types.UINT8) for each in tensors):
            results = _listed(operator.outputs)
            found.update(n for n in results if graph.tensors[n].type == types.FLOAT32)
    return found


def _listed(indices: Any) -> list[int]:
    return [] if indices is None else list(map(int, indices))


def _needed(operators: Sequence[Any], outputs: Collection[int]) -> list[Any]:
    """Those that the outputs depend on, and those that only act, as ASSIGN_VARIABLE does."""
    wanted, needed = set(outputs), list[Any]()
    for operator in reversed(operators):
        if not (results := _listed(operator.outputs)) or wanted.intersection(results):
            needed.append(operator)
            wanted.update(_listed(operator.inputs))
    return needed[::-1]
