"""What saved modules and shared libraries are both checked for, before any of their code runs."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Generator
from contextlib import contextmanager

from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.files import StrPath, os_errors, read_bytes
from tenfold.target.cpu import Target


@contextmanager
def loading(path: StrPath) -> Generator[None]:
    """Puts the file's name in a refusal."""
    try:
        yield
    except TenfoldValueError as error:
        raise TenfoldValueError(f"cannot load '{os.fspath(path)}': {error.message}") from None


def read_regular_file(path: StrPath) -> bytes:
    with os_errors("read", path):
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise TenfoldValueError("it is not a regular file")
    return read_bytes(path)


def check_seal(body: memoryview, digest: bytes, version: int, newest: int, verb: str) -> None:
    """`verb` is how such a file is made."""
    if version > newest:
        raise TenfoldValueError(
            f"it has format {version}, and this tenfold reads up to format {newest}; "
            f"upgrade tenfold, or {verb} it again with this one"
        )
    if version < 1 or hashlib.sha256(body).digest() != digest:
        raise TenfoldValueError(f"it is damaged, for its checksum does not match; {verb} it again")


@contextmanager
def reading_description() -> Generator[None]:
    try:
        yield
    except TenfoldError:
        raise
    except (ValueError, TypeError, LookupError, SyntaxError, RecursionError) as error:
        raise TenfoldValueError(f"its description is damaged ({error!r})") from None


def check_runs_here(target: Target) -> None:
    if obstacle := target.host_obstacle:
        raise TenfoldValueError(
            f"it was built for '{target}', and {obstacle}. "
            "Compile it again for this machine, or for a target that both can run"
        )
