"""The instructions that default schedules get, also on CPUs that are not at hand."""

import re

import numpy as np
import pytest

import tenfold
from tenfold import qnn, te
from tenfold.dialects import nn
from tenfold.language.operation import call
from tenfold.target.cpu import parse_target
from tenfold.target.isa import Dot, aarch64

X86 = "llvm -mtriple=x86_64-linux-gnu -mcpu="


@pytest.mark.parametrize(
    ("target", "wanted"),
    [
        (X86 + "znver3", ["vpmaddwd", "vfmadd", "vpackssdw"]),
        (X86 + "alderlake", [r"vpdpbusd.*ymm"]),
        (X86 + "cascadelake", [r"vpdpbusd.*zmm"]),
        ("cortex-a76", ["sdot", "sqdmulh", "sqxtn"]),
        ("cortex-a53", ["smlal", "sqdmulh"]),
        ("cortex-a9", [r"vmlal\.s16", "vqdmulh"]),
        ("cortex-m4", ["smlad"]),
    ],
)
def test_dense(target, wanted):
    X = te.placeholder((12, 64), "int8")
    weights = np.random.default_rng(0).integers(-128, 128, (32, 64)).astype(np.int8)
    Y = qnn.requantize(qnn.dense(X, weights, 3), 0.003, 0, 1, 5, rounding="TFLITE_SINGLE")
    function = tenfold.build(te.create_schedule(Y.op), [X, Y], target)
    assembly = function.get_source("asm")
    assert [pattern for pattern in wanted if not re.search(pattern, assembly)] == []
    assert not re.search("pmaddubsw|vpdpbusds|pmulld|pmuludq", assembly)
    assert ("sitofp" in function.get_source("ll")) == target.startswith(X86)


@pytest.mark.parametrize(
    ("target", "wanted"),
    [
        (X86 + "znver3", "vpshufb"),
        (X86 + "cascadelake", r"vpshufb.*zmm"),
        (X86 + "icelake-server", "vperm[it]2b"),
        ("cortex-a53", r"tbl\b"),
    ],
)
def test_a_table_of_bytes_is_shuffled(target, wanted):
    rng, X = np.random.default_rng(0), te.placeholder((1000,), "int8")
    x, table = rng.integers(-128, 128, 1000, np.int8), rng.permutation(256).astype(np.uint8)
    Y = call(nn.LookupOp, [X, te.constant(table)], "Y")
    function = tenfold.build(te.create_schedule(Y.op), [X, Y], target)
    assert re.search(wanted, function.get_source("asm"))
    if parse_target(target).runs_on_host:
        function(x, y := np.empty(1000, np.uint8))
        np.testing.assert_array_equal(y, table[x.astype(int) + 128])


def test_a_new_instruction_is_one_row(monkeypatch):
    usdot = Dot("usdot", "uint8", "int8", 4, "i8mm", {4: "aarch64.neon.usdot.v4i32.v16i8"})
    monkeypatch.setattr(aarch64, "DOTS", (usdot, *aarch64.DOTS))
    X = te.placeholder((1, 6, 6, 16), "int8")
    layouts = {"data_layout": "NHWC", "kernel_layout": "OHWI"}
    for kernel, groups in ((16, 1, 1, 16), 1), ((16, 3, 3, 1), 16):
        weights = np.random.default_rng(0).integers(-128, 128, kernel, np.int8)
        Y = qnn.conv2d(X, weights, groups=groups, **layouts)
        # A target keeps its table, so this is one that no other test uses.
        target = "cortex-a76 -mattr=+i8mm -num-cores=7"
        assembly = tenfold.build(te.create_schedule(Y.op), [X, Y], target).get_source("asm")
        assert set(re.findall(r"\b[su]+dot\b", assembly)) == {"usdot"}


@pytest.mark.parametrize("shape", [(1, 56, 56, 24), (3, 7, 5, 24), (te.var("n"), 7, 5, 24)])
def test_a_pointwise_convolution_keeps_one_small_tile(shape):
    X, kernel = te.placeholder(shape, "int8"), np.ones((144, 1, 1, 24), np.int8)
    Y = qnn.conv2d(X, kernel, data_layout="NHWC", kernel_layout="OHWI")
    loops = str(tenfold.lower(te.create_schedule(Y.op), [X, Y], target="x86-64-v3"))
    (tile,) = re.findall(r"= memref.alloc.*memref<([\dx]*)xi32>", loops)
    assert np.prod([int(extent) for extent in tile.split("x")]) <= 12 * 8


@pytest.mark.parametrize("target", [X86 + "nehalem", "x86-64-v3", X86 + "skylake-avx512"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("reach", [128, 129, -128, -129])
def test_pairs_are_narrow_only_where_they_cannot_saturate(target, dtype, reach):
    """Three taps of five channels leave a pair that is half padding."""
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    weights = rng.integers(-64, 65, (19, 2, 3, 5)).astype(np.int8)
    weights[0, 0, 0, :2], weights[1, 1, 2, 4] = (127, -128), -128
    weights[18, 1, 0, 4], weights[18, 1, 1, 0] = reach // 2, reach - reach // 2
    x = rng.integers(limits.min, limits.max + 1, (1, 5, 13, 5)).astype(dtype)
    x[:, :3] = limits.max
    X = te.placeholder(x.shape, dtype)
    Y = qnn.conv2d(X, weights, 3, data_layout="NHWC", kernel_layout="OHWI")
    function = tenfold.build(te.create_schedule(Y.op), [X, Y], target)
    assert ("pmaddubsw" in function.get_source("asm")) == (abs(reach) <= 128)
    if function.target.runs_on_host:
        function(x, y := np.empty((1, 4, 11, 19), np.int32))
        windows = np.lib.stride_tricks.sliding_window_view(np.int32(x) - 3, (2, 3), (1, 2))
        np.testing.assert_array_equal(y, np.einsum("nhwcij,oijc->nhwo", windows, weights))
