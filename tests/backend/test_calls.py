"""Calling compiled functions: the checks, failures, callbacks and lifetimes."""

import array
import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tenfold.backend.packed import get_global_func, register_func
from tenfold.errors import TenfoldError, TenfoldMemoryError, TenfoldTypeError, TenfoldValueError
from tests.backend.support import TYPES, build

SCALE = """
func.func @f(%a: memref<?x3xf32> {tenfold.name = "A"}, %b: memref<?x3xf32> {tenfold.name = "B"},
             %s: f32) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %a, %c0 : memref<?x3xf32>
  %m = memref.dim %b, %c0 : memref<?x3xf32>
  %same = arith.cmpi eq, %n, %m : index
  cf.assert %same, "A and B differ in rows"
  affine.for %i = 0 to %n {
    affine.for %j = 0 to 3 {
      %x = memref.load %a[%i, %j] : memref<?x3xf32>
      %y = arith.mulf %x, %s : f32
      memref.store %y, %b[%i, %j] : memref<?x3xf32>
    }
  }
  func.return
}"""


@pytest.fixture(scope="module")
def scale():
    return build(SCALE)


def ones(*shape, dtype="float32"):
    return np.ones(shape or (2, 3), dtype)


def read_only():
    return np.frombuffer(bytes(24), "float32").reshape(2, 3)


def test_a_plain_call_runs_no_python_and_leaks_nothing(scale):
    a, b, frames = pickle.loads(pickle.dumps(ones())), ones(), []
    counts = sys.getrefcount(a), sys.getrefcount(b)
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    try:
        result = scale(a, b, 2.0)
    finally:
        sys.setprofile(None)
    assert (result, frames, b.tolist()) == (None, [], [[2] * 3] * 2)
    blocks = sys.getallocatedblocks()
    for _ in range(20_000):
        scale(a, b, 2.0)
    assert sys.getallocatedblocks() - blocks < 100
    assert (sys.getrefcount(a), sys.getrefcount(b)) == counts


SHARED = ones(3, 3)
MISALIGNED = np.zeros(25, "uint8")[1:].view("float32").reshape(2, 3)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((ones(), ones()), TenfoldTypeError, "takes 3 arguments, not 2"),
        ((ones(dtype="int32"), ones(), 1.0), TenfoldTypeError, r"1 \('A'\).*float32, not int32"),
        ((ones(), ones(dtype=">f4"), 1.0), TenfoldTypeError, "'B'.*big-endian"),
        ((ones(6), ones(), 1.0), TenfoldValueError, "'A'.*rank 2"),
        ((ones(), ones(2, 4), 1.0), TenfoldValueError, r"'B'.*\(\?, 3\), not \(2, 4\)"),
        ((ones(3, 2).T, ones(), 1.0), TenfoldValueError, "'A'.*contiguous"),
        ((MISALIGNED, ones(), 1.0), TenfoldValueError, "'A'.*aligned"),
        ((ones(), read_only(), 1.0), TenfoldValueError, "'B'.*writable"),
        ((SHARED[1:], SHARED[:2], 1.0), TenfoldValueError, "'B'.*overlaps.*'A'"),
        (([[1.0] * 3] * 2, ones(), 1.0), TenfoldTypeError, "'A'.*not list"),
        ((ones(), None, 1.0), TenfoldTypeError, "'B'.*not NoneType"),
        ((ones(), ones(), 1), TenfoldTypeError, "'s'.*float, not int"),
        ((ones(), ones(3, 3), 1.0), TenfoldError, "A and B differ in rows"),
    ],
)
def test_a_wrong_argument_is_named(scale, arguments, error, message):
    with pytest.raises(error, match=message):
        scale(*arguments)


def test_keywords_are_refused(scale):
    with pytest.raises(TenfoldTypeError, match="by position"):
        scale(ones(), ones(), s=1.0)


def test_unusual_arguments_are_used_in_place(scale):
    class Foreign:
        def __init__(self, data):
            self.data = data

        def __dlpack__(self, **options):
            return self.data.__dlpack__(**options)

    b = ones()
    scale(Foreign(ones()), Foreign(b), np.float32(3))
    assert (b == 3).all()
    scale(memoryview(array.array("f", range(6))).cast("B").cast("f", (2, 3)), b, np.array(2.0))
    assert b.ravel().tolist() == [0, 2, 4, 6, 8, 10]
    scale(read_only(), b, 1.0)
    assert not b.any()
    neighbours = ones(2, 3)
    scale(neighbours[:1], neighbours[1:], 5.0)
    scale(neighbours[:0], neighbours[:0], 7.0)
    assert neighbours[:, 0].tolist() == [1, 5]


def test_scalars_of_every_dtype_reach_rank_0_arrays():
    module = build(
        "".join(
            f'func.func @{dtype}(%x: {t} {{tenfold.dtype = "{dtype}"}}, '
            f'%o: memref<{t}> {{tenfold.dtype = "{dtype}"}}) {{\n'
            f"memref.store %x, %o[] : memref<{t}>\nfunc.return }}\n"
            for dtype, t in TYPES.items()
        ),
        entry="bool",
    )
    for dtype in TYPES:
        f, out = module[dtype], np.zeros((), dtype)
        if "float" in dtype:
            f(0.1, out)
            assert out == np.array(0.1, dtype)
            continue
        low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        for value in (high, low, out.dtype.type(high)):
            f(value, out)
            assert out == value
        for value in (low - 1, high + 1, 10**5000):
            with pytest.raises(TenfoldValueError, match=f"must fit {dtype}"):
                f(value, out)
        with pytest.raises(TenfoldTypeError, match="integer, not float"):
            f(1.0, out)
    module["int64"](5, out := np.zeros((), np.longlong))
    assert out == 5
    with pytest.raises(TenfoldValueError, match="no function 'other'"):
        module["other"]


