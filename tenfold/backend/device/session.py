"""A device with its buffers allocated and a network's parameters loaded."""

from __future__ import annotations

import time
import weakref
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

from tenfold.backend.device.interface import Buffer, Device
from tenfold.backend.device.python_emitter import translate
from tenfold.errors import TenfoldError
from tenfold.target.fpga.overlays import Overlay

# BNN-PYNQ's own buffers, which are known to fit a board's contiguous memory.
_INPUT_WORDS = 3_840_000
_OUTPUT_WORDS = 160_000


class Session:
    """Runs `program`'s @load once, and its @run for each batch.

    The buffers are freed on `close`, on collection, and as soon as anything fails on the device,
    whose state is unknown from then on.
    """

    def __init__(
        self, device: Device, program: ModuleOp, overlay: Overlay, max_batch: int | None = None
    ) -> None:
        self._device, self._overlay, self._lock = device, overlay, device.lock
        self._load, self._run = translate(program, "load"), translate(program, "run")
        self.device_seconds = 0.0
        """How long the last call spent in @run, which leaves out the host's copies."""

        sizes = (_INPUT_WORDS, _OUTPUT_WORDS)
        per_image = (overlay.input_words, overlay.output_words)
        self._batch = max(1, min(_INPUT_WORDS // per_image[0], _OUTPUT_WORDS // per_image[1]))
        self._batch = min(self._batch, max_batch or self._batch)
        if max_batch or self._batch == 1:
            sizes = (self._batch * per_image[0], self._batch * per_image[1])

        cleanup = ExitStack()
        self._free = weakref.finalize(self, cleanup.close)
        with self._using_device():
            device.configure()
            buffers: list[Buffer] = []
            for words in sizes:
                buffers.append(device.allocate(words))
                cleanup.callback(buffers[-1].free)
            self._input, self._output = buffers
            self._bus = _Bus(device, buffers)
            self._load_parameters()

    def run(self, images: NDArray[np.uint64]) -> NDArray[np.uint64]:
        results = np.empty((len(images), self._overlay.output_words), np.uint64)
        with self._using_device():
            if self._device.configure():
                self._load_parameters()
            self.device_seconds = 0.0
            for start in range(0, len(images), self._batch):
                batch, answers = (a[start : start + self._batch] for a in (images, results))
                self._input.words[: batch.size] = batch.reshape(-1)
                began = time.perf_counter()
                self._run(self._bus, self._input.address, self._output.address, len(batch))
                self.device_seconds += time.perf_counter() - began
                answers[:] = self._output.words[: answers.size].reshape(answers.shape)
        return results

    def close(self) -> None:
        with self._lock:
            self._free()

    def _load_parameters(self) -> None:
        self._load(self._bus, self._input.address, self._output.address)

    @contextmanager
    def _using_device(self) -> Generator[None]:
        with self._lock:
            if not self._free.alive:
                raise TenfoldError(
                    "this network's device was closed, or failed earlier; compile it again"
                )
            try:
                yield
            except BaseException:
                self._free()
                raise


class _Bus:
    def __init__(self, device: Device, buffers: list[Buffer]) -> None:
        self.read, self.write = device.read, device.write
        self._buffers = {buffer.address: buffer for buffer in buffers}

    def release(self, address: int, size: int) -> None:
        self._buffers[address].flush(size)

    def acquire(self, address: int, size: int) -> None:
        self._buffers[address].invalidate(size)
