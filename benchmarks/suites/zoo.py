"""The zoo's models, untuned, each against its own runtime with the default settings.

LiteRT is timed on `invoke` alone, and tenfold on a whole call. The suite is empty without
TENFOLD_REFERENCE_DATA, and runs only when it is named.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Array, Benchmark, Setting, Side, speed_at_least
from benchmarks.zoo_files import ZooModel, zoo_models
from tenfold.programs.references.runtimes import reference
from tenfold.programs.references.tflite import cut_file

_Peer = tuple[str, Callable[[], Any]]


def _litert(file: ZooModel, model: Any, inputs: Sequence[Array], threads: int) -> _Peer:
    from ai_edge_litert import schema_py_generated
    from ai_edge_litert.interpreter import Interpreter

    data = file.path().read_bytes()
    if (outputs := file.cut(model)) is not None:
        data = cut_file(data, schema_py_generated, outputs, ()).data
    interpreter = Interpreter(model_content=data, num_threads=threads)
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    return "LiteRT", interpreter.invoke


def _onnxruntime(file: ZooModel, model: Any, inputs: Sequence[Array], threads: int) -> _Peer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(file.path(), options)
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return "onnxruntime", partial(session.run, None, feed)


def _qonnx(file: ZooModel, model: Any, inputs: Sequence[Array], threads: int) -> _Peer:
    from tenfold.programs.references.qonnx import open_qonnx

    return "QONNX executor", partial(open_qonnx(file.path(), None), inputs, {})


def sides(file: ZooModel, model: Any, compiled: Any, threads: int) -> list[Side]:
    """Ours is checked against the reference, as loosely as the least exact model needs.
    `make zoo` holds each to its own bound."""
    (inputs,) = file.samples(model.inputs, 1)

    def check() -> None:
        results = compiled.stream()(*inputs)
        with reference(model.match, file.path(), file.cut(model)) as theirs:
            expected, _ = theirs(inputs, {})
        results = results if isinstance(results, tuple) else (results,)
        for ours, (wanted, *_) in zip(results, expected, strict=True):
            slack = 0.06 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
            np.testing.assert_allclose(ours, wanted, rtol=0, atol=slack)

    peer = _litert if file.is_tflite else _qonnx if model.match == "qonnx" else _onnxruntime
    ours = Side("tenfold", partial(compiled, *inputs), check)
    return [ours, Side(*peer(file, model, inputs, threads))]


def _prepare(file: ZooModel, setting: Setting) -> list[Side]:
    model = file.load()
    return sides(file, model, model.compile(setting.target), setting.threads)


BENCHMARKS = [
    Benchmark(name, speed_at_least(0.7), partial(_prepare, file), slow=True)
    for name, file in zoo_models().items()
]
