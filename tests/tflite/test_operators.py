"""Each operator, with its attributes, against LiteRT's reference kernels."""

import numpy as np
import pytest

import tenfold
from tests.tflite.support import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Net,
    assert_equal,
    assert_matches_litert,
    compiled,
    litert,
    middle,
    random_array,
)

both_dtypes = pytest.mark.parametrize("dtype", ["int8", "uint8"])


def every_byte(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def window(shape, kernel, stride, padding, dilation=None):
    """The output's first three sizes, and the options."""
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
    if dilation:
        options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    sizes = [
        -(-(n - (padding == VALID) * (k - 1) * d) // s)
        for n, k, s, d in zip(shape[1:3], kernel, stride, dilation or (1, 1), strict=True)
    ]
    return [shape[0], *sizes], options


@both_dtypes
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "dilation", "padding", "activation"),
    [
        ([2, 9, 8, 5], [7, 3, 2, 5], (2, 1), (1, 2), SAME, NONE),
        ([1, 10, 11, 3], [17, 3, 3, 3], (1, 3), (2, 1), VALID, RELU6),
        ([1, 5, 3, 19], [9, 1, 1, 19], (2, 2), (1, 1), SAME, RELU),
        ([1, 2, 3, 1], [3, 5, 4, 1], (1, 1), (1, 1), SAME, RELU_N1_TO_1),
        ([1, 5, 5, 6], [9, 2, 2, 2], (1, 1), (1, 1), SAME, NONE),  # Three groups.
    ],
)
def test_conv_2d(tmp_path, dtype, shape, kernel, stride, dilation, padding, activation):
    net = Net()
    sizes, options = window(shape, kernel[1:3], stride, padding, dilation)
    x = net.input(shape, dtype, 0.02, middle(dtype) - 7)
    y = net.output([*sizes, kernel[0]], dtype, 0.07, middle(dtype) + 9)
    weights = net.weights(kernel, dtype, 0.02, per_channel=activation != RELU)
    net.op("CONV_2D", [x, *weights], y, fusedActivationFunction=activation, **options)
    assert_matches_litert(net, tmp_path)


@both_dtypes
@pytest.mark.parametrize(
    ("shape", "kernel", "multiplier", "stride", "dilation", "padding", "bias"),
    [
        ([2, 7, 6, 19], (3, 3), 1, (2, 2), (1, 1), SAME, True),
        ([1, 9, 8, 5], (2, 3), 3, (1, 2), (3, 2), VALID, True),
        ([1, 6, 5, 1], (4, 2), 8, (2, 1), (1, 1), SAME, False),
    ],
)
def test_depthwise_conv_2d(
    tmp_path, dtype, shape, kernel, multiplier, stride, dilation, padding, bias
):
    net, channels = Net(), shape[3] * multiplier
    sizes, options = window(shape, kernel, stride, padding, dilation)
    x = net.input(shape, dtype, 0.02, middle(dtype) + 30)
    y = net.output([*sizes, channels], dtype, 0.04, middle(dtype) - 9)
    weights = net.weights([1, *kernel, channels], dtype, 0.02, axis=3)[: 1 + bias]
    net.op("DEPTHWISE_CONV_2D", [x, *weights], y, depthMultiplier=multiplier, **options)
    assert_matches_litert(net, tmp_path)


@both_dtypes
@pytest.mark.parametrize(
    ("shape", "result", "per_channel", "bias"),
    [
        ([1, 21], [1, 35], False, True),
        ([2, 3, 7, 3], [6, 35], True, False),
        ([2, 3, 21], [2, 3, 35], True, True),
    ],
)
def test_fully_connected(tmp_path, dtype, shape, result, per_channel, bias):
    net = Net()
    x = net.input(shape, dtype, 0.02, middle(dtype) + 3)
    weights = net.weights([35, 21], dtype, 0.02, per_channel=per_channel, bias=bias)
    y = net.output(result, dtype, 0.06, middle(dtype) - 40)
    options = {"keepNumDims": len(result) > 2, "fusedActivationFunction": RELU if bias else NONE}
    net.op("FULLY_CONNECTED", [x, *weights], y, **options)
    assert_matches_litert(net, tmp_path)


