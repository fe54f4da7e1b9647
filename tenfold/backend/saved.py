"""The file that `save` writes, which needs no linker and no pickle to load.

    magic (8 bytes) | version (u32) | SHA-256 | size (u64) | description (JSON) | object code

Numbers are little-endian. The size is the description's, and the digest covers all that follows
it. Every later format must begin with this magic and its version, so that an older tenfold can
say why it refuses the file.
"""

from __future__ import annotations

import hashlib
import json
import struct
from dataclasses import dataclass, field
from typing import Any

from tenfold.backend import code_kinds
from tenfold.backend.artifact import Artifact
from tenfold.backend.code_files import (
    check_runs_here,
    check_seal,
    loading,
    read_regular_file,
    reading_description,
)
from tenfold.backend.records import from_json
from tenfold.errors import TenfoldValueError
from tenfold.files import Kind, StrPath, check_output, matching, suffix_of, unwritable, write_file

VERSION = 1
_MAGIC = b"\x89TENFOLD"
_START, _SIZE = struct.Struct("<8sI32s"), struct.Struct("<Q")

_SAVED = Kind("a saved module", (".tenfold",), matching(_MAGIC))
_FORMATS = {
    suffix.removeprefix("."): kind
    for kind in (_SAVED, code_kinds.OBJECT, code_kinds.LLVM_IR, code_kinds.ASSEMBLY)
    for suffix in kind.suffixes
}


@dataclass(frozen=True)
class Saved:
    kind: str
    """What the caller gets back: a "kernel", a "model" or a "network"."""
    artifact: Artifact
    entry: str
    details: dict[str, Any] = field(default_factory=dict[str, Any])
    """What that kind needs to know besides, for JSON."""

    def encode(self) -> bytes:
        artifact = self.artifact
        own = {"kind": self.kind, "entry": self.entry, "linked": artifact.linked}
        text = json.dumps(own | {"details": self.details} | artifact.describe()).encode()
        body = b"".join((_SIZE.pack(len(text)), text, artifact.object_code))
        return _START.pack(_MAGIC, VERSION, hashlib.sha256(body).digest()) + body

    def write(self, path: StrPath, fmt: str = "") -> None:
        """Writes the format that `fmt` names, or else the path's suffix: by default this one."""
        suffix, artifact = suffix_of(path), self.artifact
        if not isinstance(fmt, str) or (fmt and fmt not in _FORMATS):
            raise unwritable(path, f"fmt must be one of {', '.join(_FORMATS)}, not {fmt!r}")
        if suffix in (".so", ".dylib"):
            way = "export_library" if self.kind == "kernel" else "tenfold.export with emit='shared'"
            raise unwritable(path, f"`save` writes no shared library; use {way}")
        kind = _FORMATS.get(fmt or suffix.removeprefix("."), _SAVED)
        check_output(path, kind)
        if kind is _SAVED:
            contents = self.encode()
        elif not artifact.llvm_ir:
            raise unwritable(
                path, "loaded code can only be saved as .tenfold; save the code that was built"
            )
        elif kind is code_kinds.OBJECT:
            contents = artifact.object_code
        else:
            contents = artifact.source("llvm" if kind is code_kinds.LLVM_IR else "asm")
        write_file(path, kind, contents)

    @staticmethod
    def decode(data: bytes) -> Saved:
        if not data.startswith(_MAGIC):
            raise TenfoldValueError(
                "it is not a file that `save` wrote for compiled code. tenfold.load reads a "
                "model's own file, and tvm.runtime.load_module a shared library"
            )
        start = _START.size + _SIZE.size
        if len(data) < start:
            raise TenfoldValueError("it is damaged, for it ends in its header; save it again")
        _, version, digest = _START.unpack_from(data)
        check_seal(memoryview(data)[_START.size :], digest, version, VERSION, "save")
        end = start + _SIZE.unpack_from(data, _START.size)[0]
        with reading_description():
            found = json.loads(data[start:end])
            artifact = Artifact.described(found, data[end:], linked=found["linked"])
            kind, entry = from_json(tuple[str, str], [found["kind"], found["entry"]])
            return Saved(kind, artifact, entry, found["details"])

    @staticmethod
    def read(path: StrPath) -> Saved:
        """A file that is whole, and that this machine can run. None of its code has run yet."""
        with loading(path):
            saved = Saved.decode(read_regular_file(path))
            check_runs_here(saved.artifact.target)
        return saved
