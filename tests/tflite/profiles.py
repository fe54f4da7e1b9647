"""Compares a quantised model with the runtime of either profile."""

import numpy as np
import pytest

from tests.tflite.support import compiled, litert_runner

PROFILES = [
    *[("litert", dtype) for dtype in ("int8", "uint8", "int16")],
    *[("tflm", dtype) for dtype in ("int8", "int16")],
]
"""Each runtime, with the activations that it has kernels for."""


def like_int8(dtype, scale, zero_point=0):
    """The dtype, scale and zero point that cover about the range of these for int8."""
    if dtype == "int16":
        return dtype, scale / 256, 0
    return dtype, scale, zero_point + 128 * (dtype == "uint8")


def every_value(dtype):
    limits = np.iinfo(dtype)
    return np.arange(limits.min, limits.max + 1).astype(dtype)


def tflm_runner(net):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(net.bytes(), arena_size=32 << 20)

    def run(inputs):
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        return [interpreter.get_output(n) for n in range(len(net.graph.outputs))]

    return run


def assert_matches(net, folder, match, samples=None):
    """Every bit, on calls in a row. TFLM infers no shapes, so it is told those that we found."""
    run = compiled(net.save(folder), match=match)
    samples = samples or [net.random_inputs() for _ in range(3)]
    results, outputs = list(map(run, samples)), [net.graph.tensors[n] for n in net.graph.outputs]
    for tensor, array in zip(outputs, results[0], strict=True):
        tensor.shape = list(array.shape) if match == "tflm" else tensor.shape
    reference = tflm_runner(net) if match == "tflm" else litert_runner(net)
    wrong = {}
    for sample, ours in zip(samples, results, strict=True):
        for tensor, actual, expected in zip(outputs, ours, reference(sample), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), tensor.name
            if (differs := actual != expected).any():
                wrong[tensor.name] = differs.sum(), actual[differs][:4], expected[differs][:4]
    assert not wrong, "\n".join(f"{name}: {found}" for name, found in wrong.items())
    for tensor, *arrays in zip(outputs, *results, strict=True):
        assert len(np.unique(arrays)) > 1, f"{tensor.name} is saturated"
