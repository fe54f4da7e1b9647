"""Vector memory accesses, views, control flow and the choice of instructions."""

import re

import numpy as np
import pytest

from tenfold.backend.jit import compile_module
from tenfold.backend.llvm import machine
from tenfold.backend.llvm.module import emit_module
from tenfold.dialects.conventions import dense_attribute
from tenfold.target.cpu import PRESETS
from tests.backend.support import HOST_TARGETS, build, elementwise, parse, run_script

LANES = """
func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %s: memref<4xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %other = arith.constant dense<-1.0> : vector<43xf32>
  %mask = vector.create_mask %n : vector<43xi1>
  %x = vector.maskedload %a[%c0], %mask, %other
      : memref<?xf32>, vector<43xi1>, vector<43xf32> into vector<43xf32>
  %step = vec.step : vector<43xindex>
  %zero = vector.broadcast %c0 : index to vector<43xindex>
  %back = arith.subi %zero, %step : vector<43xindex>
  %last = arith.subi %n, %c1 : index
  %y = vec.gather %a[%last] [%back], %mask, %other
      : memref<?xf32>, vector<43xindex>, vector<43xi1>, vector<43xf32> into vector<43xf32>
  %less = vec.cmpf olt, %x, %y : vector<43xf32>
  %z = vec.select %less, %x, %other : vector<43xi1>, vector<43xf32>
  vector.maskedstore %b[%c0], %mask, %z : memref<?xf32>, vector<43xi1>, vector<43xf32>
  vec.scatter %b[%n] [%step], %mask, %y
      : memref<?xf32>, vector<43xindex>, vector<43xi1>, vector<43xf32>
  %sum = vector.reduction <add>, %x : vector<43xf32> into f32
  %max = vector.reduction <maximumf>, %x : vector<43xf32> into f32
  %w = vector.insert %sum, %x[40] : f32 into vector<43xf32>
  %pair = vector.shuffle %w, %y [40, 43] : vector<43xf32>, vector<43xf32>
  %lane = vector.extract %x[%last] : f32 from vector<43xf32>
  vector.store %pair, %s[%c0] : memref<4xf32>, vector<2xf32>
  memref.store %max, %s[%c2] : memref<4xf32>
  memref.store %lane, %s[%c3] : memref<4xf32>
  func.return
}"""

TILE = """
func.func @f(%a: memref<?x43xf32>, %o: memref<43xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : vector<43xf32>
  %t = memref.alloca() : memref<43xf32>
  vector.store %zero, %t[%c0] : memref<43xf32>, vector<43xf32>
  affine.for %k = 0 to %n {
    %x = vector.load %a[%k, %c0] : memref<?x43xf32>, vector<43xf32>
    %old = vector.load %t[%c0] : memref<43xf32>, vector<43xf32>
    %square = arith.mulf %x, %x fastmath<contract> : vector<43xf32>
    %new = arith.addf %old, %square fastmath<contract> : vector<43xf32>
    vector.store %new, %t[%c0] : memref<43xf32>, vector<43xf32>
  }
  %total = vector.load %t[%c0] : memref<43xf32>, vector<43xf32>
  vector.store %total, %o[%c0] : memref<43xf32>, vector<43xf32>
  func.return
}"""


@pytest.mark.parametrize("target", HOST_TARGETS)
def test_masks_gathers_and_shuffles(target):
    f = build(LANES, target)
    for n in (1, 17, 43):
        a = np.random.default_rng(n).permutation(n).astype("float32")
        b, s = np.full(2 * n + 50, 9, "float32"), np.zeros(4, "float32")
        f(a, b, s, n)
        assert b.tolist() == [*np.where(a < a[::-1], a, -1), *a[::-1], *[9] * 50]
        assert s.tolist() == [a.sum() - (43 - n), a[-1], a.max(), a[-1]]


def test_odd_vectors_touch_nothing_beyond_their_lanes():
    script = """
    import ctypes, mmap
    def before_a_guard_page(count, dtype):
        pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), "uint8")
        guard = ctypes.c_void_p(pages[mmap.PAGESIZE :].ctypes.data)
        assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
        return pages[: mmap.PAGESIZE].view(dtype)[-count:]
    lanes = [3, 7, 15, 43]
    for target in HOST_TARGETS:
        for dtype in ("int8", "int32"):
            text = elementwise(["%r = arith.addi %x0, %x0 : $in"], [dtype], dtype, lanes)
            module = build(text, target, "f0")
            for number, count in enumerate(lanes):
                a, b = before_a_guard_page(count, dtype), before_a_guard_page(count, dtype)
                a[:] = range(count)
                module[f"f{number}"](a, b[None], count)
                assert (b == 2 * a).all()
    print("done")
    """
    assert run_script(script) == "done\n"


