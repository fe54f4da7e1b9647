"""The driver of a board's FPGA, for C and for Python."""

from __future__ import annotations

import keyword
from math import prod

from xdsl.dialects.builtin import ModuleOp

from tenfold.backend.device.bitstreams import wrong_names
from tenfold.backend.export.board_script import IMPORTS, board_script
from tenfold.backend.export.interface import Constant, Entry, Interface
from tenfold.driver.build import set_target
from tenfold.driver.export.subjects import Subject, network_constants, overlay_label
from tenfold.driver.network import Network
from tenfold.errors import TenfoldValueError
from tenfold.target.boards import BOARDS, Board
from tenfold.target.cpu import Target
from tenfold.target.layers import WORD_BITS

PROCESSORS = {"pynqZ1-Z2": "cortex-a9", "ultra96": "cortex-a53"}
"""By a board's platform."""

_BUFFERS = (
    "`out_registers` is the register window, mapped as device memory. `arg_input` and "
    "`arg_output` are the physical addresses, multiples of 8, of two contiguous buffers. The "
    "driver maintains no cache: map them uncached, or clean the input before a run and "
    "invalidate the output after it. It fails only if the device does not answer in time."
)


def driver_subject(
    network: Network, name: str, board: Board, driver: str, target: Target
) -> Subject:
    generation = network.chain.overlay.generation.name
    if generation not in board.generations:
        raise TenfoldValueError(
            f"overlay '{network.overlay}' has the {generation} registers, for which there is no "
            f"bitstream on the {board.name}; use another board, or another overlay"
        )
    if keyword.iskeyword(name) or name in IMPORTS:
        raise TenfoldValueError(
            f"the board's Python could not import a driver called {name}.py; choose another name"
        )
    module = network.register_program(driver)
    set_target(module, target)
    summaries = {
        "load": f"Stores the parameters, once the FPGA is programmed. {_BUFFERS}",
        "run": "Computes `arg_count` images, from the input buffer into the output buffer.",
    }
    types = {"registers": "volatile uint32_t *"}
    functions = tuple(
        Entry(each, each, summary, has_arena=False, types=types)
        for each, summary in summaries.items()
    )
    constants = (
        Constant("REGISTER_BASE", f"{board.register_base:#x}u", "The physical register window."),
        Constant("WINDOW_BYTES", board.window_bytes),
        *network_constants(network),
    )
    summary = f"The {driver} driver of the overlay '{overlay_label(network)}' on the {board.name}."
    return Subject(module, Interface(name, summary, functions, constants))


def python_driver(network: Network, board: Board, program: ModuleOp) -> str:
    chain, overlay = network.chain, network.chain.overlay
    first, most = overlay.layers[0], prod(network.image_shape)
    may_be_short = chain.image_shape is None and first.window is None
    padding = WORD_BITS // first.input.bits - 1 if may_be_short else 0
    facts = {
        "OVERLAY": overlay_label(network),
        "WRONG_NAMES": wrong_names(overlay, board),
        "OTHER_BOARDS": tuple(b.name for b in BOARDS.values() if b.platform != board.platform),
        "REGISTER_BASE": board.register_base,
        "WINDOW_BYTES": board.window_bytes,
        "IMAGE_SHAPE": tuple(map(int, network.image_shape)),
        "PIXEL_COUNTS": range(most - padding, most + 1),
        "ROUNDS_PIXELS": overlay.generation.rounds_pixels,
        "INPUT_WORDS": overlay.input_words,
        "INPUT_VALUES": first.input.name,
        "OUTPUT_WORDS": overlay.output_words,
        "OUTPUT_VALUES": overlay.layers[-1].output.name,
        "CLASSES": tuple(map(str, network.classes)),
        "NAMED_CLASSES": chain.named_classes,
    }
    return board_script(program, facts)
