"""Ties, overflow, NaN and the corners of the operators' specifications, against onnxruntime."""

import numpy as np
import pytest

import tenfold
import tenfold.nn
from tenfold.frontend.models.known import KnownTensors
from tests.deployment.machines import SOFT_FLOAT, run_self_test
from tests.onnx import oracle
from tests.onnx.support import MICROSOFT, Net, assert_matches, results
from tests.qnn.support import RUNNABLE

NAN, INF = np.nan, np.inf


def grids(dtype, scales, zero_points):
    low = np.iinfo(dtype).min
    pairs = zip(scales, zero_points, strict=True)
    return [(np.float32(scale), np.array(low + zero, dtype)) for scale, zero in pairs]


@pytest.mark.parametrize("target", RUNNABLE)
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_sums_and_products_of_every_pair_of_bytes(tmp_path, dtype, target):
    """Scales in a simple ratio make many ties. The last set is too far apart for float64."""
    net = Net()
    pairs = (np.mgrid[:256, :256] + np.iinfo(dtype).min).astype(dtype)
    arrays = *pairs, pairs[0, :, :1], pairs[1, 0], pairs[0, 77, 0]
    a, b, column, row, one = names = [net.input(*x.shape, dtype=dtype) for x in arrays]
    for left, right, result in (
        grids(dtype, (6 / 255, 6 / 255, 12 / 255), (0, 0, 0)),
        grids(dtype, (0.07, 0.21, 0.42), (131, 77, 127)),
        grids(dtype, (0.05, 3e-19, 0.06), (0, 0, 0)),
    ):
        for lhs, rhs in (a, b), (column, row), (row, column), (one, b):
            real = net.op("Add", net.dequantize(lhs, left), net.dequantize(rhs, right))
            net.output(net.quantize(real, result))
        net.output(net.op("QLinearAdd", a, *left, b, *right, *result, domain=MICROSOFT))
        net.output(net.op("QLinearMul", column, *left, row, *left, *result, domain=MICROSOFT))
    feed = {name: np.array(x) for name, x in zip(names, arrays, strict=True)}
    run = tenfold.load(net.save(tmp_path)).compile(target)
    for ours, theirs in zip(results(run, feed), *oracle.runtime(net.model(), [feed]), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("target", ["cortex-a9", "cortex-a53", "cortex-m4", SOFT_FLOAT])
def test_arm_has_the_hosts_bits_with_and_without_fused_multiply_adds(tmp_path, target):
    net = Net()
    left, right, result, shares = grids("uint8", (0.07, 0.21, 0.42, 1 / 255), (131, 77, 127, 0))
    a, b = (net.dequantize(net.input(1, 2, 9, 99, dtype="uint8"), grid) for grid in (left, right))
    x = net.qdq(net.op("Add", a, b), result)
    pooled = net.op("AveragePool", x, kernel_shape=[9, 8])
    net.output(x, net.quantize(pooled, result), net.quantize(net.op("Softmax", x), shares))
    tenfold.export(tenfold.load(net.save(tmp_path)), tmp_path, "k", target=target, self_test=True)
    run_self_test(target, tmp_path, "k", use_fpu=target != SOFT_FLOAT)


def test_a_sum_of_two_single_bytes(tmp_path):
    net = Net()
    left, right, result = grids("uint8", (0.07, 0.21, 0.42), (131, 77, 127))
    a, b = net.input(1, dtype="uint8"), net.input(1, dtype="uint8")
    net.output(net.op("QLinearAdd", a, *left, b, *right, *result, domain=MICROSOFT))
    assert_matches(net, tmp_path, feeds=net.feeds(500))


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [(("n", 7), ("n", 7)), (("n", 1), ("n", 1)), (("n", 1), ("n", "t")), ((1, "t"), ("n", "t"))],
)
def test_a_sum_over_open_axes_orders_its_sides_as_each_call_does(tmp_path, lhs, rhs):
    net = Net()
    left, right, result = grids("uint8", (0.07, 0.21, 0.42), (131, 77, 127))
    a, b = net.input(*lhs, dtype="uint8"), net.input(*rhs, dtype="uint8")
    total = net.op("Add", net.dequantize(a, left), net.dequantize(b, right))
    net.output(net.quantize(total, result))
    shapes = {b: [range(1, 4) if isinstance(size, str) else size for size in rhs]}
    run = tenfold.load(net.save(tmp_path), shapes=shapes).compile()
    feeds = [
        {
            x: net.integers([sizes.get(n, n) for n in shape], "uint8")
            for x, shape in ((a, lhs), (b, rhs))
        }
        for sizes in [{"n": n, "t": t} for n in (1, 3) for t in (1, 2)] * 200
    ]
    for feed, (theirs,) in zip(feeds, oracle.runtime(net.model(), feeds), strict=True):
        np.testing.assert_array_equal(run(**feed), theirs, strict=True)


