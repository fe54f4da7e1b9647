"""Turns expressions into the ops of a region.

The steps are tasks, so the depth of an expression is not bound by Python's stack.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias

from xdsl.dialects import scf
from xdsl.ir import Block, Region

from tenfold.analysis.recursion import Task, run
from tenfold.dialects import native, te
from tenfold.dialects.conventions import named, set_source_location
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import INDEX, Value
from tenfold.language.te import nodes, traversal
from tenfold.language.te.axes import IterVar, Range
from tenfold.language.te.exact import IndexAnalysis, Trait, as_step
from tenfold.language.te.expr import (
    Binary,
    Broadcast,
    Call,
    Cast,
    Const,
    Expr,
    IntImm,
    Logical,
    OpenSize,
    Var,
    const,
)
from tenfold.language.te.folding import COMPARISONS
from tenfold.language.te.instructions import Instructions, value_type
from tenfold.language.te.tensor import Read, Tensor

Step: TypeAlias = Task[Any]

MAX_BLOCKS = 100
"""How deep the branches and loops of one stage may lie: xDSL can still print and copy that within
Python's usual limit on recursion."""
_MAX_REPEATS = 50_000
_FLATTEN_FROM = 5
"""Conditionals nested this deep become selects, if nothing in them needs its guard."""


class Environment(Protocol):
    """Gives the IR values of what an expression takes from outside its region."""

    def value(self, tensor: Tensor) -> Value: ...
    def scalar(self, var: Var) -> Value: ...
    def scalar_index(self, var: Var) -> Value: ...


