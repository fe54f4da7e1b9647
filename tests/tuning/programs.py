"""Small programs for the tests of tuning."""

import numpy as np

import tenfold
from tenfold import te
from tenfold.analysis.tuning_log import Status, read_log


def gemm(rows=24, dtype="float32", names="ABCk", weights=None):
    a = te.placeholder((rows, 32), dtype, name=names[0])
    b = te.placeholder((32, 40), dtype, names[1]) if weights is None else te.constant(weights, "W")
    k = te.reduce_axis((0, 32), name=names[3])
    c = te.compute((rows, 40), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name=names[2])
    return [a, b, c]


def check_gemm(schedule, tensors, rows=24):
    random, dtype = np.random.default_rng(0), tensors[0].dtype
    a, b = (random.integers(-9, 9, shape).astype(dtype) for shape in [(rows, 32), (32, 40)])
    c = np.zeros((rows, 40), dtype)
    tenfold.build(schedule, tensors)(a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def trials(log):
    return [record for record in read_log(log) if record.status is not Status.WINNER]
