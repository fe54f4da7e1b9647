"""The quantised operators of each dtype, bit for bit against the runtime of each profile."""

import numpy as np
import pytest

import tenfold
from tests.tflite.profiles import PROFILES, assert_matches, every_value, like_int8
from tests.tflite.support import (
    RELU,
    RELU6,
    SAME,
    VALID,
    Net,
    assert_equal,
    compiled,
    litert,
    random_array,
)

each_profile = pytest.mark.parametrize(("match", "dtype"), PROFILES)
ALL = "int8 uint8 int16"

# The dtypes that LiteRT and TFLM have a kernel for, and the output's scale as int8.
UNARY = {
    "ABS": ("int8 int16", "int8 int16", 0.0371),
    "ELU": ("int8", "int8", 0.0371),
    "EXP": ("int8 int16", "", 0.731),
    "GELU": (ALL, "", 0.0371),
    "HARD_SWISH": ("int8 uint8", "int8", 0.0371),
    "LEAKY_RELU": (ALL, "int8 int16", 0.0371),
    "RELU": (ALL, "int8 int16", 0.0371),
    "RELU6": (ALL, "int8 int16", 0.0571),
    "RELU_0_TO_1": ("int8 uint8", "", 0.0171),
    "RELU_N1_TO_1": ("int8 uint8", "", 0.0171),
    "LOG": ("int8 int16", "", 0.0371),
    "RSQRT": ("int8 int16", "int8 int16", 0.0371),
    "SQRT": ("int8 int16", "", 0.0271),
}


@each_profile
def test_functions_of_every_value(tmp_path, match, dtype):
    net, values, inputs = Net(), every_value(dtype), []
    for scale in (0.0473, 2**-4)[: 1 + (dtype == "int16")]:
        given = like_int8(dtype, scale, -7)
        x, positive = (net.input(values.shape, *given) for _ in range(2))
        inputs += [values, values.clip(given[2])]
        for kind, (in_litert, in_tflm, step) in UNARY.items():
            if dtype in (in_litert if match == "litert" else in_tflm).split():
                options = {
                    "GELU": {"approximate": scale > 0.05},
                    "LEAKY_RELU": {"alpha": 0.3 if scale < 0.05 else -1.7},
                }.get(kind, {})
                data = positive if "SQRT" in kind else x
                net.result(kind, [data], *like_int8(dtype, step, -20), **options)
        is_wide = dtype == "int16"
        net.result("LOGISTIC", [x], *like_int8(dtype, 2 ** (is_wide - 8), -128))
        net.result("TANH", [x], *like_int8(dtype, 1 / 128))
    assert_matches(net, tmp_path, match, [inputs])


@each_profile
def test_functions_of_two_values(tmp_path, match, dtype):
    net, is_litert = Net(), match == "litert"
    x = net.input([3, 37, 67], *like_int8(dtype, 0.0473, -7))
    y = net.input([3, 37, 67], *like_int8(dtype, 0.0291, 11))
    row = net.random([67], *like_int8(dtype, 0.0113, 3))
    for other in (y, row):
        for kind, step in (("ADD", 0.0611), ("SUB", 0.0531), ("MUL", 0.0917)):
            activation = RELU6 if other == row else 0
            net.result(
                kind, [x, other], *like_int8(dtype, step), fusedActivationFunction=activation
            )
        if dtype == "int8" or not is_litert:
            net.result("SQUARED_DIFFERENCE", [x, other], *like_int8(dtype, 0.71, -100))
        if other == y and is_litert:
            for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
                net.result(kind, [x, other], "bool")
    slopes = net.random([1, 67], *like_int8("int8" if dtype == "int16" else dtype, 0.0071, 3))
    net.result("PRELU", [x, slopes], *like_int8(dtype, 0.0391, 5))
    if (match, dtype) == ("tflm", "int8"):
        twin = net.input([3, 37, 67], dtype, 0.0473, -7)
        net.result("ADD_N", [x, twin, x], dtype, 0.11, 4)
    assert_matches(net, tmp_path, match)