def test_fully_connected_keeps_a_vector_a_vector(tmp_path):
    net = Net()
    x, bias = net.input([7], "float32"), net.random([5], "float32")
    for weights in (net.random([5, 7], "float32"), net.weights([5, 7], "int8", 1)[0]):
        net.result("FULLY_CONNECTED", [x, weights, bias], keepNumDims=True)
    inputs = [net.input([7], "int8", 0.02), *net.weights([5, 7], "int8", 0.02)]
    net.result("FULLY_CONNECTED", inputs, "int8", 0.06, keepNumDims=True)
    assert_matches_litert(net, tmp_path, tolerance=1e-5)


def test_a_few_bytes_go_through_two_tables(tmp_path):
    """A compile for byte permutes ends, whatever the host is."""
    net = Net()
    for count in (2, 4, 194):
        x = net.input([count], "int8", 0.025, 9)
        x = net.op("LOGISTIC", [x], net.tensor([count], "int8", 1 / 256, -128))
        net.result("LOGISTIC", [x], "int8", 1 / 256, -128)
    tenfold.load(net.save(tmp_path)).compile("llvm -mtriple=x86_64-linux-gnu -mcpu=znver5")
    assert_matches_litert(net, tmp_path)


def test_weights_that_are_inputs(tmp_path):
    net = Net()
    x, weights = net.input([3, 10], "int8", 0.02, 3), net.input([6, 10], "int8", 0.01)
    bias = net.constant(range(6), 0.0002)
    net.op("FULLY_CONNECTED", [x, weights, bias], net.output([3, 6], "int8", 0.05, 1))
    assert_matches_litert(net, tmp_path)


@pytest.mark.parametrize(("match", "expected"), [("litert", [-2, 0, 1]), ("tflm", [-2, 1, 2])])
def test_the_profiles_round_fully_connected_differently(tmp_path, match, expected):
    net = Net()
    x, one = net.input([3, 1], "int8", 1), net.constant(np.ones((1, 1), np.int8), 1)
    net.op("FULLY_CONNECTED", [x, one, -1], net.output([3, 1], "int8", 4))
    run = compiled(net.save(tmp_path), match=match)
    assert_equal(run([np.int8([[-6], [1], [5]])]), [np.int8(expected)[:, None]])


@both_dtypes
@pytest.mark.parametrize(("kind", "scale"), [("ADD", 0.047), ("SUB", 0.031), ("MUL", 0.083)])
def test_arithmetic_on_every_pair(tmp_path, dtype, kind, scale):
    net, z = Net(), middle(dtype)
    a, b = net.input([256, 1], dtype, 0.021, z - 5), net.input([256], dtype, 0.034, z + 17)
    net.op(kind, [a, b], net.output([256, 256], dtype, scale, z + 3))
    assert_matches_litert(net, tmp_path, [every_byte(dtype)[:, None], every_byte(dtype)])


@pytest.mark.parametrize(
    ("kind", "shape", "activation"),
    [("ADD", [5], RELU6), ("SUB", [], RELU), ("MUL", [2, 1, 3, 1, 5], RELU_N1_TO_1)],
)
def test_arithmetic_with_a_constant(tmp_path, kind, shape, activation):
    net = Net()
    x, given = net.input([1, 4, 3, 2, 5], "int8", 0.04, 2), net.random(shape, "int8", 0.02, -9)
    y = net.output(np.broadcast_shapes([1, 4, 3, 2, 5], shape), "int8", 0.05, -20)
    net.op(kind, [given, x], y, fusedActivationFunction=activation)
    assert_matches_litert(net, tmp_path)


