"""`tenfold.load_compiled`: from a saved file back to a kernel, a model or a network."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

from tenfold.backend.code_files import loading, reading_description
from tenfold.backend.saved import Saved
from tenfold.errors import TenfoldValueError
from tenfold.files import StrPath

_KINDS = {
    "kernel": "tenfold.backend.jit:CompiledFunction",
    "model": "tenfold.driver.model.compiled:CompiledModel",
    "network": "tenfold.driver.network:CpuNetwork",
}
"""Each has a `_restore(saved)`, and is imported only for a file of its kind."""


def load_compiled(path: StrPath) -> Any:
    """The compiled kernel, model or network whose `save` wrote `path`.

    The file is native code: trust it as you would a shared library. Its checksum finds damage,
    not forgery.
    """
    saved = Saved.read(path)
    with loading(path), reading_description():
        if saved.kind not in _KINDS:
            raise TenfoldValueError(f"it holds a {saved.kind!r}; upgrade tenfold to load that")
        return resolve_name(_KINDS[saved.kind])._restore(saved)
