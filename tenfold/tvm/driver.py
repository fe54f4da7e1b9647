"""`tvm.driver`. Its `build` also heeds an enclosing `with tvm.target.Target(...)`."""

from __future__ import annotations

from typing import Any

from tenfold.backend.jit import CompiledFunction
from tenfold.driver import build as driver
from tenfold.driver.build import lower
from tenfold.tvm.target import Target

__all__ = ["build", "lower"]


def build(
    inputs: Any,
    args: Any = None,
    target: Any = None,
    target_host: Any = None,
    runtime: Any = None,
    name: str = "default_function",
    binds: Any = None,
    **options: Any,
) -> CompiledFunction:
    """`tenfold.build`, for the innermost entered `Target` unless `target` names another."""
    chosen = Target.current() if target is None else target
    return driver.build(inputs, args, chosen, target_host, runtime, name, binds, **options)
