"""Whether a bitstream suits an overlay and a board. Its file's name is the only evidence."""

from __future__ import annotations

from tenfold.errors import TenfoldValueError
from tenfold.target.fpga.boards import BOARDS, Board
from tenfold.target.fpga.overlays import OVERLAYS, Overlay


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
