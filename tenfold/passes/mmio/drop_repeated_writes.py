"""Skips register writes that would change nothing."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from xdsl.context import Context
from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tenfold.analysis.combiners import constant_number
from tenfold.dialects import mmio
from tenfold.dialects.conventions import Value, named
from tenfold.language.arithmetic import InsertBefore
from tenfold.passes.loops.structure import Loop, is_defined_in
from tenfold.passes.mmio.structure import branches, surely_runs, transparent_functions


class _Content(Enum):
    UNWRITTEN = auto()
    """The function has not written the register, and assumes nothing about it."""
    COMPUTED = auto()
    """It has written a value that no longer has a name."""


_Possible = frozenset[int | Value | _Content]
_State = dict[int, _Possible]
"""Everything that each register may hold."""

_AT_ENTRY: _Possible = frozenset([_Content.UNWRITTEN])


@dataclass(frozen=True)
class DropRepeatedWritesPass(ModulePass):
    """Leaves out each write of the value that the function last wrote to that register.

    A write that always repeats is removed. Where it depends on the data, the function keeps a
    copy of the register on its stack and compares at run time.
    """

    name = "mmio-drop-repeated-writes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in transparent_functions(op):
            before: dict[mmio.WriteOp, _Possible] = {}
            _run(function.body.block, {}, before)
            for write in [w for w, possible in before.items() if possible == {_content(w)}]:
                del before[write]
                Rewriter.erase_op(write)
            doubtful = {write for write, possible in before.items() if _may_repeat(write, possible)}
            copies = _allocate_copies(function.body.block, {write.register for write in doubtful})
            for write in before:
                if write.register in copies:
                    _track(write, copies[write.register], compare=write in doubtful)


def _content(write: mmio.WriteOp) -> int | Value:
    constant = constant_number(write.value)
    return write.value if constant is None else int(constant) % (1 << 32)


def _may_repeat(write: mmio.WriteOp, possible: _Possible) -> bool:
    value = _content(write)
    return any(
        held == value or not (isinstance(held, int) and isinstance(value, int))
        for held in possible - _AT_ENTRY
    )


def _run(block: Block, state: _State, before: dict[mmio.WriteOp, _Possible]) -> _State:
    """The state after `block`. Notes in `before` what each write may find in its register."""
    state = dict(state)
    for op in block.ops:
        if isinstance(op, mmio.WriteOp):
            before[op] = state.get(op.register, _AT_ENTRY)
            state[op.register] = frozenset([_content(op)])
        elif isinstance(op, Loop):
            # What an iteration leaves is what it wrote or what it found, so one round finds all
            # that a later one can start with.
            after_first = _leaving(op, _run(op.body.block, state, before))
            after_any = _leaving(op, _run(op.body.block, _either(state, after_first), before))
            state = after_any if surely_runs(op) else _either(state, after_any)
        elif isinstance(op, scf.IfOp):
            state = _leaving(op, _either(*(_run(arm, state, before) for arm in branches(op))))
    return state


def _either(first: _State, second: _State) -> _State:
    return {r: first.get(r, _AT_ENTRY) | second.get(r, _AT_ENTRY) for r in first | second}


def _leaving(op: Operation, state: _State) -> _State:
    """The state at the end of `op`, where the values that it defines go out of scope."""
    return {
        register: frozenset(
            _Content.COMPUTED if isinstance(held, SSAValue) and is_defined_in(held, op) else held
            for held in possible
        )
        for register, possible in state.items()
    }


def _allocate_copies(entry: Block, registers: set[int]) -> dict[int, Value]:
    """An i64 for each register. It starts at -1, which no zero-extended value equals."""
    if not registers:
        return {}
    assert entry.first_op is not None
    b, copies = InsertBefore(entry.first_op), dict[int, Value]()
    unwritten = named(b.number(-1, i64), "unwritten")
    for register in sorted(registers):
        copy = copies[register] = b.add(memref.AllocaOp.get(i64, shape=[])).memref
        b.add(memref.StoreOp.get(unwritten, named(copy, f"last{register}"), []))
    return copies


def _track(write: mmio.WriteOp, copy: Value, *, compare: bool) -> None:
    b = InsertBefore(write)
    value = b.resize(write.value, i64, signed=False)
    remember = memref.StoreOp.get(value, copy, [])
    if not compare:
        b.add(remember)
        return
    differs = b.compare("ne", value, b.emit(memref.LoadOp, [copy], i64))
    guard = b.add(scf.IfOp(differs, [], [Block()]))
    write.detach()
    guard.true_region.block.add_ops([remember, write, scf.YieldOp()])