@pytest.mark.parametrize("cpu", ["skylake-avx512", "sapphirerapids", "znver5"])
def test_an_odd_tile_stays_in_three_zmm_registers(cpu):
    source = build(TILE, f"llvm -mtriple=x86_64-linux-gnu -mcpu={cpu}").get_source("asm")
    assert len(re.findall(r"vfmadd\w+ps.*zmm", source)) == 3
    assert not re.search(r"%rsp|vinsert|vextract", source)


@pytest.mark.parametrize("target", [*PRESETS, "llvm -mtriple=thumbv6m-none-eabi -mcpu=cortex-m0"])
def test_every_target_generates_code(target):
    lines = [f"%r = {op} %x0, %x0 : $in" for op in ("arith.minimumf", "arith.maxnumf")]
    lines += ["%r = math.roundeven %x0 : $in", "%r = math.fma %x0, %x0, %x0 : $in"]
    texts = [LANES.replace("43x", "44x"), TILE]
    texts += [elementwise(lines, [dtype], dtype, [None, 3]) for dtype in ("float16", "float64")]
    for text in texts:
        f = build(text, target, "f0" if "@f0" in text else "f")
        assert f.artifact.object_code.startswith(b"\x7fELF")


def test_views_and_control_flow():
    f = build("""
    func.func private @put(%o: memref<?xi32>, %i: index, %x: i32) {
      memref.store %x, %o[%i] : memref<?xi32>
      func.return
    }
    func.func @f(%a: memref<4x6xi32>, %o: memref<3xi32>, %n: i32) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %out = "memref.cast"(%o) : (memref<3xi32>) -> memref<?xi32>
      %column = memref.reinterpret_cast %a to offset: [2], sizes: [4], strides: [6]
          : memref<4x6xi32> to memref<4xi32, strided<[6], offset: 2>>
      %sum = scf.for %i = %c0 to %c4 step %c1 iter_args(%s = %zero) -> (i32) {
        %x = memref.load %column[%i] : memref<4xi32, strided<[6], offset: 2>>
        %t = arith.addi %s, %x : i32
        scf.yield %t : i32
      }
      func.call @put(%out, %c0, %sum) : (memref<?xi32>, index, i32) -> ()
      %rest, %bits = scf.while (%v = %n, %k = %zero) : (i32, i32) -> (i32, i32) {
        %more = arith.cmpi ne, %v, %zero : i32
        scf.condition(%more) %v, %k : i32, i32
      } do {
      ^bb0(%v: i32, %k: i32):
        %w = arith.shrui %v, %one : i32
        %l = arith.addi %k, %one : i32
        scf.yield %w, %l : i32, i32
      }
      func.call @put(%out, %c1, %bits) : (memref<?xi32>, index, i32) -> ()
      %arena = memref.alloca() : memref<100000000xi8>
      %cell = memref.view %arena[%c4][] : memref<100000000xi8> to memref<i32>
      %positive = arith.cmpi sgt, %n, %zero : i32
      %chosen = scf.if %positive -> (i32) {
        scf.yield %n : i32
      } else {
        scf.yield %one : i32
      }
      memref.store %chosen, %cell[] : memref<i32>
      %back = memref.load %cell[] : memref<i32>
      func.call @put(%out, %c2, %back) : (memref<?xi32>, index, i32) -> ()
      func.return
    }""")
    assert str(f.signature) == "f(a: int32[4, 6], o: out int32[3], n: int32)"
    assert "malloc" in f.artifact.imports
    a, out = np.arange(24, dtype="int32").reshape(4, 6), np.zeros(3, "int32")
    for n, expected in ((37, [44, 6, 37]), (0, [44, 0, 1])):
        f(a, out, n)
        assert out.tolist() == expected


