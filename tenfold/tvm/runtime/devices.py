"""Devices, of which there is one kind."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from tenfold.errors import TenfoldTypeError, TenfoldValueError


@dataclass(frozen=True, repr=False)
class Device:
    """The CPU. Every `device_id` shares the process's memory."""

    device_id: int = 0
    device_type: ClassVar[int] = 1
    exist: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.device_id, Integral):
            raise TenfoldTypeError(f"a device's id is an integer, not {self.device_id!r}")

    def sync(self) -> None:
        """There is nothing to wait for: a call returns when its work is done."""

    def __repr__(self) -> str:
        return f"cpu({self.device_id})"


def checked_device(given: object) -> Device:
    if not isinstance(given, Device):
        raise TenfoldTypeError(f"expected a device such as tvm.cpu(), not {given!r}")
    return given


def cpu(dev_id: int = 0) -> Device:
    """Returns the CPU, with the number `dev_id`."""
    return Device(dev_id)


def enabled(target: str) -> bool:
    """Returns whether there is a device for the string `target`: only for "llvm" and "cpu"."""
    return str(target).split()[:1] in (["llvm"], ["cpu"])


def device(dev_type: str | int | Device, dev_id: int = 0) -> Device:
    """Returns the device `dev_id` of `dev_type`, a target string such as "llvm"."""
    if isinstance(dev_type, Device):
        return dev_type
    if not (dev_type == Device.device_type if isinstance(dev_type, int) else enabled(dev_type)):
        raise TenfoldValueError(f"there is no device {dev_type!r}; tenfold runs on 'llvm' or 'cpu'")
    return Device(dev_id)