@pytest.mark.parametrize(("match", "dtype"), PROFILES[:3])
def test_division(tmp_path, match, dtype):
    net, top, bottom = Net(), like_int8(dtype, 0.0473, -7), like_int8(dtype, 0.0291, 11)
    x, y = net.input([256, 1], *top), net.input([255], *bottom)
    net.result("DIV", [x, y], *like_int8(dtype, 0.021, 3))
    values = net.rng.permutation(every_value(dtype))
    assert_matches(net, tmp_path, match, [[values[:256, None], values[values != bottom[2]][:255]]])


@pytest.mark.parametrize("match", ["litert", "tflm"])
def test_int16_with_scales_that_are_powers_of_two(tmp_path, match):
    net = Net()
    x, y = net.input([999], "int16", 2**-12), net.input([999], "int16", 2**-15)
    for kind in ("ADD", "SUB"):
        for sides in ([x, y], [y, x]):
            net.result(kind, sides, "int16", 2**-12, potScaleInt16=True)
        net.result(kind, [x, y], "int16", 2**-12, potScaleInt16=False)
    if match == "litert":
        net.result("MUL", [y, y], "int8", 2**-7)
    assert_matches(net, tmp_path, match)


@each_profile
def test_reductions_and_pools(tmp_path, match, dtype):
    net, given, is_wide = Net(), like_int8(dtype, 0.0473, -7), dtype == "int16"
    x = net.input([2, 5, 7, 19], *given)
    for axes, keeps in (([1, 2], True), ([-1, 0], False)):
        inputs = [x, net.constant(axes)]
        net.result("MEAN", inputs, *like_int8(dtype, 0.0171, 3), keepDims=keeps)
        net.result("SUM", inputs, *like_int8(dtype, 0.571, 3), keepDims=keeps)
    window = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 2, "padding": SAME}
    for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        net.result(kind, [x], *given, **window, fusedActivationFunction=RELU)
    for beta in (1.0, 0.13):
        net.result("SOFTMAX", [x], *like_int8(dtype, 2 ** (is_wide - 8), -128), beta=beta)
    if dtype == "int8":
        net.result("SOFTMAX", [x], "int16", 2**-16, -(2**15), beta=1.0)
    if not is_wide:
        net.result("L2_NORMALIZATION", [x], *like_int8(dtype, 1 / 128))
        for data in (net.input([300, 5], *like_int8(dtype, 0.31)), net.input([3, 999], *given)):
            net.result("LOG_SOFTMAX", [data], *like_int8(dtype, 1 / 16, 127))
    if match == "litert" and dtype != "uint8":
        for axes in ([1], [0, 1]):
            step = 3.1 ** (5 * len(axes)) / 128
            net.result("REDUCE_PROD", [x, net.constant(axes)], *like_int8(dtype, step, 3))
    if (match, dtype) == ("tflm", "int8"):
        for flag in (False, True):
            inputs = [x, net.constant(2 + flag)]
            net.result("CUMSUM", inputs, dtype, 0.21, 3, exclusive=flag, reverse=flag)
    assert_matches(net, tmp_path, match)


def weights(net, shape, dtype, bias="int64", axis=0, per_channel=True, stored_as=None):
    """Weights for activations of `dtype` with the scale 0.05 as int8, and their bias."""
    scale = like_int8(dtype, 0.05)[1]
    kind = "uint8" if dtype == "uint8" else "int8"
    scales = net.rng.uniform(0.005, 0.01, shape[axis] if per_channel and kind == "int8" else 1)
    values = random_array(net.rng, shape, kind).clip(max(-127, np.iinfo(kind).min))
    if stored_as:
        values, scales = values >> 4, scales * 16
    kernel = net.constant(values, scales, 121 * (kind == "uint8"), axis=axis, stored_as=stored_as)
    if bias is None:
        return [kernel]
    reach, bias = (10**6, bias) if dtype == "int16" else (5000, "int32")
    biases = net.rng.integers(-reach, reach, shape[axis], bias)
    return [kernel, net.constant(biases, np.float32(scale) * scales.astype(np.float32))]


