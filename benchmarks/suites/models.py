"""Whole models, exact and untuned: .tflite against LiteRT with XNNPACK, ONNX against onnxruntime.

The goals are for one thread. The suite is empty without TENFOLD_REFERENCE_DATA, and runs only when
it is named, as it compiles for minutes. `models/compile-` picks the cold compiles.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import tenfold
from benchmarks import workloads
from benchmarks.contests import compiling
from benchmarks.harness import Benchmark, Setting, Side, speed_at_least, time_at_most
from benchmarks.model_files import MLPERF_TINY, MOBILENET_V2, ONNX, ModelFile, model_files
from benchmarks.suites.overhead import halide_compiling


def _acceptable_to_litert(data: bytes) -> bytes:
    """person_detect's biases claim to be quantised along axis 3, and LiteRT refuses that."""
    import tflite

    patched = bytearray(data)
    graph: Any = tflite.Model.GetRootAs(data).Subgraphs(0)
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        quantization = tensor.Quantization()
        if quantization and tensor.ShapeLength() == 1 and quantization.QuantizedDimension():
            table, slot = quantization._tab, 16  # Of `quantized_dimension`, in the schema.
            start = table.Pos + table.Offset(slot)
            patched[start : start + 4] = bytes(4)
    return bytes(patched)


def _xnnpack(file: ModelFile, threads: int) -> Side:
    """Like ours, a call takes an array and returns a new one."""
    from ai_edge_litert.interpreter import Interpreter

    content = _acceptable_to_litert(file.path.read_bytes())
    interpreter = Interpreter(model_content=content, num_threads=threads)
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    result = interpreter.get_output_details()[0]["index"]
    with np.load(file.golden) as golden:
        sample, expected = golden["input_0"][0], golden["output_0"][0]

    def run() -> np.ndarray:
        interpreter.set_tensor(source, sample)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    def check() -> None:
        """It rounds differently, so it can only be held to roughly the same answer."""
        if not any(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details()):
            raise RuntimeError("LiteRT did not hand the model to XNNPACK")
        np.testing.assert_allclose(run().astype(int), expected.astype(int), atol=80)

    return Side("LiteRT with XNNPACK", run, check)


def _against_xnnpack(file: ModelFile, setting: Setting) -> list[Side]:
    return [file.side("tenfold", file.compile(setting.target)), _xnnpack(file, setting.threads)]


def _onnxruntime(file: ModelFile, threads: int, option: str | None) -> Side:
    """With its default settings, or with a session option turned on."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if option is not None:
        options.add_session_config_entry(option, "1")
    session = onnxruntime.InferenceSession(file.path, options)
    with np.load(file.golden) as golden:
        feed, expected = {session.get_inputs()[0].name: golden["input_0"][0]}, golden["output_0"][0]

    def run() -> Any:
        return session.run(None, feed)[0]

    def check() -> None:
        """Its default kernels may saturate, so it can only be held to the same class."""
        np.testing.assert_equal(run().argmax(), expected.argmax())

    return Side("onnxruntime" if option is None else "onnxruntime, int8 kept", run, check)


def _against_onnxruntime(file: ModelFile, setting: Setting) -> list[Side]:
    """By default it makes int8 tensors unsigned on x86, which is not always the faster way."""
    peers = [_onnxruntime(file, setting.threads, o) for o in (None, "session.qdqisint8allowed")]
    return [file.side("tenfold", file.compile(setting.target)), *peers]


def _two_threads(file: ModelFile, setting: Setting) -> list[Side]:
    side = file.side("", file.compile(setting.target))

    def run(threads: int) -> None:
        tenfold.set_num_threads(threads)
        try:
            side.run()
        finally:
            tenfold.set_num_threads(setting.threads)

    return [
        replace(side, name="two threads", run=partial(run, 2)),
        Side("tenfold on one thread", partial(run, 1)),
    ]


def _cold_compile(file: ModelFile, setting: Setting) -> list[Side]:
    ours = compiling("load and compile", partial(file.compile, setting.target), file.side)
    return [ours, halide_compiling(workloads.GEMM, "gemm", setting)]


def _benchmarks(file: ModelFile) -> list[Benchmark]:
    speed, mean = partial(_against_xnnpack, file), speed_at_least(1.2)
    if file.name in ONNX:
        speed, mean = partial(_against_onnxruntime, file), None
    rows = [Benchmark(file.name, speed_at_least(0.9), speed, mean_goal=mean)]
    if file.name == MOBILENET_V2:
        scaling = partial(_two_threads, file)
        rows.append(Benchmark("threads-mobilenet_v2", speed_at_least(1.6), scaling, False))
    if file.name in (*MLPERF_TINY, MOBILENET_V2, *ONNX):
        goal = time_at_most(500 if file.name == MOBILENET_V2 else 80)
        rows.append(Benchmark(f"compile-{file.name}", goal, partial(_cold_compile, file), False))
    return [replace(row, slow=True) for row in rows]


BENCHMARKS = [row for file in model_files().values() for row in _benchmarks(file)]
