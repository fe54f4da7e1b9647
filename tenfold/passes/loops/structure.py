"""Questions about loop-level IR that several passes ask, and small edits that they share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from xdsl.dialects import affine, arith, func, memref, scf, vector
from xdsl.dialects.builtin import IndexType, MemRefType, ModuleOp, NoneAttr, StringAttr, VectorType
from xdsl.ir import Attribute, Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator, NoMemoryEffect

from tenfold.analysis.combiners import predicate
from tenfold.dialects import vec
from tenfold.dialects.conventions import LoopKind, loop_kind
from tenfold.language.arithmetic import INDEX, Value, element_of

Loop = affine.ForOp | scf.ForOp

READS = (memref.LoadOp, vector.LoadOp, vector.MaskedLoadOp, vec.GatherOp)
WRITES = (memref.StoreOp, vector.StoreOp, vector.MaskedStoreOp, vec.ScatterOp)
ALLOCATIONS = (memref.AllocOp, memref.AllocaOp)


def functions(module: ModuleOp) -> Iterator[func.FuncOp]:
    """The functions with a structured body. Others run as written, with serial loops."""
    for function in module.ops:
        if not isinstance(function, func.FuncOp) or len(function.body.blocks) != 1:
            continue
        if not any(op.successors for op in walk(function) if op.next_op is None):
            yield function


def symbols(module: ModuleOp) -> set[str]:
    """The names of its functions and globals."""
    names = (op.properties.get("sym_name") for op in module.ops)
    return {name.data for name in names if isinstance(name, StringAttr)}


def walk(root: Operation) -> list[Operation]:
    """`root` and the ops in it, outer ones first. Several times quicker than `Operation.walk`."""
    found = [root]
    for op in found:
        for region in op.regions:
            block = region.first_block
            while block is not None:
                inner = block.first_op
                while inner is not None:
                    found.append(inner)
                    inner = inner.next_op
                block = block.next_block
    return found


def as_loop(op: Operation | None) -> Loop | None:
    """`op`, if it is a loop that counts in `index`."""
    if type(op) is affine.ForOp or (type(op) is scf.ForOp and type(op.lb.type) is IndexType):
        return op
    return None


def is_marked(op: Operation, *kinds: LoopKind) -> bool:
    return bool(op.attributes) and as_loop(op) is not None and loop_kind(op) in kinds


def counter(loop: Loop) -> Value:
    return loop.body.block.args[0]


def enclosing_loops(op: Operation, within: Block | None = None) -> list[Loop]:
    """The loops around `op`, innermost first, up to the block `within`."""
    loops: list[Loop] = []
    while op.parent is not within and (parent := op.parent_op()) is not None:
        op = parent
        if (loop := as_loop(op)) is not None:
            loops.append(loop)
    return loops


def loop_around(op: Operation) -> Loop | None:
    """The loop whose body holds `op`, directly or in branches."""
    parent = op.parent_op()
    return loop_around(parent) if isinstance(parent, scf.IfOp) else as_loop(parent)


def unsigned_less(test: Value, kind: type[arith.CmpiOp | vec.CmpiOp]) -> Sequence[Value] | None:
    """The index and the size, if `test` is a bounds check by an op of that kind."""
    op = test.owner
    if isinstance(op, kind) and element_of(op.operands[0]) == INDEX:
        return op.operands if predicate(op) == "ult" else None
    return None


def is_defined_in(value: Value, op: Operation) -> bool:
    return op.is_ancestor(value.owner)


def accessed(op: Operation) -> tuple[Value, list[Value]]:
    """The buffer and the subscripts of one of `READS` or `WRITES`, or of its lane 0."""
    if isinstance(op, memref.LoadOp | memref.StoreOp):
        return op.memref, list(op.indices)
    if isinstance(op, vec.GatherOp | vec.ScatterOp):
        return op.base, [op.offset]
    assert isinstance(
        op, vector.LoadOp | vector.StoreOp | vector.MaskedLoadOp | vector.MaskedStoreOp
    )
    return op.base, list(op.indices)


def accessed_value(op: Operation) -> Value:
    """What one of `READS` gives, or one of `WRITES` stores."""
    is_masked = isinstance(op, vector.MaskedStoreOp | vec.ScatterOp)
    return op.results[0] if op.results else op.operands[-1 if is_masked else 0]


def root_buffer(buffer: Value) -> Value:
    """The argument, allocation or global of which `buffer` is a view."""
    while isinstance(buffer.owner, memref.ReinterpretCastOp | memref.CastOp):
        buffer = buffer.owner.source
    return buffer


def buffer_users(buffer: Value) -> Iterator[Operation]:
    """The ops that use `buffer` or a view of it, other than to make a view."""
    for use in buffer.uses:
        if isinstance(use.operation, memref.ReinterpretCastOp | memref.CastOp):
            yield from buffer_users(use.operation.results[0])
        else:
            yield use.operation


def is_row_major(buffer: Attribute) -> bool:
    return isinstance(buffer, MemRefType) and isinstance(buffer.layout, NoneAttr)


def element_bytes(element: Any) -> int:
    if isinstance(element, VectorType):
        return element.element_count() * element_bytes(element.element_type)
    return (getattr(element, "bitwidth", 64) + 7) // 8


def constant_bytes(allocation: Operation) -> int | None:
    """The size of one of `ALLOCATIONS`, if it is a constant."""
    buffer: Any = allocation.results[0].type
    if allocation.operands or not is_row_major(buffer):
        return None
    return buffer.element_count() * element_bytes(buffer.element_type)


@cache
def is_pure(kind: type[Operation]) -> bool:
    """Whether such an op only computes its results, from nothing but its operands."""
    if kind.has_trait(IsTerminator):
        return False
    is_arithmetic = kind.name.startswith(("arith.", "math."))
    unlabelled = (vector.BitcastOp, vector.CreateMaskOp, vector.ReductionOp)
    return is_arithmetic or kind in unlabelled or kind.has_trait(NoMemoryEffect)


def move(op: Operation, place: InsertPoint) -> None:
    op.detach()
    Rewriter.insert_op(op, place)


def remove_dead_ops(block: Block) -> None:
    """Erase unused values, loops and branches that do nothing, and buffers that are only freed."""
    op = block.last_op
    while op is not None:
        for region in op.regions:
            for inner in region.blocks:
                remove_dead_ops(inner)
        dead: list[Operation] = []
        if type(op) in ALLOCATIONS:
            users = [use.operation for use in op.results[0].uses]
            if all(type(user) is memref.DeallocOp for user in users):
                dead = [*users, op]
        elif _has_no_effect(op) and all(result.first_use is None for result in op.results):
            dead = [op]
        op = op.prev_op
        for victim in dead:
            victim.detach()
            victim.drop_all_references()


def _has_no_effect(op: Operation) -> bool:
    if not op.regions:
        return is_pure(type(op)) or type(op) in READS
    return isinstance(op, Loop | scf.IfOp) and all(
        block.first_op is block.last_op for region in op.regions for block in region.blocks
    )
