"""The refusals that every importer makes, in the same words."""

from __future__ import annotations

import importlib
import os
from collections.abc import Collection, Generator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from tenfold.analysis.limits import check_shape
from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.files import StrPath, read_bytes
from tenfold.symbolic.sizes import Size, largest

MAX_TERMS = 2**23
"""More bytes than this could overflow an int32 sum."""

MAX_SPAN = 2**16
"""The most cells in a window, a stride or a border."""

FIXED_BATCH = (
    "if the file fixes a batch size there, load it with that size as `batch`, "
    "or export it again with -1 in that shape"
)
"""The way out of a reshape that does not fit."""


def require_extra(module: str, extra: str) -> ModuleType:
    """Imports `module`, which the extra of that name installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TenfoldError(
            f"reading a .{extra} model needs the '{module}' package ({error}); "
            f"install it with: pip install 'tenfold[{extra}]'"
        ) from None


def read_model_file(path: StrPath) -> bytes:
    """The file's bytes, unless they are what a failed download leaves."""
    data = read_bytes(path)
    start = data[:256].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not data:
        cause = "it is empty; download or export it again"
    elif start.startswith(b"version https://git-lfs"):
        cause = "it is a Git LFS pointer, not the model; fetch the model with `git lfs pull`"
    elif start.startswith((b"<!doctype html", b"<html")):
        cause = "it is a web page, not the model; download the raw file instead"
    elif start.startswith((b"pk\x03\x04", b"\x1f\x8b\x08")):
        cause = "it is a compressed archive; unpack it and load the model inside"
    else:
        return data
    raise TenfoldValueError(f"cannot load '{os.fspath(path)}': {cause}")


@contextmanager
def refusing(subject: str) -> Generator[None]:
    """Puts `subject`, such as "cannot load 'a.onnx'" or "layer 'x'", before any refusal."""
    try:
        yield
    except TenfoldError as error:
        error.message = f"{subject}: {error.message}"
        error.args, error.location = (error.message,), None
        raise


def checked_shape(shape: Collection[Any], name: str) -> tuple[Any, ...]:
    """The shape of tensor `name`, if code can be generated for it."""
    sizes = tuple(size if isinstance(size, Size) else int(size) for size in shape)
    check_shape(name, sizes)
    if any(largest(size) < 1 for size in sizes):
        raise TenfoldValueError(
            f"tensor {name!r} has the shape {list(sizes)}, but every size must be at least 1; "
            "export the model again with fixed sizes"
        )
    return sizes


def checked_size(shape: Collection[Any], name: str) -> tuple[Any, ...]:
    """The same for a tensor that may be empty."""
    checked_shape([1 if size == 0 else size for size in shape], name)
    return tuple(shape)


def checked_window(window: Window) -> Window:
    """The window, if its numbers are within reason."""
    steps = {"kernel": window.taps, "stride": window.stride, "dilation": window.dilation}
    for what, value in (steps | {"span": window.span}).items():
        if not 1 <= value <= MAX_SPAN:
            raise TenfoldValueError(f"its {what} is {value}, which is not in 1 to {MAX_SPAN}")
    if not (0 <= window.before <= MAX_SPAN and 0 <= window.after <= MAX_SPAN):
        raise TenfoldValueError(
            f"its padding is {window.before} and {window.after}, which is not in 0 to {MAX_SPAN}"
        )
    return window
