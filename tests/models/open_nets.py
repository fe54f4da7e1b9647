"""Small .onnx models with open axes, and a comparison with onnxruntime at several sizes."""

import numpy as np

import tenfold
from tests.onnx import oracle
from tests.onnx.support import Net, results

WORDS, PLACES = 50, 512


def size_of(net, tensor, axis):
    """One size of a tensor as a vector, in the four nodes that PyTorch exports."""
    size = net.op("Gather", net.op("Shape", tensor), np.int64(axis))
    return net.op("Unsqueeze", size, [0])


def transformer(width=24, heads=3, quantised=False):
    """Embeddings, one block of attention under a mask, and the mean over the tokens."""
    net = Net(opset=14)
    ids, mask = (net.input("batch", "length", dtype="int64") for _ in range(2))

    def weights(*shape):
        return net.random.normal(0, shape[0] ** -0.5, shape)

    def dense(x, inputs, outputs):
        if not quantised:
            return net.op("Add", net.op("MatMul", x, weights(inputs, outputs)), weights(outputs))
        levels, scale, zero = net.op("DynamicQuantizeLinear", x, results=3)
        sums = net.op("MatMulInteger", levels, net.integers((inputs, outputs)), zero, np.int8(0))
        real = net.op("Mul", net.op("Cast", sums, to=1), net.op("Mul", scale, 0.002))
        return net.op("Add", real, weights(outputs))

    def normalised(x):
        centred = net.op("Sub", x, net.op("ReduceMean", x, axes=[-1]))
        variance = net.op("ReduceMean", net.op("Pow", centred, 2.0), axes=[-1])
        x = net.op("Div", centred, net.op("Sqrt", net.op("Add", variance, 1e-12)))
        return net.op("Add", net.op("Mul", x, 1 + weights(width)), weights(width))

    def reshaped(x, *sizes):
        shape = net.op("Concat", size_of(net, x, 0), size_of(net, x, 1), list(sizes), axis=0)
        return net.op("Reshape", x, shape)

    def split(x, order):
        return net.op("Transpose", reshaped(dense(x, width, width), heads, -1), perm=order)

    places = net.op("Slice", np.arange(PLACES)[None], [0], size_of(net, ids, 1), [1])
    words = net.op("Gather", weights(WORDS, width) * 7, ids)
    x = normalised(net.op("Add", words, net.op("Gather", weights(PLACES, width) * 20, places)))
    hidden = net.op("Sub", 1.0, net.op("Cast", net.op("Unsqueeze", mask, [1, 2]), to=1))
    scores = net.op("MatMul", split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1]))
    scores = net.op("Add", net.op("Div", scores, 2.83), net.op("Mul", hidden, -1e4))
    mixed = net.op("MatMul", net.op("Softmax", scores), split(x, [0, 2, 1, 3]))
    mixed = reshaped(net.op("Transpose", mixed, perm=[0, 2, 1, 3]), width)
    x = normalised(net.op("Add", dense(mixed, width, width), x))
    return net.output(x, net.op("ReduceMean", x, axes=[1], keepdims=0))


def tokens(batch, length, words=WORDS):
    random = np.random.default_rng(length)
    mask = np.arange(length) <= random.integers(length // 2, length, (batch, 1))
    return {"x0": random.integers(0, words, (batch, length)), "x1": mask.astype(np.int64)}


def feed_for(net, **sizes):
    """Random inputs, where each axis that has a name has the size given for it."""
    return {
        name: net.random.normal(size=[sizes.get(n, n) for n in shape]).astype(dtype)
        for name, (shape, dtype) in net.inputs.items()
    }


def assert_serves(net, run, feeds, atol=1e-5):
    for feed, expected in zip(feeds, oracle.runtime(net.model(), feeds), strict=True):
        for name, found, wanted in zip(net.outputs, results(run, feed), expected, strict=True):
            where = f"{name} for {[array.shape for array in feed.values()]}"
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), where
            np.testing.assert_allclose(found, wanted, 1e-5, atol, err_msg=where)


def assert_has_bits_of_fixed_sizes(path, run, feed):
    fixed = tenfold.load(path, shapes={name: x.shape for name, x in feed.items()}).compile()
    for found, wanted in zip(results(run, feed), results(fixed, feed), strict=True):
        assert found.tobytes() == wanted.tobytes()
