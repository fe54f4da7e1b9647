"""Models for the tests, built from `te` and `qnn`."""

import numpy as np

from tenfold import qnn, te
from tenfold.dialects.model_attributes import Quantization
from tenfold.driver.model.model import Model
from tenfold.frontend.models.builder import ModelBuilder, Port


def model_of(inputs, layers, outputs=None):
    """Each tensor of `layers` is a layer, under its own name."""
    builder = ModelBuilder()
    builder._inputs = [Port(tensor.name, tensor) for tensor in inputs]
    for tensor in layers:
        builder.layer(tensor, tensor.name, "TEST", tensor.name)
    return Model(builder.finish([Port(t.name, t) for t in outputs or layers[-1:]]))


def product(a, b, name):
    k = te.reduce_axis((0, a.shape[1]), "k")
    return te.compute((a.shape[0], b.shape[1]), lambda i, j: te.sum(a[i, k] * b[k, j], k), name)


def random(shape, dtype="int8", seed=0):
    return np.random.default_rng(seed).integers(-128, 128, shape).astype(dtype)


class Residual:
    """Two convolutions, a skip connection, a reshape and a dense layer; and the same in NumPy."""

    SHAPE = (1, 5, 7, 3)

    def __init__(self):
        self.weights = [random(s, seed=n) for n, s in enumerate([(6, 1, 1, 3), (6, 1, 1, 6)])]
        self.weights.append(random((4, 210), seed=2))
        builder = ModelBuilder()
        x = builder.input("x", self.SHAPE, "int8", Quantization(0.5, -3))

        def layer(name, tensor):
            return builder.layer(tensor, name, "TEST", name, Quantization(0.25, 1))

        def convolve(name, data, weights):
            sums = qnn.conv2d(data, weights, data_layout="NHWC", kernel_layout="OHWI")
            return layer(name, qnn.requantize(sums, 1.0, 0, 256.0, 0))

        first = convolve("first", x, self.weights[0])
        second = convolve("second", first, self.weights[1])
        both = layer("both", te.compute(first.shape, lambda *i: te.max(first[i], second[i])))
        flat = layer("flat", te.compute((1, 210), lambda n, f: both[n, f // 42, f // 6 % 7, f % 6]))
        scores = layer("scores", qnn.dense(flat, self.weights[2]))
        self.model = Model(builder.finish([Port("scores", scores)]))

    def expected(self, x):
        def convolve(data, weights):
            sums = data.astype(np.int32) @ weights[:, 0, 0].T
            return np.clip((sums + 128) >> 8, -128, 127).astype(np.int8)

        values = {"first": convolve(x, self.weights[0])}
        values["second"] = convolve(values["first"], self.weights[1])
        values["both"] = np.maximum(values["first"], values["second"])
        values["flat"] = values["both"].reshape(1, 210)
        values["scores"] = values["flat"].astype(np.int32) @ self.weights[2].T
        return values


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