def test_temporaries_are_aligned_and_freed_on_failure():
    script = """
    import resource
    from tenfold.backend.packed import register_func
    from tenfold.errors import TenfoldError
    f = build('''func.func @f(%ok: i1) {
      %a = memref.alloc() : memref<100000000xi8>
      affine.for %i = 0 to 3 {
        %b = memref.alloc() : memref<100000000xi8>
        %p = native.call "labs"(%a) : (memref<100000000xi8>) -> i64
        %q = native.call "labs"(%b) : (memref<100000000xi8>) -> i64
        native.call_packed "look"(%p, %q) : (i64, i64) -> ()
      }
      cf.assert %ok, "no"
      memref.dealloc %a : memref<100000000xi8>
      func.return
    }''')
    offsets, failures = set(), 0
    register_func("look", lambda *addresses: offsets.update(each % 64 for each in addresses))
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    for n in range(200):
        try:
            f(n % 2)
        except TenfoldError as error:
            assert str(error) == "no"
            failures += 1
    print(offsets, failures)
    """
    assert run_script(script, OPENBLAS_NUM_THREADS="1") == "{0} 100\n"


def test_offsets_past_32_bits():
    f = build("""
    func.func @f(%a: memref<?x?xi8>, %i: index) {
      %x = arith.constant 5 : i8
      memref.store %x, %a[%i, %i] : memref<?x?xi8>
      func.return
    }""")
    f(a := np.zeros((47_000, 47_000), "int8"), 46_999)  # Untouched pages take no memory.
    assert a[-1, -1] == 5


def test_a_large_constant_keeps_every_byte():
    module = parse("""
    "memref.global"() <{sym_name = "w", type = memref<1000000xi8>, sym_visibility = "private",
      initial_value, constant}> : () -> ()
    func.func @f(%o: memref<1000000xi8>) {
      %w = memref.get_global @w : memref<1000000xi8>
      affine.for %i = 0 to 1000000 {
        %x = memref.load %w[%i] : memref<1000000xi8>
        memref.store %x, %o[%i] : memref<1000000xi8>
      }
      func.return
    }""")
    weights = np.random.default_rng(0).integers(-128, 128, 10**6, "int8")
    module.ops.first.properties["initial_value"] = dense_attribute(weights)
    compile_module(module, "f")(out := np.empty_like(weights))
    np.testing.assert_array_equal(out, weights)


@pytest.mark.parametrize(
    ("target", "name", "operands", "result", "instruction"),
    [
        ("x86-64-v3", "x86.avx2.pshuf.b", ["32xi8"] * 2, "32xi8", "vpshufb"),
        ("cortex-a76", "aarch64.neon.sdot.v4i32.v16i8", ["4xi32", *["16xi8"] * 2], "4xi32", "sdot"),
        ("cortex-a9", "arm.neon.vqrdmulh.v4i32", ["4xi32"] * 2, "4xi32", "vqrdmulh"),
    ],
)
def test_intrinsics_reach_their_instruction(target, name, operands, result, instruction):
    types = [f"vector<{operand}>" for operand in operands]
    text = "func.func @f() {\n"
    text += "".join(f'%v{n} = native.call "in{n}"() : () -> {t}\n' for n, t in enumerate(types))
    values = ", ".join(f"%v{n}" for n in range(len(types)))
    text += f'%r = native.call "llvm.{name}"({values}) : ({", ".join(types)}) -> vector<{result}>\n'
    text += f'native.call "out"(%r) : (vector<{result}>) -> ()\nfunc.return }}'
    emitted = emit_module(parse(text, target))
    assert instruction in machine.assembly(emitted.llvm_ir, emitted.target)


def test_code_and_constants_stay_together_beside_a_huge_array():
    """The code would fit the holes above the array, and the constants only below it."""
    script = """
    import pickle
    import tenfold
    from tenfold import te
    untouched, alive = np.zeros(5 << 29, np.uint8), []
    for size in (1 << 14, 1 << 18, 1 << 20, 1 << 21, 1 << 22):
        table = te.constant(values := np.resize(np.arange(251, dtype="uint8"), size))
        B = te.compute((size,), lambda i: table[size - 1 - i])
        s = te.create_schedule(B.op)
        s[B].parallel(B.op.axis[0])
        alive.append(tenfold.build(s, [B]))
        alive.append(pickle.loads(pickle.dumps(alive[-1])))
        for f in alive[-2:]:
            f(b := np.empty(size, "uint8"))
            assert (b == values[::-1]).all()
    """
    run_script(script)
