"""An accelerator on a PYNQ board, reached through the `pynq` package."""

from __future__ import annotations

import os
import threading
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.backend.device.bitstreams import check_registers, wrong_names
from tenfold.backend.forking import fork_safe_lock
from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath
from tenfold.target.fpga.boards import BOARDS, Board, board_named
from tenfold.target.fpga.overlays import Overlay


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
    """The FPGA, programmed with `bitstream` whenever something else has had it.

    Generated board files use the FPGA too, and share nothing with tenfold but the pynq module. So
    the lock and the last user are kept there, in the same form as in `board_script`.
    """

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
        check_registers(overlay, self._board)
        for word, meaning in wrong_names(overlay, self._board).items():
            if word in Path(self._bitstream).name.lower():
                raise TenfoldValueError(f"by its name '{self._bitstream}' {meaning}")
        if os.path.exists(self._bitstream):  # It is read again later, from any current folder.
            self._bitstream = os.path.abspath(self._bitstream)
        self._token = object()
        try:
            self._pynq: Any = import_module("pynq")
        except ImportError as error:
            raise TenfoldError(
                f"cannot import pynq ({error}). The 'pynq' target runs on a board with PYNQ 2.5 "
                "or later; elsewhere use the 'sim' target"
            ) from error
        fresh = {"lock": fork_safe_lock(), "user": None}
        self._fpga: dict[str, Any] = vars(self._pynq).setdefault("_tenfold_fpga", fresh)
        self.lock: threading.RLock = self._fpga["lock"]

    def configure(self) -> bool:
        if self._fpga["user"] == self._claim():
            return False
        self._fpga["user"] = None
        with _pynq_errors(f"program the {self._board.name} with '{self._bitstream}'"):
            self._overlay = self._pynq.Overlay(self._bitstream)
            self._window = self._pynq.MMIO(self._board.register_base, self._board.window_bytes)
        self._fpga["user"] = self._claim()
        return True

    def _claim(self) -> tuple[object, ...]:
        """Identifies this user and PYNQ's last programming, so that another's can be noticed."""
        logic = getattr(self._pynq, "PL", None)
        return self._token, getattr(logic, "bitfile_name", None), getattr(logic, "timestamp", None)

    def read(self, offset: int) -> int:
        return int(self._window.read(offset))

    def write(self, offset: int, value: int) -> None:
        self._window.write(offset, value)

    def allocate(self, words: int) -> PynqBuffer:
        with _pynq_errors(f"allocate {8 * words} contiguous bytes (a lower max_batch needs fewer)"):
            return PynqBuffer(self._pynq.allocate(shape=(words,), dtype=np.uint64))


def _choose_board(name: str | None, bitstream: str) -> Board:
    """Returns the named board, else that of $BOARD, else the one in the bitstream's name."""
    if name := name or os.environ.get("BOARD"):
        return board_named(name)
    for board in BOARDS.values():
        if board.platform.lower() in Path(bitstream).name.lower():
            return board
    raise TenfoldValueError(
        f"cannot tell which board '{bitstream}' is for, and BOARD is not set; "
        f"pass one of {', '.join(BOARDS)} as `board`"
    )


@contextmanager
def _pynq_errors(action: str) -> Generator[None]:
    try:
        yield
    except Exception as error:  # PYNQ documents no classes, and uses many.
        raise TenfoldError(f"cannot {action}: {error}") from error