@pytest.mark.parametrize(("match", "dtype"), [*PROFILES[:2], PROFILES[-1]])
def test_convolutions(tmp_path, match, dtype):
    net, result = Net(), like_int8(dtype, 0.31, 3)
    x = net.input([2, 7, 9, 6], *like_int8(dtype, 0.05, -7))
    window = {"strideH": 2, "strideW": 1, "padding": SAME}
    for shape, bias in (([5, 3, 2, 6], "int64"), ([4, 2, 3, 3], "int32"), ([3, 1, 1, 6], None)):
        options = {"quantizedBiasType": 2} if bias == "int32" and dtype == "int16" else {}
        inputs = [x, *weights(net, shape, dtype, bias or "int64")]
        net.result("CONV_2D", inputs, *result, **window, **options)
    inputs = [x, *weights(net, [1, 3, 3, 12], dtype, axis=3)]
    net.result("DEPTHWISE_CONV_2D", inputs, *result, **window, depthMultiplier=2, dilationWFactor=2)
    for kernel, strides, padding, size, bias in [
        ((3, 4), (2, 2), SAME, (14, 17), "int64"),
        ((2, 5), (3, 2), VALID, (21, 21), None),
        ((3, 3), (1, 1), SAME, (7, 9), "int64"),
    ]:
        kernel, *bias = weights(net, [5, *kernel, 6], dtype, bias)
        inputs = [net.constant([2, *size, 5]), kernel, x, *bias]
        options = {"strideH": strides[0], "strideW": strides[1], "padding": padding}
        net.result("TRANSPOSE_CONV", inputs, *result, **options, fusedActivationFunction=RELU)
    assert_matches(net, tmp_path, match)


@pytest.mark.parametrize("match", ["litert", "tflm"])
def test_a_transposed_convolution_whose_shape_is_an_argument(tmp_path, match):
    net = Net()
    shape, x = net.input([4], "int32"), net.input([1, 2, 5, 6], *like_int8("int16", 0.05))
    kernel, bias = weights(net, [3, 3, 4, 6], "int16")
    y = net.output([1, 4, 12, 3], *like_int8("int16", 0.31))
    net.op("TRANSPOSE_CONV", [shape, kernel, x, bias], y, strideH=1, strideW=2, padding=VALID)
    data = net.random_inputs()[1]
    assert_matches(net, tmp_path, match, [[np.int32([1, 4, 12, 3]), data]])
    if match == "litert":
        with pytest.raises(tenfold.TenfoldError, match=r"'t0' must be \[1, 4, 12, 3\]"):
            compiled(net.save(tmp_path))([np.int32([1, 4, 13, 3]), data])


@pytest.mark.parametrize(("match", "dtype"), [PROFILES[0], PROFILES[2], PROFILES[-1]])
def test_matrix_products(tmp_path, match, dtype):
    net, given, result = Net(), like_int8(dtype, 0.05, -7), like_int8(dtype, 0.71, 3)
    x = net.input([3, 41, 23], *given)
    for per_channel, bias in ((True, "int64"), (False, "int64"), (False, "int32"), (True, None)):
        options = {"quantizedBiasType": 2} if bias == "int32" and dtype == "int16" else {}
        inputs = [x, *weights(net, [37, 23], dtype, bias, per_channel=per_channel)]
        net.result("FULLY_CONNECTED", inputs, *result, keepNumDims=per_channel, **options)
    if dtype == "int8":
        inputs = [x, *weights(net, [7, 23], dtype, per_channel=False, stored_as="int4")]
        net.result("FULLY_CONNECTED", inputs, *result)
    passed = net.input([5, 23], "uint8" if dtype == "uint8" else "int8", 0.007)
    net.result("FULLY_CONNECTED", [x, passed], *result)
    if (match, dtype) == ("litert", "int16"):
        net.result("FULLY_CONNECTED", [x, net.random([5, 23], dtype, 3e-5)], *result)
    if dtype != "uint8":
        other = like_int8(dtype, 0.011, 5)
        net.result("BATCH_MATMUL", [x, net.random([23, 9], *other)], *result)
        net.result("BATCH_MATMUL", [x, net.input([2, 1, 9, 23], *other)], *result, adjY=True)
        net.result("BATCH_MATMUL", [x, net.input([3, 41, 4], *other)], *result, adjX=True)
    assert_matches(net, tmp_path, match)


