"""auto_schedule on the kernels of neural networks, as people write them."""

import re

import numpy as np
import pytest

import tenfold
from benchmarks.network_kernels import argmax, attention, convolution
from tenfold import te
from tenfold.target.cpu import parse_target

TARGETS = ["llvm -num-cores=3", *["x86-64-v3"] * parse_target("x86-64-v3").runs_on_host]


def whole_numbers(shapes):
    """So small that any order of summation gives the same floats."""
    return [np.float32(np.random.default_rng(0).integers(-4, 5, shape)) for shape in shapes]


def run(tensors, arrays, target, schedule=None):
    schedule = schedule or tenfold.auto_schedule(tensors[-1].op, target)
    result = np.full([int(n) for n in tensors[-1].shape], 77, np.float32)
    tenfold.build(schedule, tensors, target)(*arrays, result)
    return result, str(schedule)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("case", "step"),
    [
        (("NCHW", 19, 11, 32, 3), "transform_layout"),
        (("NCHW", 139, 3, 48, 7, 2), "transform_layout"),
        (("NCHW", 9, 21, 16, 4, 2, "transposed"), "skip_zeros"),
        (("NHWC", 11, 5, 19, 3, 2, "transposed"), "skip_zeros"),
        (("NHWC", 6, 3, 8, 2, 3, "transposed"), "skip_zeros"),
        (("NHWC", 23, 37, 37, 3, 1, "depthwise"), "rolling_buffer"),
    ],
)
def test_convolutions(case, step, target):
    workload, _ = convolution(*case)
    arrays = whole_numbers(workload.shapes)
    result, printed = run(workload.tensors(), arrays, target)
    np.testing.assert_array_equal(result, workload.reference(*arrays))
    assert step in printed


@pytest.mark.parametrize("place", [0, -1])
def test_zero_times_infinity_is_not_skipped(place):
    workload, _ = convolution("NHWC", 5, 3, 17, 3, 2, "transposed")
    arrays, tensors = whole_numbers(workload.shapes), workload.tensors()
    arrays[1].flat[place] = np.inf
    plain, _ = run(tensors, arrays, "llvm", te.create_schedule(tensors[-1].op))
    assert np.isnan(plain).sum() > 40
    np.testing.assert_array_equal(run(tensors, arrays, "llvm")[0], plain)


def test_a_hand_schedule_can_skip_zeros():
    X, weights = te.placeholder((9,), "int8"), np.int8([3, -128, 127, 5])
    W, k = te.placeholder((4,), "int8"), te.reduce_axis((0, 4))
    spread = te.compute(
        (27,), lambda i: te.if_then_else(i % 3 == 0, X[i // 3], te.const(0, "int8"))
    )
    Y = te.compute((24,), lambda i: te.sum(spread[i + k].astype("int32") * W[k].astype("int32"), k))
    schedule = te.create_schedule(Y.op)
    before = str(tenfold.lower(schedule, [X, W, Y])).count("scf.if")
    schedule[Y].pragma(k, "skip_zeros")
    assert str(tenfold.lower(schedule, [X, W, Y])).count("scf.if") == before + 1
    x, y = np.int8(np.arange(9) * 31 - 128), np.empty(24, np.int32)
    tenfold.build(schedule, [X, W, Y])(x, weights, y)
    np.testing.assert_array_equal(y, np.correlate(np.kron(x, [1, 0, 0]), weights))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(1, 70_001), (3, 9), (37, 1003)])
def test_an_argmax_finds_the_first_of_its_ties_and_of_its_nans(shape, target):
    (values,) = whole_numbers([shape])
    values[1::3, [5, -2]], values[2::5] = np.nan, -np.inf
    values[2::5, 7] = -1e38
    result, printed = run(argmax(*shape)[0].tensors(), [values], target)
    np.testing.assert_array_equal(result, values.argmax(1))
    assert "rfactor" in printed


def test_attention_needs_memory_in_proportion_to_its_length():
    def most_elements(tokens):
        tensors = attention(8, tokens, 64)[0].tensors()
        schedule = tenfold.auto_schedule(tensors[-1].op, TARGETS[0])
        shapes = re.findall(
            r"alloca?\(\).*memref<([\dx]+)xf32>", str(tenfold.lower(schedule, tensors))
        )
        return sum(np.prod(list(map(int, shape.split("x")))) for shape in shapes)

    assert all(most_elements(tokens) < 300 * tokens for tokens in (4096, 32768))
    workload, _ = attention(3, 701, 20)
    arrays = [each / 4 for each in whole_numbers(workload.shapes)]
    result, _ = run(workload.tensors(), arrays, TARGETS[0])
    np.testing.assert_allclose(result, workload.reference(*arrays), atol=1e-5)


@pytest.mark.parametrize("target", TARGETS)
def test_a_product_of_any_number_of_rows(target, monkeypatch):
    monkeypatch.setenv("TENFOLD_CHECK_ACCESSES", "1")
    A, B, k = te.placeholder((te.var("n"), 40)), te.placeholder((40, 48)), te.reduce_axis((0, 40))
    C = te.compute((A.shape[0], 48), lambda i, j: te.sum(A[i, k] * B[k, j], k))
    product = tenfold.build(tenfold.auto_schedule(C.op, target), [A, B, C], target)
    for rows in range(27):
        a, b = whole_numbers([(rows, 40), (40, 48)])
        product(a, b, c := np.empty((rows, 48), np.float32))
        np.testing.assert_array_equal(c, a @ b)
