"""A binarised network, and the same network compiled for a CPU or a device."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable
from math import prod
from numbers import Integral
from typing import Any, Self, TextIO

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp, StringAttr, TensorType
from xdsl.passes import ModulePass

from tenfold.analysis.bnn_chain import Chain, network_function, read_chain
from tenfold.backend.device.board import PynqDevice
from tenfold.backend.device.interface import Device
from tenfold.backend.device.session import Session
from tenfold.backend.device.simulator import Simulator
from tenfold.backend.device.trace import TracedDevice
from tenfold.backend.forking import fork_safe_lock
from tenfold.backend.jit import CompiledFunction, compile_module
from tenfold.backend.records import from_json
from tenfold.backend.saved import Saved
from tenfold.dialects.conventions import TARGET
from tenfold.driver import pixel_packing
from tenfold.driver.passes import few_collections, run_passes
from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath, suffix_of
from tenfold.frontend.bnn.builder import ChainBuilder
from tenfold.frontend.bnn.fit import fit_chain
from tenfold.frontend.bnn.folder import read_overlay, write_parameters
from tenfold.frontend.bnn.module import build_module
from tenfold.frontend.mlir import parse_module, write_module
from tenfold.frontend.mlir_printer import ir_text
from tenfold.passes.bnn.fold import FoldPass
from tenfold.passes.bnn.pipelines import DRIVERS, network_to_native
from tenfold.target.cpu import Target, parse_target

DEFAULT_DRIVERS = {"sim": "minimal", "pynq": "upstream"}
"""For each target. Only BNN-PYNQ's own sequence is known to work on hardware."""

_WORD, _PIXEL = np.dtype(np.uint64), np.dtype(np.uint8)


