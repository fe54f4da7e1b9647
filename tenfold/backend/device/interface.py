"""All that a register program sees of an accelerator."""

from __future__ import annotations

import threading
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Buffer(Protocol):
    """Physically contiguous memory that the host and the device share."""

    @property
    def address(self) -> int: ...

    @property
    def words(self) -> NDArray[np.uint64]:
        """The host's view."""
        ...

    def flush(self, size: int) -> None:
        """Lets the device see the first `size` bytes as the host has them."""

    def invalidate(self, size: int) -> None:
        """Lets the host see the first `size` bytes as the device has them."""

    def free(self) -> None: ...


class Device(Protocol):
    lock: threading.RLock
    """To hold while using the device. All users of the same hardware share it."""

    def read(self, offset: int, /) -> int: ...

    def write(self, offset: int, value: int, /) -> None: ...

    def allocate(self, words: int) -> Buffer: ...

    def configure(self) -> bool:
        """Programs the hardware if another user has had it. True means its parameters are gone."""
        ...
