"""native-outline-parts: cuts long stretches of code into functions that LLVM takes one by one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from xdsl.context import Context
from xdsl.dialects import affine, arith, cf, func, memref, vector
from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, UnitAttr
from xdsl.ir import Attribute, Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.type import get_element_type_or_self

from tenfold.dialects import native
from tenfold.dialects.conventions import ELEMENT_TYPES
from tenfold.language.arithmetic import INDEX, Value, element_of, is_vector, lanes_of
from tenfold.passes.loops.structure import ALLOCATIONS, functions, is_pure, remove_dead_ops, walk
from tenfold.passes.native.outlining import is_repeated, outline
from tenfold.passes.symbols import Symbols

_MOST_OPS, _MOST_NESTS, _MOST_INNER_NESTS = 4096, 32, 256
_PART_OPS, _PART_NESTS = 512, 16
_FEWEST_OPS = 32
"""Fewer than this are not worth a call."""


@dataclass(frozen=True)
class OutlinePartsPass(ModulePass):
    """Moves the ops of a long block to private functions, a few hundred to each.

    LLVM's time grows with the square of the ops in a block, and of the loops that follow each
    other. A block is long if it has over 4,096 ops, or over 32 loops and branches (256 inside a
    loop). A temporary that only one part uses moves with it, and values pass between the parts
    on the stack.
    """

    name = "native-outline-parts"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        symbols = Symbols(op)
        for function in list(functions(op)):
            top = function.body.block
            blocks = [b for inner in walk(function) for r in inner.regions for b in r.blocks]
            for block in reversed(blocks):
                if _is_long(block, _MOST_NESTS if block is top else _MOST_INNER_NESTS):
                    parts = [part for part in _parts(block) if part.is_worth_a_call][::-1]
                    _pass_on_stack(block, parts)
                    order = {inner: position for position, inner in enumerate(block.ops)}
                    for part in parts:
                        name = symbols.fresh(f"{function.sym_name.data}_part", numbered=True)
                        _outline(sorted(part.moving, key=order.__getitem__), function, name)
                    remove_dead_ops(block)


def _is_nest(op: Operation) -> bool:
    return bool(op.regions) or type(op) is native.ParallelForOp


def _is_long(block: Block, most_nests: int) -> bool:
    ops = [op for op in block.ops if type(op) is not arith.ConstantOp]
    return len(ops) > _MOST_OPS or sum(map(_is_nest, ops)) > most_nests


def _is_repeated(op: Operation) -> bool:
    """Also copies offsets, and products of sizes, whose overflow the emitter must see."""
    is_product = type(op) is arith.MuliOp and op.result.type == INDEX
    return is_repeated(op) or is_product or type(op) is affine.ApplyOp


@dataclass(eq=False)
class _Part:
    """A stretch of a block, gathered from its end."""

    moving: set[Operation] = field(default_factory=set[Operation])
    staying: set[Operation] = field(default_factory=set[Operation])
    """Buffers, constants and indices that later parts use too. They run before the call."""
    nests: int = 0

    @property
    def is_worth_a_call(self) -> bool:
        return self.nests > 0 or len(self.moving) >= _FEWEST_OPS

    def is_complete_after(self, op: Operation) -> bool:
        if isinstance(op, cf.AssertOp) and any(isinstance(o, ALLOCATIONS) for o in self.staying):
            return True  # It may check their sizes.
        if _is_nest(op) and self.nests == _PART_NESTS:
            return True
        # A product stays with the sum that it may be fused with.
        return len(self.moving) >= _PART_OPS and type(op) is not arith.MulfOp


def _parts(block: Block) -> Iterator[_Part]:
    """Cuts a block into parts, and yields them from the last to the first."""
    part, known = _Part(), _known_on_entry(block)
    for op in list(block.ops)[-2::-1]:
        if part.is_complete_after(op):
            yield part
            part = _Part()
        users = {user for result in op.results for user in _users(result, block)}
        can_hand_on = op not in known and users.isdisjoint(part.staying) and _is_storable(op)
        if (can_hand_on or users <= part.moving) and not _frees_a_view(op):
            part.moving.add(op)
            part.nests += _is_nest(op)
        elif is_pure(type(op)) or is_repeated(op) or isinstance(op, ALLOCATIONS):
            part.staying.add(op)
        else:
            yield part
            part = _Part()
    yield part


def _known_on_entry(block: Block) -> set[Operation]:
    """The constants and the index arithmetic that need no other op of the block."""
    known: set[Operation] = set()
    for op in block.ops:
        is_cheap = is_repeated(op) or (is_pure(type(op)) and op.result_types == (INDEX,))
        owners = (value.owner for value in op.operands if value.owner is not block)
        if is_cheap and all(owner in known or owner.parent is not block for owner in owners):
            known.add(op)
    return known


def _users(value: Value, block: Block) -> Iterator[Operation]:
    for use in value.uses:
        if (user := block.find_ancestor_op_in_block(use.operation)) is not None:
            yield user


def _is_storable(op: Operation) -> bool:
    return all(
        not isinstance(type_, MemRefType)
        and get_element_type_or_self(type_) in (INDEX, *ELEMENT_TYPES.values())
        for type_ in op.result_types
    )


def _frees_a_view(op: Operation) -> bool:
    return isinstance(op, memref.DeallocOp) and not isinstance(op.memref.owner, ALLOCATIONS)


def _pass_on_stack(block: Block, parts: Sequence[_Part]) -> None:
    """Stores each value that is used beyond its part, and loads it again in each that uses it."""
    part_of: dict[Operation | Block, _Part] = {op: part for part in parts for op in part.moving}
    slots: dict[Value, int] = {}
    sizes: Counter[Attribute] = Counter()
    for op in block.ops:
        for value in op.results if op in part_of else ():
            if any(part_of.get(user) is not part_of[op] for user in _users(value, block)):
                element = element_of(value)
                slots[value] = sizes[element]
                sizes[element] += lanes_of(value)
    stacks = {type_: memref.AllocaOp.get(type_, None, [size]) for type_, size in sizes.items()}

    def access(value: Value, stores: bool) -> list[Operation]:
        stack = stacks[element_of(value)].memref
        slot = arith.ConstantOp(IntegerAttr(slots[value], INDEX))
        dialect: Any = vector if is_vector(value) else memref
        if stores:
            return [slot, dialect.StoreOp.create(operands=[value, stack, slot.result])]
        load = dialect.LoadOp.create(operands=[stack, slot.result], result_types=[value.type])
        return [slot, load]

    loaded: dict[_Part | None, dict[Value, Value]] = defaultdict(dict)
    for top in list(block.ops):
        part, before, after = part_of.get(top), list[Operation](), list[Operation]()
        for op in walk(top):
            for position, value in enumerate(op.operands):
                if value in slots and part_of[value.owner] is not part:
                    if value not in loaded[part]:
                        before += access(value, stores=False)
                        loaded[part][value] = before[-1].results[0]
                    op.operands[position] = loaded[part][value]
        for value in filter(slots.__contains__, top.results):
            after += access(value, stores=True)
        block.insert_ops_before(before, top)
        block.insert_ops_after(after, top)
        if part is not None:
            part.moving.update([*before, *after])
    Rewriter.insert_op(list(stacks.values()), InsertPoint.at_start(block))


def _outline(ops: Sequence[Operation], parent: func.FuncOp, name: str) -> None:
    end = ops[-1].next_op
    assert end is not None
    body, releases = Block(), list[Operation]()
    for op in ops:
        op.detach()
        # Only the function that allocated a buffer may free it.
        if isinstance(op, memref.DeallocOp) and op.memref.owner.parent is not body:
            releases.append(op)
        else:
            body.add_op(op)
    body.add_op(func.ReturnOp())
    function, captured = outline(body, name, parent, _is_repeated)
    function.attributes["no_inline"] = UnitAttr()
    Rewriter.insert_op([func.CallOp(name, captured, []), *releases], InsertPoint.before(end))