class Network:
    """A chain of `bnn` layers. It never changes; `str` gives it as MLIR.

    Make one with `tenfold.load` or `bnn.Builder`.
    """

    def __init__(self, module: ModuleOp, chain: Chain | None = None) -> None:
        function = network_function(module)
        self.chain = chain or read_chain(function)
        """Internal: the module, as an overlay and its parameters."""
        # A network takes any batch on every target, even if its text names one size.
        words = function.args[0].type
        is_open = isinstance(words, TensorType) and words.get_shape()[0] == DYNAMIC_INDEX
        self._module = module if is_open else build_module(self.chain)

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
        return pixel_packing.pack_pixels(self.chain, images)

    def scores(self, words: ArrayLike) -> NDArray[np.int16]:
        """[image, class] from output words: raw scores, bits as 0 or 1, or ternary values."""
        checked = pixel_packing.checked_words(
            self.chain, words, "output", self.chain.overlay.output_words
        )
        return pixel_packing.unpack_scores(self.chain, checked)

    def decode(self, words: ArrayLike) -> NDArray[np.int32]:
        """The class of each image, from output words."""
        return pixel_packing.choose_classes(self.chain, self.scores(words))

    def fit(self, overlay: StrPath) -> Network:
        """The network, padded and folded to run on `overlay`: a stock name or a config.h."""
        return Network.from_chain(fit_chain(self.chain, read_overlay(overlay).overlay))

    def refold(self, cycles: int) -> Network:
        """The network with the fewest lanes that take at most `cycles` cycles an image."""
        return Network(self._after([FoldPass(_positive("cycles", cycles))]))

    def save(self, path: StrPath) -> None:
        """Writes a parameter folder with its config.h, or the IR if `path` ends in .mlir."""
        if suffix_of(path) == ".mlir":
            write_module(path, self._module)
        else:
            write_parameters(self.chain, path)

    def compile(
        self,
        target: str | Target = "llvm",
        *,
        form: str | None = None,
        driver: str | None = None,
        bitstream: StrPath | None = None,
        board: str | None = None,
        max_batch: int | None = None,
        trace: TextIO | None = None,
    ) -> CompiledNetwork:
        """Compiles for a CPU, or loads the simulator ("sim") or a PYNQ board's FPGA ("pynq").

        For a CPU, `form` forces a kind of kernel. The other options are for devices. `driver` is
        "upstream" for exactly BNN-PYNQ's register writes, or "minimal" for fewer. `max_batch`
        sizes the device's buffers; larger batches are split. `trace` is a text stream that gets a
        line for every access.
        """
        if not isinstance(target, str) or target not in DEFAULT_DRIVERS:
            cpu = cpu_target(target)
            options = {"driver": driver, "bitstream": bitstream, "board": board}
            for name, value in (options | {"max_batch": max_batch, "trace": trace}).items():
                if value is not None:
                    raise TenfoldValueError(
                        f"{name} is for a device, not a CPU; use the target 'sim' or 'pynq'"
                    )
            return CpuNetwork(self, self.cpu_function(cpu, "auto" if form is None else form))
        if form is not None:
            raise TenfoldValueError(f"form is for a CPU, not the target {target!r}; leave it out")
        if max_batch is not None:
            max_batch = _positive("max_batch", max_batch)
        is_binary = isinstance(trace, io.RawIOBase | io.BufferedIOBase)
        if trace is not None and (is_binary or not hasattr(trace, "write")):
            raise TenfoldTypeError(f"trace must be an open text file, not {type(trace).__name__}")
        program = self.register_program(DEFAULT_DRIVERS[target] if driver is None else driver)
        overlay = self.chain.overlay
        device: Device
        if target == "pynq":
            device = PynqDevice(overlay, bitstream, board)
            lock = device.lock
        elif bitstream is None and board is None:
            device, lock = Simulator(overlay), fork_safe_lock()
        else:
            raise TenfoldValueError("a bitstream and a board are for the target 'pynq' only")
        if trace is not None:
            device = TracedDevice(device, trace.write)
        return DeviceNetwork(self, Session(device, program, overlay, lock, max_batch))

    def register_program(self, driver: str) -> ModuleOp:
        """Internal: the `mmio` module that loads and runs the network."""
        if not isinstance(driver, str) or driver not in DRIVERS:
            raise TenfoldValueError(
                f"unknown driver {driver!r}; use {' or '.join(map(repr, DRIVERS))}"
            )
        return self._after(DRIVERS[driver])

    def cpu_program(
        self, target: str | Target, form: str = "auto", pixels: bool = False
    ) -> ModuleOp:
        """Internal: the module that the LLVM emitter takes. See `bnn-to-loops`."""
        return self._after(network_to_native(form, pixels), parse_target(target))

    def cpu_function(self, target: Target, form: str = "auto") -> CompiledFunction:
        """Internal: the code that a `CpuNetwork` calls."""
        with few_collections():
            module = self.cpu_program(target, form, pixels=True)
            return compile_module(module, network_function(self._module).sym_name.data)

    def _after(self, passes: Iterable[ModulePass], target: Target | None = None) -> ModuleOp:
        module = self._module.clone()
        if target is not None:
            module.attributes[TARGET] = StringAttr(str(target))
        run_passes(module, passes)
        return module

    def __str__(self) -> str:
        return ir_text(self._module)

    def __repr__(self) -> str:
        return f"<network of {len(self.layers)} layers for overlay '{self.overlay}'>"


