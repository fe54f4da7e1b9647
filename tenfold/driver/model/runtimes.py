"""Runs a model file in the runtime that defines its results.

That happens in a process of its own, since a runtime may abort on a file that it dislikes. As a
script, this file is that process, and needs only NumPy and the runtime.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tenfold.errors import TenfoldError

Source = int | str
Results = tuple[list[Any], dict[Source, Any]]
"""The model's outputs, and those of the inner tensors that the runtime would show."""
Run = Callable[[Sequence[Any]], Results]


def _litert(path: Path, shapes: Sequence[tuple[int, ...]], sources: Sequence[Source]) -> Run:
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

    def run(inputs: Sequence[Any]) -> Results:
        for port, array in zip(ports, inputs, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        outputs = [interpreter.get_tensor(o["index"]) for o in interpreter.get_output_details()]
        return outputs, {source: interpreter.get_tensor(source) for source in sources}

    return run


def _tflm(path: Path, shapes: Sequence[tuple[int, ...]], sources: Sequence[Source]) -> Run:
    micro = import_module("tflite_micro.python.tflite_micro.runtime")
    data = path.read_bytes()
    interpreter = micro.Interpreter.from_bytes(
        data, arena_size=256 << 20, intrepreter_config=micro.InterpreterConfig.kPreserveAllTensors
    )
    count = import_module("tflite").Model.GetRootAs(data).Subgraphs(0).OutputsLength()
    for position, shape in enumerate(shapes):
        if tuple(interpreter.get_input_details(position)["shape"]) != shape:
            raise ValueError("it runs only the file's own batch size; leave out --batch")

    def run(inputs: Sequence[Any]) -> Results:
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        inner = {source: interpreter.GetTensor(source, 0)["tensor_data"] for source in sources}
        return [interpreter.get_output(position) for position in range(count)], inner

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


def _onnxruntime(path: Path, shapes: Sequence[tuple[int, ...]], sources: Sequence[Source]) -> Run:
    onnx, runtime = import_module("onnx"), import_module("onnxruntime")
    model = onnx.load(path)
    switch = exact_kernel_switch(model)

    def session() -> Any:
        options = runtime.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry(switch, "1")
        providers = ["CPUExecutionProvider"]
        return runtime.InferenceSession(model.SerializeToString(), options, providers=providers)

    whole, shown = session(), {output.name for output in model.graph.output}
    produced = {name for node in model.graph.node for name in node.output}
    names = [name for name in dict.fromkeys(sources) if name in produced]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in shown)
    opened = session()

    def run(inputs: Sequence[Any]) -> Results:
        feed = {port.name: array for port, array in zip(whole.get_inputs(), inputs, strict=True)}
        inner = opened.run(names, feed) if names else []
        return whole.run(None, feed), dict(zip(names, inner, strict=True))

    return run


def _qonnx(path: Path, shapes: Sequence[tuple[int, ...]], sources: Sequence[Source]) -> Run:
    wrapper = import_module("qonnx.core.modelwrapper").ModelWrapper(str(path))
    model = import_module("qonnx.util.cleanup").cleanup_model(wrapper)
    execute = import_module("qonnx.core.onnx_exec").execute_onnx

    def run(inputs: Sequence[Any]) -> Results:
        results = execute(
            model, {p.name: x for p, x in zip(model.graph.input, inputs, strict=True)}
        )
        return [results[output.name] for output in model.graph.output], {}

    return run


class Runtime(NamedTuple):
    title: str
    module: str
    package: str
    open: Callable[[Path, Sequence[tuple[int, ...]], Sequence[Source]], Run]
    tolerance: float = 0
    """For floats. It is not 0 only where the format leaves the order of a sum open."""


RUNTIMES = {
    "litert": Runtime("LiteRT's reference kernels", "ai_edge_litert", "ai-edge-litert", _litert),
    "tflm": Runtime("TensorFlow Lite Micro", "tflite_micro", "tflite-micro", _tflm),
    "onnxruntime": Runtime(
        "onnxruntime's exact kernels", "onnxruntime", "onnxruntime", _onnxruntime
    ),
    "qonnx": Runtime("the QONNX executor", "qonnx", "qonnx", _qonnx, 1e-4),
}
"""By `Model.match`."""


@contextmanager
def reference(
    match: str, path: Path, shapes: Sequence[tuple[int, ...]], sources: Sequence[Source]
) -> Generator[Run]:
    """A function that runs one sample through the file. `sources` are the tensors to show."""
    runtime = RUNTIMES[match]
    if find_spec(runtime.module) is None:
        raise TenfoldError(
            f"this model is checked against {runtime.title}; "
            f"install that with: pip install {runtime.package}"
        )
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=environment)
        requests, replies = child.stdin, child.stdout
        assert requests is not None
        assert replies is not None

        def ask(request: object) -> Any:
            try:
                pickle.dump(request, requests)
                requests.flush()
                reply = pickle.load(replies)
            except (EOFError, OSError, pickle.UnpicklingError):
                reply = f"it ended with status {child.wait()}"
                log.seek(0)
                reply += "".join(f": {line}" for line in _lines(log.read())[-1:])
            if isinstance(reply, ImportError):
                raise TenfoldError(f"cannot import {runtime.package} ({reply}); install it again")
            if isinstance(reply, str):
                raise TenfoldError(
                    f"the reference runtime ({runtime.title}) refuses '{path}', so there is "
                    f"nothing to compare with; tenfold itself can run it. The cause: {reply}"
                )
            return reply

        try:
            ask((match, path, shapes, sources))
            yield ask
        finally:
            child.kill()
            with suppress(OSError):
                requests.close()
            replies.close()
            child.wait()


def _lines(text: bytes) -> list[str]:
    return text.decode(errors="replace").strip().splitlines()


def _serve() -> None:
    """Answers each request with its result, or with the text of an error."""
    with open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # Runtimes print.
        run: Run | None = None
        while True:
            request, reply = pickle.load(sys.stdin.buffer), None
            try:
                if run is None:
                    run = RUNTIMES[request[0]].open(*request[1:])
                else:
                    reply = run(request)
            except ImportError as error:
                reply = ImportError(str(error))
            except Exception as error:
                reply = (
                    textwrap.shorten(str(error), 200, placeholder=" ...") or type(error).__name__
                )
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
