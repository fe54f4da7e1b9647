"""Compares a compiled model with the runtime that defines its results, layer by layer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.driver.model.lowering import Request
from tenfold.driver.model.model import Model, compile_model
from tenfold.driver.model.runtimes import RUNTIMES, reference
from tenfold.driver.model.samples import Samples
from tenfold.errors import TenfoldValueError

Array = NDArray[Any]


@dataclass(frozen=True)
class Difference:
    """The first element that differs, in the first tensor that does."""

    sample: str
    layer: str
    operator: str
    elements: int
    """How many of that tensor differ."""
    index: list[int]
    ours: float
    theirs: float


@dataclass(frozen=True)
class Verdict:
    reference: str
    samples: int
    layers: int
    """How many were compared, beside the outputs."""
    tolerance: float
    differing_samples: int
    first: Difference | None


def verify(model: Model, path: Path, request: Request, samples: Samples) -> Verdict:
    """Checks the model as users compile it, and again with every layer's output returned: a
    saturated softmax can hide any error before it."""
    if model.match not in RUNTIMES or path.suffix.lower() == ".mlir":
        raise TenfoldValueError(
            f"no other runtime reads '{path}', so there is nothing to compare with; "
            "verify the .tflite or .onnx file that it came from"
        )
    runtime = RUNTIMES[model.match]
    layers = [info for info in map(model.layer, model.layers) if info.source is not None]
    sources = [info.source for info in layers if info.source is not None]
    differences: list[tuple[int, Difference]] = []
    with reference(model.match, path, [info.shape for info in model.inputs], sources) as theirs:
        _, shown = theirs(samples.inputs[0])
        layers = [
            info
            for info in layers
            if info.source in shown and shown[info.source].dtype == info.output.dtype
        ]
        whole = compile_model(model, request)
        names = [info.name for info in layers]
        opened = compile_model(model, replace(request, outputs=names)) if names else None
        titles = [(i.name, i.operator) for i in layers] + [
            (o.name, "output") for o in whole.outputs
        ]
        for source, inputs in zip(samples.sources, samples.inputs, strict=True):
            outputs, shown = theirs(inputs)
            expected = [
                *(shown[info.source] for info in layers if info.source is not None),
                *outputs,
            ]
            actual = [*_listed(opened(*inputs) if opened else ()), *_listed(whole(*inputs))]
            for position, (title, *pair) in enumerate(zip(titles, actual, expected, strict=True)):
                if found := difference(source, *title, *pair, tolerance=runtime.tolerance):
                    differences.append((position, found))
                    break
    first = min(differences, key=lambda each: each[0])[1] if differences else None
    count = len(samples.inputs)
    return Verdict(runtime.title, count, len(layers), runtime.tolerance, len(differences), first)


def _listed(result: Array | Iterable[Array]) -> list[Array]:
    return [result] if isinstance(result, np.ndarray) else list(result)


def difference(
    sample: str, layer: str, operator: str, ours: Array, theirs: Array, *, tolerance: float = 0
) -> Difference | None:
    if ours.size != theirs.size:
        raise TenfoldValueError(
            f"layer {layer!r} has the shape {list(ours.shape)} here, and {list(theirs.shape)} in "
            "the reference runtime; check the model's batch size"
        )
    theirs = theirs.reshape(ours.shape)
    if ours.dtype.kind == "f":
        differs = ~np.isclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True)
    else:
        differs = ours != theirs
    if not differs.any():
        return None
    index = np.unravel_index(np.argmax(differs), ours.shape)
    values = ours[index].item(), theirs[index].item()
    return Difference(sample, layer, operator, int(differs.sum()), list(map(int, index)), *values)