class Emitter:
    """Emits expressions into `block`. `graph` supplies the tensors and the free variables."""

    def __init__(self, graph: Environment | None, block: Block, contract: bool = True) -> None:
        self.graph = graph
        self.ops = Instructions(block, contract)
        self.analysis = IndexAnalysis()
        self.epoch = 0
        """Values that touch memory are reused only while this stays the same."""
        self._ranges: dict[Var, Range] = {}
        self._speculable: dict[int, tuple[Expr, bool]] = {}
        self._emitted: dict[int, Expr] = {}
        self._repeats = 0

    def bind(self, var: Var, value: Value, dom: Range | None = None) -> None:
        """Let `var` stand for `value`, of its dtype or an `index`, in the current block."""
        if self.ops.recall(var) is not None:
            raise TenfoldValueError(f"'{var.name}' is defined twice; make a new axis or variable")
        self.ops.remember(var, value)
        if dom is not None:
            self._ranges[var] = dom
            self.analysis.declare(var, dom)

    @contextmanager
    def over(self, axes: Sequence[IterVar]) -> Generator[Block]:
        """Write a new block whose arguments are `axes`."""
        with self.ops.block([INDEX] * len(axes)) as block:
            self.bind_axes(axes, block)
            yield block

    def bind_axes(self, axes: Sequence[IterVar], block: Block) -> None:
        for axis, argument in zip(axes, block.args, strict=True):
            self.bind(axis.var, named(argument, axis.var.name), axis.dom)

    def value(self, expr: Expr) -> Value:
        """Emits `expr` in its dtype."""
        return run(self._value(expr))

    def values_where(self, exprs: Sequence[Expr], condition: Value | None) -> Sequence[Value]:
        """Values that are wanted only where `condition` holds, and read nothing elsewhere."""
        if condition is None or all(map(self._can_speculate, exprs)):
            return [self.value(expr) for expr in exprs]
        zeros = [const(0, expr.dtype) for expr in exprs]
        return run(self._branch(condition, exprs, zeros))

    def index(self, expr: Expr) -> Value:
        """Emits an integer `expr` as an `index`."""
        return run(self._index(expr))

    def size(self, expr: Expr) -> Value:
        """Emits a size as an `index`. Unlike a subscript, it never wraps as a hash does."""
        return run(self._index(expr, Trait.NONE))

    def bounds(self, axes: Iterable[IterVar]) -> list[Value]:
        """The start and the stop of each axis in turn."""
        return [self.index(bound) for axis in axes for bound in (axis.range.min, axis.range.stop)]

    def _variable(self, var: Var, as_index: bool) -> Value:
        value = self.ops.recall(var)
        if value is None:
            if var.is_axis:
                raise TenfoldValueError(
                    f"axis '{var.name}' is used outside the compute, reduction or loop that runs "
                    f"over it; a reduce axis belongs inside te.sum(..., axis={var.name})"
                )
            if self.graph is None:
                raise TenfoldValueError(
                    f"the intrinsic has no value for '{var.name}'; list it in scalar_params"
                )
            return self.graph.scalar_index(var) if as_index else self.graph.scalar(var)
        if (value.type == INDEX) == as_index:
            return value
        return (self.ops.to_index if as_index else self.ops.from_index)(value, var.type)

    def _key(self, node: Expr) -> tuple[str, int, int]:
        return ("value", id(node), self.epoch if node.reads else 0)

    def _value(self, node: Expr) -> Step:
        key = self._key(node)
        if self.ops.recall(key) is None:
            self._repeats += id(node) in self._emitted and not self.epoch
            self._emitted[id(node)] = node  # This also keeps its id from being used again.
            if self._repeats > _MAX_REPEATS:
                raise TenfoldValueError(
                    "a value that reads tensors is used under too many different conditions; "
                    "give it a te.compute of its own"
                )
            self.ops.remember(key, (yield from self._compute(node)))
        return self.ops.recall(key)

    def _values(self, exprs: Iterable[Expr]) -> Step:
        values: list[Value] = []
        for expr in exprs:
            values.append((yield self._value(expr)))
        return values

    def _index(self, node: Expr, wraps_with: Trait = Trait.HASH) -> Step:
        analysis = self.analysis
        if analysis.is_exact(node, wraps_with):
            return (yield from self._exact(node))
        if isinstance(node, Var):
            return self._variable(node, as_index=True)
        is_index = analysis.is_index(node, wraps_with)
        node = analysis.widened(node) if is_index else analysis.with_wide_parts(node)
        return self.ops.to_index((yield self._value(node)), node.type)

    def _exact(self, node: Expr) -> Step:
        if isinstance(node, IntImm):
            return self.ops.index_constant(node.value)
        if isinstance(node, OpenSize):
            return self.ops.once(node.open_size, lambda: te.SizeOp(node.open_size))
        if isinstance(node, Var):
            return self._variable(node, as_index=True)
        key = ("index", id(node))  # `analysis` holds the node.
        if self.ops.recall(key) is None:
            if (step := as_step(node)) is None:
                result = yield self._exact(node.operands[0])  # A cast that changes no value.
            else:
                a = yield self._exact(step[1])
                result = self.ops.exact(step[0], a, (yield self._exact(step[2])))
            self.ops.remember(key, result)
        return self.ops.recall(key)

    def _comparison(self, node: Binary) -> Step:
        analysis, sides = self.analysis, node.operands
        if all(analysis.is_exact(side, Trait.WRAP) for side in sides):
            a = yield self._exact(node.a)
            return self.ops.exact(node.op, a, (yield self._exact(node.b)))
        if node.a.type.is_signed and all(analysis.is_index(side, Trait.WRAP) for side in sides):
            sides = [analysis.widened(side) for side in sides]
        elif node.a.dtype == "int32":
            sides = [analysis.with_wide_parts(side) for side in sides]
        return self.ops.binary(node.op, sides[0].type, *(yield from self._values(sides)))

    def _compute(self, node: Expr) -> Step:
        ops = self.ops
        match node:
            case Const():
                return ops.literal(node.value, node.type)
            case OpenSize():
                return ops.from_index((yield self._exact(node)), node.type)
            case Var():
                return self._variable(node, as_index=False)
            case nodes.Effect():
                return (yield from self._effect(node))
            case Logical():
                return (yield from self._logical(node))
            case nodes.IfThenElse():
                return (yield from self._conditional(node))
            case Binary(op=op) if op in COMPARISONS:
                return (yield from self._comparison(node))
            case _:
                return self._apply(node, (yield from self._values(node.operands)))

    def _apply(self, node: Expr, values: Sequence[Value]) -> Value:
        ops, type_, source = self.ops, node.type, node.operands[0].type
        match node:
            case Binary():
                return ops.binary(node.op, source, *values)
            case Cast():
                return ops.cast(values[0], source, type_)
            case nodes.Select():
                return ops.select(*values)
            case nodes.DialectCall():
                return node.emit(ops.add, values)
            case Call(name="reinterpret"):
                return ops.reinterpret(values[0], source, type_)
            case Call():
                return ops.function(node.name, type_, values)
            case Broadcast():
                return ops.broadcast(values[0], type_.lanes)
            case nodes.Ramp():
                base, stride = (ops.broadcast(value, type_.lanes) for value in values)
                steps = ops.from_index(ops.lane_numbers(type_.lanes), type_)
                return ops.binary("+", type_, base, ops.binary("*", type_, steps, stride))
            case nodes.Shuffle():
                return ops.pick_lanes(values, node.indices)
            case _:
                raise TenfoldValueError(f"{node} must be the whole body of a te.compute")

    def _effect(self, node: nodes.Effect) -> Step:
        if isinstance(node, nodes.NativeCall):
            arguments = yield from self._values(node.operands)
            type_ = value_type(node.dtype) if node.dtype else None
            return self.ops.add(native.CallOp(node.symbol, arguments, type_)).result
        if not isinstance(node, Read) or self.graph is None:
            raise TenfoldValueError(f"{node} can only be part of the body of a te.extern")
        indices: list[Value] = []
        for index in node.operands:
            indices.append((yield self._index(index)))
        tensor = self.graph.value(node.tensor)

        def read() -> te.ReadOp:
            op = te.ReadOp(tensor, indices)
            set_source_location(op, node.location)
            return op

        return self.ops.once((tensor, *indices), read)

    def _logical(self, node: Logical) -> Step:
        """Emits `and` or `or`. The first operand stays in the result, where passes can use it."""
        a = yield self._value(node.a)
        if self._can_speculate(node.b):
            b = yield self._value(node.b)
        else:
            settled = IntImm("bool", node.op == "or")
            sides = (node.b, settled) if node.op == "and" else (settled, node.b)
            (b,) = yield from self._branch(a, sides[:1], sides[1:])
        return self.ops.binary("&" if node.op == "and" else "|", node.type, a, b)

    def _conditional(self, node: nodes.IfThenElse) -> Step:
        condition, *sides = node.operands
        test = yield self._value(condition)
        if node.nesting >= _FLATTEN_FROM and all(map(self._can_speculate, sides)):
            return self.ops.select(test, *(yield from self._values(sides)))
        # What both sides need comes first. Otherwise a chain of conditionals doubles at each link.
        first, second = (self._needed_by(side) for side in sides)
        yield from self._values(part for key, part in first.items() if key in second)
        return (yield from self._branch(test, sides[:1], sides[1:]))[0]

    def _branch(self, test: Value, *sides: Sequence[Expr]) -> Step:
        if len(self.ops.scopes) > MAX_BLOCKS:
            raise TenfoldValueError(
                f"guarded reads are nested more than {MAX_BLOCKS} deep; "
                "split the expression over several computes"
            )
        regions: list[Region] = []
        for side in sides:
            with self.ops.block() as block:
                self.ops.add(scf.YieldOp(*(yield from self._values(side))))
            regions.append(Region(block))
        types = [value_type(part.dtype) for part in sides[0]]
        return self.ops.add(scf.IfOp(test, types, regions[0], regions[1])).results

    def _needed_by(self, root: Expr) -> dict[int, Expr]:
        """The reads and conditionals, not yet emitted, that evaluating `root` always reaches."""

        def is_open(node: Expr) -> bool:
            return bool(node.reads or node.nesting) and self.ops.recall(self._key(node)) is None

        def always(node: Expr) -> Iterable[Expr]:
            is_lazy = isinstance(node, nodes.IfThenElse | Logical)
            return filter(is_open, node.operands[:1] if is_lazy else node.operands)

        return {id(node): node for node in traversal.postorder(filter(is_open, [root]), always)}

    def _can_speculate(self, root: Expr) -> bool:
        """Whether `root` may be evaluated where its value is not wanted. Arithmetic is total."""

        def unjudged(node: Expr) -> Iterable[Expr]:
            return node.operands if node.reads and id(node) not in self._speculable else ()

        for node in traversal.postorder([root], unjudged):
            if id(node) not in self._speculable:
                if isinstance(node, Read):
                    speculable = all(map(self._is_inside, node.operands, node.tensor.shape))
                else:
                    speculable = not isinstance(node, nodes.Effect) and all(
                        self._speculable[id(operand)][1] for operand in unjudged(node)
                    )
                self._speculable[id(node)] = (node, speculable)
        return self._speculable[id(root)][1]

    def _is_inside(self, index: Expr, extent: Expr) -> bool:
        span = self.analysis.span(index)
        if span is None or not span.non_negative or span.has(Trait.HASH):
            return False
        if isinstance(extent, IntImm) and not span.assumed:
            return span.high < extent.value
        dom = self._ranges.get(index) if isinstance(index, Var) else None
        return dom is not None and traversal.same(dom.stop, extent)
