"""The cases, with the inputs that give sizes or axes made constant."""

import importlib
import os
import pickle
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node as generators

CACHE = Path(__file__).parents[3] / "build" / f"onnx-nodes-{onnx.__version__}.pickle"

SIZES_AND_AXES = {
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "Compress": [1],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "Expand": [1],
    "HammingWindow": [0],
    "HannWindow": [0],
    "Loop": [0, 1],
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reduce": [1],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "SplitToSequence": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unpack": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}
"""The places of those inputs. Any other, such as a scale or an index, is given at run time."""


class Case(NamedTuple):
    name: str
    model: bytes
    inputs: list[Any]
    outputs: list[Any]
    rtol: float
    atol: float


def generate(*modules):
    """The cases of these modules of `onnx.backend.test.case.node`, or all of them."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        for module in modules:
            importlib.import_module(f"{generators.__name__}.{module}")
        found = (
            vars(generators)["_NodeTestCases"] if modules else generators.collect_testcases(None)
        )
    return [_case(each) for each in found]


def all_cases():
    """By name. To generate them takes a while, so they are kept in `CACHE`."""
    if not CACHE.exists():
        CACHE.parent.mkdir(exist_ok=True)
        partial = CACHE.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps({each.name: pickle.dumps(each) for each in generate()}))
        partial.replace(CACHE)
    return pickle.loads(CACHE.read_bytes())


def _case(given):
    inputs, outputs = ([*map(_value, values)] for values in given.data_sets[0])
    return Case(
        given.name, given.model.SerializeToString(), inputs, outputs, given.rtol, given.atol
    )


def _value(given):
    if isinstance(given, onnx.TensorProto):
        return numpy_helper.to_array(given)
    return np.asarray(given) if isinstance(given, np.generic | int | float) else given


def with_constants(case):
    """The model as it is loaded, and the values of the inputs that it still has."""
    model = onnx.ModelProto.FromString(case.model)
    graph, deciding = model.graph, set()
    _trace(graph, deciding)
    feeds = []
    for declared, value in zip(list(graph.input), case.inputs, strict=True):
        if declared.name in deciding and isinstance(value, np.ndarray):
            graph.initializer.append(numpy_helper.from_array(value, declared.name))
            graph.input.remove(declared)
        else:
            feeds.append(value)
    return model, feeds


def _trace(graph, deciding):
    """Adds the tensors from whose elements a size or an axis is computed."""
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if deciding.intersection(node.output):
                deciding.update(each.name for each in attribute.g.output)
            _trace(attribute.g, deciding)
        places = SIZES_AND_AXES.get("Reduce" if "Reduce" in node.op_type else node.op_type, ())
        inputs = node.input[:1] if node.op_type == "CastLike" else node.input
        is_read = deciding.intersection(node.output) and node.op_type not in ("Shape", "Size")
        deciding.update(name for n, name in enumerate(inputs) if name and (is_read or n in places))
