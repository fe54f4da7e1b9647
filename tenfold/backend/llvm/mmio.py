"""Register accesses: volatile loads and stores, with the barriers that a device needs.

Volatile keeps the compiler from reordering register accesses, and mapping the window as device
memory keeps the processor from it. Neither orders them with the buffers, which are ordinary
memory. So, as in an operating system's drivers, a barrier precedes a start and follows a poll.
"""

from __future__ import annotations

from tenfold.backend.llvm.emitter import FunctionEmitter, UnsupportedError, handles
from tenfold.backend.llvm.values import I32, I64, VOID, Value, constant
from tenfold.dialects import mmio
from tenfold.target.fpga.boards import BOARDS

_READS_PER_MICROSECOND = max(board.clock_hz for board in BOARDS.values()) // 1_000_000
"""Compiled code has no clock, so it counts reads. None takes less than a cycle of the device."""

_FULL_SYSTEM = constant(I32, 15)
"""The option that makes a barrier cover devices too."""


def _register(e: FunctionEmitter, op: mmio.RegisterOp) -> Value:
    position = e.index_constant(op.register // mmio.REGISTER_BYTES)
    return e.offset(e.buffer(op.window).pointer, I32, position, inbounds=True)


def _load(e: FunctionEmitter, op: mmio.RegisterOp) -> Value:
    return e.compute(I32, f"load volatile i32, {_register(e, op)}, align 4")


def _barrier(e: FunctionEmitter, ordering: str) -> None:
    if intrinsic := e.target.isa.device_barriers.get(ordering):
        e.call(f"llvm.{intrinsic}", VOID, [_FULL_SYSTEM])
    else:
        e.do(f"fence {ordering}")


@handles(mmio.WriteOp, mmio.StartOp)
def _write(e: FunctionEmitter, op: mmio.WriteOp | mmio.StartOp) -> None:
    if not e.buffer(op.window).writable:
        raise UnsupportedError("its window is read-only; mark the argument {tenfold.output}")
    if isinstance(op, mmio.StartOp):
        _barrier(e, "release")
    e.do(f"store volatile {e.value(op.value)}, {_register(e, op)}, align 4")


@handles(mmio.ReadOp)
def _read(e: FunctionEmitter, op: mmio.ReadOp) -> None:
    e.bind(op.result, _load(e, op))


@handles(mmio.PollOp)
def _poll(e: FunctionEmitter, op: mmio.PollOp) -> None:
    # The longest time-out whose reads can be counted is two thousand years.
    longest = constant(I64, (2**64 - 1) // _READS_PER_MICROSECOND)
    timeout = e.intrinsic("umin", e.value(op.timeout), longest)
    allowed = e.binary("mul", timeout, _READS_PER_MICROSECOND)
    before, loop, again, after = e.block, e.label("poll"), e.label("again"), e.label("answered")
    e.jump(loop)

    e.start(loop)
    remaining = e.phi(I64, "reads")
    remaining.add(allowed, before)
    e.branch(e.compare("ne", e.binary("and", _load(e, op), op.mask.value.data), 0), after, again)

    e.start(again)
    e.require(e.compare("ne", remaining.value, 0), op.message.data, op)
    remaining.add(e.binary("sub", remaining.value, 1), e.block)
    e.jump(loop)

    e.start(after)
    _barrier(e, "acquire")


@handles(mmio.ReleaseOp, mmio.AcquireOp)
def _hand_over(e: FunctionEmitter, op: mmio.HandOverOp) -> None:
    """Waits for the accesses to complete: the buffers reach the device by another port."""
    _barrier(e, "seq_cst")