def test_a_broadcast_sum_between_convolutions(tmp_path):
    net = Net()
    left, right, result = grids("uint8", (0.07, 0.21, 0.42), (131, 77, 127))

    def conv(x):
        return net.qdq(net.op("Conv", x, net.weights((16, 16, 1, 1), np.float32(0.003))), right)

    image = conv(net.dequantize(net.input(1, 16, 12, 12, dtype="uint8"), right))
    shift = net.dequantize(net.integers((1, 16, 1, 1), "uint8"), left)
    assert_matches(net.output(conv(net.qdq(net.op("Add", shift, image), result))), tmp_path)


def test_a_sum_that_is_clamped_or_used_twice_runs_as_written(tmp_path):
    net = Net()
    left, right, result = grids("uint8", (0.07, 0.21, 0.42), (131, 77, 127))
    for finish in (lambda x: [net.op("Relu", x)], lambda x: [x, net.op("Mul", x, 2.0)]):
        sides = (net.dequantize(net.input(999, dtype="uint8"), grid) for grid in (left, right))
        net.output(*(net.quantize(x, result) for x in finish(net.op("Add", *sides))))
    assert_matches(net, tmp_path)


@pytest.mark.parametrize("with_padding", [0, 1])
def test_average_pools_that_overhang(tmp_path, with_padding):
    """onnxruntime's fusion of a QDQ pool changes its divisor, so the nodes are the reference."""
    for reference in (oracle.runtime, oracle.unfused):
        net = Net()
        x, given, result = net.input(1, 2, 11, 13, dtype="uint8"), *grids("uint8", (5, 4.3), (9, 3))
        for options in (
            {"kernel_shape": [2, 2], "strides": [2, 2]},
            {"kernel_shape": [3, 4], "strides": [3, 3], "pads": [1, 1, 1, 0]},
            {"kernel_shape": [12, 14], "strides": [2, 2]},
            {"kernel_shape": [1, 2], "strides": [4, 7], "auto_pad": "SAME_UPPER"},
            {"kernel_shape": [1, 2], "strides": [4, 7], "auto_pad": "SAME_LOWER"},
        ):
            options |= {"ceil_mode": 1, "count_include_pad": with_padding}
            if reference is oracle.runtime:
                y = net.op("QLinearAveragePool", x, *given, *result, domain=MICROSOFT, **options)
            else:
                y = net.op("AveragePool", net.dequantize(x, given), **options)
            net.output(y)
        assert_matches(net, tmp_path, reference, atol=1e-3)


