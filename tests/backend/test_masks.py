"""Reductions of masks, where LLVM would choose an instruction that it cannot encode."""

import re

import pytest

from tenfold.backend.llvm import machine
from tenfold.backend.llvm.builder import Builder
from tenfold.backend.llvm.values import Type
from tenfold.target.cpu import parse_target

AVX512 = parse_target("llvm -mtriple=x86_64-unknown-linux-gnu -mcpu=skylake-avx512")


@pytest.mark.parametrize(("kind", "predicate"), [("or", "slt"), ("and", "sge")])
@pytest.mark.parametrize(("bits", "lanes"), [(8, 5), (8, 12), (32, 3), (32, 4), (32, 7), (64, 3)])
def test_signs_in_a_high_register_are_not_taken_by_movmsk(bits, lanes, kind, predicate):
    whole = Type(f"i{bits}", (128 if bits * lanes <= 128 else 256) // bits)
    register = "xmm16" if bits * lanes <= 128 else "ymm16"
    b = Builder(declarations := {})
    value = b.compute(whole, f'call {whole} asm sideeffect "", "={{{register}}}"()')
    b.branch(b.reduce_mask(kind, b.compare(predicate, b.with_lanes(value, lanes), 0)), "yes", "no")
    b.start("yes")
    b.do("store volatile i32 1, ptr %out")
    b.jump("no")
    b.start("no")
    b.do("ret void")
    text = "\n".join([b.definition("void @f(ptr %out)"), *declarations.values()])
    assembly = machine.assembly(text, AVX512)
    assert register in assembly
    assert not re.search(rf"movmsk\w*\s+%{register}", assembly)
