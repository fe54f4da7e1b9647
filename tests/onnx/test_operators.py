"""Each operator of the QDQ and QOperator forms, against onnxruntime's exact kernels."""

import numpy as np
import pytest

from tests.onnx.support import MICROSOFT, Net, assert_matches

CONVOLUTIONS = {
    "plain": ((5, 6, 3, 2), {}),
    "pads and strides": ((5, 6, 3, 3), {"pads": [2, 0, 1, 3], "strides": [2, 3]}),
    "same upper": ((3, 6, 2, 4), {"auto_pad": "SAME_UPPER", "strides": [2, 1]}),
    "same lower": ((3, 6, 2, 4), {"auto_pad": "SAME_LOWER"}),
    "dilated": ((4, 6, 2, 3), {"dilations": [3, 2], "auto_pad": "VALID"}),
    "grouped": ((4, 3, 3, 3), {"group": 2, "pads": [1] * 4}),
    "depthwise": ((6, 1, 3, 3), {"group": 6, "pads": [1] * 4, "strides": [2, 2]}),
    "depth multiplier": ((12, 1, 2, 2), {"group": 6}),
    "one axis": ((4, 6, 3), {"pads": [2, 1], "strides": [2], "dilations": [2]}),
}


@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolutions(tmp_path, case):
    """The two forms take turns."""
    (kernel, options), net = CONVOLUTIONS[case], Net()
    dtype = ("int8", "uint8")[list(CONVOLUTIONS).index(case) % 2]
    x, grid = net.input(2, 6, *(9, 7)[: len(kernel) - 2], dtype=dtype), net.grid(0.02, dtype)
    scales, result = net.scales(0.01, kernel[0]), net.grid(0.1, dtype)
    if dtype == "int8":
        operands = net.weights(kernel, scales), net.bias(kernel[0], grid[0] * scales)
        y = net.quantize(net.op("Conv", net.dequantize(x, grid), *operands, **options), result)
    else:
        weights = net.integers(kernel, "uint8"), scales, np.uint8(120)
        bias = net.random.integers(-999, 999, kernel[0], np.int32)
        y = net.op("QLinearConv", x, *grid, *weights, *result, bias, **options)
    assert_matches(net.output(y), tmp_path)


def test_float_weights_and_bias_that_the_graph_quantises(tmp_path):
    net = Net()
    x = net.qdq(net.input(1, 3, 5, 5), net.grid(0.02))
    weights = net.qdq(net.random.normal(size=(4, 3, 3, 3)), (np.float32(0.02), np.int8(0)))
    y = net.op("Conv", x, weights, net.random.normal(size=4))
    assert_matches(net.output(net.quantize(y, net.grid(0.1))), tmp_path)


def test_matrix_products_in_qdq_form(tmp_path):
    net = Net()
    grid, scales, result = net.grid(0.02), net.scales(0.01, 5), net.grid(0.1)
    x, stack = (net.input(*shape, dtype="int8") for shape in ((3, 19), (2, 3, 19)))
    other = net.input(19, 4, dtype="int8")

    def real(name):
        return net.dequantize(name, grid)

    for y in (
        net.op("Gemm", real(x), net.weights((19, 5), scales, 1), net.bias(5, grid[0] * scales)),
        net.op("Gemm", real(other), net.weights((5, 19), scales), transA=1, transB=1, alpha=0.5),
        net.op("MatMul", real(stack), net.weights((19, 5), scales[0])),
        net.op("MatMul", real(stack), real(other)),
        net.op("MatMul", real(stack), net.weights((2, 19, 2), scales[1])),
    ):
        net.output(net.quantize(y, result))
    assert_matches(net, tmp_path)


def test_matrix_products_in_qoperator_form(tmp_path):
    net = Net()
    grid, scales, result = net.grid(0.02, "uint8"), net.scales(0.01, 5), net.grid(0.1, "uint8")
    x, vector = net.input(3, 19, dtype="uint8"), net.input(19, dtype="uint8")
    zeros, bias = net.random.integers(100, 150, 5, np.uint8), np.int32([[900, -70, 0, 5, -2000]])
    right, flipped = ((net.integers(shape, "uint8"), scales, zeros) for shape in ((19, 5), (5, 19)))
    net.output(
        net.op("QLinearMatMul", x, *grid, *right, *result),
        net.op("QLinearMatMul", vector, *grid, *right, *result),
        net.op("QGemm", x, *grid, *flipped, bias, *result, domain=MICROSOFT, transB=1, alpha=0.7),
        net.op("QGemm", x, *grid, *right, bias, domain=MICROSOFT),
        net.op("MatMulInteger", x, right[0], grid[1], zeros),
    )
    image, kernel = net.input(1, 2, 4, 5, dtype="uint8"), net.integers((3, 2, 2, 2), "uint8")
    net.output(net.op("ConvInteger", image, kernel, grid[1], zeros[0], pads=[1] * 4))
    assert_matches(net, tmp_path)


