"""A PYNQ board as a target, and whether a bitstream suits it, as far as its file's name tells."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from tenfold.backend.device.session import PynqDevice
from tenfold.backend.forking import fork_safe_lock
from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath
from tenfold.target.fpga.boards import BOARDS, Board, board_named
from tenfold.target.fpga.overlays import OVERLAYS, Overlay


class BoardDevice(PynqDevice):
    """The "pynq" target. It checks the user's choices, and reports PYNQ's errors as tenfold's."""

    def __init__(self, overlay: Overlay, bitstream: StrPath | None, board: str | None) -> None:
        if bitstream is None:
            raise TenfoldValueError(
                f"a board needs the bitstream of overlay '{overlay.name}': pass its path as "
                "`bitstream`. BNN-PYNQ's are named <overlay>-pynqZ1-Z2.bit or <overlay>-ultra96.bit"
            )
        if not isinstance(bitstream, str | os.PathLike):
            raise TenfoldTypeError(f"`bitstream` must be a path, not {type(bitstream).__name__}")
        path = os.fspath(bitstream)
        self._board = _choose_board(board, path)
        check_registers(overlay, self._board)
        for word, meaning in wrong_names(overlay, self._board).items():
            if word in Path(path).name.lower():
                raise TenfoldValueError(f"by its name '{path}' {meaning}")
        try:
            pynq = import_module("pynq")
        except ImportError as error:
            raise TenfoldError(
                f"cannot import pynq ({error}). The 'pynq' target runs on a board with PYNQ 2.5 "
                "or later; elsewhere use the 'sim' target"
            ) from error
        window = self._board.register_base, self._board.window_bytes
        super().__init__(pynq, path, window, fork_safe_lock)

    def configure(self) -> bool:
        with _pynq_errors(f"program the {self._board.name} with '{self._bitstream}'"):
            return super().configure()

    def allocate(self, words: int) -> int:
        with _pynq_errors(f"allocate {8 * words} contiguous bytes (a lower max_batch needs fewer)"):
            return super().allocate(words)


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


def check_registers(overlay: Overlay, board: Board) -> None:
    if overlay.generation.name not in board.generations:
        raise TenfoldValueError(
            f"the {board.name} has no bitstreams with the {overlay.generation.name} registers "
            f"that overlay '{overlay.name}' has; use another board, or another overlay"
        )


def wrong_names(overlay: Overlay, board: Board) -> dict[str, str]:
    """Returns the lower-case words that mark a bitstream as wrong, each with the reason."""
    names = {
        other.name.lower(): (
            f"holds overlay '{other.name}', which the network is not for. Use the bitstream of the "
            f"network's own overlay, or see whether network.fit('{other.name}') takes it"
        )
        for other in OVERLAYS.values()
        if other != overlay
    }
    for other in (other for other in BOARDS.values() if other.platform != board.platform):
        for word in (other.name, other.name.replace("-", ""), other.name.replace("-", "_")):
            names[word] = f"is not for the {board.name}; use the one for {board.platform}"
    return names
