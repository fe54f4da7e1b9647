"""Vector loops give NumPy's answer, or the scalar loop's bit for bit."""

import numpy as np
import pytest

from tenfold.errors import TenfoldError
from tests.loops.support import TARGETS, build, transform

TYPES = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
}
VECTORIZE = '{tenfold.loop = "vectorize"}'


def loop(body, extent, element="i32", output=None):
    """A function of `%a`, `%out` and `%n` that is one vector loop over `%j`."""
    output = output or element
    return f"""
    func.func @f(%a: memref<?x{element}> {{tenfold.name = "a"}},
                 %out: memref<?x{output}> {{tenfold.output}}, %n: index) {{
      affine.for %j = 0 to {extent} {{
        {body}
      }} {VECTORIZE}
      func.return
    }}"""


def copy(read, write, extent, element="i32", guard="0"):
    """`out[write] = a[read]` where `guard >= 0`."""
    body = f"""
      %from = affine.apply affine_map<(n, j) -> ({read})>(%n, %j)
      %to = affine.apply affine_map<(n, j) -> ({write})>(%n, %j)
      %margin = affine.apply affine_map<(n, j) -> ({guard})>(%n, %j)
      %c0 = arith.constant 0 : index
      %active = arith.cmpi sge, %margin, %c0 : index
      scf.if %active {{
        %x = memref.load %a[%from] : memref<?x{element}>
        memref.store %x, %out[%to] : memref<?x{element}>
      }}"""
    return loop(body.replace("//", "floordiv").replace(" % ", " mod "), extent, element)


@pytest.mark.parametrize("guard", ["0", "n - j"])
@pytest.mark.parametrize(
    ("read", "write"),
    [
        ("15 - j", "j * 2"),
        ("j * 4", "15 - j"),
        ("j // 2", "(j // 4) * 9 + j % 4"),
        ("(j // 8) * 50 + j % 8", "(j % 4) * 4 + j // 4"),
        ("j * 9", "j * 7"),
        ("((n + j) % 10) * 4 + (n + j) // 10", "j"),
    ],
)
def test_access_patterns_touch_only_their_span(read, write, guard):
    n, j = 10, np.arange(16)
    j = j[eval(guard) + 0 * j >= 0]
    # The arrays end with the last element in use, and the build checks every access.
    a = np.arange(eval(read).max() + 1, dtype=np.int32) + 100
    expected, out = np.zeros((2, eval(write).max() + 1), np.int32)
    expected[eval(write)] = a[eval(read)]
    build(copy(read, write, 16, guard=guard))(a, out, n)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("element", ["i1", "i8", "f64"])
def test_run_time_extents(element, target):
    f = build(copy("j", "j", "affine_map<(n) -> (n)>(%n)", element), target=target)
    for n in (-3, 0, 1, 7, 32, 33, 300):
        a = (np.arange(max(n, 0)) % 3 + (element != "i1")).astype(TYPES[element])
        out = np.zeros_like(a)
        f(a, out, n)
        np.testing.assert_array_equal(out, a)


@pytest.mark.parametrize("extent", [43, 1027])
def test_odd_and_long_extents(extent):
    a, out = np.arange(extent, dtype=np.int32), np.zeros(extent, np.int32)
    build(copy("j", "j", extent))(a, out, 0)
    np.testing.assert_array_equal(out, a)


def operations(element):
    """Pairs of an op on `%x` and `%y`, and the type of its result."""
    bits = int(element[1:])
    if element[0] == "i":
        binary = "addi subi muli divsi divui floordivsi ceildivsi remsi remui andi ori xori"
        binary += " shli shrsi shrui minsi maxsi minui maxui"
        unary, tests = "absi ctpop ctlz", [f"cmpi {p}" for p in ("eq", "slt", "uge")]
        casts = [("sitofp", "f32"), ("uitofp", "f64")]
        casts += [("extsi", "i64"), ("extui", "i64")] * (bits < 64) + [("trunci", "i1")] * (
            bits > 1
        )
    else:
        binary = "addf subf mulf divf minimumf maximumf"
        unary, tests = "absf floor ceil trunc roundeven sqrt", ["cmpf olt", "cmpf une"]
        casts = [("fptosi", "i32"), ("fptoui", "i8"), ("bitcast", f"i{bits}")]
        casts += [("extf", "f64")] * (bits < 64) + [("truncf", "f16")] * (bits > 16)
    return [
        *((f"arith.{name} %x, %y : {element}", element) for name in binary.split()),
        *((f"math.{name} %x : {element}", element) for name in unary.split()),
        *((f"arith.{name}, %x, %y : {element}", "i1") for name in tests),
        *((f"arith.{name} %x : {element} to {type_}", type_) for name, type_ in casts),
    ]


