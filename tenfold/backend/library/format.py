"""The file that `export_library` writes.

It is an ordinary shared library with a trailer, which the system's loader ignores:

    library | description (JSON) | its size (u64) | SHA-256 | version (u32) | magic (8 bytes)

Numbers are little-endian, and the digest covers all that precedes it. Every later format must
end in its version and this magic, so that an older tenfold can say why it refuses the file.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
import struct
from dataclasses import dataclass, field
from typing import Any, Literal

from tenfold.backend.artifact import Artifact
from tenfold.backend.library.linker import Linker, link
from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath, os_errors, read_bytes, write_file

VERSION = 1
_MAGIC = b"\x89tenfold"
_SIZE, _ENDING = struct.Struct("<Q"), struct.Struct("<32sI8s")
_OWN_SYMBOL = b"tenfold_parallel_for_hook"
"""In the symbol table of each of our libraries, near the start of the file."""


@dataclass(frozen=True)
class Library:
    artifact: Artifact
    entry: str
    kind: Literal["kernel", "graph"] = "kernel"
    """What the caller gets back: the function itself, or the graph that it computes."""
    details: dict[str, Any] = field(default_factory=dict[str, Any])
    """What that kind needs to know besides."""


def write_library(path: StrPath, library: Library, linker: Linker) -> None:
    _check_path(path)
    artifact = library.artifact
    image = artifact.object_code if artifact.linked else link(artifact, linker)
    write_file(path, seal(image, describe(library)))


def describe(library: Library) -> dict[str, Any]:
    own = {"kind": library.kind, "entry": library.entry, "details": library.details}
    return own | library.artifact.describe()


def seal(image: bytes, description: dict[str, Any]) -> bytes:
    text = json.dumps(description).encode()
    body = b"".join((image, text, _SIZE.pack(len(text))))
    return body + _ENDING.pack(hashlib.sha256(body).digest(), VERSION, _MAGIC)


def read_library(path: StrPath) -> Library:
    """A library that is whole, and that this machine can run. None of its code has run yet."""
    _check_path(path)
    with os_errors("read", path):
        is_file = stat.S_ISREG(os.stat(path).st_mode)
    try:
        if not is_file:
            raise TenfoldValueError("it is not a regular file")
        library = _parse(read_bytes(path))
        if obstacle := library.artifact.target.host_obstacle:
            raise TenfoldValueError(
                f"it was built for '{library.artifact.target}', and {obstacle}. "
                "Build it again for this machine, or for a target that both can run"
            )
    except TenfoldValueError as error:
        raise TenfoldValueError(f"cannot load '{os.fspath(path)}': {error.message}") from None
    return library


def _parse(data: bytes) -> Library:
    if not data.endswith(_MAGIC) or len(data) < _SIZE.size + _ENDING.size:
        raise TenfoldValueError(
            "it is truncated, or was changed after export, as by strip; export it again"
            if _OWN_SYMBOL in data
            else "it is not a library from tenfold's export_library, or is truncated to its start"
        )
    body = memoryview(data)[: -_ENDING.size]
    digest, version, _ = _ENDING.unpack(data[-_ENDING.size :])
    if version > VERSION:
        raise TenfoldValueError(
            f"it has format {version}, and this tenfold reads up to format {VERSION}; "
            "upgrade tenfold, or export it again with this one"
        )
    if version < 1 or hashlib.sha256(body).digest() != digest:
        raise TenfoldValueError("it is damaged, for its checksum does not match; export it again")
    end = len(body) - _SIZE.size
    start = end - _SIZE.unpack(body[end:])[0]
    try:
        description = json.loads(data[start:end])
        artifact = Artifact.described(description, data[:start], linked=True)
        return Library(artifact, description["entry"], description["kind"], description["details"])
    except TenfoldError as error:
        raise TenfoldValueError(f"this tenfold does not know its target: {error}") from None
    except (ValueError, TypeError, LookupError) as error:
        raise TenfoldValueError(f"its description is damaged ({error!r})") from None


def _check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TenfoldTypeError(f"a library's path is a string or a Path, not {path!r}")
