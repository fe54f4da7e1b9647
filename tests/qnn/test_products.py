"""dense and conv2d against NumPy, in every blocked form and as plain computes."""

import numpy as np
import pytest

import tenfold
from tenfold import qnn, te
from tests.qnn.support import RUNNABLE, Batch, convolve, each, multiply, random, scalar

# Data as NHWC, the kernel as OHWI, and options.
CONVOLUTIONS = {
    "first": ((1, 19, 23, 3), (8, 3, 3, 3), {"strides": (2, 2), "padding": (0, 0, 1, 1)}),
    "3x3": ((2, 7, 9, 18), (35, 3, 3, 18), {"padding": (1, 1, 1, 1)}),
    "pointwise": ((1, 5, 7, 13), (70, 1, 1, 13), {}),
    "depthwise": ((1, 9, 10, 40), (40, 3, 3, 1), {"padding": (1, 1, 1, 1), "groups": 40}),
    "strided depthwise": (
        (1, 11, 12, 8),
        (16, 3, 5, 1),
        {"padding": (0, 2, 1, 1), "groups": 8, "strides": (2, 2), "dilation": (1, 2)},
    ),
    "column": ((2, 23, 1, 5), (7, 3, 1, 5), {"padding": (1, 0, 2, 0), "strides": (2, 2)}),
    "depthwise column": ((1, 13, 1, 20), (20, 9, 1, 1), {"padding": (4, 0, 4, 0), "groups": 20}),
    "grouped": (
        (1, 8, 9, 6),
        (10, 2, 3, 3),
        {"groups": 2, "dilation": (2, 3), "padding": (3, 0, 0, 2)},
    ),
}


def convolution(batch, rng, name, dtypes=("int8", "int8"), layouts=("NHWC", "OHWI"), known=True):
    data_shape, kernel_shape, options = CONVOLUTIONS[name]
    x, w = random(rng, data_shape, dtypes[0]), random(rng, kernel_shape, dtypes[1])
    zx, bias = int(x.flat[0]), rng.integers(-9999, 9999, len(w), np.int32)
    zw = 0 if dtypes[1] == "int8" else w[:, 0, 0, 0]
    data, kernel = ["NHWC".index(c) for c in layouts[0]], ["OHWI".index(c) for c in layouts[1]]
    given = te.constant if known else batch.input
    result = qnn.conv2d(
        *(batch.input(x.transpose(data)), given(w.transpose(kernel)), zx, zw, given(bias)),
        **options,
        data_layout=layouts[0],
        kernel_layout=layouts[1],
    )
    return result, (convolve(x, w, zx, zw, **options) + bias).transpose(data)


@pytest.mark.parametrize("target", RUNNABLE)
def test_convolutions_with_their_requantization(target):
    batch, rng = Batch(), np.random.default_rng(0)
    for name in CONVOLUTIONS:
        total, expected = convolution(batch, rng, name)
        scales = rng.uniform(1e-4, 1e-3, expected.shape[-1])
        pairs = np.array([qnn.to_fixed_point(scale) for scale in scales])
        result = qnn.requantize(total, scales, 0, 1, -7, rounding="TFLITE_DOUBLE", clip=(-90, 99))
        scaled = each(multiply, expected, *pairs.T, "TFLITE_DOUBLE")
        batch.expect(result, (scaled - 7).clip(-90, 99), name)
    batch.check(target, audit=target == "llvm")


@pytest.mark.parametrize(
    ("dtypes", "layouts", "known", "schedule"),
    [
        (("uint8", "uint8"), ("NCHW", "OIHW"), True, None),
        (("uint8", "int8"), ("NHWC", "HWIO"), False, None),
        (("int8", "uint8"), ("NCHW", "HWOI"), False, scalar),
        (("int16", "int8"), ("NHWC", "OHWI"), True, None),
    ],
)
def test_other_dtypes_and_layouts(dtypes, layouts, known, schedule):
    batch, rng = Batch(), np.random.default_rng(1)
    for name in ("first", "strided depthwise", "grouped"):
        batch.expect(*convolution(batch, rng, name, dtypes, layouts, known), name)
    batch.check(schedule=schedule)


def test_the_border_holds_the_zero_point():
    batch = Batch()
    image = batch.input(np.array([[[[101, 102], [103, 104]]]], np.uint8))
    result = qnn.conv2d(image, np.full((1, 1, 3, 3), 2, np.uint8), 100, padding=1)
    batch.expect(result, np.full((1, 1, 2, 2), 20))
    batch.check()


