"""Devices, of which there is one kind."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from tenfold.errors import TenfoldValueError


@dataclass(frozen=True, repr=False)
class Device:
    """The CPU. All ids share the process's memory."""

    device_id: int = 0
    device_type: ClassVar[int] = 1
    exist: ClassVar[bool] = True

    def sync(self) -> None:
        """There is nothing to wait for: a call returns when its work is done."""

    def __repr__(self) -> str:
        return f"cpu({self.device_id})"


def cpu(dev_id: int = 0) -> Device:
    return Device(dev_id)


def device(dev_type: str | int | Device, dev_id: int = 0) -> Device:
    """The device of a target string such as `"llvm"`."""
    if isinstance(dev_type, Device):
        return dev_type
    if dev_type != Device.device_type and str(dev_type).split()[:1] not in (["llvm"], ["cpu"]):
        raise TenfoldValueError(f"there is no device {dev_type!r}; tenfold runs on 'llvm' or 'cpu'")
    return Device(dev_id)
