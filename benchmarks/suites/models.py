"""Whole models, exact and untuned: .tflite against LiteRT with XNNPACK, ONNX against onnxruntime.

The goals are for one thread. The suite is empty without TENFOLD_REFERENCE_DATA, and runs only when
it is named.
"""

from functools import partial
from typing import Any

import numpy as np

from benchmarks import runtimes
from benchmarks.harness import Array, Benchmark, Mean, Setting, Side, speed_at_least
from benchmarks.model_files import MOBILENET_V2, ONNX, ModelFile, model_files

INTEGER_MODELS = Mean("integer models", speed_at_least(1.9))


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


def _first_sample(file: ModelFile) -> tuple[Array, Array]:
    with np.load(file.golden) as golden:
        return golden["input_0"][0], golden["output_0"][0]


def _against_xnnpack(file: ModelFile, setting: Setting) -> list[Side]:
    sample, expected = _first_sample(file)
    data = _acceptable_to_litert(file.path.read_bytes())
    peer = runtimes.litert(data, [sample], setting, xnnpack=True)

    def check() -> None:
        """It rounds differently, so it can only be held to roughly the same answer."""
        np.testing.assert_allclose(peer.first_output().astype(int), expected.astype(int), atol=80)

    return [file.side("tenfold", file.compile(setting.target)), Side(peer.name, peer.run, check)]


def _against_onnxruntime(file: ModelFile, setting: Setting) -> list[Side]:
    sample, expected = _first_sample(file)

    def check(peer: runtimes.Runtime) -> None:
        """Its default kernels may saturate, so it can only be held to the same class."""
        np.testing.assert_equal(peer.first_output().argmax(), expected.argmax())

    peers = (runtimes.onnxruntime(file.path, [sample], setting, keep) for keep in (False, True))
    sides = [Side(peer.name, peer.run, partial(check, peer)) for peer in peers]
    return [file.side("tenfold", file.compile(setting.target)), *sides]


def _benchmark(file: ModelFile) -> Benchmark:
    goal = speed_at_least(1.7 if file.name == MOBILENET_V2 else 1.1)
    if file.name in ONNX:
        return Benchmark(file.name, goal, partial(_against_onnxruntime, file), slow=True)
    prepare = partial(_against_xnnpack, file)
    return Benchmark(file.name, goal, prepare, slow=True, mean=INTEGER_MODELS)


BENCHMARKS = list(map(_benchmark, model_files().values()))