@both_dtypes
@pytest.mark.parametrize("kind", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding", "activation"),
    [
        ([2, 7, 8, 11], (3, 2), (2, 1), SAME, NONE),
        ([1, 9, 7, 33], (2, 3), (3, 2), VALID, RELU6),
        ([1, 13, 12, 3], (12, 40), (1, 5), SAME, NONE),  # Wider than the image.
    ],
)
def test_pools(tmp_path, dtype, kind, shape, kernel, stride, padding, activation):
    net, parameters = Net(), (dtype, 0.04, middle(dtype) - 30)
    sizes, options = window(shape, kernel, stride, padding)
    x, y = net.input(shape, *parameters), net.output([*sizes, shape[3]], *parameters)
    options |= {"filterHeight": kernel[0], "filterWidth": kernel[1]}
    net.op(kind, [x], y, fusedActivationFunction=activation, **options)
    assert_matches_litert(net, tmp_path)


def test_an_average_of_the_greatest_values_in_the_widest_window_of_reciprocals(tmp_path):
    net = Net()
    x, y = net.input([1, 8, 16, 64], "uint8", 1), net.output([1, 8, 16, 64], "uint8", 1)
    net.op("AVERAGE_POOL_2D", [x], y, strideH=1, strideW=1, filterHeight=8, filterWidth=16)
    assert_matches_litert(net, tmp_path, [net.rng.integers(254, 256, (1, 8, 16, 64), np.uint8)])


@both_dtypes
@pytest.mark.parametrize(
    ("axes", "keep", "scale"),
    [([1, 2], True, 0.011), ([-1], False, 0.05), ([2, 0, 2], False, 0.02), ([0, 1, 2, 3], 0, 0.01)],
)
def test_mean(tmp_path, dtype, axes, keep, scale):
    net, shape = Net(), (2, 5, 7, 19)
    result = np.zeros(shape).sum(tuple({axis % 4 for axis in axes}), keepdims=keep).shape
    x = net.input(shape, dtype, 0.05, middle(dtype) + 6)
    y = net.output(result, dtype, scale, middle(dtype) + 6)
    net.op("MEAN", [x, net.constant(axes)], y, keepDims=keep)
    assert_matches_litert(net, tmp_path)


@both_dtypes
def test_activations_on_every_byte(tmp_path, dtype):
    net, z = Net(), middle(dtype)
    x = net.input([256], dtype, 0.0573, z + 11)
    for kind in ("RELU", "RELU6", "RELU_N1_TO_1"):
        net.op(kind, [x], net.output([256], dtype, 0.031, z - 77))
    net.op("LOGISTIC", [x], net.output([256], dtype, 1 / 256, z - 128))
    net.op("TANH", [x], net.output([256], dtype, 1 / 128, z))
    assert_matches_litert(net, tmp_path, [every_byte(dtype)])


@pytest.mark.parametrize("scale", [0.003, 0.0573, 2.07])
def test_the_tables_of_tflm(tmp_path, scale):
    """At these scales, tflite-micro departs from LiteRT in just one place."""
    net = Net()
    x = net.input([256], "int8", scale, 3)
    net.op("LOGISTIC", [x], net.output([256], "int8", 1 / 256, -128))
    net.op("TANH", [x], net.output([256], "int8", 1 / 128, 0))
    expected = litert(net, [every_byte("int8")])
    if scale == 2.07:
        assert expected[0][0] == -127
        expected[0][0] = -128
    assert_equal(compiled(net.save(tmp_path), match="tflm")([every_byte("int8")]), expected)


@pytest.mark.parametrize(
    ("source", "results"),
    [
        ("float32", ["int8", "uint8", "int16"]),
        ("int8", ["int8", "uint8", "float32"]),
        ("uint8", ["int8", "uint8", "float32"]),
        ("int16", ["int8", "int16", "int32", "float32"]),
    ],
)
def test_conversions(tmp_path, source, results):
    net = Net()
    given = {"float32": (), "int16": (0.0003, 0)}.get(source, (0.037, middle(source) - 5))
    x = net.input([3, 333], source, *given)
    for dtype in results:
        if dtype == "float32":
            net.op("DEQUANTIZE", [x], net.output([3, 333], dtype))
        else:
            parameters = (0.05, middle(dtype) + 9) if dtype.endswith("8") else (0.0002, 0)
            net.op("QUANTIZE", [x], net.output([3, 333], dtype, *parameters))
    assert_matches_litert(net, tmp_path)


