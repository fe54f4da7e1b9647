"""Small things to save and export."""

import numpy as np

import tenfold
from tenfold import te
from tests.tflite.support import Net


def two_stages(dtype="int32", rows=5, parallel=False, names=("A", "C")):
    """C = the running pairs of 3 * A, through a temporary."""
    A = te.placeholder((rows, 38), dtype, name=names[0])
    B = te.compute(A.shape, lambda i, j: A[i, j] * te.const(3, dtype), name="B")
    C = te.compute((rows, 37), lambda i, j: B[i, j] + B[i, j + 1], name=names[1])
    s = te.create_schedule(C.op)
    s[C].vectorize(s[C].split(C.op.axis[1], factor=8)[1])
    if parallel:
        s[B].parallel(B.op.axis[0])
        s[C].parallel(C.op.axis[0])
    return s, [A, C]


def assert_two_stages(function):
    a, c = np.arange(5 * 38, dtype=np.int32).reshape(5, 38), np.zeros((5, 37), np.int32)
    function(a, c)
    np.testing.assert_array_equal(c, 3 * (a[:, :-1] + a[:, 1:]))


def small_model_file(folder):
    """An int8 convolution, a depthwise convolution and a softmax."""
    net, window = Net(), {"strideH": 1, "strideW": 1}
    x = net.input([1, 3, 5, 3], "int8", 0.05, -3, name="image")
    y = net.tensor([1, 3, 5, 6], "int8", 0.2, 2, name="conv")
    net.op("CONV_2D", [x, *net.weights([6, 3, 3, 3], "int8", 0.05)], y, **window)
    z = net.tensor([1, 3, 5, 6], "int8", 0.3, 5, name="depthwise")
    weights = net.weights([1, 3, 3, 6], "int8", 0.2, axis=3)
    net.op("DEPTHWISE_CONV_2D", [y, *weights], z, depthMultiplier=1, **window)
    scores = net.output([1, 3, 5, 6], "int8", 1 / 256, -128, name="scores")
    net.op("SOFTMAX", [z], scores, beta=0.1)
    return net.save(folder)


def small_model(folder):
    return tenfold.load(small_model_file(folder))


IMAGE = np.random.RandomState(1).randint(-128, 128, (1, 3, 5, 3)).astype(np.int8)
