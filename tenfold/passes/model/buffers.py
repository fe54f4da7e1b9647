"""Writes the calls, loops and branches of a model on buffers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from xdsl.dialects import arith, cf, func, memref, scf
from xdsl.dialects.builtin import BoolAttr, MemRefType, StringAttr
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from tenfold.analysis.layers import Value, layer_name, most_elements
from tenfold.dialects import native, nn, te
from tenfold.dialects.conventions import INDEX, dense_array, named, signless, source_location
from tenfold.dialects.model_attributes import IN_PLACE, LAYER, integer_mark
from tenfold.dialects.sizes import extents_of
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import Arithmetic
from tenfold.language.loop_writer import LoopWriter
from tenfold.lazy import cached_property
from tenfold.passes.model.open_buffers import view_as
from tenfold.passes.model.views import viewed
from tenfold.passes.sched.lowering.open_axes import passed_sizes
from tenfold.passes.symbols import Symbols, add_constant

_Op = TypeVar("_Op", bound=Operation)


def refusal(fault: str, op: Operation) -> TenfoldValueError:
    return TenfoldValueError(
        f"a function that passes tensors from call to call {fault}. It must be as "
        "model-outline-layers leaves it: only calls, reshapes, loops and branches, on tensors of "
        "bounded shapes",
        source_location(op),
    )


def buffer_type(tensor: Value) -> MemRefType[Any]:
    type_ = te.tensor_type(tensor)
    return MemRefType(signless(type_.element_type), type_.get_shape())


class BufferWriter:
    """Writes one graph into `block`. `memory` has the buffers of the tensors that have one.

    Each other tensor gets a buffer in that block, so in a loop it holds nothing from one step to
    the next. `sizes` writes at the top of the function, and knows the open axes.
    """

    def __init__(
        self, block: Block, memory: Mapping[Value, Value], symbols: Symbols, sizes: LoopWriter
    ) -> None:
        self.block, self._memory, self._symbols, self._sizes = block, dict(memory), symbols, sizes
        self._code = Arithmetic(block)
        self.allocations: list[Value] = []

    def write(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if isinstance(op, func.CallOp):
                self._call(op)
            elif isinstance(op, nn.LoopOp):
                self._loop(op)
            elif isinstance(op, nn.IfOp):
                self._branch(op)
            elif isinstance(op, nn.FailOp):
                never = arith.ConstantOp(BoolAttr.from_bool(False))
                self._add(cf.AssertOp(self._add(never), op.message))
            elif isinstance(op, nn.ConcatOp) and IN_PLACE in op.attributes:
                continue
            elif not (isinstance(op, nn.ReshapeOp | te.ConstantOp) or op.has_trait(IsTerminator)):
                raise refusal(f"holds a {op.name}", op)

    def _add(self, op: _Op) -> _Op:
        self.block.add_op(op)
        return op

    def _call(self, op: func.CallOp) -> None:
        buffers, sizes = self._buffers(op.operands), list[Value]()
        if (taken := integer_mark(op, IN_PLACE)) is not None:
            self._memory.setdefault(op.res[0], self._memory[viewed(op.operands[taken])])
        buffers += map(self._destination, op.res)
        if isinstance(callee := self._callees.get(op.callee.root_reference.data), func.FuncOp):
            sizes = list(map(self._sizes.index, passed_sizes(callee)))
        self._add(func.CallOp(op.callee, [*buffers, *sizes], []))

    def _destination(self, result: Value) -> Value:
        """Its buffer or, if it is a part of a concatenation, all of that as one run."""
        user = result.get_user_of_unique_use()
        while isinstance(user, nn.ReshapeOp):
            user = user.output.get_user_of_unique_use()
        if not isinstance(user, nn.ConcatOp):
            return self._buffer(result)
        whole = self._buffer(user.output)
        return view_as(self._sizes, whole, [most_elements(user.output)], self.block)

    @cached_property
    def _callees(self) -> dict[str, func.FuncOp]:
        ops = self._symbols.module.ops
        return {op.sym_name.data: op for op in ops if isinstance(op, func.FuncOp)}

    def _buffers(self, tensors: Iterable[Value]) -> list[Value]:
        return list(map(self._buffer, tensors))

    def _buffer(self, tensor: Value) -> Value:
        root, type_ = viewed(tensor), buffer_type(tensor)
        if root not in self._memory:
            is_constant = isinstance(root.owner, te.ConstantOp)
            self._memory[root] = self._constant(root.owner) if is_constant else self._allocate(root)
        if (memory := self._memory[root]).type == type_ and type_.has_static_shape():
            return memory
        view = view_as(self._sizes, memory, extents_of(tensor.type), self.block)
        return named(view, tensor.name_hint or "view")

    def _allocate(self, like: Value) -> Value:
        if not (type_ := buffer_type(like)).has_static_shape():
            type_ = MemRefType(type_.element_type, [most_elements(like)])
        allocation = self._add(memref.AllocOp([], [], type_))
        self.allocations.append(named(allocation.memref, like.name_hint or "buffer"))
        return allocation.memref

    def _constant(self, op: Any) -> Value:
        place = InsertPoint.at_start(self._symbols.module.body.block)
        name, element = self._symbols.fresh("constant"), buffer_type(op.output).element_type
        return self._add(add_constant(place, name, dense_array(op.value), element)).memref

    def _nested(self, *argument_types: Any) -> BufferWriter:
        return BufferWriter(Block(arg_types=argument_types), {}, self._symbols, self._sizes)

    def _body(self, region: Region, arguments: Sequence[Value], results: Sequence[Value]) -> None:
        """Writes a region, whose last yielded tensors go to the buffers `results`."""
        self._memory.update(zip(region.block.args, arguments, strict=True))
        end: Any = region.block.last_op
        pairs = list(zip(end.operands[::-1], results[::-1], strict=False))[::-1]
        for tensor, result in pairs:
            if not isinstance(viewed(tensor).owner, te.ConstantOp):
                self._memory.setdefault(viewed(tensor), result)  # Its layer writes it there.
        self.write(region.ops)
        for tensor, result in pairs:
            if self._memory.get(viewed(tensor)) is not result:
                self._add(memref.CopyOp(self._buffer(tensor), result))

    def _finish(self, control: Operation, op: nn.ControlOp) -> None:
        control.attributes[LAYER] = StringAttr(layer_name(op) or op.label.data)
        control.location = op.location
        self._add(control)

    def _branch(self, op: nn.IfOp) -> None:
        inputs, results = self._buffers(op.inputs), self._buffers(op.outputs)
        test = self._add(memref.LoadOp.get(self._buffer(op.condition), []))
        sides = [self._nested() for _ in op.regions]
        for side, region in zip(sides, op.regions, strict=True):
            side._body(region, inputs, results)
            side._add(scf.YieldOp())
        then, otherwise = (Region(side.block) for side in sides)
        self._finish(scf.IfOp(test, [], then, otherwise), op)

    def _loop(self, op: nn.LoopOp) -> None:
        """The carried tensors live in the buffers of the loop's first results."""
        sequences, captured = self._buffers(op.sequences), self._buffers(op.captured)
        carried, stacked = self._buffers(op.outputs[: len(op.carried)]), self._buffers(op.stacked)
        self.block.add_ops(map(memref.CopyOp, self._buffers(op.carried), carried))
        zero, one, count = map(self._sizes.index, (0, 1, op.trip_count))
        step = self._nested(INDEX)
        row = counter = named(step.block.args[0], "step")
        if op.reverse:
            row = step._code.minus(step._code.minus(count, one), counter)
        read, written = (
            [step._add(native.RowOp(each, row)).result for each in buffers]
            for buffers in (sequences, stacked)
        )
        step._body(op.body, [*carried, *read, *captured], written)
        step._carry(op.body.block.last_op, carried)
        if not op.conditional:
            step._add(scf.YieldOp())
            self._finish(scf.ForOp(zero, count, one, [], step.block), op)
            return
        step._add(scf.YieldOp(step._code.plus(counter, one)))
        test = self._nested(INDEX)
        is_early = test._code.compare("slt", test.block.args[0], count)
        goes_on = test._code.and_(is_early, test._add(memref.LoadOp.get(carried[0], [])).res)
        test._add(scf.ConditionOp(goes_on, *test.block.args))
        self._finish(scf.WhileOp([zero], [INDEX], Region(test.block), Region(step.block)), op)

    def _carry(self, end: Any, carried: Sequence[Value]) -> None:
        """Ends a step. A carried tensor may take another's old value, which is first set aside."""
        moves: list[Operation] = []
        for tensor, home in zip(end.operands, carried, strict=False):
            if (old := self._memory.get(viewed(tensor))) is not home:
                source = self._buffer(tensor)
                if old in carried:
                    spare = self._allocate(tensor)
                    if spare.type != source.type:
                        spare = view_as(self._sizes, spare, extents_of(tensor.type), self.block)
                    source = self._add(memref.CopyOp(source, spare)).destination
                moves.append(memref.CopyOp(source, home))
        self.block.add_ops(moves)
