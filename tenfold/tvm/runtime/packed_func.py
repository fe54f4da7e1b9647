"""`tvm.register_func`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.backend import packed
from tenfold.tvm.runtime.ndarray import NDArray


def register_func(
    func_name: str | Callable[..., Any], f: Callable[..., Any] | None = None, override: bool = False
) -> Any:
    """Make `f` callable through `tir.call_packed`. It also works as a decorator.

    Buffers arrive as `NDArray`s, which `f` may keep.
    """
    return packed.register_func(func_name, f, override, wrap_array=NDArray)
