"""The file that `export_library` writes.

It is an ordinary shared library with a trailer, which the system's loader ignores:

    library | description (JSON) | its size (u64) | SHA-256 | version (u32) | magic (8 bytes)

Numbers are little-endian, and the digest covers all that precedes it. Every later format must
end in its version and this magic, so that an older tenfold can say why it refuses the file.
"""

from __future__ import annotations

import hashlib
import json
import struct
from dataclasses import dataclass, field
from typing import Any, Literal

from tenfold.backend.artifact import Artifact
from tenfold.backend.code_files import (
    check_runs_here,
    check_seal,
    loading,
    read_regular_file,
    reading_description,
)
from tenfold.backend.library.linker import Linker, link
from tenfold.errors import TenfoldValueError
from tenfold.files import Kind, StrPath, check_output, matching, write_file

VERSION = 1
_MAGIC = b"\x89tenfold"
_SIZE, _ENDING = struct.Struct("<Q"), struct.Struct("<32sI8s")
_OWN_SYMBOL = b"tenfold_parallel_for_hook"
"""In the symbol table of each of our libraries, near the start of the file."""
_LIBRARY = Kind(
    "a shared library from export_library",
    (".so", ".dylib"),
    matching(rb"(\x7fELF|\xcf\xfa\xed\xfe).*(%b|%b\Z)" % (_OWN_SYMBOL, _MAGIC)),
)


@dataclass(frozen=True)
class Library:
    artifact: Artifact
    entry: str
    kind: Literal["kernel", "graph"] = "kernel"
    """What the caller gets back: the function itself, or the graph that it computes."""
    details: dict[str, Any] = field(default_factory=dict[str, Any])
    """What that kind needs to know besides."""


def write_library(path: StrPath, library: Library, linker: Linker) -> None:
    check_output(path, _LIBRARY)
    artifact = library.artifact
    image = artifact.object_code if artifact.linked else link(artifact, linker)
    write_file(path, _LIBRARY, seal(image, describe(library)))


def describe(library: Library) -> dict[str, Any]:
    own = {"kind": library.kind, "entry": library.entry, "details": library.details}
    return own | library.artifact.describe()


def seal(image: bytes, description: dict[str, Any]) -> bytes:
    text = json.dumps(description).encode()
    body = b"".join((image, text, _SIZE.pack(len(text))))
    return body + _ENDING.pack(hashlib.sha256(body).digest(), VERSION, _MAGIC)


def read_library(path: StrPath) -> Library:
    """A library that is whole, and that this machine can run. None of its code has run yet."""
    with loading(path):
        library = _parse(read_regular_file(path))
        check_runs_here(library.artifact.target)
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
    check_seal(body, digest, version, VERSION, "export")
    end = len(body) - _SIZE.size
    start = end - _SIZE.unpack(body[end:])[0]
    with reading_description():
        description = json.loads(data[start:end])
        artifact = Artifact.described(description, data[:start], linked=True)
        return Library(artifact, description["entry"], description["kind"], description["details"])
