"""The file that `save` writes, which needs no linker and no pickle to load.

    magic (8 bytes) | version (u32) | SHA-256 | size (u64) | description (JSON) | object code

Numbers are little-endian. The size is the description's, and the digest covers all that follows
it. Every later format must begin with this magic and its version, so that an older tenfold can
say why it refuses the file.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
import struct
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tenfold.backend.artifact import Artifact
from tenfold.backend.records import from_json
from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath, os_errors, read_bytes, write_file

VERSION = 1
_MAGIC = b"\x89TENFOLD"
_START, _SIZE = struct.Struct("<8sI32s"), struct.Struct("<Q")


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

    def write(self, path: StrPath) -> None:
        write_file(_checked(path), self.encode())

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
        if version > VERSION:
            raise TenfoldValueError(
                f"it has format {version}, and this tenfold reads up to format {VERSION}; "
                "upgrade tenfold, or save it again with this one"
            )
        if version < 1 or hashlib.sha256(memoryview(data)[_START.size :]).digest() != digest:
            raise TenfoldValueError("it is damaged, for its checksum does not match; save it again")
        end = start + _SIZE.unpack_from(data, _START.size)[0]
        with reading_description():
            found = json.loads(data[start:end])
            artifact = Artifact.described(found, data[end:], linked=found["linked"])
            kind, entry = from_json(tuple[str, str], [found["kind"], found["entry"]])
            return Saved(kind, artifact, entry, found["details"])

    @staticmethod
    def read(path: StrPath) -> Saved:
        """A file that is whole, and that this machine can run. None of its code has run yet."""
        with os_errors("read", _checked(path)):
            is_file = stat.S_ISREG(os.stat(path).st_mode)
        with loading(path):
            if not is_file:
                raise TenfoldValueError("it is not a regular file")
            saved = Saved.decode(read_bytes(path))
            if obstacle := saved.artifact.target.host_obstacle:
                raise TenfoldValueError(
                    f"it was built for '{saved.artifact.target}', and {obstacle}. "
                    "Compile it again for this machine, or for a target that both can run"
                )
        return saved


@contextmanager
def loading(path: StrPath) -> Generator[None]:
    """Puts the file's name in a refusal."""
    try:
        yield
    except TenfoldValueError as error:
        raise TenfoldValueError(f"cannot load '{os.fspath(path)}': {error.message}") from None


@contextmanager
def reading_description() -> Generator[None]:
    try:
        yield
    except TenfoldError:
        raise
    except (ValueError, TypeError, LookupError, SyntaxError, RecursionError) as error:
        raise TenfoldValueError(f"its description is damaged ({error!r})") from None


def _checked(path: StrPath) -> StrPath:
    if not isinstance(path, str | os.PathLike):
        raise TenfoldTypeError(f"expected a path, not {type(path).__name__}")
    return path
