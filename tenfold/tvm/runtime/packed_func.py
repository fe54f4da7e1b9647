"""`tvm.register_func`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.backend import packed
from tenfold.tvm.runtime.ndarray import NDArray


def register_func(
    func_name: str | Callable[..., Any], f: Callable[..., Any] | None = None, override: bool = False
) -> Any:
    """Makes a Python function callable through `tir.call_packed`. It also works as a decorator.

    Args:
        func_name: The name to call it by, or the function, to use its own name.
        f: The function. Buffers arrive as `NDArray`s, which it may keep.
        override: Whether it may replace a function of that name.

    Returns:
        The function, or without one the decorator.
    """
    return packed.register_func(func_name, f, override, wrap_array=NDArray)
