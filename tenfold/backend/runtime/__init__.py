"""The hand-written LLVM IR that compiled code relies on."""

from __future__ import annotations

from functools import cache
from importlib.resources import files


@cache
def runtime_source(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
