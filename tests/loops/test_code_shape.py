"""What the passes are for: register tiles with no guards, and code that stays small."""

import re

import numpy as np

from tenfold.passes.loops import LOOP_PIPELINE
from tests.loops.support import build, transform

M, K, N = 20, 50, 107
TILE = f"""
  affine.for %i = 0 to min affine_map<(io) -> (6, {M} - 6 * io)>(%io) {{
    affine.for %j = 0 to min affine_map<(a, b) -> (16, {N} - 64 * a - 16 * b)>(%a, %b) {{
      %row = affine.apply affine_map<(io, i) -> (6 * io + i)>(%io, %i)
      %column = affine.apply affine_map<(a, b, j) -> (64 * a + 16 * b + j)>(%a, %b, %j)
      BODY
    }} {{tenfold.loop = "vectorize"}}
  }}"""
INIT = "memref.store %zero, %tile[%i, %j] : memref<6x16xf32>"
UPDATE = f"""
  %x = memref.load %A[%row, %k] : memref<{M}x{K}xf32>
  %y = memref.load %B[%k, %column] : memref<{K}x{N}xf32>
  %total = memref.load %tile[%i, %j] : memref<6x16xf32>
  %term = arith.mulf %x, %y fastmath<contract> : f32
  %new = arith.addf %total, %term fastmath<contract> : f32
  memref.store %new, %tile[%i, %j] : memref<6x16xf32>"""
COPY = f"""
  %total = memref.load %tile[%i, %j] : memref<6x16xf32>
  memref.store %total, %C[%row, %column] : memref<{M}x{N}xf32>"""
GEMM = f"""
func.func @f(%A: memref<{M}x{K}xf32>, %B: memref<{K}x{N}xf32>,
             %C: memref<{M}x{N}xf32> {{tenfold.output}}) {{
  %zero = arith.constant 0.0 : f32
  affine.for %a = 0 to 2 {{
    affine.for %io = 0 to 4 {{
      affine.for %b = 0 to 4 {{
        %tile = memref.alloc() : memref<6x16xf32>
        {TILE.replace("BODY", INIT)}
        affine.for %k = 0 to {K} {{ {TILE.replace("BODY", UPDATE)} }}
        {TILE.replace("BODY", COPY)}
        memref.dealloc %tile : memref<6x16xf32>
      }}
    }}
  }}
  func.return
}}"""


def test_ragged_gemm_is_right():
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype(np.float32) for shape in ((M, K), (K, N)))
    c = np.zeros((M, N), np.float32)
    build(GEMM)(a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def test_every_tile_of_a_ragged_gemm_stays_in_registers():
    assembly = build(GEMM, LOOP_PIPELINE, "x86-64-v3").get_source("asm")
    loops = re.findall(r"^(\.LBB\w+):.*\n((?:\t[^j].*\n)*)\tj\w+\t\1$", assembly, re.MULTILINE)
    kernels = [body for _, body in loops if "vfmadd" in body]
    # Six rows or two, by sixteen columns or eleven.
    assert sorted(body.count("vfmadd") for body in kernels) == [4, 4, 12, 12]
    assert not any("%rsp" in body for body in kernels)


def test_partitioning_does_not_grow_exponentially():
    """Ten ragged axes have a thousand kinds of corner."""
    axes = range(10)
    outer = "".join(f"affine.for %o{n} = 0 to 9 {{\n" for n in axes)
    inner = "".join(
        f"""affine.for %j{n} = 0 to min affine_map<(o) -> (8, 70 - 8 * o)>(%o{n}) {{
              memref.store %x, %out[%j{n}] : memref<8xf32>
            }} {{tenfold.loop = "vectorize"}}\n"""
        for n in axes
    )
    text = f"func.func @f(%out: memref<8xf32>, %x: f32) {{ {outer} {inner} {'}' * 10} return }}"
    result = str(transform(text, ["loops-partition"]))
    assert result.count("memref.store") <= 250 * len(axes)
    assert "min" not in "".join(result.split("memref.store")[: len(axes)])
