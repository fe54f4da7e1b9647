"""The functions that LLVM calls for want of an instruction, and that a system may not have.

An object has its own local copies of those that it may need, so objects never clash.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from tenfold.backend.runtime import runtime_source
from tenfold.target.cpu import Target


def helpers(code: str, declared: Collection[str], target: Target) -> str:
    """The definitions to add to the functions `code`, which call `declared` themselves."""
    text = "\n".join([*_float16(code, target), *_roundeven(code, declared, target)])
    names = re.findall(r"(?m)^define .*?(@[\w.]+)\(", text)
    if not names:
        return ""
    # Nothing calls them until instructions are selected, so the optimiser would drop them.
    used = f"[{len(names)} x ptr] [{', '.join(f'ptr {name}' for name in names)}]"
    return f'{text}\n@llvm.compiler.used = appending global {used}, section "llvm.metadata"\n'


def _float16(code: str, target: Target) -> Iterator[str]:
    if target.arch == "aarch64" or not re.search(r"\bhalf\b", code):
        return
    if target.arch == "x86_64":
        yield from map(runtime_source, ("float16_x86.ll", "float16_rounding.ll"))
    elif re.search(r"\bdouble\b", code):
        yield from map(runtime_source, ("float16_arm.ll", "float16_rounding.ll"))


def _roundeven(code: str, declared: Collection[str], target: Target) -> Iterator[str]:
    if target.arch == "aarch64" or target.has("sse4.1"):
        return
    calls = " ".join(re.findall(r"@llvm\.roundeven.*", code))
    for name, type_, fraction_bits, is_called in (
        ("roundevenf", "float", 23, bool(calls)),  # LLVM may narrow a call on doubles to this.
        ("roundeven", "double", 52, "double" in calls),
    ):
        if is_called and name not in declared:
            text = runtime_source("roundeven.ll").replace("NAME", name).replace("TYPE", type_)
            yield text.replace("WHOLE", f"{2**fraction_bits}.0")
