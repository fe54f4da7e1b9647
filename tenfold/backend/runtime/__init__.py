"""The hand-written LLVM IR that compiled code relies on."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from string import Template


@cache
def runtime_source(name: str, **parameters: object) -> str:
    """Returns the file `name` of this folder, with each `$PARAMETER` in it filled in."""
    text = files(__name__).joinpath(name).read_text(encoding="utf-8")
    return Template(text).substitute(parameters)