@pytest.mark.parametrize("name", ["exp", "main", "malloc", 'a \\"b\\"\\n*/ %@ é', "0"])
def test_any_name_will_do(name):
    text = f"""
    "memref.global"() <{{sym_name = "free", type = memref<2xf32>, sym_visibility = "private",
      initial_value = dense<[0.0, 1.0]> : tensor<2xf32>, constant}}> : () -> ()
    func.func @"{name}"(%entry: memref<f32>, %exit: index) {{
      %heap = memref.alloc(%exit) : memref<?xf32>
      %table = memref.get_global @free : memref<2xf32>
      %x = memref.load %table[%exit] : memref<2xf32>
      %y = math.exp %x : f32
      memref.store %y, %entry[] : memref<f32>
      func.return
    }}"""
    out = np.zeros((), "float32")
    build(text, entry=name.replace('\\"', '"').replace("\\n", "\n"))(out, 1)
    assert out == pytest.approx(np.e)


def test_a_function_outlives_its_module_and_survives_pickling():
    call = build(SCALE).func
    copy = pickle.loads(pickle.dumps(build(SCALE)))
    gc.collect()
    for f in (call, copy):
        f(ones(), b := ones(), 4.0)
        assert (b == 4).all()


def test_threads_build_and_call_at_once():
    def job(factor):
        build(SCALE)(ones(), b := ones(), float(factor))
        return b.sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(8))) == [6 * n for n in range(8)]


def test_foreign_code_can_be_read_but_not_called():
    f = build(SCALE, "cortex-m4")
    assert "vmul.f32" in f.get_source("asm")
    assert f.artifact.object_code.startswith(b"\x7fELF")
    with pytest.raises(TenfoldError, match=r"cannot run 'f'.*thumbv7em"):
        f(ones(), ones(), 1.0)


def test_time_evaluator(scale):
    result = scale.time_evaluator("f", None, number=2, repeat=3)(ones(), b := ones(), 2.0)
    assert len(result.results) == 3
    assert result.min <= result.median <= result.max
    assert (b == 2).all()
    with pytest.raises(TenfoldValueError, match="number must be"):
        scale.time_evaluator("f", None, number=0)


def test_c_functions_and_intrinsics():
    text = """
    func.func @f(%a: memref<4xi8>, %o: memref<f32>, %x: f32) {
      %two = arith.constant 2 : index
      %byte = arith.constant 9 : i32
      %p = native.address %a[%two] : memref<4xi8>
      native.prefetch %a[%two] : memref<4xi8>
      %q = native.call "memset"(%p, %byte, %two) : (!native.ptr, i32, index) -> !native.ptr
      %y = native.call "cbrtf"(%x) : (f32) -> f32
      %z = native.call "llvm.fabs.f32"(%y) : (f32) -> f32
      memref.store %z, %o[] : memref<f32>
      func.return
    }"""
    build(text)(a := np.zeros(4, "int8"), out := np.zeros((), "float32"), -8.0)
    assert (a.tolist(), out) == ([0, 0, 9, 9], 2)
    with pytest.raises(TenfoldError, match="'no_such_thing' is not in this process"):
        build(text.replace("cbrtf", "no_such_thing"))
    with pytest.raises(TenfoldError, match="LLVM rejects"):
        build(text.replace("llvm.fabs.f32", "llvm.ctpop.i32"))


def test_registered_functions():
    f = build("""
    func.func @f(%a: memref<?x2xi8> {tenfold.dtype = "uint8"}, %o: memref<f32> {tenfold.output}) {
      %n = arith.constant -1 : i8
      %x = arith.constant 0.5 : f32
      %r = native.call_packed "test.hook"(%a, %n, %x) {dtypes = ["uint8", "uint8", "float32"]}
          : (memref<?x2xi8>, i8, f32) -> f32
      memref.store %r, %o[] : memref<f32>
      native.call_packed "test.double"(%o) : (memref<f32>) -> ()
      func.return
    }""")
    a, out = np.full((3, 2), 200, "uint8"), np.zeros((), "float32")
    with pytest.raises(TenfoldValueError, match=r"no function is registered as 'test\.hook'"):
        f(a, out)
    register_func("test.double", lambda o: np.multiply(o[0], 2, out=o[0]), wrap_array=lambda o: [o])

    @register_func("test.hook")
    def hook(a, n, x):
        assert not a.flags.writeable
        return a.sum() + n + x

    f(a, out)
    assert out == 2 * (1200 + 255 + 0.5)
    assert get_global_func("test.hook") is hook
    with pytest.raises(TenfoldValueError, match="already registered"):
        register_func("test.hook", hook)
    register_func("test.hook", lambda *_: 1 / 0, override=True)
    with pytest.raises(ZeroDivisionError):
        f(a, out)


@pytest.mark.parametrize("sizes", [(2**25, 2**25), (2**32, 2**32), (2**62, 1)])
def test_a_failed_allocation_is_an_error(sizes):
    f = build("""
    func.func @f(%n: index, %m: index) {
      %size = arith.muli %n, %m : index
      %t = memref.alloc(%size) {tenfold.name = "T"} : memref<?xf32>
      %r = native.call "strnlen"(%t, %n) : (memref<?xf32>, index) -> index
      memref.dealloc %t : memref<?xf32>
      func.return
    }""")
    with pytest.raises(TenfoldMemoryError, match="out of memory for the temporary 'T'"):
        f(*sizes)
    f(0, 5)
