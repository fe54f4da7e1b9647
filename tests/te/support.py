"""Builds and runs small programs, and makes awkward data for them."""

import itertools

import numpy as np
from xdsl.dialects import builtin, func
from xdsl.ir import Region

import tenfold
from tenfold import te
from tenfold.language.te import Graph

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
DTYPES = ["bool", *SIGNED, *UNSIGNED, *FLOATS]


def run(outputs, inputs, schedule=None, shapes=None):
    """The values of `outputs`, given a value for each placeholder and scalar in `inputs`."""
    tensors = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    s = te.create_schedule(list({tensor.op: None for tensor in tensors}))
    if schedule:
        schedule(s)
    function = tenfold.build(s, [*inputs, *tensors])
    shapes = shapes or [tensor.shape for tensor in tensors]
    results = [np.ones(shape, t.dtype) for shape, t in zip(shapes, tensors, strict=True)]
    function(*inputs.values(), *results)
    return results if isinstance(outputs, list | tuple) else results[0]


def elementwise(formulas, *arrays, lanes=1):
    """Each of `formulas` at each position of `arrays`, from one build."""
    inputs = {te.placeholder(a.shape, a.dtype, f"in{n}"): a for n, a in enumerate(arrays)}
    outputs = te.compute(
        arrays[0].shape, lambda i: [formula(*(t[i] for t in inputs)) for formula in formulas]
    )
    outputs = list(outputs) if len(formulas) > 1 else [outputs]

    def vectorize(s):
        stage = s[outputs[0]]
        stage.vectorize(stage.split(stage.op.axis[0], factor=lanes)[1])

    return run(outputs, inputs, vectorize if lanes > 1 else None)


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        info = np.finfo(dtype)
        small = [0.0, -0.0, 0.5, -0.5, 1, -1.5, 2.5, 3, -7.25, 300.75]
        return np.array([*small, info.max, info.min, info.tiny, np.inf, -np.inf, np.nan], dtype)
    info = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 100, info.bits, info.max - 1, info.max]
    return np.array(values + ([-1, -2, -7, info.min + 1, info.min] if info.min else []), dtype)


def edge_pairs(dtype):
    """Two arrays that hold every pair of edge values."""
    pairs = np.array(list(itertools.product(edge_values(dtype), repeat=2)), dtype)
    return pairs[:, 0].copy(), pairs[:, 1].copy()


def assert_same(actual, expected, what=""):
    """Equal in dtype and value, down to the sign of a zero."""
    np.testing.assert_array_equal(actual, expected, what, strict=True)
    if actual.dtype.kind == "f":
        known = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual[known]), np.signbit(expected[known]), what)


def emitted(*tensors):
    """A verified module with the IR of `tensors`."""
    graph = Graph()
    for tensor in tensors:
        graph.add(tensor.op)
    graph.block.add_op(func.ReturnOp())
    module = builtin.ModuleOp([func.FuncOp("f", (graph.block.arg_types, ()), Region(graph.block))])
    module.verify()
    return module
