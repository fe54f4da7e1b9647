"""Builds and runs a function of tensors."""

import numpy as np

import tenfold
from tenfold import te


def random(shape, dtype):
    generator = np.random.default_rng(0)
    if dtype.startswith("float"):
        return generator.normal(0, 50, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def run(function, *arrays, target="llvm"):
    """The function's result for these arrays, or its list of results."""
    inputs = [te.placeholder(each.shape, each.dtype) for each in arrays]
    given = function(*inputs)
    outputs = given if isinstance(given, list) else [given]
    results = [np.empty(each.shape, each.dtype) for each in outputs]
    schedule = te.create_schedule([each.op for each in outputs])
    tenfold.build(schedule, [*inputs, *outputs], target)(*arrays, *results)
    return results if isinstance(given, list) else results[0]


def check(function, reference, *arrays):
    np.testing.assert_array_equal(run(function, *arrays), reference(*arrays), strict=True)