@pytest.mark.parametrize("target", RUNNABLE)
def test_dense_never_saturates(target):
    batch, rng = Batch(), np.random.default_rng(2)
    for shape, units, dtype in [
        ((1, 130), 150, "uint8"),
        ((3, 11, 67), 21, "int8"),
        ((5,), 1, "uint8"),
    ]:
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        x = rng.choice(ends, shape).astype(dtype)
        w = rng.choice([-128, 127], (units, shape[-1])).astype(np.int8)
        batch.expect(qnn.dense(batch.input(x), w, 3), (x.astype(int) - 3) @ w.T.astype(int))
    batch.check(target)


@pytest.mark.parametrize("target", RUNNABLE)
def test_int64_sums_of_int16_never_overflow(target):
    batch, rng = Batch(), np.random.default_rng(5)
    for depth, given in [(511, te.constant), (1301, te.constant), (700, batch.input)]:
        x, w = random(rng, (5, depth), "int16"), random(rng, (19, depth), "int8")
        x[0], w[0], bias = -(2**15), -128, rng.integers(-(2**40), 2**40, 19)
        result = qnn.dense(batch.input(x), given(w), bias=bias, out_dtype="int64")
        batch.expect(result, x.astype(int) @ w.T.astype(int) + bias, depth)
    for shape, groups in [((6, 3, 3, 90), 2), ((180, 3, 3, 1), 180)]:
        x, w = random(rng, (1, 4, 5, 180), "int16"), random(rng, shape, "int8")
        x[:, :3], w[0] = 2**15 - 1, 127
        options = {"padding": (1, 1, 1, 1), "groups": groups}
        layouts = {"data_layout": "NHWC", "kernel_layout": "OHWI"}
        result = qnn.conv2d(batch.input(x), w, -7, out_dtype="int64", **layouts, **options)
        batch.expect(result, convolve(x, w, -7, 0, **options), shape)
    batch.check(target, audit=target == "llvm")


def test_blocks_and_threads():
    batch, rng = Batch(), np.random.default_rng(3)
    for rows, depth, units in [(301, 700, 200), (2, 1024, 1024)]:
        x, w = random(rng, (rows, depth), "int8"), random(rng, (units, depth), "int8")
        batch.expect(qnn.dense(batch.input(x), w, -5), (x + 5.0) @ w.T.astype(float))
    x, w = random(rng, (1, 45, 50, 64), "int8"), random(rng, (64, 3, 3, 1), "int8")
    options = {"padding": (1, 1, 1, 1), "groups": 64}
    result = qnn.conv2d(batch.input(x), w, 9, data_layout="NHWC", kernel_layout="OHWI", **options)
    batch.expect(result, convolve(x, w, 9, 0, **options))
    batch.check("llvm -num-cores=3")


def test_a_symbolic_batch():
    rng, n = np.random.default_rng(4), te.var("n")
    w, v = random(rng, (5, 3, 3, 2), "int8"), random(rng, (7, 5), "int8")
    X = te.placeholder((n, 4, 6, 2), "uint8")
    total = qnn.conv2d(X, w, 7, padding=1, data_layout="NHWC", kernel_layout="OHWI")
    Y = qnn.dense(qnn.requantize(total, 1, 0, 512, 0), v, 1)
    function = tenfold.build(te.create_schedule(Y.op), [X, Y])
    for count in (0, 1, 9):
        x, y = random(rng, (9, 4, 6, 2), "uint8"), np.empty((count, 4, 6, 7), np.int32)
        function(x[:count], y)
        hidden = ((convolve(x, w, 7, 0, padding=(1, 1, 1, 1)) + 256) >> 9).clip(-128, 127)
        np.testing.assert_array_equal(y, ((hidden - 1) @ v.T)[:count])


def test_te_stages_fuse_so_that_no_accumulator_is_stored():
    batch, rng = Batch(), np.random.default_rng(5)
    x, w = random(rng, (60, 32), "int8"), random(rng, (96, 32), "int8")
    bias, skip = rng.integers(-999, 999, 96, np.int32), random(rng, (60, 96), "int8")
    total, B = qnn.dense(batch.input(x), w), batch.input(bias)
    biased = te.compute(total.shape, lambda i, j: te.max(total[i, j] + B[j], 0))
    Y = qnn.add(qnn.requantize(biased, 1, 0, 1024, 0), batch.input(skip), 1, 0, 1, 0, 1, 0)
    hidden = (((x.astype(int) @ w.T + bias).clip(0) + 512) >> 10).clip(-128, 127)
    batch.expect(Y, (hidden + skip).clip(-128, 127))
    batch.check()
    loops = str(tenfold.lower(te.create_schedule(Y.op), [*batch.inputs, Y]))
    assert "memref<60x96xi8>" in loops
    assert "60x96xi32" not in loops
    assert loops.count("memref.alloc") == 2  # The staged block, and the tile.


