"""The zoo's models, untuned, each against its own runtime with the default settings.

ResNet-18 is timed too, and MiniLM at three lengths from one compile. The suite is empty without
TENFOLD_REFERENCE_DATA, and runs only when it is named.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks import runtimes
from benchmarks.c_code import held_to
from benchmarks.harness import Array, Benchmark, Mean, Setting, Side, speed_at_least
from benchmarks.resnet18 import RESNET18
from benchmarks.suites.models import INTEGER_MODELS
from benchmarks.zoo_files import ZooModel, zoo_models
from tenfold.programs.references.runtimes import reference
from tenfold.programs.references.tflite import cut_file

_FLOAT_MODELS = Mean("float models", speed_at_least(1.5))
_MINILM = {"minilm": speed_at_least(1.15), "minilm_quantized": speed_at_least(1.3)}
_TOKENS = (16, 128, 384)


def _sample(file: ZooModel, model: Any, tokens: int | None = None) -> list[Array]:
    (inputs,) = file.samples(model.inputs, 1)
    return inputs if tokens is None else [np.resize(each, (1, tokens)) for each in inputs]


def checked_side(file: ZooModel, model: Any, compiled: Any, tokens: int | None = None) -> Side:
    """It is checked against the reference, as loosely as the least exact model needs.
    `make zoo` holds each to its own bound."""
    inputs = _sample(file, model, tokens)

    def check() -> None:
        results = compiled.stream()(*inputs)
        with reference(model.match, file.path(), file.cut(model)) as theirs:
            expected, _ = theirs(inputs, {})
        results = results if isinstance(results, tuple) else (results,)
        for ours, (wanted, *_) in zip(results, expected, strict=True):
            share = 1e-4 if file.precision == "float32" else 0.06 * (wanted.dtype.kind == "f")
            np.testing.assert_allclose(ours, wanted, rtol=0, atol=share * np.abs(wanted).max())

    return Side("tenfold", partial(compiled, *inputs), check)


def _peer(file: ZooModel, model: Any, inputs: Sequence[Array], setting: Setting) -> Side:
    if model.match == "qonnx":
        with held_to(setting.target):
            from tenfold.programs.references.qonnx import open_qonnx

            (run := partial(open_qonnx(file.path(), None), inputs, {}))()
        return Side("QONNX executor", run)
    if not file.is_tflite:
        return Side(*runtimes.onnxruntime(file.path(), inputs, setting)[:2])
    data = file.path().read_bytes()
    if (outputs := file.cut(model)) is not None:
        from ai_edge_litert import schema_py_generated

        data = cut_file(data, schema_py_generated, outputs, ()).data
    return Side(*runtimes.litert(data, inputs, setting)[:2])


def sides(
    file: ZooModel, model: Any, compiled: Any, setting: Setting, tokens: int | None = None
) -> list[Side]:
    peer = _peer(file, model, _sample(file, model, tokens), setting)
    return [checked_side(file, model, compiled, tokens), peer]


def _prepare(file: ZooModel, tokens: int | None, setting: Setting) -> list[Side]:
    model = file.load(**{"shapes": {"input_ids": (1, range(1, 513))}} if tokens else {})
    return sides(file, model, model.compile(setting.target), setting, tokens)


def _benchmarks() -> Iterator[Benchmark]:
    for name, file in (files := zoo_models()).items():
        is_float = file.precision.startswith("float")
        mean = INTEGER_MODELS if file.is_integer else _FLOAT_MODELS if is_float else None
        goal = speed_at_least(1.1 if file.is_integer else 1)
        yield Benchmark(name, goal, partial(_prepare, file, None), slow=True, mean=mean)
        for n in _TOKENS if name in _MINILM else ():
            yield Benchmark(f"{name}-{n}", _MINILM[name], partial(_prepare, file, n), slow=True)
    if files:
        yield Benchmark(
            "resnet18", speed_at_least(1.6), partial(_prepare, RESNET18, None), slow=True
        )


BENCHMARKS = list(_benchmarks())
