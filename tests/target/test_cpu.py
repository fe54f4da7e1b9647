import re
from dataclasses import replace

import pytest

from tenfold.backend.llvm import machine
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.target import cpu
from tenfold.target.cpu import PRESETS, parse_target
from tools.generate_cpu_table import ARCHITECTURES, features_of

X86 = "llvm -mtriple=x86_64-linux-gnu"
CHANGED = [f"{X86} -mcpu=znver4 -mattr=-avx2,+avx512vnni", f"{X86} -mcpu=skylake -mattr=-sse4.1"]
SOFT = "llvm -mtriple=thumbv7em-none-eabi -mcpu=cortex-m4"
CHANGED += [SOFT, f"{SOFT} -mattr=+vfp4d16sp", "cortex-a9 -denormals=flush"]


@pytest.mark.parametrize("text", ["llvm", " llvm  -num-cores=3\n", *PRESETS, *CHANGED])
def test_the_canonical_string_parses_back(text):
    target = parse_target(text)
    assert parse_target(str(target)) == target
    assert parse_target(target) is target


@pytest.mark.parametrize("text", ["llvm", "cortex-a9", "cortex-a76", "cortex-m4", *CHANGED])
def test_features_are_those_that_llvm_uses(text):
    target = parse_target(text)
    candidates = ARCHITECTURES[target.arch][2].split()
    found = features_of(target.triple, target.cpu, target.llvm_features, candidates)
    assert set(found) == target.features


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x86-64", ("x86_64", 128, 16, 64)),
        ("x86-64-v3", ("x86_64", 256, 16, 64)),
        (f"{X86} -mcpu=cascadelake", ("x86_64", 512, 32, 64)),
        ("cortex-a53", ("aarch64", 128, 32, 64)),
        ("cortex-a9", ("arm", 128, 16, 32)),
        ("cortex-m4", ("arm", 32, 8, 32)),
    ],
)
def test_sizes(text, expected):
    t = parse_target(text)
    assert (t.arch, t.vector_bits, t.vector_registers, t.index_bits) == expected


def test_features_and_the_host():
    assert parse_target("x86-64 -mattr=+avx2").has("ssse3")
    assert not parse_target("x86-64-v3 -mattr=-avx").has("fma")
    assert not parse_target("cortex-a76").has("avx2")
    assert parse_target("llvm").runs_on_host
    assert not parse_target("cortex-m4").runs_on_host
    assert parse_target("cortex-m4").cores == 1
    with pytest.raises(TenfoldValueError, match="did you mean avx2"):
        parse_target("llvm").has("avx22")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "unknown target ''"),
        ("cuda", "unknown target 'cuda'"),
        ("lvm", "did you mean llvm"),
        (f"{X86} -mcpu=skylak", "did you mean skylake"),
        (f"{X86} -mcpu=i486", "unknown x86_64 CPU"),
        (f"{X86} -mcpu=cortex-a53", "give its -mtriple"),
        ("x86-64 -mattr=+avx3", "unknown x86_64 feature"),
        ("x86-64 -mattr=avx2", "with a sign"),
        ("x86-64 -mattr=-sse2", "cannot be turned off"),
        ("llvm -mcpu", "needs a value"),
        ("llvm -cpu=x", "did you mean -mcpu"),
        ("llvm -denormals=zero", "keep or flush"),
        ("llvm -num-cores=0", "from 1"),
        ("llvm -mtriple=riscv64-linux-gnu", "unsupported triple"),
        ('llvm -mtriple=x86_64-"', "unsupported triple"),
        ("cortex-a9 -mcpu=cortex-m4", "does not go with"),
        ("cortex-m4 -mcpu=cortex-m3", "use thumbv7em-none-eabi$"),
    ],
)
def test_refusals(text, message, capfd):
    with pytest.raises(TenfoldValueError, match=message):
        parse_target(text)
    assert capfd.readouterr().err == ""


