"""Every op gives the defined result, as a scalar and in vectors of any length, on each target."""

import itertools
import math
import re

import numpy as np
import pytest

from tenfold.target.cpu import parse_target
from tests.backend.support import HOST_TARGETS, build, elementwise, evaluate


def wrap(numbers, dtype):
    return np.array([n % 2**64 for n in numbers], np.uint64).astype(dtype)


def edge_integers(dtype):
    info = np.iinfo(dtype)
    numbers = [0, 1, -1, 2, -2, 3, 7, -7, 8, 33, 64, 100, info.min, info.min + 1, info.max]
    return wrap(numbers, dtype).tolist()


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def integer_rules(signed, bits):
    s = "s" if signed else "u"
    rules = {
        f"arith.div{s}i": lambda x, y: y and truncated(x, y),
        f"arith.rem{s}i": lambda x, y: x - y * truncated(x, y) if y else x,
        f"arith.ceildiv{s}i": lambda x, y: y and -(-x // y),
        f"arith.shr{s}i": lambda x, y: x >> y % bits,
        f"arith.min{s}i": min,
    }
    if signed:
        rules["arith.floordivsi"] = lambda x, y: y and x // y
        rules["arith.shli"] = lambda x, y: x << y % bits
        rules["math.ipowi"] = lambda x, y: pow(x, abs(y), 2**64) * (y >= 0 or abs(x) == 1)
    return rules


@pytest.mark.parametrize(
    ("dtype", "target"),
    list(zip(["int8", "int32", "int64", "uint16", "uint64"], itertools.cycle(HOST_TARGETS))),
)
def test_integer_ops_are_total(dtype, target):
    rules = integer_rules(dtype[0] == "i", np.iinfo(dtype).bits)
    pairs = list(itertools.product(edge_integers(dtype), repeat=2))
    x, y = np.array(pairs, dtype).T
    lines = [f"%r = {op} %x0, %x1 : $in" for op in rules]
    for results in evaluate(lines, [x, y], dtype, target, lanes=(None, 5)):
        for (op, rule), result in zip(rules.items(), results, strict=True):
            np.testing.assert_array_equal(result, wrap([rule(*p) for p in pairs], dtype), op)


def test_constant_divisors_and_shifts_follow_the_same_rules():
    rules = integer_rules(True, 32)
    del rules["math.ipowi"], rules["arith.minsi"]
    cases = list(itertools.product(rules, [0, -1, 7, 8, -7, 33]))
    lines = [f"%c = arith.constant {n} : $in\n%r = {op} %x0, %c : $in" for op, n in cases]
    x = edge_integers("int32")
    (results,) = evaluate(lines, [np.array(x, "int32")], "int32", lanes=[None])
    for (op, n), result in zip(cases, results, strict=True):
        np.testing.assert_array_equal(result, wrap([rules[op](v, n) for v in x], "int32"), op)


def test_division_by_a_constant_has_no_guard_and_no_divide():
    line = "%c = arith.constant 7 : $in\n%r = arith.floordivsi %x0, %c : $in"
    f = build(elementwise([line], ["int32"], "int32", [None]), "x86-64", "f0")
    assert "select" not in f.artifact.llvm_ir
    assert not re.search(r"\bi?div", f.get_source("asm"))


@pytest.mark.parametrize(
    ("source", "dtype"),
    [("float32", "int32"), ("float32", "uint8"), ("float64", "uint64"), ("float16", "int8")],
)
@pytest.mark.parametrize("target", HOST_TARGETS)
def test_float_to_integer_saturates(source, dtype, target):
    info = np.iinfo(dtype)
    numbers = [0, -0.9, 0.9, -1.5, 2.5, 127.5, 255.9, 256, -129, 2**31, 2**31 - 128, -(2**31)]
    with np.errstate(over="ignore"):
        x = np.array([*numbers, 2.0**63, 2.0**64, -1e30, np.inf, -np.inf, np.nan], source)
    expected = [0 if v != v else int(min(max(v, info.min), info.max)) for v in x.tolist()]
    line = f"%r = $cast.fpto{'s' if info.min else 'u'}i %x0 : $in to $out"
    for (result,) in evaluate([line], [x], dtype, target):
        assert result.tolist() == expected


@pytest.mark.parametrize("target", HOST_TARGETS)
def test_float16_conversions_are_exact(target):
    halves = np.arange(2**16, dtype="uint16").view("float16")
    for (wide,) in evaluate(["%r = arith.extf %x0 : $in to $out"], [halves], "float64", target):
        np.testing.assert_array_equal(wide, halves.astype("float64"))
        np.testing.assert_array_equal(np.signbit(wide), np.signbit(halves))
    finite = np.append(halves[:0x7C00].astype("float64"), 65536)
    for dtype in ("float32", "float64"):
        ties = ((finite[1:] + finite[:-1]) / 2).astype(dtype)
        x = [ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [np.nan, 1e30, np.inf]]
        x = np.concatenate(x).astype(dtype)
        with np.errstate(over="ignore"):
            expected = x.astype("float16")
        for (narrow,) in evaluate(["%r = arith.truncf %x0 : $in to $out"], [x], "float16", target):
            np.testing.assert_array_equal(narrow, expected)


@pytest.mark.parametrize("target", HOST_TARGETS)
def test_float16_rounds_after_each_op(target):
    x, y = np.random.default_rng(0).normal(size=(2, 200)).astype("float16")
    line = (
        "%p = arith.mulf %x0, %x1 fastmath<contract> : $in\n"
        "%s = arith.addf %p, %x0 fastmath<contract> : $in\n%r = arith.divf %s, %x1 : $in"
    )
    for (result,) in evaluate([line], [x, y], "float16", target):
        np.testing.assert_array_equal(result, (x * y + x) / y)


@pytest.mark.parametrize(
    ("dtype", "target"), list(zip(["float64", "float32", "float16"], itertools.cycle(HOST_TARGETS)))
)
def test_math_matches_numpy_and_is_the_same_in_vectors(dtype, target):
    same = "cbrt ceil cos cosh exp exp2 expm1 floor log log10 log1p log2 sin sinh sqrt tan tanh"
    unary = {name: getattr(np, name) for name in same.split()}
    unary |= {
        f"a{n}": getattr(np, f"arc{n}") for n in ("cos", "cosh", "sin", "sinh", "tan", "tanh")
    }
    unary |= {"absf": abs, "roundeven": np.rint, "trunc": np.trunc, "erf": np.vectorize(math.erf)}
    unary |= {"rsqrt": lambda x: x**-0.5, "round": lambda x: np.trunc(x + np.copysign(0.5, x))}
    binary = {"math.atan2": np.arctan2, "math.powf": np.power, "math.copysign": np.copysign}
    binary |= {"arith.minimumf": np.minimum, "arith.maxnumf": np.fmax}
    lines = [f"%r = math.{name} %x0 : $in" for name in unary]
    lines += [f"%r = {op} %x0, %x1 : $in" for op in binary]
    x = np.array([0.25, -0.75, 0.5, 1.5, 2.5, -2.5, 3.1, np.nan, 7], dtype)
    y = x[::-1].copy()
    scalar, vector = evaluate(lines, [x, y], dtype, target, lanes=(None, 3))
    np.testing.assert_array_equal(scalar, vector)
    x, y = x.astype("float64"), y.astype("float64")
    with np.errstate(all="ignore"):
        expected = np.array([*(f(x) for f in unary.values()), *(f(x, y) for f in binary.values())])
    np.testing.assert_allclose(scalar, expected, rtol=4 * np.finfo(dtype).eps)


def test_library_calls_are_not_folded():
    line = "%c = arith.constant 2.0 : $in\n%e = math.exp %c : $in\n%p = math.powf %x0, %c : $in\n"
    text = elementwise([line + "%r = arith.addf %e, %p : $in"], ["float32"], "float32", [None])
    source = build(text, entry="f0").get_source()
    assert "call float @expf" in source
    assert "call float @powf" in source


@pytest.mark.parametrize("target", HOST_TARGETS)
def test_only_contract_pairs_are_fused(target):
    def pair(first, second, operands):
        return f"%p = arith.mulf %x0, %x0 {first} : $in\n%r = arith.subf {operands} {second} : $in"

    flag = "fastmath<contract>"
    lines = [pair(flag, "", "%p, %x1"), pair("", flag, "%p, %x1")]
    lines += [pair(flag, flag, "%p, %x1"), pair(flag, flag, "%x1, %p")]
    x, y = np.float32([1 + 2**-12]), np.float32([1])
    rounded = 2**-11
    fused = rounded + 2**-24 if parse_target(target).has("fma") else rounded
    for results in evaluate(lines, [x, y], "float32", target):
        assert results[:, 0].tolist() == [rounded, rounded, fused, -fused]


def test_any_nonzero_byte_is_true_and_bools_are_stored_as_bytes():
    x = np.array([0, 1, 2, 128, 255, 0], "uint8")
    y = np.array([1, 1, 1, 0, 4, 0], "uint8")
    lines = ["%r = arith.xori %x0, %x1 : $in"]
    for (result,) in evaluate(lines, [x.view(bool), y.view(bool)], "bool"):
        assert result.view("uint8").tolist() == [1, 0, 0, 1, 0, 0]


def test_bit_counts_and_high_products():
    x = np.array(edge_integers("int32"), "int32")
    lines = [f"%r = math.{name} %x0 : $in" for name in ("ctpop", "ctlz", "absi")]
    lines.append("%low, %r = arith.mulsi_extended %x0, %x0 : $in")
    bits = x.view("uint32").tolist()
    expected = [[n.bit_count() for n in bits], [32 - n.bit_length() for n in bits], np.abs(x)]
    for results in evaluate(lines, [x], "int32"):
        np.testing.assert_array_equal(results, [*expected, x.astype("int64") ** 2 >> 32])


def test_affine_maps_round_toward_minus_infinity():
    results = ["d0 floordiv 3", "d0 mod 3", "d0 ceildiv 3", "d0 floordiv 4", "d0 mod 4"]
    lines = [
        f"%j = arith.index_cast %x0 : i64 to index\n%k = affine.apply affine_map<(d0) -> ({r})>(%j)"
        "\n%r = arith.index_cast %k : index to i64"
        for r in results
    ]
    x = np.arange(-9, 9)
    (actual,) = evaluate(lines, [x], "int64", lanes=[None])
    np.testing.assert_array_equal(actual, [x // 3, x % 3, -(-x // 3), x // 4, x % 4])