def test_what_onnxruntime_runs_in_floats_is_within_a_step(tmp_path):
    net = Net()
    x, result = net.dequantize(net.input(6, 9, dtype="int8"), net.grid(0.02)), net.grid(0.05)

    def gemm(*bias, **options):
        return net.op("Gemm", x, net.weights((9, 5), net.scales(0.01)), *bias, **options)

    for y in (
        net.op("Relu", gemm()),
        net.op("Relu", net.op("Clip", gemm(), -1.0, 1.5)),
        gemm(net.random.normal(size=(6, 5)), alpha=0.5, beta=2.0),
        gemm(net.random.normal(size=(6, 1))),
        net.op("Tanh", gemm(net.bias(5, np.float32(0.001)), beta=0.5)),
        net.op("ReduceMean", x, [0], keepdims=0),
    ):
        net.output(net.quantize(y, result))
    assert_matches(net, tmp_path, atol=1)


POOLS = [
    {"kernel_shape": [2, 2], "strides": [2, 2]},
    {"kernel_shape": [3, 2], "pads": [1, 0, 2, 1]},
    {"kernel_shape": [3, 3], "strides": [2, 3], "ceil_mode": 1, "pads": [0, 1, 0, 0]},
    {"kernel_shape": [2, 2], "strides": [3, 2], "ceil_mode": 1, "pads": [1, 1, 1, 1]},
    {"kernel_shape": [2, 3], "strides": [1, 2], "auto_pad": "SAME_LOWER"},
    {"kernel_shape": [8, 7]},
]


def test_max_pools(tmp_path):
    net = Net()
    x, line = net.input(1, 3, 8, 7, dtype="uint8"), net.input(2, 3, 9, dtype="int8")
    net.output(*(net.op("MaxPool", x, **options) for options in POOLS))
    net.output(net.op("MaxPool", line, kernel_shape=[2], dilations=[3], pads=[1, 1]))
    falling = net.dequantize(line, (np.float32(-0.5), np.int8(3)))
    assert_matches(net.output(net.op("GlobalMaxPool", falling)), tmp_path)


def test_average_pools(tmp_path):
    """With equal scales, many averages are ties."""
    net = Net()
    x, grid = net.input(2, 3, 8, 7, dtype="uint8"), net.grid(0.02, "uint8")
    for options in [*POOLS, {**POOLS[1], "count_include_pad": 1}]:
        net.output(net.op("QLinearAveragePool", x, *grid, *grid, domain=MICROSOFT, **options))
    for last in (0, 1):
        grids = (*grid, *net.grid(0.005, "uint8"))
        pool = net.op("QLinearGlobalAveragePool", x, *grids, domain=MICROSOFT, channels_last=last)
        net.output(pool)
    assert_matches(net, tmp_path)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_arithmetic(tmp_path, dtype):
    net = Net()
    x, gate = net.input(2, 5, 3, 4, dtype=dtype), net.input(5, 1, 1, dtype=dtype)
    turned = net.op("Transpose", net.input(2, 3, 4, 5, dtype=dtype), perm=[0, 3, 1, 2])
    for kind, lhs, rhs in (
        ("Add", x, turned),
        ("Add", net.integers(4, dtype), turned),
        ("Mul", turned, gate),
        ("Sub", gate, x),
    ):
        sides = (net.dequantize(side, net.grid(0.02, dtype)) for side in (lhs, rhs))
        net.output(net.quantize(net.op(kind, *sides), net.grid(0.04, dtype)))
    assert_matches(net, tmp_path)


def test_activations_on_every_byte(tmp_path):
    net = Net()
    x, grid = net.input(256, dtype="int8"), net.grid(0.04)
    for kind, *bounds in (
        ["Relu"],
        ["Clip", 0.0, 2.0],
        ["Clip", None, -0.5],
        ["LeakyRelu"],
        ["PRelu", -0.3],
        ["Sigmoid"],
        ["Tanh"],
        ["HardSigmoid"],
        ["HardSwish"],
        ["Identity"],
    ):
        net.output(net.quantize(net.op(kind, net.dequantize(x, grid), *bounds), net.grid(0.01)))
    net.output(net.quantize(net.op("Clip", net.dequantize(x, grid), -1.0, 1.0), grid))
    net.output(net.op("Clip", x, np.int8(-7), np.int8(7)))
    assert_matches(net, tmp_path, feeds=[{x: np.arange(-128, 128, dtype=np.int8)}])


