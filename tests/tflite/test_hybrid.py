"""Dynamic-range quantisation, against LiteRT's reference kernels."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tenfold
from tenfold.programs.references.tflite import open_litert
from tests.tflite.support import (
    RELU,
    RELU6,
    SAME,
    VALID,
    Net,
    assert_equal,
    assert_matches_litert,
    compiled,
    litert,
    random_array,
)


def weights(net, shape, axis=None, stored_as=None):
    """With a scale for each index of `axis`, or else one."""
    levels = random_array(net.rng, shape, "int8").clip(-127) >> 4 * (stored_as == "int4")
    scales = net.rng.uniform(0.005, 0.01, 1 if axis is None else shape[axis])
    return net.constant(levels, scales, axis=axis or 0, stored_as=stored_as)


def check(net, folder, op, count, tolerance=0.0):
    assert_matches_litert(net, folder, tolerance=tolerance)
    assert str(tenfold.load(net.save(folder))).count(op) == count


def test_fully_connected(tmp_path):
    net = Net()
    x, bias = net.input([2, 3, 37], "float32"), net.random([21], "float32")
    for axis, stored_as, asymmetric in (
        (None, None, False),
        (None, "uint8", False),
        (0, None, False),
        (None, None, True),
        (0, "int4", True),
    ):
        net.result(
            "FULLY_CONNECTED",
            [x, weights(net, [21, 37], axis, stored_as), -1 if axis is None else bias],
            asymmetricQuantizeInputs=asymmetric,
            keepNumDims=asymmetric,
            fusedActivationFunction=RELU * asymmetric,
        )
    check(net, tmp_path, "qnn.dense", 5)


def test_rows_at_the_edges_of_the_quantiser(tmp_path):
    """Zeros, one sign only, huge and tiny ranges, and levels that lie half way."""
    net = Net()
    x, kernel = net.input([7, 16], "float32"), net.constant(np.eye(16, dtype=np.int8), 1.0)
    for asymmetric in (False, True):
        net.result("FULLY_CONNECTED", [x, kernel, -1], asymmetricQuantizeInputs=asymmetric)
    noise, halves = net.rng.normal(size=16), np.arange(14) - 6.5
    rows = [0 * noise, abs(noise) + 1, -abs(noise) - 1, noise * 1e30, noise * 1e-30]
    rows += [[127, -127, *halves], [200, -55, *halves]]
    assert_matches_litert(net, tmp_path, [np.float32(rows)])


@pytest.mark.parametrize("batch", [1, 2])
def test_convolutions(tmp_path, batch):
    net = Net()
    x, bias = net.input([batch, 7, 6, 4], "float32"), net.random([8], "float32")
    plain, strided = {"strideH": 1, "strideW": 1}, {"strideH": 2, "strideW": 1}
    for kernel, options in (
        (weights(net, [8, 3, 2, 4]), strided | {"fusedActivationFunction": RELU6}),
        (weights(net, [8, 1, 1, 4], None, "uint8"), plain | {"padding": VALID}),
        (weights(net, [8, 3, 3, 4], 0, "int4"), plain | {"dilationWFactor": 2}),
        (weights(net, [8, 2, 3, 2], 0), strided),
    ):
        net.result("CONV_2D", [x, kernel, bias], **options)
    kernel = weights(net, [1, 3, 3, 8], 3)
    net.result("DEPTHWISE_CONV_2D", [x, kernel, bias], depthMultiplier=2, **strided)
    check(net, tmp_path, "qnn.conv2d", 5)


def test_transposed_convolutions(tmp_path):
    net = Net()
    x, bias = net.input([2, 4, 3, 5], "float32"), net.random([6], "float32")
    for size, padding, biases in (([8, 9], SAME, [bias]), ([9, 8], VALID, [])):
        inputs = [net.constant([2, *size, 6]), weights(net, [6, 3, 2, 5], 0), x, *biases]
        net.result("TRANSPOSE_CONV", inputs, strideH=2, strideW=3, padding=padding)
    check(net, tmp_path, "qnn.conv2d", 2, tolerance=1e-6)


def test_batch_matmul(tmp_path):
    net = Net()
    x = net.input([2, 5, 19], "float32")
    for kernel, options in (
        (weights(net, [19, 7]), {}),
        (weights(net, [19, 7], 1), {"asymmetricQuantizeInputs": True}),
        (weights(net, [1, 7, 5]), {"adjX": True, "adjY": True}),
        (weights(net, [2, 19, 7]), {}),
    ):
        net.result("BATCH_MATMUL", [x, kernel], **options)
    check(net, tmp_path, "qnn.dense", 3)


def test_embedding_lookup(tmp_path):
    net = Net()
    indices = net.input([4], "int32")
    for table in (
        weights(net, [9, 5]),
        weights(net, [9, 2, 3], 0),
        weights(net, [9, 6], 0, "int4"),
    ):
        net.result("EMBEDDING_LOOKUP", [indices, table])
    run, valid = compiled(net.save(tmp_path)), [np.int32([8, 0, 3, 3])]
    assert_equal(run(valid), litert(net, valid))
    for wrong in (-1, 9, -(2**31)):
        with pytest.raises(tenfold.TenfoldError):
            run([np.int32([0, wrong, 0, 0])])


def test_weights_that_no_hybrid_kernel_takes_are_refused(tmp_path):
    net = Net()
    x, blocks = net.input([2, 4], "float32"), weights(net, [3, 4])
    parameters = net.graph.tensors[blocks].quantization
    parameters.detailsType = schema.QuantizationDetails.CustomQuantization
    parameters.details = schema.CustomQuantizationT()
    for kernel in (
        blocks,
        weights(net, [3, 4], 1),
        net.input([3, 4], "int8", 0.1),
        net.random([3, 4], "int8", 0.1, 5),
    ):
        net.result("FULLY_CONNECTED", [x, kernel, -1])
    with pytest.raises(tenfold.TenfoldError) as caught:
        tenfold.load(net.save(tmp_path))
    for cause in ("in blocks", "4 scales along axis 1", "computed at run time", "zero point = 5"):
        assert cause in str(caught.value)


def in_blocks(net, size=32, zero_points=-1):
    scales = net.constant(net.rng.uniform(0.01, 0.1, (9, 3)).astype(np.float16))
    matrix = weights(net, [9, 96], stored_as="int4")
    parameters = net.graph.tensors[matrix].quantization = schema.QuantizationParametersT()
    parameters.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    parameters.details = schema.BlockwiseQuantizationT(scales, zero_points, size)
    return matrix


def test_scales_for_blocks(tmp_path):
    net = Net()
    x, indices = net.input([2, 3, 96], "float32"), net.input([4], "int32")
    net.result("FULLY_CONNECTED", [x, in_blocks(net), net.random([9], "float32")])
    net.result("FULLY_CONNECTED", [x, in_blocks(net), -1], keepNumDims=True)
    net.result("EMBEDDING_LOOKUP", [indices, in_blocks(net)])
    feed = [net.random_inputs()[0], np.int32([8, 0, 3, 3])]
    path = net.save(tmp_path)
    expected, _ = open_litert(path, None)(feed, {})
    assert_equal(compiled(path)(feed), [answers[0] for answers in expected], 1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 0}, "do not fit"),
        ({"size": 48}, "do not fit"),
        ({"zero_points": 1}, "zero points"),
    ],
)
def test_blocks_that_are_refused(tmp_path, options, cause):
    net = Net()
    net.result("FULLY_CONNECTED", [net.input([1, 96], "float32"), in_blocks(net, **options), -1])
    with pytest.raises(tenfold.TenfoldError, match=cause):
        tenfold.load(net.save(tmp_path))
