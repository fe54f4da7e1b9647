"""The files that a command's inputs stand for: those that are named, and those in its folders."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from tenfold.errors import TenfoldError
from tenfold.files import guarding_inputs, os_errors, unreadable

_T = TypeVar("_T")


def by_number(name: str) -> tuple[str, str]:
    """A sort key: the name as text, but with 2.png before 10.png."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(255), name), name


def read_each(paths: Sequence[Path], read: Callable[[Path], _T]) -> list[tuple[Path, _T]]:
    """What `read` makes of each file, and of the files directly in each folder, `by_number`.

    A file that is named must be readable. In a folder, one that `read` refuses is skipped with a
    warning, as long as some other is readable.
    """
    found: list[tuple[Path, _T]] = []
    for path in paths:
        found += _read_folder(path, read) if os.path.isdir(path) else [(path, read(path))]
    return found


def report_skipped(path: Path, cause: str) -> None:
    cause = cause.removeprefix(f"cannot read '{path}': ")
    warnings.warn(f"skipped '{path}': {cause}", stacklevel=2)


def _read_folder(folder: Path, read: Callable[[Path], _T]) -> list[tuple[Path, _T]]:
    with os_errors("read", folder):
        entries = sorted(folder.iterdir(), key=lambda path: by_number(path.name))
    found: list[tuple[Path, _T]] = []
    for path in entries:
        if path.name.startswith("."):
            report_skipped(path, "it is hidden; name it as an input to run it")
        elif os.path.isdir(path):
            report_skipped(path, "it is a folder; name it as an input to run its files")
        elif not os.path.isfile(path):
            report_skipped(path, "it is not a regular file")
        else:
            try:
                with guarding_inputs():
                    found.append((path, read(path)))
            except TenfoldError as error:
                report_skipped(path, error.message)
    if not found:
        raise unreadable(folder, "the folder has no pictures or arrays that can be run")
    return found
