"""Element-wise operators on the extremes of each type, at run time and on constants."""

import math

import numpy as np
import pytest
from onnx import helper

import tenfold
from tests.onnx import oracle
from tests.onnx.support import MICROSOFT, Net, assert_matches, results


def extremes(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if "int" in dtype:
        limits = np.iinfo(dtype)
        numbers = (limits.min, -7, -2, -1, 0, 1, 2, 3, 7, limits.bits, 100, limits.max)
        return np.array([n for n in numbers if n >= limits.min], dtype)
    limits = np.finfo(dtype)
    sizes = np.array([0, limits.smallest_subnormal, 0.3, 1, 2.5, 3, 30, limits.max, np.inf], dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def assert_computes(folder, x, y, cases, ulps=0):
    """Each case is (operator, operands, attributes, expected). "x" and "y" stand for those arrays,
    which are inputs in one half of the model and constants in the other."""
    net = Net(opset=28)
    given = {"x": net.input(*x.shape, dtype=x.dtype), "y": net.input(*y.shape, dtype=y.dtype)}
    stored = {"x": net.constant(x, x.dtype.name), "y": net.constant(y, y.dtype.name)}
    for names in (given, stored):
        for kind, operands, attributes, _ in cases:
            operands = [names[each] if isinstance(each, str) else each for each in operands]
            net.output(net.op(kind, *operands, **attributes))
    found = tenfold.load(net.save(folder)).compile()(x, y)
    for number, (kind, _, attributes, wanted) in enumerate(cases):
        ours, folded, what = found[number], found[number + len(cases)], f"{kind} {attributes}"
        assert ours.dtype == wanted.dtype, what
        if ulps:
            limits = np.finfo(ours.dtype)
            tolerance = {"rtol": ulps * limits.eps, "atol": max(limits.smallest_normal, 1e-30)}
            np.testing.assert_allclose(ours, wanted, **tolerance, err_msg=what)
            np.testing.assert_allclose(folded, ours, 0, 4 * limits.eps, err_msg=what)
            continue
        for result in (ours, folded):
            np.testing.assert_array_equal(result, wanted, err_msg=what, strict=True)
            if kind == "Mod" and ours.dtype.kind == "f":
                assert (np.signbit(result) == np.signbit(wanted))[wanted == 0].all(), what


def comparisons(x, y):
    relations = {"Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal}
    relations |= {"Greater": np.greater, "GreaterOrEqual": np.greater_equal}
    relations |= {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}
    relations |= {"Min": np.minimum, "Max": np.maximum}
    return [(kind, "xy", {}, function(x, y)) for kind, function in relations.items()]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_integers(tmp_path, dtype):
    y = extremes(dtype)
    x, bits = y[:, None], y.itemsize * 8

    def exactly(function):
        numbers = [[function(a, b) % 2**bits for b in y.tolist()] for a in y.tolist()]
        return np.array(numbers, np.uint64).astype(dtype)

    def quotient(a, b):
        return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    def power(a, b):
        return pow(a, abs(b), 2**bits) if b >= 0 or abs(a) == 1 else 0

    def right(a, b):
        return a >> (b if 0 <= b < bits else bits)

    cases = [
        *comparisons(x, y),
        ("Div", "xy", {}, exactly(quotient)),
        ("Mod", "xy", {}, exactly(lambda a, b: a % b if b else a)),
        ("Mod", "xy", {"fmod": 1}, exactly(lambda a, b: a - quotient(a, b) * b)),
        ("Pow", "xy", {}, exactly(power)),
        (
            "BitShift",
            "xy",
            {"direction": "LEFT"},
            exactly(lambda a, b: b in range(bits) and a << b),
        ),
        ("BitShift", "xy", {"direction": "RIGHT"}, exactly(right)),
        ("BitwiseAnd", "xy", {}, x & y),
        ("BitwiseOr", "xy", {}, x | y),
        ("BitwiseXor", "xy", {}, x ^ y),
        ("BitwiseNot", "x", {}, ~x),
        ("Neg", "x", {}, -x),
        ("Abs", "x", {}, abs(x)),
        ("Sign", "x", {}, np.sign(x)),
        ("Relu", "x", {}, np.maximum(x, 0)),
        ("PRelu", "xx", {}, np.where(x < 0, x * x, x)),
        ("Clip", ["x", y[1], y[-2]], {}, x.clip(y[1], y[-2])),
        ("Div", ["x", np.zeros((), dtype)], {}, x * 0),
    ]
    assert_computes(tmp_path, x, y, cases)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_exact_floats(tmp_path, dtype):
    y = extremes(dtype)
    x = y[:, None]
    with np.errstate(all="ignore"):
        cases = [
            *comparisons(x, y),
            ("Div", "xy", {}, x / y),
            ("Sum", "xyx", {}, x + y + x),
            ("Mean", "xy", {}, (x + y) / 2),
            ("Mod", "xy", {}, np.mod(x, y)),
            ("Mod", "xy", {"fmod": 1}, np.fmod(x, y)),
            ("Round", "x", {}, np.rint(x)),
            ("Floor", "x", {}, np.floor(x)),
            ("Sign", "x", {}, np.sign(x)),
            ("Reciprocal", "x", {}, 1 / x),
            ("Sqrt", "x", {}, np.sqrt(x)),
            ("IsNaN", "x", {}, np.isnan(x)),
            ("IsInf", "x", {}, np.isinf(x)),
            ("IsInf", "x", {"detect_negative": 0}, np.isposinf(x)),
            ("ThresholdedRelu", "x", {}, np.where(x > 1, x, 0)),
            ("Shrink", "x", {"bias": 2.0}, np.where(abs(x) > 0.5, x - 2 * np.sign(x), 0)),
            ("BitCast", "x", {"to": code(f"int{dtype[5:]}")}, x.view(f"int{dtype[5:]}")),
        ]
    assert_computes(tmp_path, x, y, cases)


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_activations(tmp_path, dtype):
    given = np.array([-60, -2, -1.25, -1e-3, -0.0, 1e-3, 0.5, 3, 20, 100, np.nan], dtype)
    x, erfc = given.astype(np.float64), np.vectorize(math.erfc)
    with np.errstate(all="ignore"):
        softplus, tanh_argument = np.logaddexp(0, x), math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
        formulas = [
            ("Elu", {"alpha": 0.5}, np.where(x > 0, x, 0.5 * np.expm1(x))),
            ("Selu", {"alpha": 2.0, "gamma": 3.0}, 3 * np.where(x > 0, x, 2 * np.expm1(x))),
            ("Celu", {"alpha": 2.0}, np.where(x > 0, x, 2 * np.expm1(x / 2))),
            ("LeakyRelu", {"alpha": 0.25}, np.where(x > 0, x, x / 4)),
            ("Softplus", {}, softplus),
            ("Softsign", {}, x / (1 + abs(x))),
            ("Mish", {}, x * np.tanh(softplus)),
            ("Gelu", {}, x * erfc(-x / math.sqrt(2)) / 2),
            ("Gelu", {"approximate": "tanh"}, x / (1 + np.exp(-2 * tanh_argument))),
            ("Swish", {"alpha": 0.5}, x / (1 + np.exp(-x / 2))),
            ("Sigmoid", {}, 1 / (1 + np.exp(-x))),
            ("HardSwish", {}, x * (x / 6 + 0.5).clip(0, 1)),
            ("Log", {}, np.log(x)),
            ("Atan", {}, np.arctan(x)),
        ]
    cases = [(kind, "x", attributes, wanted.astype(dtype)) for kind, attributes, wanted in formulas]
    assert_computes(tmp_path, given, given, cases, ulps=1 if dtype == "float16" else 40)


def test_casts_and_logic(tmp_path):
    x, y = np.float32([[0], [-0.0], [0.9], [1.5], [100.9], [127]]), extremes("bool")
    dtypes = ("bool", "int8", "uint16", "int32", "uint64", "float16", "float64")
    cases = [("Cast", "x", {"to": code(dtype)}, x.astype(dtype)) for dtype in dtypes]
    cases += [("Cast", "y", {"to": code(dtype)}, y.astype(dtype)) for dtype in dtypes]
    flags = y[:, None]
    cases += [
        ("CastLike", "yx", {}, y.astype(np.float32)),
        ("Where", ["y", "x", np.float32(7)], {}, np.where(y, x, 7)),
        ("And", [flags, "y"], {}, flags & y),
        ("Or", [flags, "y"], {}, flags | y),
        ("Xor", [flags, "y"], {}, flags ^ y),
        ("Equal", [flags, "y"], {}, flags == y),
        ("Not", "y", {}, ~y),
        ("Pow", ["x", np.int64(2)], {}, x * x),
        ("Pow", [np.float32(-1), np.int64(2**24 + 1)], {}, np.array(-1, np.float32)),
    ]
    assert_computes(tmp_path, x, y, cases)


def test_clip_with_bounds_from_inputs(tmp_path):
    net, x = Net(), np.float32([-np.inf, -2, 0, 2, np.nan])
    data, low, high = net.input(5), net.input(), net.input(1)
    net.output(net.op("Clip", data, low, high), net.op("Clip", data, None, high))
    run = tenfold.load(net.save(tmp_path)).compile()
    for ends in ([-1, 1], [1, -1], [np.nan, 1], [-1, np.nan]):
        feed = {data: x, low: np.array(ends[0], np.float32), high: np.float32(ends[1:])}
        np.testing.assert_array_equal(results(run, feed), oracle.runtime(net.model(), [feed])[0])


def test_what_onnxruntimes_optimiser_writes(tmp_path):
    net = Net()
    x, image, normal = net.input(3, 2, 4), net.input(1, 2, 4, 5), net.random.normal

    def fused(kind, *operands, **attributes):
        net.output(net.op(kind, *operands, domain=MICROSOFT, **attributes))

    fused("Gelu", x)
    fused("BiasGelu", x, normal(size=4))
    fused("FastGelu", x, normal(size=4))
    fused("QuickGelu", x)
    fused("FusedMatMul", x, x, transB=1, alpha=0.5)
    fused("FusedMatMul", x, x, transA=1, transBatchA=1, transBatchB=1)
    weights = normal(size=(2, 2, 1, 1)), normal(size=2)
    fused("FusedConv", image, *weights, image, activation="Clip", activation_params=[0.0, 1.0])
    assert_matches(net, tmp_path, atol=1e-5)


def test_old_slopes_run_along_the_channels(tmp_path):
    net = Net(opset=6)
    path = net.output(net.op("PRelu", net.input(1, 2, 2), [0.5, 2.0])).save(tmp_path)
    found = tenfold.load(path).compile()(np.full((1, 2, 2), -1, np.float32))
    assert found.tolist() == [[[-0.5, -0.5], [-2, -2]]]
