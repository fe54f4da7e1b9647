"""QONNX, against the graph run as written. Scales are powers of two, so its sums are exact."""

from io import StringIO

import numpy as np
import pytest

import tenfold
from tests.onnx import oracle
from tests.onnx.support import Net, assert_matches, binarised


def check(net, folder, **options):
    return str(assert_matches(net, folder, oracle.as_written, **options))


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_a_network(tmp_path, bits):
    text = check(binarised(bits), tmp_path)
    assert text.count("bnn.matvec") == (3 if bits <= 2 else 0)
    assert text.count("bnn.max_pool") == (bits <= 2)


def test_inner_layers_are_levels_in_the_files_layout(tmp_path):
    net = binarised()
    model, (feed,) = tenfold.load(net.save(tmp_path)), net.feeds(1)
    net.outputs = list(model.layers)[1:-1]
    found = model.compile(outputs=net.outputs)(*feed.values())
    for bits, real in zip(found, oracle.as_written(net.model(), [feed])[0], strict=True):
        np.testing.assert_array_equal(bits, real > 0, strict=True)


def sums(net, rows=64):
    """Of 4-bit values and weights, in steps of 1/16."""
    x = net.quant(net.input(rows, 6), 0.25, 4)
    return net.op("MatMul", x, net.quant(net.random.normal(size=(6, 5)), 0.25, 4))


def test_every_width_ends_a_graph(tmp_path):
    net = Net()
    x = net.normalize(sums(net), 5, 2)
    for bits in range(1, 9):
        net.output(net.quant(x, 2.0 ** (2 - bits), bits, narrow=bits % 2))
    net.output(net.quant(net.op("Relu", x), 1 / 128, 8, signed=0), net.quant(x, 1 / 256, 12))
    net.output(net.quant(x, 0.5, 1, signed=0), net.quant(x, 0.25, 4, 5.0, signed=0, narrow=1))
    check(net, tmp_path)


def test_roundings_at_ties(tmp_path):
    """On sums, on floats and on constants."""
    net = Net()
    total, ties = sums(net), np.arange(-10, 10, dtype=np.float32) / 4
    x = net.input(20)
    for mode in oracle.ROUNDINGS:
        real, known = (net.quant(each, 1.0, 3, rounding_mode=mode) for each in (x, ties))
        net.output(net.quant(total, 0.25, 3, rounding_mode=mode))
        net.output(net.op("Add", real, net.op("Mul", known, 16.0)))
    check(net, tmp_path, feeds=[feed | {x: ties} for feed in net.feeds(2)])


def test_thresholds_are_searched(tmp_path):
    net = Net()
    model, dump = (
        tenfold.load(net.output(net.quant(sums(net), 1 / 16, 8)).save(tmp_path)),
        StringIO(),
    )
    model.compile(dump_ir=dump)
    (lowered,) = (
        each for each in dump.getvalue().split("// IR after ") if each.startswith("nn-to-te")
    )
    assert lowered.count("arith.cmpi") == 8


def test_multi_threshold(tmp_path):
    net = Net()
    total, image = sums(net), net.input(2, 3, 4, 5)

    def table(*shape):
        return np.rint(net.random.normal(size=shape) * 16) / 16

    net.output(
        net.thresholds(total, table(5, 1), 2.0, -1.0),
        net.thresholds(total, table(1, 2), 1.0, -1.0),
        net.thresholds(net.op("Mul", total, -0.5), table(5, 11), 0.5, -3.0),
        net.thresholds(total, table(5, 255), 1.0, -128.0),
        net.thresholds(image, table(3, 20)),
        net.thresholds(image, table(5, 3), layout="NHWC"),
    )
    check(net, tmp_path)


def test_a_streamlined_graph(tmp_path):
    """Weights have no quantiser, and levels are scaled and shifted by nodes of their own."""
    net = Net()
    x = net.thresholds(net.input(1, 4, 5, 5), np.zeros((1, 1)))
    x = net.op("Add", net.op("Mul", x, 2.0), -1.0)
    x = net.op("Conv", x, net.random.choice([-1.0, 1.0], (6, 4, 3, 3)), pads=[1, 0, 1, 2])
    x = net.thresholds(x, np.sort(net.random.integers(-8, 8, (6, 7))) * 1.0, 1.0, -4.0)
    x = net.op("Conv", x, net.random.integers(-7, 8, (3, 6, 2, 2)) * 1.0, pads=[1] * 4)
    x = net.op("Add", net.thresholds(x, np.float32([[-20, 0, 20]])), 0.25)
    y = net.op("MatMul", net.op("Flatten", x), net.random.integers(-2, 2, (108, 4)) * 1.0)
    assert check(net.output(y), tmp_path).count("bnn.matvec") == 1


@pytest.mark.parametrize(
    ("datatype", "values"),
    [("BIPOLAR", [-1, 1]), ("BINARY", [0, 1]), ("INT3", range(-4, 4)), ("UINT8", range(256))],
)
def test_an_annotated_input_needs_no_quantiser(tmp_path, datatype, values):
    net = Net()
    x = net.input(3, 2, 35)
    net.datatypes[x] = datatype
    rows = net.op("Div", net.op("Flatten", x), 2.0)
    y = net.op("Gemm", rows, net.bipolar(net.random.normal(size=(4, 70))), [0.5] * 4, transB=1)
    feeds = [{x: net.random.choice(values, (3, 2, 35)).astype(np.float32)}]
    assert ("bnn.matvec" in check(net.output(y), tmp_path, feeds=feeds)) == (len(values) == 2)


def test_bits_in_layers_that_no_binarised_kernel_fits(tmp_path):
    net = Net()
    x = net.bipolar(net.input(1, 4, 7, 6))

    def conv(shape, **options):
        scales = 2.0 ** net.random.integers(-2, 2, (shape[0], 1, 1, 1))
        weights = net.op("Mul", net.bipolar(net.random.normal(size=shape), scales), 0.25)
        return net.op("Conv", x, weights, **options)

    net.output(
        net.bipolar(conv((4, 1, 3, 3), group=4, pads=[1] * 4)),
        conv((3, 4, 2, 2), dilations=[2, 2]),
        net.op("MaxPool", net.bipolar(conv((3, 4, 1, 1))), kernel_shape=[2, 1], pads=[1, 0, 0, 0]),
        net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]),
        net.op("Concat", x, net.op("Pad", x, [0, 1, 0, 0, 0, 0, 0, 0]), axis=1),
        net.op("AveragePool", x, kernel_shape=[2, 2]),
    )
    check(net, tmp_path)


def test_branches_and_pools_before_a_quantiser(tmp_path):
    net = Net()
    x, pool = net.bipolar(net.input(2, 5, 6, 6)), {"kernel_shape": [2, 2], "strides": [2, 2]}
    total = net.op("Conv", x, net.bipolar(net.random.normal(size=(5, 5, 3, 3))), pads=[1] * 4)
    bits = net.bipolar(net.normalize(total, 5, 6))
    rising = net.op("Relu", net.op("Sub", total, net.random.normal(size=(5, 1, 1))))
    net.output(
        net.op("MaxPool", bits, **pool),
        net.quant(net.op("Add", bits, net.quant(total, 4.0, 3)), 2.0, 3),
        net.quant(net.op("MaxPool", rising, **pool), 2.0, 3, signed=0),
        net.bipolar(net.op("MaxPool", net.normalize(total, 5, 6), **pool)),
        net.quant(net.op("HardSwish", total), 0.25, 4),
        net.bipolar(net.normalize(net.op("Flatten", total), 180, 6)),
    )
    check(net, tmp_path)
