"""Reading and writing the user's files.

A write is all or nothing: a reader, or a run after a crash, sees the old contents or the new.
Whatever the operating system refuses becomes a `TenfoldError` that names the path.
"""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError

StrPath = str | os.PathLike[str]


def checked_path(path: StrPath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TenfoldTypeError(f"expected a path, as a string or a Path, not {path!r:.80}")
    return os.fspath(path)


@contextmanager
def os_errors(action: str, path: StrPath) -> Generator[None]:
    """Reports an `OSError` in the block as "cannot `action` `path`"."""
    if "\0" in checked_path(path):
        raise TenfoldValueError(f"cannot {action} {os.fspath(path)!r}: a path cannot hold a NUL")
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, which is nothing to report.
    except OSError as error:
        reason = error.strerror or error
        raise TenfoldError(f"cannot {action} '{os.fspath(path)}': {reason}") from error


def read_bytes(path: StrPath) -> bytes:
    with os_errors("read", path):
        return Path(path).read_bytes()


def read_text(path: StrPath) -> str:
    """The text of a UTF-8 file, less any byte order mark, with "\\n" for every line ending."""
    try:
        with os_errors("read", path):
            return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TenfoldValueError(
            f"cannot read '{os.fspath(path)}': it is not UTF-8 text (see byte {error.start})"
        ) from error


@contextmanager
def atomic_writer(path: StrPath) -> Generator[BinaryIO]:
    """A binary file that takes the place of `path` if the block finishes.

    A symbolic link is followed and an existing file keeps its permissions. A device or a pipe,
    such as /dev/stdout, cannot be replaced and is written directly.
    """
    with os_errors("write", path):
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        draft = _draft_beside(target)
        try:
            with open(draft, "xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_file(path: StrPath, contents: bytes | str) -> None:
    """Replaces `path`. Text is written as UTF-8."""
    with atomic_writer(path) as stream:
        stream.write(_encoded(contents))


def write_folder(path: StrPath, files: Mapping[str, bytes | str]) -> None:
    """Writes `files`, by name, into the folder `path`, and leaves its other files alone.

    A new folder appears complete or not at all. In an existing folder, no file is replaced
    until all have been written.
    """
    for name in files:
        if name in ("", ".", "..") or os.path.basename(name) != name:
            raise TenfoldValueError(f"cannot write '{name}' in '{path}': it is not a file name")
    with os_errors("create the folder", path):
        folder = Path(os.path.realpath(path))
        if folder.is_dir():
            _write_all(Path(path), files)
            return
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_beside(folder)
        draft.mkdir()
        try:
            _write_all(draft, files)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _write_all(folder: Path, files: Mapping[str, bytes | str]) -> None:
    with ExitStack() as pending:
        for name, contents in files.items():
            stream = pending.enter_context(atomic_writer(folder / name))
            stream.write(_encoded(contents))
            stream.flush()


def _draft_beside(path: Path) -> Path:
    return path.parent / f".tenfold-{secrets.token_hex(8)}.tmp"


def _encoded(contents: bytes | str) -> bytes:
    return contents.encode() if isinstance(contents, str) else contents
