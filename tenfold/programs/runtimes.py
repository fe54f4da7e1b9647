"""Runs a model file in the runtime that defines its results.

That happens in a process of its own, since a runtime may abort on a file that it dislikes.
"""

from __future__ import annotations

import pickle
import textwrap
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tenfold.driver.child_process import ChildProcess, connect_to_parent
from tenfold.errors import TenfoldError
from tenfold.programs.onnx_reference import TOLERANCE, LayerByLayer

Source = int | str
Answers = tuple[Any, ...]
"""The runtime's array for a tensor, then any other that is right too."""
Results = tuple[list[Answers], dict[Source, Answers]]
"""For the model's outputs, and for its layers."""
Run = Callable[[Sequence[Any], Mapping[Any, Any]], Results]
"""It takes the inputs, and tenfold's result for each layer that is to be shown."""


def _litert(path: Path, shapes: Sequence[tuple[int, ...]]) -> Run:
    litert = import_module("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(
        model_content=path.read_bytes(),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    ports = interpreter.get_input_details()
    for port, shape in zip(ports, shapes, strict=True):
        if tuple(port["shape"]) != shape:
            interpreter.resize_tensor_input(port["index"], shape)
    interpreter.allocate_tensors()

    def run(inputs: Sequence[Any], layers: Mapping[Any, Any]) -> Results:
        for port, array in zip(ports, inputs, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        outputs = [(interpreter.get_tensor(o["index"]),) for o in interpreter.get_output_details()]
        return outputs, {source: (interpreter.get_tensor(source),) for source in layers}

    return run


def _tflm(path: Path, shapes: Sequence[tuple[int, ...]]) -> Run:
    micro = import_module("tflite_micro.python.tflite_micro.runtime")
    data = path.read_bytes()
    interpreter = micro.Interpreter.from_bytes(
        data, arena_size=256 << 20, intrepreter_config=micro.InterpreterConfig.kPreserveAllTensors
    )
    count = import_module("tflite").Model.GetRootAs(data).Subgraphs(0).OutputsLength()
    for position, shape in enumerate(shapes):
        if tuple(interpreter.get_input_details(position)["shape"]) != shape:
            size = interpreter.get_input_details(position)["shape"][0]
            raise ValueError(f"it runs only the file's own batch size; give --batch {size}")

    def run(inputs: Sequence[Any], layers: Mapping[Any, Any]) -> Results:
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        inner = {source: (interpreter.GetTensor(source, 0)["tensor_data"],) for source in layers}
        return [(interpreter.get_output(position),) for position in range(count)], inner

    return run


def exact_kernel_switch(model: Any) -> str:
    """The session option that keeps onnxruntime from multiplying uint8 by int8 in an ONNX model.

    Without VNNI, that product saturates in 16 bits. One option makes the weights unsigned, and the
    other leaves int8 activations signed. With both, it finds no kernel for int8 activations.
    """
    onnx = import_module("onnx")
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info)}
    types |= {tensor.data_type for tensor in graph.initializer}
    is_unsigned = onnx.TensorProto.UINT8 in types
    return "session.x64quantprecision" if is_unsigned else "session.qdqisint8allowed"


def _onnxruntime(path: Path, shapes: Sequence[tuple[int, ...]]) -> Run:
    model = import_module("onnx").load(path)
    import_module("onnxruntime")
    cut: LayerByLayer | None = None

    def run(inputs: Sequence[Any], layers: Mapping[Any, Any]) -> Results:
        nonlocal cut
        cut = cut or LayerByLayer(model, layers, exact_kernel_switch(model))
        answers = cut.run(inputs, layers)
        return [answers[name] for name in cut.outputs], {name: answers[name] for name in layers}

    return run


def _qonnx(path: Path, shapes: Sequence[tuple[int, ...]]) -> Run:
    wrapper = import_module("qonnx.core.modelwrapper").ModelWrapper(str(path))
    model = import_module("qonnx.util.cleanup").cleanup_model(wrapper)
    execute = import_module("qonnx.core.onnx_exec").execute_onnx

    def run(inputs: Sequence[Any], layers: Mapping[Any, Any]) -> Results:
        results = execute(
            model, {p.name: x for p, x in zip(model.graph.input, inputs, strict=True)}
        )
        return [(results[output.name],) for output in model.graph.output], {}

    return run


class Runtime(NamedTuple):
    title: str
    module: str
    package: str
    open: Callable[[Path, Sequence[tuple[int, ...]]], Run]
    tolerance: float = 0
    """For floats, as a share of a tensor's largest. It is 0 where the format fixes every bit."""
    shows_layers: bool = True


RUNTIMES = {
    "litert": Runtime("LiteRT's reference kernels", "ai_edge_litert", "ai-edge-litert", _litert),
    "tflm": Runtime("TensorFlow Lite Micro", "tflite_micro", "tflite-micro", _tflm),
    "onnxruntime": Runtime(
        "onnxruntime's exact kernels", "onnxruntime", "onnxruntime", _onnxruntime, TOLERANCE
    ),
    "qonnx": Runtime("the QONNX executor", "qonnx", "qonnx", _qonnx, TOLERANCE, False),
}
"""By `Model.match`."""


@contextmanager
def reference(match: str, path: Path, shapes: Sequence[tuple[int, ...]]) -> Generator[Run]:
    """Starts the runtime on a file, and yields a function that runs one sample through it."""
    runtime = RUNTIMES[match]
    if find_spec(runtime.module) is None:
        raise TenfoldError(
            f"this model is checked against {runtime.title}; "
            f"install that with: pip install {runtime.package}"
        )
    with closing(ChildProcess(f"from {__name__} import serve; serve()")) as process:

        def ask(*request: object) -> Any:
            try:
                reply = process.ask(pickle.dumps(request))
            except ChildProcessError as error:
                reply = str(error)
            if isinstance(reply, ImportError):
                raise TenfoldError(f"cannot import {runtime.package} ({reply}); install it again")
            if isinstance(reply, str):
                raise TenfoldError(
                    f"the reference runtime ({runtime.title}) refuses '{path}', so there is "
                    f"nothing to compare with; tenfold itself can run it. The cause: {reply}"
                )
            return reply

        ask(match, path, shapes)
        yield ask


def serve() -> None:
    """Opens a runtime at the first request, and runs each later one. An error is sent as text."""
    pipe, run = connect_to_parent(), None
    while True:
        request, reply = pipe.recv(), None
        try:
            if run is None:
                run = RUNTIMES[request[0]].open(*request[1:])
            else:
                reply = run(*request)
        except ImportError as error:
            reply = ImportError(str(error))
        except Exception as error:
            reply = textwrap.shorten(str(error), 200, placeholder=" ...") or type(error).__name__
        pipe.send(reply)
