"""Files that hold an array: NumPy's .npy, MNIST's idx and CIFAR-10's records, plain or gzipped."""

from __future__ import annotations

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.files import read_bytes

CIFAR_RECORD_BYTES = 1 + 3 * 32 * 32
MAX_UNPACKED_BYTES = 4 << 30


@dataclass(frozen=True)
class ArrayFile:
    array: NDArray[Any]
    labels: NDArray[np.uint8] | None = None
    """CIFAR records carry their own."""


def read_unzipped(path: Path) -> bytes:
    data = read_bytes(path)
    if not data.startswith(b"\x1f\x8b\x08") or _is_cifar(path, data):
        return data
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(path, f"the gzip data is truncated or damaged ({error})") from error


def parse_array(path: Path, data: bytes) -> ArrayFile | None:
    """What `data` holds, or None if it is in none of these formats."""
    if not data:
        raise unreadable(path, "it is empty")
    if _is_cifar(path, data):  # First, as a record can begin like anything.
        return parse_cifar(path, data)
    if data.startswith(b"\x93NUMPY"):
        return ArrayFile(_parse_npy(path, data))
    if data[:3] == b"\0\0\x08" and data[3:4] in (b"\1", b"\2", b"\3", b"\4"):
        return ArrayFile(_parse_idx(path, data))
    return parse_cifar(path, data) if _has_cifar_name(path) else None


def _has_cifar_name(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".bin")


def _is_cifar(path: Path, data: bytes) -> bool:
    return _has_cifar_name(path) and len(data) % CIFAR_RECORD_BYTES == 0


def parse_cifar(path: Path, data: bytes) -> ArrayFile:
    """Images [record, y, x, channel]. A record is a label, then a red, a green and a blue plane."""
    whole, rest = divmod(len(data), CIFAR_RECORD_BYTES)
    if rest:
        raise unreadable(
            path,
            f"it is truncated, or is not CIFAR-10 records: after {whole} records of "
            f"{CIFAR_RECORD_BYTES} bytes, {rest} bytes are left",
        )
    records = np.frombuffer(data, np.uint8).reshape(whole, CIFAR_RECORD_BYTES)
    return ArrayFile(records[:, 1:].reshape(whole, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0])


def _parse_idx(path: Path, data: bytes) -> NDArray[np.uint8]:
    rank = data[3]
    start = 4 + 4 * rank
    if len(data) < start:
        raise unreadable(path, "it is truncated within its idx header")
    shape = np.frombuffer(data, ">u4", rank, 4).tolist()
    if 0 in shape:
        raise unreadable(path, f"its idx header gives the empty shape {shape}")
    if len(data) - start != prod(shape):
        state = "truncated" if len(data) - start < prod(shape) else "too long"
        raise unreadable(
            path,
            f"it is {state}: its idx header promises {shape}, which is {prod(shape)} bytes, "
            f"and {len(data) - start} follow",
        )
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def _parse_npy(path: Path, data: bytes) -> NDArray[Any]:
    try:
        return np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError) as error:
        raise unreadable(path, f"it is truncated, damaged or not numbers ({error})") from error
    except MemoryError as error:
        raise unreadable(path, f"its header promises too large an array ({error})") from error


def parse_npz(
    path: Path, data: bytes, wanted: Callable[[list[str]], list[str]]
) -> list[NDArray[Any]]:
    """The arrays that `wanted` picks from the archive's names. No other is unpacked."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
            chosen = [members[name] for name in wanted(list(members))]
            if (size := sum(member.file_size for member in chosen)) > MAX_UNPACKED_BYTES:
                raise unreadable(path, f"it unpacks to {size:,} bytes; split it into smaller files")
            contents = [archive.read(member) for member in chosen]
    except TenfoldError:
        raise
    except Exception as error:  # zipfile lets out whatever its decompressors raise.
        raise unreadable(path, f"the .npz archive is truncated or damaged ({error})") from error
    if not all(content.startswith(b"\x93NUMPY") for content in contents):
        raise unreadable(path, "it is a zip archive, but not of NumPy arrays")
    return [_parse_npy(path, content) for content in contents]


def unreadable(path: Path, cause: str) -> TenfoldValueError:
    return TenfoldValueError(f"cannot read '{path}': {cause}")
