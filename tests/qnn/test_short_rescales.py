"""The short forms of `qnn-shorten-rescales` give the bytes of the fixed-point arithmetic."""

import numpy as np
import pytest

import tenfold
from tenfold import qnn, te
from tenfold.target.cpu import parse_target

pytestmark = pytest.mark.skipif(not parse_target("x86-64-v3").runs_on_host, reason="needs AVX2")


def short_and_long(inputs, output, arrays):
    """Its results, and its LLVM IR, on a target that shortens it and on one that does not."""
    for target in ("x86-64-v3", "x86-64"):
        function = tenfold.build(te.create_schedule(output.op), [*inputs, output], target)
        function(*arrays, result := np.empty([int(n) for n in output.shape], output.dtype))
        yield result, function.get_source("ll")


@pytest.mark.parametrize("rounding", ["TFLITE_DOUBLE", "TFLITE_SINGLE", "UPWARD", "TONEAREST"])
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -128), ("int8", 9), ("uint8", 131)])
def test_every_sum_of_a_product(rounding, dtype, zero_point):
    """`127 * a + b` takes every value from -16,384 to 16,256, and each bias moves that range."""
    rng = np.random.default_rng(zero_point + 128)
    scales = np.float32(2 ** rng.uniform(-13, -3, 24))
    bias = np.int32(rng.uniform(-100, 100, 24) / scales)
    pairs = np.int8(np.mgrid[-128:128, -128:128].reshape(2, -1).T.copy())
    X = te.placeholder(pairs.shape, "int8")
    sums = qnn.dense(X, np.tile(np.int8([127, 1]), (24, 1)), 0, 0, bias)
    Y = qnn.requantize(sums, scales, 0, 1.0, zero_point, rounding=rounding, out_dtype=dtype)
    (short, source), (long, plain) = short_and_long([X], Y, [pairs])
    assert "sitofp" in source
    assert "sitofp" not in plain
    assert len(np.unique(long)) == 256
    np.testing.assert_array_equal(short, long)


@pytest.mark.parametrize("seed", range(6))
def test_every_pair_of_a_sum(seed):
    rng, dtype = np.random.default_rng(seed), ("int8", "uint8")[seed % 2]
    arrays = [np.ascontiguousarray(each, dtype) for each in np.mgrid[:256, :256]]
    inputs = [te.placeholder((256, 256), dtype) for _ in arrays]
    zeros = rng.integers(0, 256, 3) + np.iinfo(dtype).min
    grids = [n for zero in zeros for n in (float(np.float32(rng.uniform(0.02, 0.1))), int(zero))]
    Y = (qnn.add if seed < 4 else qnn.subtract)(*inputs, *grids, rounding="TFLITE_DOUBLE")
    (short, source), (long, _) = short_and_long(inputs, Y, arrays)
    assert "pmadd" in source
    np.testing.assert_array_equal(short, long)
