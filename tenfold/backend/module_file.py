"""The file that `save` writes, which needs no linker and no pickle to load.

    magic (8 bytes) | version (u32) | SHA-256 | size (u64) | description (JSON) | object code

Numbers are little-endian. The size is the description's, and the digest covers all that follows
it. The code may be several objects, whose sizes the description lists. Every later format must
begin with this magic and its version, so that an older tenfold can say why it refuses the file.
"""

from __future__ import annotations

import hashlib
import json
import struct

from tenfold.backend.saved import VERSION, Saved, check_seal
from tenfold.errors import TenfoldValueError
from tenfold.files import Kind, matching

_MAGIC = b"\x89TENFOLD"
_START, _SIZE = struct.Struct("<8sI32s"), struct.Struct("<Q")
SAVED_MODULE = Kind("a saved module", (".tenfold",), matching(_MAGIC))


def encode_module(saved: Saved) -> bytes:
    artifact = saved.artifact
    framing = {"linked": artifact.linked, "objects": list(map(len, artifact.objects))}
    text = json.dumps(saved.describe() | framing).encode()
    body = b"".join((_SIZE.pack(len(text)), text, *artifact.objects))
    return _START.pack(_MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def decode_module(data: bytes) -> Saved:
    if not data.startswith(_MAGIC):
        raise TenfoldValueError(
            "it is not a file that `save` wrote for compiled code. tenfold.load reads a "
            "model's own file, and tvm.runtime.load_module a shared library"
        )
    start = _START.size + _SIZE.size
    if len(data) < start:
        raise TenfoldValueError("it is damaged, for it ends in its header; save it again")
    _, version, digest = _START.unpack_from(data)
    check_seal(memoryview(data)[_START.size :], digest, version, "save")
    end = start + _SIZE.unpack_from(data, _START.size)[0]
    return Saved.parse(data[start:end], data[end:])
