"""Records everything that passes between a driver and its device."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.device.interface import Buffer, Device


class TracedDevice:
    """`device`, with a line given to `record` for each event. docs/overlays.md has the format."""

    def __init__(self, device: Device, record: Callable[[str], object]) -> None:
        self._device, self._record = device, record
        self.lock = device.lock

    def configure(self) -> bool:
        return self._device.configure()

    def read(self, offset: int) -> int:
        value = self._device.read(offset)
        self._record(f"R {offset:02x} {value:08x}\n")
        return value

    def write(self, offset: int, value: int) -> None:
        self._record(f"W {offset:02x} {value:08x}\n")
        self._device.write(offset, value)

    def allocate(self, words: int) -> Buffer:
        buffer = self._device.allocate(words)
        try:
            self._record(f"A {buffer.address:08x} {8 * words}\n")
        except BaseException:
            buffer.free()
            raise
        return _TracedBuffer(buffer, self._record)


class _TracedBuffer:
    def __init__(self, buffer: Buffer, record: Callable[[str], object]) -> None:
        self._buffer = buffer
        self._record = record
        self.address = buffer.address

    @property
    def words(self) -> NDArray[np.uint64]:
        return self._buffer.words

    def flush(self, size: int) -> None:
        self._copied("I", size)
        self._buffer.flush(size)

    def invalidate(self, size: int) -> None:
        self._buffer.invalidate(size)
        self._copied("O", size)

    def free(self) -> None:
        self._buffer.free()

    def _copied(self, event: str, size: int) -> None:
        data = self.words[: size // 8].tobytes().hex()
        self._record(f"{event} {self.address:08x} {size} {data}\n")
