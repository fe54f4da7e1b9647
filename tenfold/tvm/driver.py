"""`tvm.build`, which also heeds an enclosing `with tvm.target.Target(...)`."""

from __future__ import annotations

from typing import Any

from tenfold.backend.jit import CompiledFunction
from tenfold.driver import build as driver
from tenfold.tvm.target import Target


def build(
    inputs: Any, args: Any = None, target: Any = None, *rest: Any, **options: Any
) -> CompiledFunction:
    """`tenfold.build`, for the innermost entered `Target` unless `target` names another."""
    chosen = Target.current() if target is None else target
    return driver.build(inputs, args, chosen, *rest, **options)
