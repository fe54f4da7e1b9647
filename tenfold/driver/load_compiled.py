"""`tenfold.load_compiled`: from a saved file back to a kernel, a model or a network."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

from tenfold.backend.module_file import decode_module
from tenfold.backend.saved import Saved, load_saved
from tenfold.errors import TenfoldValueError
from tenfold.files import StrPath

_KINDS = {
    "kernel": "tenfold.backend.jit:CompiledFunction",
    "model": "tenfold.backend.compiled_model:CompiledModel",
    "stream": "tenfold.backend.streaming_model:StreamingModel",
    "network": "tenfold.driver.network:CpuNetwork",
}
"""Each is imported only for a file of its kind, so kernels and models load without xDSL."""


def load_compiled(path: StrPath) -> Any:
    """Loads compiled code that `save` wrote.

    Args:
        path: The file. It is native code, so trust it as you would a shared library. Its checksum
            finds damage, not forgery.

    Returns:
        The compiled kernel, model or network: `tenfold.load_compiled("kws.tenfold")(features)`.
    """
    return load_saved(path, decode_module, _restore)


def _restore(saved: Saved) -> Any:
    if saved.kind not in _KINDS:
        raise TenfoldValueError(f"it holds a {saved.kind!r}; upgrade tenfold to load that")
    return resolve_name(_KINDS[saved.kind])._restore(saved)