@pytest.mark.parametrize(
    ("dtype", "result", "shape", "scale", "beta"),
    [
        ("int8", "int8", [20000, 10], 0.11, 1.0),  # Enough to tell it from a float softmax.
        ("uint8", "uint8", [2, 3, 37], 0.02, 2.5),
        ("int8", "int8", [1001], 0.3, 1.0),
        ("int8", "int8", [64, 2], 40.0, 1.0),
        ("int8", "int16", [500, 5], 0.05, 1.0),
        ("uint8", "uint8", [1, 5000], 1.0, 1.0),
    ],
)
def test_softmax(tmp_path, dtype, result, shape, scale, beta):
    net, limits = Net(), np.iinfo(result)
    y = net.output(shape, result, 2.0**-limits.bits, limits.min)
    net.op("SOFTMAX", [net.input(shape, dtype, scale, 3)], y, beta=beta)
    assert_matches_litert(net, tmp_path)


def test_a_flat_softmax_whose_sum_passes_int32_is_zero(tmp_path):
    net = Net()
    x, y = net.input([9000], "int8", 0.1), net.output([9000], "int8", 1 / 256, -128)
    net.op("SOFTMAX", [x], y, beta=1.0)
    run = compiled(net.save(tmp_path))
    assert_equal(run([np.zeros(9000, np.int8)]), [np.full(9000, -128, np.int8)])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32"])
def test_movement(tmp_path, dtype):
    net = Net()
    given = (dtype,) if dtype == "float32" else (dtype, 0.1, 13)
    x, other = net.input([2, 1, 3, 5], *given), net.input([2, 1, 4, 5], *given)
    borders = net.constant([[0, 1], [2, 0], [0, 0], [1, 3]])
    net.op("RESHAPE", [x, net.constant([5, -1, 2])], net.output([5, 3, 2], *given))
    net.op("SQUEEZE", [x], net.output([2, 3, 5], *given), squeezeDims=[-3])
    net.op("SQUEEZE", [x], net.output([2, 3, 5], *given))
    net.op("EXPAND_DIMS", [x, net.constant(-1)], net.output([2, 1, 3, 5, 1], *given))
    net.op("TRANSPOSE", [x, net.constant([3, 0, 2, 1])], net.output([5, 2, 3, 1], *given))
    net.op("PAD", [x, borders], net.output([3, 3, 3, 9], *given))
    for fill in (net.random([], *given), net.input([1], *given)):
        net.op("PADV2", [x, borders, fill], net.output([3, 3, 3, 9], *given))
    parts = [x, other, net.random([2, 1, 1, 5], *given), x]
    net.op("CONCATENATION", parts, net.output([2, 1, 11, 5], *given), axis=-2)
    net.op("CONCATENATION", [x], net.output([2, 1, 3, 5], *given), axis=0)
    assert_matches_litert(net, tmp_path)


def test_a_scalar_has_nothing_to_pad(tmp_path):
    net, given = Net(), ("int8", 0.1, 13)
    no_borders = net.constant(np.zeros((0, 2), "int32"))
    net.op("PAD", [net.input([], *given), no_borders], net.output([], *given))
    data = np.array(-7, "int8")
    assert compiled(net.save(tmp_path))([data]) == [data]


def test_concatenation_of_other_quantisations(tmp_path):
    net = Net()
    parts = [net.input([256, 1], "uint8", *q) for q in [(0.1, 7), (0.05, 128), (0.173, 90)]]
    net.op("CONCATENATION", parts, net.output([256, 3], "uint8", 0.1, 7), axis=1)
    assert_matches_litert(net, tmp_path, [every_byte("uint8")[:, None]] * 3)


def test_outputs_that_are_inputs_constants_or_repeated(tmp_path):
    net = Net()
    x, _ = net.input([7], "int8", 0.1), net.input([2], "uint8", 0.1)
    y = net.op("RELU", [x], net.tensor([7], "int8", 0.1))
    table = random_array(net.rng, [3], "int8")
    net.graph.outputs = [y, x, y, net.constant(table, 0.1)]
    data, unused = net.random_inputs()
    run = compiled(net.save(tmp_path))
    assert_equal(run([data, unused]), [data.clip(0), data, data.clip(0), table])