def test_only_products_inside_a_scan_lose_their_kernel():
    batch, rng = Batch(), np.random.default_rng(8)
    x, w, u, v = (random(rng, shape, "int8") for shape in [(9, 20), (24, 20), (24, 24), (5, 24)])
    before = qnn.dense(batch.input(x), w, 3, name="before")
    state = te.placeholder((9, 24), "int8", "state")
    previous = te.compute(state.shape, lambda t, i: state[t - 1, i], "previous")
    inside = qnn.dense(previous, u, name="inside")
    # This reads both products point by point, but runs a row at a time.
    update = te.compute(
        state.shape, lambda t, i: ((before[t, i] + inside[t, i]) >> 9).astype("int8")
    )
    first = te.compute((1, 24), lambda t, i: te.const(1, "int8"))
    after = qnn.dense(te.scan(first, update, state), v, name="after")
    rows = [np.ones(24, int)]
    for fed in (x[1:].astype(int) - 3) @ w.T:
        rows.append(((fed + rows[-1] @ u.T) >> 9).astype(np.int8).astype(int))
    batch.expect(after, np.array(rows) @ v.T)
    batch.check(audit=True)
    loops = str(tenfold.lower(te.create_schedule(after.op), [*batch.inputs, after]))
    kernels = [name for name in ("before", "inside", "after") if f'"{name}.staged"' in loops]
    assert kernels == ["before", "after"]


def test_a_product_may_be_the_init_or_the_update_of_a_scan():
    batch, rng = Batch(), np.random.default_rng(9)
    x, w = random(rng, (9, 20), "int8"), random(rng, (24, 20), "int8")
    first, rest = qnn.dense(batch.input(x[:2]), w, 1), qnn.dense(batch.input(x), w)
    expected = np.vstack([(x[:2].astype(int) - 1) @ w.T, x[2:].astype(int) @ w.T])
    batch.expect(te.scan(first, rest, te.placeholder((9, 24), "int32")), expected)
    batch.check(audit=True)


def test_a_hand_schedule_of_dense():
    batch, rng = Batch(), np.random.default_rng(6)
    x, w = random(rng, (5, 9), "uint8"), random(rng, (19, 9), "uint8")
    Y = qnn.dense(batch.input(x), batch.input(w), 3, 200)
    batch.expect(Y, (x.astype(int) - 3) @ (w.T.astype(int) - 200))

    def schedule(s, tensor):
        outer, inner = s[tensor].split(tensor.op.axis[1], factor=8)
        s[tensor].reorder(outer, tensor.op.reduce_axis[0], inner)
        s[tensor].vectorize(inner)

    batch.check(schedule=schedule)


def tensorized(batch, rng, lanes, data_dtype, weight_dtype, depth):
    x, w = random(rng, (3, 8), data_dtype), random(rng, (2, 8 // depth, lanes, depth), weight_dtype)
    X, W, k = batch.input(x), batch.input(w), te.reduce_axis((0, 8), "k")

    def element(i, j):
        weight = W[j // lanes, k // depth, j % lanes, k % depth]
        return te.sum(X[i, k].astype("int32") * weight.astype("int32"), k)

    Y = te.compute((3, 2 * lanes), element)
    batch.expect(Y, (x.astype(int) @ w.transpose(1, 3, 0, 2).reshape(8, -1)).astype(np.int32))

    def schedule(s):
        (jo, ji), (ko, ki) = s[Y].split(Y.op.axis[1], lanes), s[Y].split(k, depth)
        s[Y].reorder(jo, ko, ji, ki)
        s[Y].tensorize(ji, qnn.dot_intrinsic(lanes, data_dtype, weight_dtype, depth))

    return Y, schedule


@pytest.mark.parametrize("target", RUNNABLE)
def test_users_can_tensorize_with_the_intrinsic(target):
    batch, rng = Batch(), np.random.default_rng(7)
    forms = [
        (16, "uint8", "int8", 4),
        (5, "int8", "int8", 4),
        (24, "int16", "int16", 2),
        (8, "uint8", "uint8", 2),
        (4, "int8", "int16", 1),
    ]
    schedules = dict(tensorized(batch, rng, *form) for form in forms)
    batch.check(target, lambda s, tensor: schedules[tensor](s))