def test_other_qoperators(tmp_path):
    net = Net()
    a, b = ((net.input(2, 6, 5, dtype="uint8"), *net.grid(0.03, "uint8")) for _ in "ab")
    result = net.grid(0.04, "uint8")
    for kind, operands, options in (
        ("QLinearAdd", (*a, *b, *result), {}),
        ("QLinearMul", (*a, *b, *result), {}),
        ("QLinearSigmoid", (*a, *result), {}),
        ("QLinearLeakyRelu", (*a, *result), {"alpha": 0.2}),
        ("QLinearConcat", (*result, *a, *b, a[0], *result), {"axis": -2}),
    ):
        net.output(net.op(kind, *operands, domain=MICROSOFT, **options))
    assert_matches(net, tmp_path)


def test_moving_elements_that_are_stored_channels_last(tmp_path):
    net = Net()
    grid = net.grid(0.1)
    x = net.op("MaxPool", net.input(2, 4, 4, 6, dtype="int8"), kernel_shape=[2, 2])
    shuffled = net.op("Transpose", net.op("Reshape", x, [0, 2, 2, 3, -1]), perm=[0, 2, 1, 3, 4])
    flat = net.op("Concat", net.op("Gather", net.op("Shape", x), [0]), [-1], axis=0)
    real = net.dequantize(x, grid)
    net.output(
        net.op("Reshape", shuffled, [2, 4, 3, 5]),
        net.op("Reshape", x, flat),
        net.op("Flatten", x, axis=-1),
        net.op("Transpose", x),
        net.op("Squeeze", net.op("Unsqueeze", x, [0, -1]), [0]),
        net.op("Slice", x, [-1, 1], [-9, 99], [3, 1], [-2, 2]),
        *net.op("Split", x, [1, 3], axis=1, results=2),
        net.op("Concat", x, net.integers((2, 4, 1, 5)), axis=2),
        net.quantize(net.op("Concat", real, net.dequantize(x, net.grid(0.03)), axis=1), grid),
        net.quantize(net.op("Pad", real, [0, 1, 2, 0, 0, 0, 1, 3]), grid),
        net.op("Pad", real, [1, -1], 0.25, [-1]),
        net.op("Add", net.op("Flatten", real), net.random.normal(size=60)),
    )
    assert_matches(net, tmp_path)


def test_quantising_per_axis_and_at_ties(tmp_path):
    net = Net()
    x, grid = net.input(2, 3, 40), (np.float32([0.1, 0.25, 0.5]), np.int8([1, -2, 3]))
    levels = net.op("QuantizeLinear", x, *grid, axis=-2)
    net.output(levels, net.dequantize(levels, grid), net.op("QuantizeLinear", x, 0.25))
    ties = np.arange(-120, 120, dtype=np.float32).reshape(2, 3, 40) / 8
    assert_matches(net, tmp_path, feeds=[{x: ties}, {x: ties * 50}])


def test_softmax_on_bytes(tmp_path):
    net = Net()
    x = net.dequantize(net.input(5, 300, 3, dtype="int8"), net.grid(0.1))
    for axis, steps in ((0, 255), (1, 256), (-1, 255)):
        result = np.float32(1 / steps), np.int8(-128)
        net.output(net.quantize(net.op("Softmax", x, axis=axis), result))
    assert_matches(net, tmp_path)


def test_a_product_of_every_pair_of_bytes(tmp_path):
    net = Net()
    a, b = net.input(256, 1, dtype="uint8"), net.input(256, dtype="uint8")
    grids = [
        (np.float32(scale), np.uint8(zero)) for scale, zero in ((0.25, 128), (0.5, 99), (4, 7))
    ]
    net.output(net.op("QLinearMul", a, *grids[0], b, *grids[1], *grids[2], domain=MICROSOFT))
    every = np.arange(256, dtype=np.uint8)
    assert_matches(net, tmp_path, feeds=[{a: every[:, None], b: every}])


def test_scores(tmp_path):
    net = Net()
    x = net.op(
        "Cast", net.op("Clip", net.input(3, 9, 2, dtype="int8"), np.int8(-3), np.int8(3)), to=1
    )
    net.output(
        *net.op("TopK", x, [1], axis=0, results=2),
        *net.op("TopK", x, [4], axis=1, largest=0, results=2),
        net.op("ArgMax", x, axis=1, keepdims=0),
        net.op("ArgMax", x, axis=-2, select_last_index=1),
        net.op("Softmax", x, axis=1),
    )
    assert_matches(net, tmp_path, atol=1e-6)


def test_attributes_of_old_operator_sets(tmp_path):
    net = Net(opset=9)
    x = net.op("Unsqueeze", net.input(3, 4), axes=[0])
    x = net.op("Pad", net.op("Clip", x, min=-0.5, max=1.0), pads=[0, 1, 0, 0, 0, 2], value=2.0)
    x = net.op("Slice", x, starts=[1], ends=[5], axes=[2])
    net.output(net.op("Softmax", x), net.op("TopK", x, k=2, results=2)[1])
    assert_matches(net, tmp_path, atol=1e-6)
