"""The functions that LLVM calls for want of an instruction, and that a system may not have.

An object has its own local copies of those that it may need, so objects never clash.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from tenfold.backend.llvm.builder import Builder
from tenfold.backend.runtime import runtime_source
from tenfold.target.cpu import Target

_FLOAT16_FILES = {
    "float16_x86.ll": ("__extendhfsf2", "__extendhfdf2", "__truncsfhf2", "__truncdfhf2"),
    "float16_arm.ll": ("__aeabi_d2h",),
    "float16_rounding.ll": ("float16.bits",),
}
"""The functions that each defines."""


def helpers(functions: Sequence[Builder], declared: Collection[str], target: Target) -> str:
    """Returns the definitions that `functions` may need. `declared` are the C functions in use."""
    elements = {element for function in functions for element in function.elements}
    calls = {call for function in functions for call in function.calls}
    files, rounders = _float16_files(elements, target), dict(_roundeven(calls, declared, target))
    names = [*(name for file in files for name in _FLOAT16_FILES[file]), *rounders]
    if not names:
        return ""
    text = "\n".join([*map(runtime_source, files), *rounders.values()])
    # Nothing calls them until instructions are selected, so the optimiser would drop them.
    used = f"[{len(names)} x ptr] [{', '.join(f'ptr @{name}' for name in names)}]"
    return f'{text}\n@llvm.compiler.used = appending global {used}, section "llvm.metadata"\n'


def _float16_files(elements: Collection[str], target: Target) -> tuple[str, ...]:
    files = [file for element, file in target.isa.float16_helpers.items() if element in elements]
    return (*files, "float16_rounding.ll") if files and "half" in elements else ()


def _roundeven(
    calls: Collection[tuple[str, str]], declared: Collection[str], target: Target
) -> Iterator[tuple[str, str]]:
    if target.isa.has_roundeven:
        return
    rounded = {element for symbol, element in calls if symbol.startswith("llvm.roundeven")}
    for name, type_, fraction_bits, is_called in (
        ("roundevenf", "float", 23, bool(rounded)),  # LLVM may narrow a call on doubles to this.
        ("roundeven", "double", 52, "double" in rounded),
    ):
        if is_called and name not in declared:
            whole = f"{2**fraction_bits}.0"
            yield name, runtime_source("roundeven.ll", NAME=name, TYPE=type_, WHOLE=whole)
