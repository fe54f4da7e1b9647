"""An accelerator on a PYNQ board, reached through the `pynq` package."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath
from tenfold.target.boards import BOARDS, Board, board_named
from tenfold.target.overlays import Overlay, stock_overlay


class PynqBuffer:
    def __init__(self, array: Any) -> None:
        self.words = array
        self.address = int(array.device_address)

    def flush(self, size: int) -> None:
        self.words.flush()

    def invalidate(self, size: int) -> None:
        self.words.invalidate()

    def free(self) -> None:
        self.words.freebuffer()


class PynqDevice:
    """The FPGA, programmed with `bitstream` whenever something else has had it."""

    _programmed_for: ClassVar[object] = None

    def __init__(self, overlay: Overlay, bitstream: StrPath | None, board: str | None) -> None:
        if bitstream is None:
            raise TenfoldValueError(
                f"a board needs the bitstream of overlay '{overlay.name}': pass its path as "
                "`bitstream`. BNN-PYNQ's are named <overlay>-pynqZ1-Z2.bit or <overlay>-ultra96.bit"
            )
        if not isinstance(bitstream, str | os.PathLike):
            raise TenfoldTypeError(f"`bitstream` must be a path, not {type(bitstream).__name__}")
        self._bitstream = os.fspath(bitstream)
        self._board = _choose_board(board, self._bitstream)
        _check_match(overlay, self._board, self._bitstream)
        self._token = object()
        self._loaded_name: object = None
        try:
            self._pynq: Any = import_module("pynq")
        except ImportError as error:
            raise TenfoldError(
                f"cannot import pynq ({error}). The 'pynq' target runs on a board with PYNQ 2.5 "
                "or later; elsewhere use the 'sim' target"
            ) from error

    def configure(self) -> bool:
        if PynqDevice._programmed_for is self._token and self._loaded() == self._loaded_name:
            return False
        PynqDevice._programmed_for = None
        with _pynq_errors(f"program the {self._board.name} with '{self._bitstream}'"):
            self._overlay = self._pynq.Overlay(self._bitstream)
            self._window = self._pynq.MMIO(self._board.register_base, self._board.window_bytes)
        PynqDevice._programmed_for, self._loaded_name = self._token, self._loaded()
        return True

    def _loaded(self) -> object:
        """PYNQ's name for the bitstream in the FPGA, by which we notice another program's."""
        return getattr(getattr(self._pynq, "PL", None), "bitfile_name", None)

    def read(self, offset: int) -> int:
        return int(self._window.read(offset))

    def write(self, offset: int, value: int) -> None:
        self._window.write(offset, value)

    def allocate(self, words: int) -> PynqBuffer:
        with _pynq_errors(f"allocate {8 * words} contiguous bytes (a lower max_batch needs fewer)"):
            return PynqBuffer(self._pynq.allocate(shape=(words,), dtype=np.uint64))


def _choose_board(name: str | None, bitstream: str) -> Board:
    """The board that is asked for, else the one that PYNQ names, else the bitstream's."""
    if name := name or os.environ.get("BOARD"):
        return board_named(name)
    for board in BOARDS.values():
        if Path(bitstream).stem.endswith(board.platform):
            return board
    raise TenfoldValueError(
        f"cannot tell which board '{bitstream}' is for, and BOARD is not set; "
        f"pass one of {', '.join(BOARDS)} as `board`"
    )


def _check_match(overlay: Overlay, board: Board, bitstream: str) -> None:
    """The hardware cannot be asked what it is, so a file's name is the only evidence."""
    if overlay.generation.name not in board.generations:
        raise TenfoldValueError(
            f"the {board.name} has no bitstreams with the {overlay.generation.name} registers "
            f"that overlay '{overlay.name}' has"
        )
    name, _, platform = Path(bitstream).stem.partition("-")
    if (named := stock_overlay(name)) and named != overlay:
        raise TenfoldValueError(
            f"by its name '{bitstream}' holds overlay '{named.name}', but the network is for "
            f"'{overlay.name}'. Use that overlay's bitstream, or fit the network to this one"
        )
    if platform != board.platform and any(platform == b.platform for b in BOARDS.values()):
        raise TenfoldValueError(
            f"by its name '{bitstream}' is not for the {board.name}; "
            f"use the one that ends in -{board.platform}.bit"
        )


@contextmanager
def _pynq_errors(action: str) -> Generator[None]:
    try:
        yield
    except Exception as error:  # PYNQ documents no classes, and uses many.
        raise TenfoldError(f"cannot {action}: {error}") from error
