"""The plain operators against NumPy, under their default schedules."""

import itertools

import numpy as np
import pytest

import tenfold
from tenfold import operators as ops
from tenfold import te


def random(shape, dtype):
    generator = np.random.default_rng(0)
    if dtype.startswith("float"):
        return generator.normal(0, 50, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def run(function, *arrays):
    inputs = [te.placeholder(each.shape, each.dtype) for each in arrays]
    output = function(*inputs)
    result = np.empty(output.shape, output.dtype)
    tenfold.build(tenfold.auto_schedule(output), [*inputs, output])(*arrays, result)
    return result


def check(function, reference, *arrays):
    np.testing.assert_array_equal(run(function, *arrays), reference(*arrays), strict=True)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_arithmetic_broadcasts_wraps_and_is_not_fused(dtype):
    a, b, c = random((3, 1, 37), dtype), random((5, 1), dtype), random((), dtype)
    check(
        lambda a, b, c: ops.subtract(ops.add(ops.multiply(a, b), a), c),
        lambda a, b, c: a * b + a - c,
        *(a, b, c),
    )


@pytest.mark.parametrize(("axis", "shape"), [(1, (5, 1)), (-1, (7,))])
def test_bias_add_and_relu(axis, shape):
    check(
        lambda x, b: ops.relu(ops.bias_add(x, b, axis)),
        lambda x, b: np.maximum(x + b.reshape(shape), 0),
        *(random((2, 5, 7), "int32"), random(shape[:1], "int32")),
    )


@pytest.mark.parametrize(
    ("dtype", "given", "meant"),
    [
        ("uint8", (-128.0, 127.0), (0, 127)),
        ("int8", (-3.9, np.inf), (-3, 127)),
        ("int64", (-(2**62) - 1, 2**62 + 1), (-(2**62) - 1, 2**62 + 1)),
        ("float32", (-np.inf, 6), (None, 6)),
        ("float16", (np.int8(-128), 10**400), (-128, None)),
    ],
)
def test_clip(dtype, given, meant):
    check(lambda x: ops.clip(x, *given), lambda x: np.clip(x, *meant), random((67,), dtype))


def test_cast():
    check(lambda x: ops.cast(x, "int8"), lambda x: x.astype("int8"), random((19,), "int32"))
    values = np.float32([-1.9, 1.9, 300, -300, np.nan])
    assert run(lambda x: ops.cast(x, "int8"), values).tolist() == [-1, 1, 127, -128, 0]


@pytest.mark.parametrize("axes", [None, (0, -1, 1)])
def test_transpose(axes):
    check(lambda x: ops.transpose(x, axes), lambda x: x.transpose(axes), random((3, 5, 9), "int8"))


@pytest.mark.parametrize(
    ("old", "given", "new"),
    [
        ((2, 3, 4), (4, 0, 2), (4, 3, 2)),
        ((2, 3, 4), -1, (24,)),
        ((2, 3, 4), (2, -2, 1), (2, 3, 4, 1)),
        ((2, 3, 1, 5), (-3, -3), (6, 5)),
        ((6, 3, 4), (-4, -1, 2, -2), (3, 2, 3, 4)),
        ((1, 1), (), ()),
        ((0, 4), (-1, 2), (0, 2)),
    ],
)
def test_reshape(old, given, new):
    check(lambda x: ops.reshape(x, given), lambda x: x.reshape(new), random(old, "int16"))


def pooled(x, kind, size, stride, dilation, pads, ceil_mode, include_pad):
    """On NCHW data, one window at a time."""
    extents, places = x.shape[2:], []
    for n in range(2):
        room = extents[n] + pads[n] + pads[n + 2] - (size[n] - 1) * dilation[n] - 1
        places.append((-(-room // stride[n]) if ceil_mode else room // stride[n]) + 1)
    out = np.empty((*x.shape[:2], *places), x.dtype)
    for at in np.ndindex(*places):
        taps = [
            [at[n] * stride[n] - pads[n] + k * dilation[n] for k in range(size[n])]
            for n in range(2)
        ]
        inside = [[t for t in taps[n] if 0 <= t < extents[n]] for n in range(2)]
        padded = [[t for t in taps[n] if t < extents[n] + pads[n + 2]] for n in range(2)]
        window = x[:, :, inside[0]][:, :, :, inside[1]].astype("float64")
        count = max(len(list(itertools.product(*(padded if include_pad else inside)))), 1)
        greatest = window.max(
            (2, 3), initial=(np.finfo if x.dtype.kind == "f" else np.iinfo)(x.dtype).min
        )
        out[:, :, *at] = greatest if kind == "max" else window.sum((2, 3)) / count
    return out


@pytest.mark.parametrize("kind", ["max", "avg", "avg with padding"])
@pytest.mark.parametrize(
    ("dtype", "layout", "size", "stride", "dilation", "pads", "ceil_mode"),
    [
        ("int8", "NHWC", (2, 2), (2, 2), (1, 1), (0, 0, 0, 0), False),
        ("int16", "NCHW", (3, 2), (2, 3), (1, 1), (1, 0, 2, 1), True),
        ("uint8", "NHWC", (2, 3), (1, 2), (2, 2), (1, 2, 1, 1), True),
        ("float32", "NCHW", (3, 3), (1, 1), (1, 1), (1, 1, 1, 1), False),
    ],
)
def test_pooling(kind, dtype, layout, size, stride, dilation, pads, ceil_mode):
    x, order = random((2, 3, 7, 9), dtype), ["NCHW".index(letter) for letter in layout]
    options = (size, stride, dilation, pads, layout, ceil_mode)
    pool, more = (ops.max_pool2d, []) if kind == "max" else (ops.avg_pool2d, [kind != "avg"])
    found = run(lambda data: pool(data, *options, *more), x.transpose(order).copy())
    wanted = pooled(x, kind, size, stride, dilation, pads, ceil_mode, kind != "avg")
    np.testing.assert_allclose(found, wanted.transpose(order), atol=1e-4, strict=True)


X = te.placeholder((1, 2, 3, 4), "int8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.add(X, ops.cast(X, "int32")), "one dtype"),
        (lambda: ops.add(X, ops.transpose(X)), "do not broadcast"),
        (lambda: ops.bias_add(X, te.placeholder((3,), "int8")), r"must have shape \(2,\)"),
        (lambda: ops.bias_add(X, X, 4), "no axis 4"),
        (lambda: ops.clip(X, None, 1), "must be numbers"),
        (lambda: ops.relu(te.placeholder((te.var("n"),))), "constant shape"),
        (lambda: ops.transpose(X, (0, 1, 1, 2)), "each of 4 axes once"),
        (lambda: ops.reshape(X, (5, -1)), "cannot reshape"),
        (lambda: ops.reshape(X, (-1, -1, 24)), "cannot reshape"),
        (lambda: ops.reshape(X, (0, 0, 0, -3)), "cannot reshape"),
        (lambda: ops.reshape(X, (0, 24), allowzero=True), "cannot reshape"),
        (lambda: ops.reshape(X, (2.0, 12)), "must be integers"),
        (lambda: ops.max_pool2d(X, 4), "does not fit"),
        (lambda: ops.max_pool2d(X, strides=0), "positive"),
        (lambda: ops.avg_pool2d(X, padding=(1, 1, 1)), "1, 2 or 4"),
        (lambda: ops.avg_pool2d(X, layout="NCHW4c"), "unknown layout"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tenfold.TenfoldError, match=message):
        call()
