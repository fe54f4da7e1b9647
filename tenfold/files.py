"""Reading and writing the user's files.

A write is all or nothing: a reader, or a run after a crash, sees the old contents or the new.
Whatever the operating system refuses becomes a `TenfoldError` that names the path.
"""

from __future__ import annotations

import codecs
import io
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 4 << 30
MAX_TEXT_BYTES = 64 << 20
_CHUNK_BYTES = 1 << 20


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


def read_bytes(path: StrPath, limit: int = MAX_FILE_BYTES) -> bytes:
    """The contents of a file, or of a pipe that is being written. It never waits for a writer."""
    with os_errors("read", path), open(path, "rb", opener=_open_at_once) as stream:
        status = os.fstat(stream.fileno())
        os.set_blocking(stream.fileno(), True)
        if stat.S_ISREG(status.st_mode):
            if status.st_size <= limit:
                return stream.read()
        elif stat.S_ISFIFO(status.st_mode):
            data = io.BytesIO()
            while data.tell() <= limit and (chunk := stream.read(_CHUNK_BYTES)):
                data.write(chunk)
            if not data.tell():
                raise unreadable(path, "it is a pipe that nothing writes to; give a file")
            if data.tell() <= limit:
                return data.getvalue()
        else:
            raise unreadable(path, "it is a device; give a file")
    raise unreadable(
        path, f"it is over the limit of {limit >> 20:,} MiB; check the path, or split the file"
    )


def _open_at_once(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def read_text(path: StrPath) -> str:
    """The text of a small file, such as people write by hand."""
    return decode_text(path, read_bytes(path, MAX_TEXT_BYTES))


def decode_text(path: StrPath, data: bytes) -> str:
    """UTF-8, UTF-16 with a byte order mark, or failing those Windows-1252; lines end in "\\n"."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    if "\0" in text:
        raise unreadable(path, "it has zero bytes, so it is not plain text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unreadable(path: StrPath, cause: str) -> TenfoldValueError:
    return TenfoldValueError(f"cannot read '{os.fspath(path)}': {cause}")


def write_file(path: StrPath, contents: bytes | str) -> None:
    """Replaces `path`. Text is written as UTF-8.

    A symbolic link is followed and an existing file keeps its permissions. A device or a pipe,
    such as /dev/stdout, cannot be replaced and is written directly.
    """
    _replace_all({checked_path(path): contents})


def write_folder(path: StrPath, files: Mapping[str, bytes | str]) -> None:
    """Writes `files`, by name, into the folder `path`, and leaves its other files alone.

    A new folder appears complete or not at all. In an existing folder, either all the files are
    replaced or none is, unless the process is killed among the renames at the end.
    """
    for name in files:
        if name in ("", ".", "..") or os.path.basename(name) != name:
            raise TenfoldValueError(f"cannot write '{name}' in '{path}': it is not a file name")
    with os_errors("create the folder", path):
        folder = Path(os.path.realpath(path))
        if folder.is_dir():
            _replace_all({os.path.join(path, name): data for name, data in files.items()})
            return
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_beside(folder)
        try:
            draft.mkdir()
            for name, contents in files.items():
                with os_errors("write", os.path.join(path, name)):
                    _write_new(draft / name, contents)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def temporary_folder(purpose: str) -> Generator[Path]:
    """A private folder for the block, in which an `OSError` is reported as "cannot `purpose`"."""
    try:
        with tempfile.TemporaryDirectory() as name:
            yield Path(name).absolute()
    except OSError as error:
        raise TenfoldError(
            f"cannot {purpose} in the temporary folder: {error}. Make room there, or set TMPDIR"
        ) from error


def _replace_all(files: Mapping[str, bytes | str]) -> None:
    """Writes a draft of each file, then renames them all, and takes that back if one fails."""
    with ExitStack() as cleanup, ExitStack() as undo:

        def spare_name(target: Path) -> Path:
            cleanup.callback(_attempt, os.unlink, name := _draft_beside(target))
            return name

        renames: list[tuple[str, Path, Path]] = []
        for path, contents in files.items():
            with os_errors("write", path):
                if os.path.exists(path) and not os.path.isfile(path):
                    Path(path).write_bytes(_encoded(contents))
                    continue
                target = Path(os.path.realpath(path))
                _write_new(draft := spare_name(target), contents)
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                renames.append((path, draft, target))
        for path, draft, target in renames:
            with os_errors("write", path):
                if len(renames) > 1 and target.exists():
                    _duplicate(target, old := spare_name(target))
                    undo.callback(_attempt, os.replace, old, target)
                elif len(renames) > 1:
                    undo.callback(_attempt, os.unlink, target)
                os.replace(draft, target)
        undo.pop_all()


def _write_new(path: Path, contents: bytes | str) -> None:
    with open(path, "xb") as stream:
        stream.write(_encoded(contents))
        stream.flush()
        os.fsync(stream.fileno())  # Some file systems say only now that they are full.


def _duplicate(path: Path, copy: Path) -> None:
    try:
        os.link(path, copy)
    except OSError:  # FAT, as on a board's SD card, has no links.
        shutil.copy2(path, copy)


def _attempt(action: Callable[..., object], *paths: Path) -> None:
    with suppress(OSError):
        action(*paths)


def _draft_beside(path: Path) -> Path:
    return path.parent / f".tenfold-{secrets.token_hex(8)}.tmp"


def _encoded(contents: bytes | str) -> bytes:
    return contents.encode() if isinstance(contents, str) else contents
