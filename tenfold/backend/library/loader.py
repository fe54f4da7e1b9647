"""Opens a shared library in this process."""

from __future__ import annotations

import ctypes
import secrets
import weakref
from collections.abc import Mapping

from tenfold.errors import TenfoldError
from tenfold.files import temporary_folder


class OpenLibrary:
    """Maps each exported name to its address. The code is unloaded once this is dropped.

    It opens a private copy under a name never used before. `dlopen` would answer a path that it
    knows with the old code, and a mapped file that is later overwritten kills the process.
    """

    def __init__(self, image: bytes, runtime: Mapping[str, int]) -> None:
        """`runtime` has the addresses for the hooks of `runtime/library.ll`."""
        with temporary_folder("copy the library") as folder:
            path = folder / f"tenfold-{secrets.token_hex(8)}.so"
            path.write_bytes(image)
            try:
                self._library = ctypes.CDLL(str(path))
            except OSError as error:
                raise TenfoldError(
                    f"the system cannot load the library: {str(error).removeprefix(f'{path}: ')}. "
                    "Load any C library that it calls first, with ctypes.CDLL(path, "
                    "ctypes.RTLD_GLOBAL), and see that TMPDIR allows programs to run"
                ) from None
        close = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(("dlclose", ctypes.CDLL(None)))
        # At exit a daemon thread may still be running the code.
        weakref.finalize(self, close, self._library._handle).atexit = False
        for name, address in runtime.items():
            ctypes.c_void_p.from_address(self[f"{name}_hook"]).value = address

    def __getitem__(self, name: str) -> int:
        try:
            return ctypes.addressof(ctypes.c_char.in_dll(self._library, name))
        except ValueError:
            raise TenfoldError(
                f"the library does not export {name!r}; link it without options that hide symbols"
            ) from None