class CompiledNetwork(ABC):
    """A network that is ready to run. It may be called from any number of threads."""

    def __init__(self, network: Network) -> None:
        self.network = network

    @abstractmethod
    def __call__(self, words: ArrayLike) -> NDArray[np.uint64]:
        """The output words for input words, as the hardware has them."""

    def classify(self, images: ArrayLike) -> NDArray[np.int32]:
        """The index in `network.classes` of each uint8 image."""
        return self.network.decode(self(self.network.pack(images)))

    def scores(self, images: ArrayLike) -> NDArray[np.int16]:
        """[image, class] for uint8 images."""
        return self.network.scores(self(self.network.pack(images)))

    @property
    def device_seconds(self) -> float:
        """How long the device took in the last call, without the host's packing and copying."""
        raise TenfoldValueError("a network that runs on the CPU has no device; time the call")

    def close(self) -> None:  # noqa: B027 (only a device has anything to free)
        """Frees a device's buffers now, rather than when the object is collected."""

    def save(self, path: StrPath) -> None:
        """Writes one file, which `tenfold.load_compiled` reads, or else .o, .ll or .s."""
        self._saved().write(path)

    def __reduce__(self) -> Any:
        return CpuNetwork._restore, (self._saved(),)

    def _saved(self) -> Saved:
        raise TenfoldTypeError(
            "a network on a device has no code to save or send; save the network itself"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _checked(self, words: ArrayLike) -> NDArray[np.uint64]:
        chain = self.network.chain
        return pixel_packing.checked_words(chain, words, "input", chain.overlay.input_words)


class DeviceNetwork(CompiledNetwork):
    """A network that is loaded into a device. Calls from several threads take turns."""

    def __init__(self, network: Network, session: Session) -> None:
        super().__init__(network)
        self._session = session

    def __call__(self, words: ArrayLike) -> NDArray[np.uint64]:
        return self._session.run(self._checked(words))

    @property
    def device_seconds(self) -> float:
        return self._session.device_seconds

    def close(self) -> None:
        self._session.close()


class CpuNetwork(CompiledNetwork):
    """A network as native code.

    That code checks its arguments, so the usual call makes no checks in Python. Whatever it
    refuses is converted, or refused in the network's own terms.
    """

    def __init__(self, network: Network, function: CompiledFunction) -> None:
        super().__init__(network)
        self.function = function
        """Internal: `function(words, outputs)`, whose artifact has all the code."""
        self._image_shape = network.image_shape
        self._width = network.chain.overlay.output_words
        self._from_pixels, self._classify = (
            function[name] if name in function.artifact.signatures else None
            for name in (f"{function.entry_name}_pixels", f"{function.entry_name}_classify")
        )

    def __call__(self, words: Any) -> NDArray[np.uint64]:
        if type(words) is np.ndarray and words.ndim == 2 and words.size:
            try:
                outputs = np.empty((len(words), self._width), _WORD)
                self.function(words, outputs)
                return outputs
            except (TenfoldError, MemoryError):
                pass
        words = np.require(self._checked(words), requirements="A")
        self.function(words, outputs := np.empty((len(words), self._width), _WORD))
        return outputs

    def classify(self, images: ArrayLike) -> NDArray[np.int32]:
        if self._classify is None or (pixels := self._pixels(images)) is None:
            return super().classify(images)
        self._classify(pixels, classes := np.empty(len(pixels), np.int32))
        return classes

    def scores(self, images: ArrayLike) -> NDArray[np.int16]:
        if self._from_pixels is None or (pixels := self._pixels(images)) is None:
            return super().scores(images)
        self._from_pixels(pixels, outputs := np.empty((len(pixels), self._width), _WORD))
        return pixel_packing.unpack_scores(self.network.chain, outputs)

    def _saved(self) -> Saved:
        details = {"network": str(self.network)}
        return Saved("network", self.function.artifact, self.function.entry_name, details)

    @classmethod
    def _restore(cls, saved: Saved) -> Self:
        text = from_json(str, saved.details["network"])
        network = Network(parse_module(text, "<saved network>"))
        return cls(network, CompiledFunction._restore(saved))

    def _pixels(self, images: Any) -> NDArray[np.uint8] | None:
        """None for images that leave some inputs unused, where the network does not say so."""
        shape = self._image_shape
        if type(images) is not np.ndarray or images.dtype != _PIXEL or images.shape[1:] != shape:
            images = pixel_packing.checked_pixels(self.network.chain, images)
            if images.shape[1] != prod(shape):
                return None
            images = images.reshape(len(images), *shape)
        return np.ascontiguousarray(images)


class Builder(ChainBuilder):
    """Builds a network from float weights, biases and batch-norm statistics.

    `input` is "bit" for pixels that are cut at 128, or "int8" for pixels scaled to -1 to 1.
    """

    def build(self, classes: Iterable[object] | None = None) -> Network:
        """The layers so far. `classes` names the first outputs; by default all are numbered."""
        return Network.from_chain(self._chain(classes))


def cpu_target(target: str | Target) -> Target:
    try:
        return parse_target(target)
    except TenfoldError as error:
        devices = " or ".join(map(repr, DEFAULT_DRIVERS))
        raise type(error)(f"{error.message}. A binarised network also runs on {devices}") from None


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise TenfoldValueError(f"{name} must be a positive whole number, not {value!r}")
    return int(value)
