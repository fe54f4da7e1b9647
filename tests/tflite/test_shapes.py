"""Open sizes are worked out as LiteRT does, and never taken from their placeholders."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError
from tests.tflite.support import Net, assert_matches_litert

Q = ("int8", 0.05, 3)


def batch_size(net, x):
    """As the converter writes `tf.shape(x)[0]`."""
    shape = net.op("SHAPE", [x], net.tensor([3], "int32"), outType=2)
    ends = [net.constant([n]) for n in (0, 1, 1)]
    return net.op("STRIDED_SLICE", [shape, *ends], net.tensor([], "int32"), shrinkAxisMask=1)


def packed(net, *sizes):
    return net.op("PACK", sizes, net.tensor([len(sizes)], "int32"), valuesCount=len(sizes))


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_open_sizes(tmp_path, batch):
    net = Net()
    x = net.input([1, 5, 12], *Q, open_axes=[0])
    size, rest, four = batch_size(net, x), net.constant(-1), net.constant(4)
    greater = net.op("MAXIMUM", [size, size], net.tensor([], "int32"))
    for shape, placeholders, open_axes in (
        (net.constant([-1, 12]), [1, 12], [0]),
        (net.constant([1, -1, 4]), [1, 1, 4], [1]),
        (net.constant([5, -1, 3]), [1, 1, 1], [0, 1, 2]),
        (packed(net, size, rest, four), [1, 1, 4], [0, 1]),
        (packed(net, rest, size), [1, 1], [0, 1]),
        (packed(net, net.constant(60), greater), [60, 1], [1]),
    ):
        net.op("RESHAPE", [x, shape], net.output(placeholders, *Q, open_axes=open_axes))
    net.op("RESHAPE", [x], net.output([1, 1], *Q, open_axes=[0, 1]), newShape=[6, -1])
    rows = net.output([1, 4], "int8", 0.2, open_axes=[0])
    net.op("FULLY_CONNECTED", [x, *net.weights([4, 12], "int8", 0.05)], rows)
    assert_matches_litert(net, tmp_path, batch=batch)


def test_an_open_batch_is_one_whatever_its_placeholder(tmp_path):
    net = Net()
    net.op("RELU", [net.input([7, 3], *Q, open_axes=[0])], net.output([7, 3], *Q, open_axes=[0]))
    assert tenfold.load(net.save(tmp_path)).outputs[0].shape == (1, 3)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (lambda n, x: n.constant([1, 50]), r"cannot reshape \[2, 5, 12\] to \[1, 50\]"),
        (lambda n, x: n.input([2], "int32", name="s"), "its shape is computed at run time"),
    ],
)
def test_shapes_that_cannot_be_known_are_refused(tmp_path, shape, cause):
    net = Net()
    x = net.input([1, 5, 12], *Q, open_axes=[0])
    net.op("RESHAPE", [x, shape(net, x)], net.output([1, 1], *Q, open_axes=[0, 1]))
    with pytest.raises(TenfoldError, match=cause):
        tenfold.load(net.save(tmp_path), batch=2)


def test_options_and_zero_points_that_the_runtime_honours(tmp_path):
    net = Net()
    x, weights = net.input([3, 4], *Q), net.random([2, 4], "int8", 0.01, 5)
    bias = net.constant(np.int32([70, -900]), 0.0005)
    options = {"asymmetricQuantizeInputs": True, "quantizedBiasType": 2}
    net.op("FULLY_CONNECTED", [x, weights, bias], net.output([3, 2], "int8", 0.2), **options)
    net.op("ADD", [x, x], net.output([3, 4], "int8", 0.2), potScaleInt16=False)
    assert_matches_litert(net, tmp_path)
