"""`tenfold.load`: from a file or a folder to a model, by the importer for its kind."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tenfold.driver.network import Network
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath, os_errors
from tenfold.frontend.bnn.folder import read_folder
from tenfold.frontend.mlir import read_module


@dataclass(frozen=True)
class _Importer:
    kind: str
    accepts: Callable[[Path], bool]
    load: Callable[..., Network]
    options: tuple[str, ...] = ()


def _load_folder(path: Path, overlay: StrPath | None = None) -> Network:
    return Network.from_chain(read_folder(path, overlay))


def _load_mlir(path: Path) -> Network:
    module = read_module(path)
    try:
        return Network(module)
    except TenfoldValueError as error:
        raise TenfoldValueError(f"cannot load '{path}': {error.message}") from error


_IMPORTERS = (
    _Importer("a BNN-PYNQ parameter folder", Path.is_dir, _load_folder, ("overlay",)),
    _Importer("a .mlir file", lambda path: path.suffix.lower() == ".mlir", _load_mlir),
)


def load(path: StrPath, *, overlay: StrPath | None = None) -> Network:
    """The model in a BNN-PYNQ parameter folder, or in a .mlir file.

    `overlay` is a stock overlay's name or the path of a config.h. Without it a folder's overlay is
    taken from the config.h in it, else from its name, else from the sizes of its files.
    """
    if not isinstance(path, str | os.PathLike):
        raise TenfoldTypeError(f"load takes a path, not {type(path).__name__}")
    given: dict[str, Any] = {"overlay": overlay}
    options = {name: value for name, value in given.items() if value is not None}
    with os_errors("load" if overlay is None else f"load overlay '{overlay}' from", path):
        os.stat(path)
    for importer in _IMPORTERS:
        if importer.accepts(Path(path)):
            for name in options.keys() - importer.options:
                raise TenfoldValueError(
                    f"'{path}' is {importer.kind}, which takes no {name}; leave that out"
                )
            return importer.load(Path(path), **options)
    kinds = " or ".join(importer.kind for importer in _IMPORTERS)
    raise TenfoldValueError(f"cannot load '{path}': it is not {kinds}")
