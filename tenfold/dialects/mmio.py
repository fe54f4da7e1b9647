"""Accesses to a device's 32-bit registers, and the hand-over of buffers that it shares.

The register window is a `memref<Nxi32>`, and an offset is in bytes. Every op has read and write
effects, so no stock pass merges, moves or drops one.

The dialect tells two kinds of store apart, which is what lets a pass remove some. `mmio.write`
only sets a register, and the register keeps the value. `mmio.start` makes the device act.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from xdsl.dialects.builtin import I64, DenseArrayBase, IntegerAttr, MemRefType, StringAttr, i32, i64
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from tenfold.dialects.conventions import Value

REGISTER_BYTES = 4

_REGISTER = "$window `[` $offset `]`"
_WINDOW_TYPE = "attr-dict `:` type($window)"


def window_type(size_bytes: int) -> MemRefType[Any]:
    return MemRefType(i32, (size_bytes // REGISTER_BYTES,))


class RegisterOp(IRDLOperation):
    """An access to the register at `offset`."""

    window = operand_def(MemRefType)
    offset = prop_def(IntegerAttr[I64])

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    def __init__(
        self,
        window: Value,
        offset: int,
        *operands: Value,
        results: Iterable[Attribute] = (),
        **properties: Attribute,
    ) -> None:
        super().__init__(
            operands=[*operands, window],  # xDSL puts the operands of a subclass first.
            result_types=list(results),
            properties={"offset": IntegerAttr(offset, i64), **properties},
        )

    @property
    def register(self) -> int:
        return self.offset.value.data

    def verify_(self) -> None:
        self._verify_register(self.register)

    def _verify_register(self, offset: int) -> None:
        type_: Any = self.window.type
        shape = type_.get_shape()
        if len(shape) != 1 or shape[0] < 1 or type_ != MemRefType(i32, shape):
            raise VerifyException(f"a register window is a static memref<Nxi32>, not {type_}")
        size = shape[0] * REGISTER_BYTES
        if offset % REGISTER_BYTES or not 0 <= offset < size:
            raise VerifyException(
                f"offset {offset} is not a multiple of 4 within the window's {size} bytes"
            )


@irdl_op_definition
class WriteOp(RegisterOp):
    """Sets a register, which keeps the value until the next write and has no other effect.

    mmio.write %registers[176], %layer : memref<64xi32>
    """

    name = "mmio.write"

    value = operand_def(i32)

    assembly_format = f"{_REGISTER} `,` $value {_WINDOW_TYPE}"

    def __init__(self, window: Value, offset: int, value: Value) -> None:
        super().__init__(window, offset, value)


@irdl_op_definition
class StartOp(RegisterOp):
    """A write that makes the device act, on the registers in `uses` and on no others.

    The device takes their values at this moment. Earlier writes reach it first.

        mmio.start %registers[128], %one uses [168, 176] : memref<64xi32>
    """

    name = "mmio.start"

    value = operand_def(i32)
    uses = prop_def(DenseArrayBase[I64])

    assembly_format = f"{_REGISTER} `,` $value `uses` $uses {_WINDOW_TYPE}"

    def __init__(self, window: Value, offset: int, value: Value, uses: Iterable[int]) -> None:
        super().__init__(window, offset, value, uses=DenseArrayBase.from_list(i64, sorted(uses)))

    @property
    def used_registers(self) -> tuple[int, ...]:
        return tuple(self.uses.get_values())

    def verify_(self) -> None:
        for offset in (self.register, *self.used_registers):
            self._verify_register(offset)


@irdl_op_definition
class ReadOp(RegisterOp):
    """Reads a register once. A read may change the device, so it stays even if it is unused.

    %status = mmio.read %registers[128] : memref<64xi32>
    """

    name = "mmio.read"

    result = result_def(i32)

    assembly_format = f"{_REGISTER} {_WINDOW_TYPE}"

    def __init__(self, window: Value, offset: int) -> None:
        super().__init__(window, offset, results=[i32])


@irdl_op_definition
class PollOp(RegisterOp):
    """Reads a register, at least once, until it has a bit of `mask` set.

    The function fails with `message` if that has not happened in `timeout` microseconds, an
    unsigned number. It may wait longer, but never gives up sooner.

        mmio.poll %registers[128] mask 2 timeout %us else "no answer" : memref<64xi32>
    """

    name = "mmio.poll"

    timeout = operand_def(i64)
    mask = prop_def(IntegerAttr[I64])
    message = prop_def(StringAttr)

    assembly_format = f"{_REGISTER} `mask` $mask `timeout` $timeout `else` $message {_WINDOW_TYPE}"

    def __init__(self, window: Value, offset: int, mask: int, timeout: Value, message: str) -> None:
        super().__init__(
            window, offset, timeout, mask=IntegerAttr(mask, i64), message=StringAttr(message)
        )

    def verify_(self) -> None:
        super().verify_()
        if not 0 < self.mask.value.data < 1 << 32:
            raise VerifyException("the mask must have at least one of 32 bits set, and no others")


class HandOverOp(IRDLOperation):
    """Passes `size` bytes at the physical `address` between the host and the device.

    Native code only orders the accesses, so its caller gives uncached memory, or looks after the
    cache. Where the buffer comes from an allocator that can, it is flushed or invalidated.
    """

    address = operand_def(i64)
    size = operand_def(i64)

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    assembly_format = "$address `,` $size attr-dict"

    def __init__(self, address: Value, size: Value) -> None:
        super().__init__(operands=[address, size])


@irdl_op_definition
class ReleaseOp(HandOverOp):
    """What the host has written to the buffer is there for a later `mmio.start` to read.

    mmio.release %input, %bytes
    """

    name = "mmio.release"


@irdl_op_definition
class AcquireOp(HandOverOp):
    """What the device wrote to the buffer before an earlier poll ended is there for the host.

    mmio.acquire %output, %bytes
    """

    name = "mmio.acquire"


Mmio = Dialect("mmio", [WriteOp, StartOp, ReadOp, PollOp, ReleaseOp, AcquireOp])
