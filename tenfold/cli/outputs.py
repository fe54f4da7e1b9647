"""The files that `tenfold run` writes: its results, in the format of the suffix, and its trace."""

from __future__ import annotations

import argparse
import io
import os
import zipfile
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from tenfold.files import Kind, check_output, matching, suffix_of, unwritable, write_file

_TRACE = Kind("a trace", (".txt",), matching(rb"A [0-9a-f]{8,} [0-9]+\n"))
_NPY = Kind("a NumPy array", (".npy",), matching(rb"\x93NUMPY"))
_NPZ = Kind("a NumPy archive", (".npz",), matching(rb"PK\x03\x04.{26}[^\0]*?\.npy"))
_CSV = Kind("a table of numbers alone", (".csv",), matching(rb"([-+.,\n]|[0-9]e?|nan|inf)*+\Z"))
_BY_SUFFIX = {"": _NPY, ".npy": _NPY, ".npz": _NPZ, ".csv": _CSV}


def check_outputs(args: argparse.Namespace, arrays: int = 1) -> None:
    """Refuses now what could not be written after the run. `arrays` is how many there will be."""
    if args.output is not None:
        check_output(args.output, _kind(args.output, arrays))
    if args.trace is not None:
        check_output(args.trace, _TRACE)
        if args.output and os.path.realpath(args.output) == os.path.realpath(args.trace):
            raise unwritable(args.trace, "both -o and --trace name it; give each a file")


def save_arrays(path: str, arrays: Mapping[str, NDArray[Any]], samples: int) -> None:
    """Writes the format that the suffix names. A .csv file has a row for each of the `samples`."""
    kind, first, contents = _kind(path, len(arrays)), next(iter(arrays.values())), io.BytesIO()
    if kind is _NPZ:  # Not by `savez`, which takes names as keywords beside its own.
        with zipfile.ZipFile(contents, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    elif kind is _CSV:
        rows = first.reshape(samples, first.size // samples)
        np.savetxt(contents, rows, "%s" if first.dtype.kind == "f" else "%d", delimiter=",")
    else:
        np.save(contents, first)
    write_file(path, kind, contents.getvalue())


@contextmanager
def trace_file(path: str | None) -> Generator[TextIO | None]:
    """Yields a stream that is written to `path` at the end, even if the device has failed."""
    trace = io.StringIO()
    try:
        yield None if path is None else trace
    finally:
        if path is not None and trace.tell():
            write_file(path, _TRACE, trace.getvalue())


def _kind(path: str, arrays: int) -> Kind:
    kind = _BY_SUFFIX.get(suffix_of(path))
    if arrays > 1 and kind is not _NPZ:
        raise unwritable(path, f"the model has {arrays} outputs, so the name must end in .npz")
    if kind is None:
        raise unwritable(path, "the name must end in .npz, or for one output in .npy or .csv")
    return kind