@pytest.mark.parametrize("element", TYPES)
def test_each_op_equals_its_scalar_form(element):
    dtype, ops, lanes = np.dtype(TYPES[element]), operations(element), 4
    types = sorted({type_ for _, type_ in ops})
    outputs = {type_: f"memref<{len(ops)}x16x{type_}>" for type_ in types}
    lines = "".join(
        f"""
          %r{row} = {op}
          %row{row} = arith.constant {row} : index
          memref.store %r{row}, %out_{type_}[%row{row}, %j] : {outputs[type_]}"""
        for row, (op, type_) in enumerate(ops)
    )
    arguments = ", ".join(f"%out_{t}: {outputs[t]} {{tenfold.output}}" for t in types)
    text = f"""
    func.func @f(%a: memref<16x{element}>, %b: memref<16x{element}>, {arguments}) {{
      affine.for %o = 0 to 16 step {lanes} {{
        affine.for %lane = 0 to {lanes} {{
          %j = arith.addi %o, %lane : index
          %x = memref.load %a[%j] : memref<16x{element}>
          %y = memref.load %b[%j] : memref<16x{element}>{lines}
        }} {VECTORIZE}
      }}
      func.return
    }}"""
    assert "memref.load" not in str(transform(text))
    if dtype.kind == "f":
        values = np.array([-2.5, 0.0, 300.75, np.inf], dtype)
    else:
        values = np.array([-1, 0, 5, -(2 ** (8 * dtype.itemsize - 1))]).astype(dtype)
    results = []
    for passes in ((), ("loops-vectorize",)):
        results.append([np.zeros((len(ops), 16), TYPES[type_]) for type_ in types])
        build(text, passes)(np.repeat(values, 4), np.tile(values, 4), *results[-1])
    for scalar, vector in zip(*results, strict=True):
        np.testing.assert_array_equal(vector, scalar)


def test_assert_tests_just_the_active_lanes():
    body = """
      %x = memref.load %a[%j] : memref<?xi32>
      %active = arith.cmpi slt, %j, %n : index
      scf.if %active {
        %c0 = arith.constant 0 : i32
        %positive = arith.cmpi sgt, %x, %c0 : i32
        cf.assert %positive, "not positive"
      }"""
    f, a = build(loop(body, 8)), np.array([1, 1, 1, 1, 1, 0, 1, 1], np.int32)
    f(a, a.copy(), 5)
    with pytest.raises(TenfoldError, match="not positive"):
        f(a, a.copy(), 6)


def test_uniform_accesses_wait_for_an_active_lane():
    f, out = build(copy("n", "n", 8, guard="j - n")), np.zeros(8, np.int32)
    f(np.arange(8, dtype=np.int32), out, 1000)
    assert not out.any()
    f(np.arange(8, dtype=np.int32), out, 7)
    assert out.tolist() == [0] * 7 + [7]


def test_a_while_loop_runs_serially():
    body = """
      %x = memref.load %a[%j] : memref<?xi32>
      %c100 = arith.constant 100 : i32
      %y = scf.while (%v = %x) : (i32) -> i32 {
        %small = arith.cmpi slt, %v, %c100 : i32
        scf.condition(%small) %v : i32
      } do {
      ^bb0(%w: i32):
        %twice = arith.addi %w, %w : i32
        scf.yield %twice : i32
      }
      memref.store %y, %out[%j] : memref<?xi32>"""
    out = np.zeros(4, np.int32)
    build(loop(body, 4))(np.array([1, 3, 50, 101], np.int32), out, 0)
    assert out.tolist() == [128, 192, 100, 101]


@pytest.mark.parametrize(
    ("read", "write", "guard", "message"),
    [
        ("n", "j", "0", "read of 'a'"),
        ("j + 1", "j", "0", "read of 'a'"),
        ("j - 1", "j", "n - j", "read of 'a'"),
        ("j * 9", "j", "0", "read of 'a'"),
        ("j", "j - 1", "0", "write to 'out'"),
        ("j", "j + 1", "n - j", "write to 'out'"),
        ("j", "j * 9", "0", "write to 'out'"),
    ],
)
def test_stray_accesses_are_caught(read, write, guard, message):
    a, out = np.zeros((2, 8), np.int32)
    with pytest.raises(TenfoldError, match=f"out-of-bounds {message}"):
        build(copy(read, write, 8, guard=guard))(a, out, 8)