@pytest.mark.parametrize("match", ["litert", "tflm"])
def test_conversions(tmp_path, match):
    net, scales = Net(), {"int8": 0.031, "uint8": 0.047, "int16": 0.00013, "int32": 1.5e-7}
    pairs = {"int8": "int8 uint8 int16", "uint8": "int8", "int16": "int8 int16 int32"}
    samples = []
    for source, targets in {**pairs, "int32": "int8 int16"}.items():
        x = net.input([999], source, scales[source], 5 * ("8" in source))
        samples.append(random_array(net.rng, [999], source) >> 5 * (source == "int32"))
        for target in targets.split():
            net.result("QUANTIZE", [x], target, scales[target] * 1.1, 9 * ("8" in target))
    if match == "litert":
        real = net.input([5, 3, 7], "float32")
        samples.append(random_array(net.rng, [5, 3, 7], "float32"))
        levels = net.tensor([5, 3, 7], "int8", [0.02, 0.05, 0.11], 3, axis=1)
        net.result("DEQUANTIZE", [net.op("QUANTIZE", [real], levels)])
        for bits in (3, 8, 16):
            net.result("FAKE_QUANT", [real], min=-2.3, max=4.1, numBits=bits)
    assert_matches(net, tmp_path, match, [samples])


def test_what_only_one_runtime_works_out_in_binary32(tmp_path):
    """For these scales, and in two entries of the softmax's tables, that changes the result."""
    for match in ("litert", "tflm"):
        net = Net()
        net.result("HARD_SWISH", [net.input([256], "int8", 0.0478, -100)], "int8", 0.0471, -120)
        net.result("SOFTMAX", [net.input([9999, 3], "int16", 4e-5)], "int16", 2**-15, beta=1.0)
        assert_matches(net, tmp_path, match, [[every_value("int8"), net.random_inputs()[1]]])


def test_an_open_batch(tmp_path):
    net, result = Net(), like_int8("int16", 0.31)
    x = net.input([1, 3, 5, 6], *like_int8("int16", 0.05), open_axes=[0])
    net.result("CONV_2D", [x, *weights(net, [5, 3, 3, 6], "int16")], *result, strideH=1, strideW=1)
    net.result("SOFTMAX", [x], "int16", 2**-15, beta=1.0)
    net.result("GELU", [x], *result)
    net.result("MEAN", [x, net.constant([1, 2])], *result)
    net.result("REDUCE_PROD", [x, net.constant([1])], *result)
    run = compiled(net.save(tmp_path), batch=range(1, 5))
    for batch in (1, 4):
        inputs = net.random_inputs(batch)
        assert_equal(run(inputs), litert(net, inputs))


def test_where_the_runtimes_stop_with_an_error(tmp_path):
    net = Net()
    x, zero = net.input([3], "int8", 0.5), net.constant(np.int8([0]), 0.5)
    net.result("DIV", [x, zero], "int8", 0.5)
    net.result("SQRT", [x], "int8", 0.5, -9)
    net.result("RSQRT", [x], "int8", 0.25)
    results = compiled(net.save(tmp_path))([np.int8([-8, 0, 8])])
    assert [each.tolist() for each in results] == [[-128, 0, 127], [-9, -9, -5], [127, 127, 2]]
