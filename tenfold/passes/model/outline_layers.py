"""model-outline-layers: gives the loops of each layer a function of their own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ArrayAttr, MemRefType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects import native
from tenfold.dialects.arena import LAYER_NAMES
from tenfold.dialects.conventions import NAME, OUTPUT, argument_attributes, name_hint
from tenfold.dialects.model_attributes import LAYER
from tenfold.language.arithmetic import Value
from tenfold.passes.loops.structure import READS, constant_bytes, functions, is_pure, walk
from tenfold.passes.model.calls import NO_ALIAS, declare_arguments, entries
from tenfold.passes.model.scratch import SCRATCH_LIMIT

_Functions = Mapping[str, func.FuncOp]

_VIEWS = (memref.ReinterpretCastOp, memref.CastOp, memref.ViewOp, native.AddressOp)
_READERS = (*READS, native.PrefetchOp, memref.DimOp, *_VIEWS[:-1])


@dataclass(frozen=True)
class OutlineLayersPass(ModulePass):
    """Leaves each public function with only its calls, and the buffers that pass between them.

    A call ends where a result, a buffer named in `tenfold.layers` or a large buffer is complete.
    Its arguments are marked as not overlapping, which stays true, and known to LLVM, once they all
    lie in one arena. Each layer then has the stack to itself, and LLVM's time is linear in the
    number of layers.
    """

    name = "model-outline-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        taken = {str(getattr(each.properties.get("sym_name"), "data", "")) for each in op.ops}
        defined = {each.sym_name.data: each for each in functions(op)}
        for function in entries(op):
            _Outliner(function, taken, defined).run()


@dataclass
class _Group:
    """Neighbouring ops of the function's body."""

    ops: list[Operation] = field(default_factory=list[Operation])
    buffers: dict[Value, bool] = field(default_factory=dict[Value, bool])
    """The arguments and allocations that they use, and whether they may write each."""
    name: str = ""


