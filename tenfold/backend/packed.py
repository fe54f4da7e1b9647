"""Python functions that compiled code calls by name, through `native.call_packed`."""

from __future__ import annotations

import ctypes
import itertools
import traceback
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.abi import PackedArgument, PackedCall
from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError

__all__ = ["get_global_func", "register_func"]

Function = Callable[..., Any]
ArrayWrapper = Callable[[NDArray[Any]], Any]

_registry: dict[str, tuple[Function, ArrayWrapper | None]] = {}
_default_wrapper: ArrayWrapper | None = None

EXCEPTIONS: list[BaseException | None] = [None] * 1024
"""An exception travels back through compiled code as the status `~place`. When several threads
of one loop fail, only one status arrives, and the others stay until their places are reused."""


def register_func(
    name: str | Function,
    f: Function | None = None,
    override: bool = False,
    *,
    wrap_array: ArrayWrapper | None = None,
) -> Any:
    """Registers `f` under `name`. It also works as a decorator, with or without a name.

    The function gets NumPy arrays over the kernel's own memory, which it must not keep, or what
    `wrap_array` makes of them.
    """
    if callable(name):
        name, f = getattr(name, "__name__", name), name
    name = _checked_name(name)

    def register(function: Function) -> Function:
        if not callable(function):
            raise TenfoldTypeError(f"cannot register {function!r} as {name!r}: it is not callable")
        if name in _registry and not override:
            raise TenfoldValueError(f"{name!r} is already registered; pass override=True")
        _registry[name] = (function, wrap_array)
        return function

    return register if f is None else register(f)


def get_global_func(name: str, allow_missing: bool = False) -> Function | None:
    """The function registered under `name`."""
    if _checked_name(name) in _registry:
        return _registry[name][0]
    if allow_missing:
        return None
    raise _unregistered(name)


def set_array_wrapper(wrapper: ArrayWrapper | None) -> None:
    """Sets `wrap_array` for the functions that were registered without one."""
    global _default_wrapper
    _default_wrapper = wrapper


def _checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TenfoldTypeError(f"a function's name must be a string, not {name!r}")
    return name


def _unregistered(name: str) -> TenfoldValueError:
    return TenfoldValueError(f"no function is registered as {name!r}; call register_func first")


def take_exception(status: int) -> BaseException:
    """The exception that made a kernel return a negative status."""
    exception, EXCEPTIONS[~status] = EXCEPTIONS[~status], None
    return TenfoldError("a registered function failed") if exception is None else exception


_decode = lru_cache(maxsize=1024)(PackedCall.decode)


def _argument(kind: PackedArgument, slots: Iterator[int], wrap: ArrayWrapper | None) -> Any:
    dtype, first = np.dtype(kind.dtype), next(slots)
    if kind.rank is None:
        bits = np.int64(first)
        return (bits.view(np.float64) if dtype.kind == "f" else bits.astype(dtype)).item()
    shape = tuple(itertools.islice(slots, kind.rank))
    strides = tuple(step * dtype.itemsize for step in itertools.islice(slots, kind.rank))
    interface = {
        "version": 3,
        "data": (first, not kind.writable),
        "typestr": dtype.str,
        "shape": shape,
        "strides": strides,
    }
    array = np.asarray(SimpleNamespace(__array_interface__=interface))
    return array if wrap is None else wrap(array)


def _run(call: PackedCall, slots: Any) -> None:
    if call.name not in _registry:
        raise _unregistered(call.name)
    function, wrap = _registry[call.name]
    values = (slots[number] for number in itertools.count())
    result = function(*(_argument(k, values, wrap or _default_wrapper) for k in call.arguments))
    if call.result is None:
        return
    try:
        number = 0 if result is None else result
        is_float = call.result.startswith("float")
        slots[0] = int(np.float64(float(number)).view(np.int64)) if is_float else int(number)
    except (TypeError, ValueError, OverflowError):
        raise TenfoldTypeError(
            f"{call.name!r} must return a number or None, not {type(result).__name__}"
        ) from None


def run_call(description: bytes, slots: int) -> None:
    """What `tenfold_call_packed` of `runtime/call.ll` leads to."""
    try:
        _run(_decode(description), ctypes.cast(slots, ctypes.POINTER(ctypes.c_int64)))
    except BaseException as exception:
        # The frames hold arrays over memory that the kernel is about to free.
        traceback.clear_frames(exception.__traceback__)
        raise
