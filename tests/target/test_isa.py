"""The tables of instructions, and the rule that only `target/` knows architectures by name."""

import ast
import re
from pathlib import Path

import pytest

import tenfold
from tenfold.target.cpu import PRESETS, parse_target
from tenfold.target.cpu_table import IMPLIED_FEATURES
from tenfold.target.isa import ARCHITECTURES

PACKAGE = Path(tenfold.__file__).parent
FEATURES = {name for table in IMPLIED_FEATURES.values() for name in re.findall(r"[\w.-]+", table)}
NAMES = (FEATURES | ARCHITECTURES.keys()) - {"fma", "cf"}  # Those are also an op and a dialect.
X86 = "llvm -mtriple=x86_64-linux-gnu -mcpu="


def target_knowledge(source):
    """The lines that ask for an architecture or a feature, or that spell one or its intrinsic."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(attr="arch" | "features"):
                yield node.lineno
            case ast.Call(func=ast.Attribute(attr="has"), args=[ast.Constant(value=str())]):
                yield node.lineno
            case ast.Constant(value=str(text)):
                if text in NAMES or re.match(r"@?(llvm\.)?(x86|aarch64|arm)\.", text):
                    yield node.lineno
            case ast.Compare() | ast.Call(func=ast.Attribute(attr="startswith" | "endswith")):
                parts = list(ast.walk(node))
                names = {part.attr for part in parts if isinstance(part, ast.Attribute)}
                is_spelled = any(isinstance(getattr(part, "value", 0), str) for part in parts)
                if is_spelled and names & {"triple", "llvm_triple", "cpu", "llvm_features"}:
                    yield node.lineno


def test_only_target_knows_architectures_and_features():
    found = [
        f"{path.relative_to(PACKAGE)}:{line}"
        for path in PACKAGE.rglob("*.py")
        if PACKAGE / "target" not in path.parents
        for line in target_knowledge(path.read_text(encoding="utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize(
    "line",
    [
        "target.arch == name",
        "target.has('fma')",
        "name in target.features",
        "hints = {'x86_64': 1}",
        "call(f'x86.avx512.{name}')",
        "target.triple.startswith('thumb')",
        "target.cpu == 'cortex-a9'",
    ],
)
def test_the_scan_finds(line):
    assert list(target_knowledge(line))


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("x86-64", "pmaddwd"),
        (X86 + "alderlake", "vpdpbusd"),
        (X86 + "cascadelake", "vpdpbusd"),
        ("cortex-a76", "sdot"),
        ("cortex-a53", "smlal"),
        ("cortex-a9", "vmlal"),
        ("cortex-m4", "smlad"),
        ("llvm -mtriple=thumbv6m-none-eabi -mcpu=cortex-m0", "scalar_pairs"),
    ],
)
def test_the_best_dot_instruction(name, best):
    assert parse_target(name).isa.dots[0].name == best


@pytest.mark.parametrize("name", [*PRESETS, X86 + "alderlake", X86 + "znver5"])
def test_the_tables_name_only_intrinsics_that_the_target_has(name):
    target = parse_target(name)
    isa = target.isa
    names = [*(isa.rescale or ()), *isa.ternary_logic.values(), *isa.byte_pair_products.values()]
    for dot in isa.dots:
        names += [name for lanes, name in dot.intrinsics.items() if lanes <= isa.integer_lanes]
    names += [name for (_, lanes), name in isa.packs.items() if lanes <= isa.integer_lanes]
    assert [name for name in names if target.intrinsic_obstacle(name)] == []
    assert any(dot.weights == "int16" for dot in isa.dots)  # Any 8-bit product fits that.