class _Outliner:
    def __init__(self, function: func.FuncOp, taken: set[str], defined: _Functions) -> None:
        self.defined = defined
        self.function, self.block, self.taken = function, function.body.block, taken
        self.repeated: set[Operation] = set()
        """The constants and views, which each layer makes again for itself."""
        self.work: list[Operation] = []
        self.releases: dict[Value, list[Operation]] = {}
        for op in self.block.ops:
            if self._is_repeatable(op):
                self.repeated.add(op)
            elif isinstance(op, memref.DeallocOp) and _is_fixed_allocation(op.memref.owner):
                self.releases.setdefault(op.memref, []).append(op)
            elif not (isinstance(op, func.ReturnOp) or _is_fixed_allocation(op)):
                self.work.append(op)

    def _is_repeatable(self, op: Operation) -> bool:
        cheap = isinstance(op, (*_VIEWS, memref.GetGlobalOp, memref.DimOp)) or is_pure(type(op))
        return (cheap and not op.regions) and all(
            value.owner is self.block
            or value.owner in self.repeated
            or _is_fixed_allocation(value.owner)
            for value in op.operands
        )

    def run(self) -> None:
        groups = list(self._groups())
        users = Counter(buffer for group in groups for buffer in group.buffers)
        for group in groups:
            local = {b for b in group.buffers if users[b] == 1 and b.owner is not self.block}
            self._outline(group, local)
        for op in reversed(list(self.block.ops)):
            if op in self.repeated:
                self.block.erase_op(op)
        for op in [op for op in self.block.ops if _is_fixed_allocation(op)]:
            if users[op.results[0]] < 2:
                for use in list(op.results[0].uses):
                    Rewriter.erase_op(use.operation)
                Rewriter.erase_op(op)

    def _groups(self) -> Iterator[_Group]:
        effects = [self._effects(op) for op in self.work]
        last_write = {b: n for n, each in enumerate(effects) for b in each if each[b]}
        positions = {op: n for n, op in enumerate(self.work)}
        listed = self.function.attributes.get(LAYER_NAMES)
        layers = set[Attribute](listed.data if isinstance(listed, ArrayAttr) else ())
        group, open_until, ends = _Group(), 0, False
        for position, (op, buffers) in enumerate(zip(self.work, effects, strict=True)):
            group.ops.append(op)
            for use in (use for result in op.results for use in result.uses):
                user = self.block.find_ancestor_op_in_block(use.operation)
                open_until = max(open_until, positions[user] if user else 0)
            for buffer, writes in buffers.items():
                group.buffers[buffer] = group.buffers.get(buffer, False) or writes
                if writes:
                    open_until = max(open_until, last_write[buffer])
                    name = self._name(buffer)
                    is_end = StringAttr(name) in layers or _is_result_or_large(buffer)
                    group.name = name if is_end or not ends else group.name
                    ends |= is_end
            if ends and open_until <= position:
                yield group
                group, ends = _Group(), False
        if group.ops:
            yield group

    def _effects(self, top: Operation) -> dict[Value, bool]:
        buffers: dict[Value, bool] = {}
        for op in walk(top):
            for position, value in enumerate(op.operands):
                while isinstance(value.owner, _VIEWS):
                    value = value.owner.operands[0]
                if self._is_buffer(value):
                    writes = _may_write(op, position, self.defined) and (
                        not isinstance(value, BlockArgument)
                        or OUTPUT in argument_attributes(self.function, value.index)
                    )
                    buffers[value] = buffers.get(value, False) or writes
        return buffers

    def _is_buffer(self, value: Value) -> bool:
        if isinstance(owner := value.owner, Block):
            return owner is self.block and isinstance(value.type, MemRefType)
        return owner.parent is self.block and _is_fixed_allocation(owner)

    def _name(self, buffer: Value) -> str:
        if isinstance(buffer, BlockArgument):
            name = argument_attributes(self.function, buffer.index).get(NAME)
        else:
            assert isinstance(buffer.owner, Operation)
            name = buffer.owner.attributes.get(NAME)
        return name.data if isinstance(name, StringAttr) else buffer.name_hint or ""

    def _outline(self, group: _Group, local: set[Value]) -> None:
        symbol = stem = f"{self.function.sym_name.data}_{name_hint(group.name)[-48:]}"
        while symbol in self.taken:
            symbol = f"{stem}_{len(self.taken)}" if symbol == stem else f"{symbol}_"
        self.taken.add(symbol)
        body = Block([func.ReturnOp()])
        layer = func.FuncOp(symbol, ((), ()), Region(body), "private")
        layer.attributes.update({LAYER: StringAttr(group.name), "no_inline": UnitAttr()})
        assert body.last_op is not None
        end, after = InsertPoint.before(body.last_op), group.ops[-1].next_op
        inner: dict[Value, Value] = {}
        passed: list[Value] = []
        releases: list[Operation] = []

        def bring_in(value: Value) -> Value:
            if value in inner:
                return inner[value]
            if isinstance(owner := value.owner, Operation) and (
                owner in self.repeated or value in local
            ):
                copy = owner.clone({each: bring_in(each) for each in owner.operands})
                Rewriter.insert_op(copy, end)
                inner.update(zip(owner.results, copy.results, strict=True))
                releases.extend([memref.DeallocOp.get(copy)] if value in local else [])
            else:
                passed.append(value)
                inner[value] = body.insert_arg(value.type, len(body.args))
            inner[value].name_hint = value.name_hint
            return inner[value]

        for top in group.ops:
            top.detach()
        for op in (op for top in group.ops for op in walk(top)):
            for position, value in enumerate(op.operands):
                owner = value.owner
                if (owner if isinstance(owner, Block) else owner.parent) is self.block:
                    op.operands[position] = bring_in(value)
        declare_arguments(layer, [self._attributes(value, group) for value in passed])
        Rewriter.insert_op([*group.ops, *releases], end)
        Rewriter.insert_op(layer, InsertPoint.before(self.function))
        assert after is not None
        self._call(func.CallOp(symbol, passed, []), after)

    def _attributes(self, value: Value, group: _Group) -> dict[str, Attribute]:
        if not isinstance(value.type, MemRefType):
            return {}
        output = {OUTPUT: UnitAttr()} if group.buffers.get(value) else {}
        return {NAME: StringAttr(self._name(value)), NO_ALIAS: UnitAttr(), **output}

    def _call(self, call: func.CallOp, before: Operation) -> None:
        """Puts the call where the group ended, and frees none of its buffers before it."""
        Rewriter.insert_op(call, InsertPoint.before(before))
        for value in call.operands:
            for release in self.releases.get(value, ()):
                release.detach()
                Rewriter.insert_op(release, InsertPoint.after(call))


def _may_write(user: Operation, position: int, defined: _Functions) -> bool:
    """Whether an op may write that operand. Calls are followed, and anything unknown may."""
    pending, seen = [(user, position)], set[Value]()
    while pending:
        op, position = pending.pop()
        callee = defined.get(op.callee.root_reference.data) if isinstance(op, func.CallOp) else None
        if callee is not None and not callee.is_declaration:
            reached: Value = callee.args[position]
        elif isinstance(op, _VIEWS) and op is not user:
            reached = op.results[0]
        elif isinstance(op, _READERS):
            continue
        else:
            return True
        if reached not in seen:
            seen.add(reached)
            pending += [(use.operation, use.index) for use in reached.uses]
    return False


def _is_fixed_allocation(op: Operation | Block) -> bool:
    return type(op) is memref.AllocOp and not op.operands


def _is_result_or_large(buffer: Value) -> bool:
    owner = buffer.owner
    return isinstance(owner, Block) or (constant_bytes(owner) or 0) > SCRATCH_LIMIT
