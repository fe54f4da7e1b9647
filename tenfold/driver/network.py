"""A binarised network, and the same network compiled for a device."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.analysis.dataflow import Chain, network_function, read_chain
from tenfold.backend.device.board import PynqDevice
from tenfold.backend.device.interface import Device
from tenfold.backend.device.session import Session
from tenfold.backend.device.simulator import Simulator
from tenfold.backend.device.trace import TracedDevice
from tenfold.driver import coding
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath, write_file
from tenfold.frontend.bnn.builder import ChainBuilder
from tenfold.frontend.bnn.fit import fit_chain
from tenfold.frontend.bnn.folder import read_overlay, write_parameters
from tenfold.frontend.bnn.module import build_module
from tenfold.passes.bnn.fold import FoldPass
from tenfold.passes.bnn.pipelines import DRIVERS

DEFAULT_DRIVERS = {"sim": "minimal", "pynq": "upstream"}
"""For each target. Only BNN-PYNQ's own sequence is known to work on hardware."""

_FPGA = threading.Lock()


class Network:
    """A chain of `bnn` layers. It never changes; `str` gives it as MLIR.

    Make one with `tenfold.load` or `bnn.Builder`.
    """

    def __init__(self, module: ModuleOp, chain: Chain | None = None) -> None:
        self._module = module
        self.chain = chain or read_chain(network_function(module))
        """Internal: the module, as an overlay and its parameters."""

    @classmethod
    def from_chain(cls, chain: Chain) -> Self:
        return cls(build_module(chain), chain)

    @property
    def overlay(self) -> str:
        """The name of the stock overlay that the network has the shape of, or another name."""
        return self.chain.overlay.name

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(f"layer{number}" for number in range(len(self.chain.parameters)))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.chain.classes

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.chain.image_shape or self.chain.overlay.layers[0].input_shape

    def pack(self, images: ArrayLike) -> NDArray[np.uint64]:
        """The input words for uint8 images."""
        return coding.pack_pixels(self.chain, images)

    def scores(self, words: ArrayLike) -> NDArray[np.int16]:
        """[image, class] from output words: raw scores, bits as 0 or 1, or ternary values."""
        checked = coding.checked_words(self.chain, words, "output", self.chain.overlay.output_words)
        return coding.unpack_scores(self.chain, checked)

    def decode(self, words: ArrayLike) -> NDArray[np.int32]:
        """The class of each image, from output words."""
        return coding.choose_classes(self.chain, self.scores(words))

    def fit(self, overlay: StrPath) -> Network:
        """The network, padded and folded to run on `overlay`: a stock name or a config.h."""
        return Network.from_chain(fit_chain(self.chain, read_overlay(overlay).overlay))

    def refold(self, cycles: int) -> Network:
        """The network with the fewest lanes that take at most `cycles` cycles an image."""
        return Network(self._after([FoldPass(_positive("cycles", cycles))]))

    def save(self, path: StrPath) -> None:
        """Writes a parameter folder with its config.h, or the IR if `path` ends in .mlir."""
        if not isinstance(path, str | os.PathLike):
            raise TenfoldTypeError(f"save takes a path, not {type(path).__name__}")
        if Path(path).suffix.lower() == ".mlir":
            write_file(path, f"{self}\n")
        else:
            write_parameters(self.chain, path)

    def compile(
        self,
        target: str,
        *,
        driver: str | None = None,
        bitstream: StrPath | None = None,
        board: str | None = None,
        max_batch: int | None = None,
        trace: TextIO | None = None,
    ) -> CompiledNetwork:
        """Loads the network into the simulator ("sim") or a PYNQ board's FPGA ("pynq").

        `driver` is "upstream" for exactly BNN-PYNQ's register writes, or "minimal" for fewer.
        `max_batch` sizes the device's buffers; larger batches are split. `trace` is a text stream
        that gets a line for every access.
        """
        if not isinstance(target, str) or target not in DEFAULT_DRIVERS:
            raise TenfoldValueError(
                f"a binarised network cannot be compiled for the target {target!r}; "
                f"use {' or '.join(map(repr, DEFAULT_DRIVERS))}"
            )
        if max_batch is not None:
            max_batch = _positive("max_batch", max_batch)
        is_binary = isinstance(trace, io.RawIOBase | io.BufferedIOBase)
        if trace is not None and (is_binary or not hasattr(trace, "write")):
            raise TenfoldTypeError(f"trace must be an open text file, not {type(trace).__name__}")
        program = self.register_program(DEFAULT_DRIVERS[target] if driver is None else driver)
        overlay = self.chain.overlay
        device: Device
        if target == "pynq":
            device, lock = PynqDevice(overlay, bitstream, board), _FPGA
        elif bitstream is None and board is None:
            device, lock = Simulator(overlay), threading.Lock()
        else:
            raise TenfoldValueError("a bitstream and a board are for the target 'pynq' only")
        if trace is not None:
            device = TracedDevice(device, trace.write)
        return CompiledNetwork(self, Session(device, program, overlay, lock, max_batch))

    def register_program(self, driver: str) -> ModuleOp:
        """The `mmio` module that loads and runs the network."""
        if not isinstance(driver, str) or driver not in DRIVERS:
            raise TenfoldValueError(
                f"unknown driver {driver!r}; use {' or '.join(map(repr, DRIVERS))}"
            )
        return self._after(DRIVERS[driver])

    def _after(self, passes: Iterable[ModulePass]) -> ModuleOp:
        module, context = self._module.clone(), Context()
        for step in passes:
            step.apply(context, module)
        return module

    def __str__(self) -> str:
        return str(self._module)

    def __repr__(self) -> str:
        return f"<network of {len(self.layers)} layers for overlay '{self.overlay}'>"


class CompiledNetwork:
    """A network that is loaded into a device. Calls from several threads take turns."""

    def __init__(self, network: Network, session: Session) -> None:
        self.network = network
        self._session = session

    def __call__(self, words: ArrayLike) -> NDArray[np.uint64]:
        """The output words for input words, as the hardware has them."""
        chain = self.network.chain
        checked = coding.checked_words(chain, words, "input", chain.overlay.input_words)
        return self._session.run(checked)

    def classify(self, images: ArrayLike) -> NDArray[np.int32]:
        """The index in `network.classes` of each uint8 image."""
        return self.network.decode(self(self.network.pack(images)))

    def scores(self, images: ArrayLike) -> NDArray[np.int16]:
        """[image, class] for uint8 images."""
        return self.network.scores(self(self.network.pack(images)))

    @property
    def device_seconds(self) -> float:
        """How long the device took in the last call, without the host's packing and copying."""
        return self._session.device_seconds

    def close(self) -> None:
        """Frees the device's buffers now, rather than when the object is collected."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Builder(ChainBuilder):
    """Builds a network from float weights, biases and batch-norm statistics.

    `input` is "bit" for pixels that are cut at 128, or "int8" for pixels scaled to -1 to 1.
    """

    def build(self, classes: Iterable[object] | None = None) -> Network:
        """The layers so far. `classes` names the first outputs; by default all are numbered."""
        return Network.from_chain(self._chain(classes))


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise TenfoldValueError(f"{name} must be a positive whole number, not {value!r}")
    return int(value)