def test_a_pool_that_no_kernel_computes_rounds_as_written(tmp_path):
    net = Net()
    grid, listed = (np.float32(0.3), np.uint8(131)), (np.float32([0.3]), np.uint8([131]))
    x = net.input(1, 5, 9, 8, dtype="uint8")
    for given, options in (
        (grid, {"strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}),
        (grid, {"dilations": [2, 2]}),
        (listed, {}),
    ):
        mean = net.op("AveragePool", net.dequantize(x, given), kernel_shape=[2, 2], **options)
        net.output(net.quantize(mean, given))
    assert_matches(net, tmp_path, oracle.unfused)


def test_ceil_mode_makes_no_window_where_none_begins(tmp_path):
    net = Net()
    net.output(net.op("MaxPool", net.input(1, 1, 1), kernel_shape=[3], strides=[2], ceil_mode=1))
    with pytest.raises(tenfold.TenfoldError, match="does not fit"):
        tenfold.load(net.save(tmp_path))


@pytest.mark.parametrize("kind", ["Add", "Mul"])
def test_a_scale_or_zero_point_in_a_list_of_one(tmp_path, kind):
    net = Net()
    for side, part in (0, 0), (1, 1), (2, 0):
        given = [list(each) for each in grids("int8", (0.1, 0.1, 0.2), (129, 131, 125))]
        given[side][part] = given[side][part].reshape(1)
        lhs = net.dequantize(net.input(1, 999, dtype="int8"), given[0])
        rhs = net.dequantize(net.integers((1, 999)), given[1])
        net.output(net.quantize(net.op(kind, lhs, rhs), given[2]))
    assert_matches(net, tmp_path)


MOVES = {
    "Reshape": lambda net, x: net.op("Reshape", x, [-1, 3]),
    "Slice": lambda net, x: net.op("Slice", x, [1], [200], [0]),
    "Transpose": lambda net, x: net.op("Transpose", x, perm=[1, 0, 2]),
    "Flatten": lambda net, x: net.op("Flatten", x, axis=2),
    "Split": lambda net, x: net.op("Split", x, [1, 1], axis=1, results=2)[0],
    "Gather": lambda net, x: net.op("Gather", x, 1, axis=1),
    "Concat": lambda net, x: net.op("Concat", x, x, axis=0),
    "Expand": lambda net, x: net.op("Expand", x, [2, 1, 1, 1]),
    "Identity": lambda net, x: net.op("Identity", x),
}


@pytest.mark.parametrize("move", MOVES)
def test_only_some_moves_leave_a_softmax_its_integer_kernel(tmp_path, move):
    """That kernel rounds 1 / scale down, which at this scale moves most results."""
    net = Net()
    # After a Slice, only onnxruntime's optimiser would quantise the Softmax itself.
    for before, after in (move, "Identity"), ("Identity", move.replace("Slice", "Identity")):
        x = net.dequantize(net.input(50, 2, 3, dtype="int8"), (np.float32(0.01), np.int8(3)))
        y = MOVES[after](net, net.op("Softmax", MOVES[before](net, x)))
        net.output(net.quantize(y, (np.float32(1 / 99.9), np.int8(-128))))
    assert_matches(net, tmp_path)


def test_the_advice_for_an_activation_of_bytes_works(tmp_path):
    net = Net()
    x = net.input(9, dtype="int8")
    with pytest.raises(tenfold.TenfoldError, match="put a DequantizeLinear or a Cast before it"):
        tenfold.load(net.output(net.op("LeakyRelu", x)).save(tmp_path))
    net = Net()
    real = net.op("Cast", net.input(9, dtype="int8"), to=1)
    assert_matches(net.output(net.op("LeakyRelu", real)), tmp_path)


@pytest.mark.parametrize("target", RUNNABLE)
def test_a_large_window_is_added_in_order(tmp_path, target):
    net = Net()
    x, grid = net.input(1, 3, 20, 41, dtype="uint8"), net.grid(0.02, "uint8")
    net.output(
        net.op("QLinearAveragePool", x, *grid, *grid, domain=MICROSOFT, kernel_shape=[3, 32])
    )
    assert_matches(net, tmp_path, feeds=net.feeds(20), target=target)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_softmax_of_one_class_and_at_ties(tmp_path, dtype):
    net, feed = Net(), {}
    for classes, steps in (1, 255), (1, 149.5), (2, 1001.5), (4, 1000), (6, 255.5), (22, 33.5):
        x = net.input(50, classes, dtype=dtype)
        feed[x] = net.integers((50, classes), dtype) % np.arange(1, 51, dtype=dtype)[:, None]
        given, result = grids(dtype, (0.1, 1 / steps), (9, 0))
        net.output(net.quantize(net.op("Softmax", net.dequantize(x, given)), result))
    run = tenfold.load(net.save(tmp_path)).compile()
    for ours, theirs in zip(results(run, feed), *oracle.runtime(net.model(), [feed]), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("kind", ["Sigmoid", "Tanh"])
def test_tables_are_filled_with_the_runtimes_floats(kind):
    """Constants are folded with the same arithmetic, and show it before it is rounded to bytes."""
    net = Net()
    x = np.linspace(-20, 17, 20_001, dtype=np.float32)
    net.output(net.op(kind, name := net.input(len(x))))
    ((expected,),) = oracle.runtime(net.model(), [{name: x}])
    found = KnownTensors()[getattr(tenfold.nn, kind.lower())(x)]
    np.testing.assert_array_equal(found, expected)


def test_a_bias_beyond_int32_keeps_its_value(tmp_path):
    """The first two channels have weights of almost nothing, beside biases of 5 and -4."""
    net = Net()
    grid, scales = (np.float32(0.05), np.uint8(120)), np.float32([1e-9, 1e-30, 1e-3])
    bias, edge = np.float32([5, -4, 0.1]), np.int32([2**31 - 1, -(2**31), 2000])
    wide = np.float32([5e-8, 4e-8, 1e-3])
    image, rows = (
        net.dequantize(net.input(*s, dtype="uint8"), grid) for s in ((1, 2, 5, 5), (9, 8))
    )
    for weight_scales, biases in (
        (scales, bias),
        (scales, net.dequantize(np.int32([500, -400, 10]), [0.01])),
        (wide, net.dequantize(edge, [grid[0] * wide], axis=0)),
    ):
        for y in (
            net.op("Conv", image, net.weights((3, 2, 3, 3), weight_scales), biases),
            net.op("Gemm", rows, net.weights((3, 8), weight_scales), biases, transB=1),
            net.op("Add", net.op("MatMul", rows, net.weights((8, 3), weight_scales, 1)), biases),
        ):
            net.output(net.quantize(y, grid))
    net.output(net.op("Gemm", rows, net.weights((3, 8), wide), biases, transB=1))
    assert_matches(net, tmp_path, oracle.unfused, atol=1)


def test_an_int32_bias_at_its_limits_does_not_wrap(tmp_path):
    net = Net()
    x, grid = net.input(1, 1, 256, dtype="uint8"), (np.float32(1), np.uint8(128))
    weights = np.int8([100, 100, 1]).reshape(3, 1, 1), np.float32([2**-25, 2**-25, 1]), np.int8(0)
    bias = np.int32([2**31 - 1, -(2**31), 0])
    net.output(net.op("QLinearConv", x, *grid, *weights, *grid, bias))
    every = np.arange(256, dtype=np.uint8)
    (y,) = tenfold.load(net.save(tmp_path)).compile()(every.reshape(1, 1, 256))
    np.testing.assert_array_equal(y, [[192] * 256, [64] * 256, every])


@pytest.mark.parametrize("target", RUNNABLE)
def test_nan_and_infinity_in_each_element(tmp_path, target):
    net = Net()
    values = np.resize(np.float32([NAN, 1, -2, 9, INF, -INF, -0.0]), (2, 35))
    x, grid = net.input(2, 35), (np.float32(0.1), np.int8(5))
    for data in (x, values):
        for kind, *operands in (
            ["Relu"],
            ["Clip"],
            ["Clip", 0.0, 6.0],
            ["Clip", NAN, 1.0],
            ["Clip", -1.0, NAN],
            ["LeakyRelu"],
            ["PRelu", 0.5],
            ["HardSigmoid"],
            ["HardSwish"],
            ["Sigmoid"],
            ["Tanh"],
            ["Pad", [0, 1, 0, 0], NAN],
            ["QuantizeLinear", *grid],
        ):
            net.output(net.op(kind, data, *operands))
        net.output(net.op("QuantizeLinear", data, [0.1, 0.2], np.uint8([5, 9]), axis=0))
        net.output(net.quantize(net.op("Relu", data), grid), net.op("Cast", data, to=9))
    assert_matches(net, tmp_path, oracle.unfused, atol=1e-6, feeds=[{x: values}], target=target)


@pytest.mark.parametrize("target", RUNNABLE)
def test_nan_among_scores(tmp_path, target):
    net = Net()
    x = net.input(60, 37)
    scores = np.float32(net.random.choice([NAN, -NAN, INF, -INF, 0.0, -0.0, 1, -2], (60, 37)))
    scores[:40] = np.where(net.random.random((40, 37)) < 0.05, scores[:40], net.integers((40, 37)))
    scores[3], scores[4], scores[5, 1:] = NAN, -INF, NAN
    for axis in (0, 1):
        net.output(*(net.op("ArgMax", x, axis=axis, select_last_index=last) for last in (0, 1)))
    for count, largest in (1, 0), (1, 1), (5, 0), (37, 1):
        net.output(*net.op("TopK", x, [count], largest=largest, results=2))
    assert_matches(net, tmp_path, feeds=[{x: scores}], target=target)


def test_a_nan_wins_a_max_pool_and_padding_never_does(tmp_path):
    """onnxruntime's answer depends on where in the window the NaN is, so it is no reference."""
    net = Net()
    net.output(net.op("MaxPool", net.input(1, 1, 7), kernel_shape=[2], pads=[1, 1]))
    y = tenfold.load(net.save(tmp_path)).compile()(np.float32([[[-INF, 1, NAN, 3, 2, -INF, -INF]]]))
    np.testing.assert_array_equal(y, [[[-INF, 1, NAN, NAN, 3, 2, -INF, -INF]]])


def test_the_corners_of_clip_and_slice(tmp_path):
    net = Net()
    x, real = net.input(6, dtype="int8"), net.input(6)
    nothing = net.op("Slice", x, [4], [2])
    for parts in (
        [x, net.op("Clip", x, np.int8(7), np.int8(-7)), nothing],
        [real, net.op("Clip", real, 1.0, -1.0), net.op("Clip", np.float32([0, 5]), 1.0, -1.0)],
        [net.op("Slice", x, [-99], [-999], [0], [-1]), net.op("Split", x, [6, 0], results=2)[0]],
    ):
        net.output(net.op("Concat", *parts, axis=0))
    large = net.op("Clip", [2**60 + 1, 2**60 + 9], np.int64(0), np.int64(2**60 + 3))
    net.output(net.op("Sub", large, np.int64(2**60)))
    assert_matches(net, tmp_path)


def test_attributes_that_change_nothing_are_accepted(tmp_path):
    net = Net(opset=23)
    x, grid = net.input(1, 2, 4, 4), net.grid(0.1)
    x = net.op("Dropout", net.op("Dropout", x, 0.3, False, seed=7), 0.0, True)
    x = net.op("BatchNormalization", x, *np.ones((4, 2)), momentum=0.5)
    x = net.op("QuantizeLinear", x, *grid, precision=1, output_dtype=3, saturate=1)
    x = net.op("MaxPool", x, kernel_shape=[2, 2], storage_order=1, auto_pad="VALID", pads=[0] * 4)
    x = net.op("Cast", net.dequantize(x, grid, output_dtype=1), to=1, saturate=1)
    x = net.op("AveragePool", x, kernel_shape=[3, 3], count_include_pad=1)
    x = net.op("ReduceMean", x, [0], noop_with_empty_axes=1)
    x = net.op("ReduceMean", x, noop_with_empty_axes=1, keepdims=0)
    net.output(*net.op("Split", x, axis=1, num_outputs=2, results=2))
    assert_matches(net, tmp_path, oracle.unfused, atol=1e-6)