def test_a_target_is_a_string():
    with pytest.raises(TenfoldTypeError):
        parse_target(3)


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("x86_64-linux-gnu", "x86_64-unknown-linux-gnu"),
        ("x86_64-pc-linux-musl", "x86_64-pc-linux-musl"),
        ("aarch64-none-elf", "aarch64-unknown-none-elf"),
        ("aarch64-linux", "aarch64-unknown-linux"),
        ("arm64-apple-darwin23.1.0", "arm64-apple-darwin23.1.0"),
        ("armv7-none-linux-gnueabi", "armv7-unknown-linux-gnueabi"),
        ("armv7a-none-eabi", "armv7a-unknown-none-gnueabi"),
    ],
)
def test_llvm_gets_each_part_of_a_triple_in_its_place(short, full):
    assert parse_target(f"llvm -mtriple={short}").llvm_triple == full


@pytest.mark.parametrize(
    ("text", "is_hard"),
    [
        ("cortex-m4", True),
        ("cortex-a9 -mtriple=armv7-linux-gnueabihf", True),
        ("cortex-m4 -mtriple=thumbv7em-none-eabi", False),
        ("cortex-a9 -mtriple=armv7-linux-gnueabi", False),
    ],
)
def test_a_short_triple_keeps_its_float_abi(text, is_hard):
    identity = "define float @second(float %a, float %b) { ret float %b }"
    code = machine.assembly(identity, parse_target(text))
    assert ("s0, s1" in code, "r0, r1" in code) == (is_hard, not is_hard)


@pytest.mark.parametrize(
    ("text", "uses_fpu"),
    [
        (SOFT, False),
        ("llvm -mtriple=thumbv8.1m.main-none-eabi -mcpu=cortex-m55", False),
        ("llvm -mtriple=armv7a-none-eabi -mcpu=cortex-a9", False),
        (f"{SOFT} -mattr=+vfp4d16sp", True),
    ],
)
def test_soft_float_firmware_has_an_fpu_only_if_it_asks(text, uses_fpu):
    square = """define void @square(ptr %p) {
      %x = load <4 x float>, ptr %p
      %y = fmul <4 x float> %x, %x
      store <4 x float> %y, ptr %p
      ret void
    }"""
    code = machine.assembly(square, parse_target(text))
    assert bool(re.search(r"\n\t(v|\.fpu)", code)) == uses_fpu


@pytest.mark.parametrize(
    ("built_for", "host", "missing"),
    [
        ("cortex-a53", "cortex-a53 -mcpu=cortex-a72 -mattr=-aes,-sha2", None),
        ("cortex-a53", "llvm -mtriple=aarch64-linux-gnu", None),
        ("cortex-a76", "llvm -mtriple=aarch64-linux-gnu -mattr=+dotprod,+fullfp16", None),
        ("cortex-a76", "cortex-a53 -mattr=-aes", "dotprod, fullfp16"),
        (f"{X86} -mcpu=skylake", "x86-64-v3", None),
        (f"{X86} -mcpu=znver3", "x86-64-v3", "sse4a"),
    ],
)
def test_a_machine_needs_only_the_features_that_code_can_use(built_for, host, missing, monkeypatch):
    target, machine_ = replace(parse_target(built_for)), parse_target(host)
    monkeypatch.setattr(cpu, "host_target", lambda: machine_)
    assert target.host_obstacle == (missing and f"this machine's CPU lacks {missing}")


def test_llvm_does_not_make_rdm_of_a_product_and_a_sum():
    text = """define <4 x i32> @f(<4 x i32> %a, <4 x i32> %b, <4 x i32> %c) {
      %p = call <4 x i32> @llvm.aarch64.neon.sqrdmulh.v4i32(<4 x i32> %a, <4 x i32> %b)
      %s = call <4 x i32> @llvm.sadd.sat(<4 x i32> %c, <4 x i32> %p)
      ret <4 x i32> %s
    }"""
    assert "sqrdmulh" in machine.assembly(text, parse_target("cortex-a76"))
