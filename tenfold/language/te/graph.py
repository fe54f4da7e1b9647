"""Collects the IR of a set of operations in one block."""

from __future__ import annotations

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from xdsl import ir
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    BoolAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    TensorType,
    f64,
    i64,
)
from xdsl.ir import Attribute, Block, BlockArgument

from tenfold.dialects import te
from tenfold.dialects.conventions import ELEMENT_TYPES, named, set_source_location
from tenfold.dialects.sizes import is_bounded, type_of
from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.language.arithmetic import INDEX, Value
from tenfold.language.te import traversal
from tenfold.language.te.emitter import Emitter
from tenfold.language.te.expr import Const, Expr, ExprLike, IntImm, Var, as_expr, as_integer
from tenfold.language.te.instructions import value_type
from tenfold.language.te.tensor import Operation, Tensor, plain_extent

_Op = TypeVar("_Op", bound=ir.Operation)


def static_shape(shape: Iterable[Expr]) -> list[int]:
    return [size.value if isinstance(size, IntImm) else DYNAMIC_INDEX for size in shape]


def tensor_type(tensor: Tensor) -> TensorType[Attribute]:
    return type_of(ELEMENT_TYPES[tensor.dtype], list(map(plain_extent, tensor.shape)))


class GraphOperation(Operation, ABC):
    """An operation that can write itself as IR."""

    @abstractmethod
    def emit(self, graph: Graph) -> Sequence[Value]:
        """Append its IR to `graph`, which has its inputs already. Returns a value per output."""


class Graph:
    """A block whose arguments are the placeholders and free variables that its ops need."""

    def __init__(self) -> None:
        self.block = Block()
        self.operations: list[Operation] = []
        """Producers first."""
        self.inputs: dict[Tensor | Var, BlockArgument[Any]] = {}
        self.states: dict[Tensor, Operation] = {}
        """The placeholders that belong to a scan, and that scan."""
        self.emitter = Emitter(self, self.block)
        """For the expressions that lie outside all regions, such as sizes."""
        self.bodies: list[Graph] = []
        """The graphs in all the regions of loops and branches, of the whole function."""
        self._results: dict[Operation, Sequence[Value]] = {}

    def nested(self, arguments: Sequence[Tensor]) -> Graph:
        """A graph for a region, whose block has an argument for each of these tensors."""
        graph, given = Graph(), dict[Operation, list[Any]]()
        for tensor in arguments:
            value = graph.block.insert_arg(tensor_type(tensor), len(graph.block.args))
            values = given.setdefault(tensor.op, [None] * tensor.op.num_outputs)
            values[tensor.value_index] = named(value, tensor.name)
        graph._results.update(given)
        graph.bodies = self.bodies
        self.bodies.append(graph)
        return graph

    def add(self, op: Operation) -> None:
        """Emit `op` and all that it depends on, unless they are here already."""

        def producers(consumer: Operation) -> Iterable[Operation]:
            tensors = (*consumer.states, *consumer.input_tensors)
            return (tensor.op for tensor in tensors if tensor.op not in self._results)

        if op in self._results:
            return
        pending = list(traversal.postorder([op], producers))
        for each in pending:
            for state in each.states:
                if state in self.inputs or self.states.setdefault(state, each) is not each:
                    raise TenfoldValueError(
                        f"'{state.name}' is the state of scan '{each.name}', so it cannot also be "
                        "an input or the state of another scan; make a new placeholder",
                        each.location,
                    )
        for each in pending:
            assert isinstance(each, GraphOperation)
            try:
                self._results[each] = each.emit(self)
            except TenfoldError as error:
                error.location = error.location or each.location
                raise
            for tensor, value in zip(each.outputs, self._results[each], strict=True):
                named(value, tensor.name)
            self.operations.append(each)

    def value(self, tensor: Tensor) -> Value:
        self.add(tensor.op)
        return self._results[tensor.op][tensor.value_index]

    def argument(self, source: Tensor | Var) -> Value:
        """The block argument for a placeholder or a free variable, added if it is new."""
        if source not in self.inputs:
            type_ = tensor_type(source) if isinstance(source, Tensor) else value_type(source.dtype)
            self.inputs[source] = self.block.insert_arg(type_, len(self.block.args))
            named(self.inputs[source], source.name)
        return self.inputs[source]

    def scalar(self, var: Var) -> Value:
        return self.argument(var)

    def scalar_index(self, var: Var) -> Value:
        """An integer variable as an `index`: one value, so that all stages agree on what it is."""
        return named(self.emitter.ops.to_index(self.scalar(var), var.type), var.name)

    def sizes(self, shape: Sequence[Expr]) -> list[Value]:
        """An `index` for each extent that is not a constant, unless a type can state them all."""
        if is_bounded(map(plain_extent, shape)):
            return []
        return [self.emitter.size(size) for size in shape if not isinstance(size, IntImm)]

    def index(self, expr: ExprLike) -> Value:
        """An integer expression of free variables, as an `index` outside all regions."""
        return self.emitter.size(as_integer(expr, "a size"))

    def formula(
        self, exprs: Sequence[ExprLike], vars: Sequence[Var], as_index: bool = False
    ) -> Block:
        """A detached block that takes an `index` for each of `vars`, and yields `exprs`."""
        block = Block(arg_types=[INDEX] * len(vars))
        emitter = Emitter(self, block)
        for var, argument in zip(vars, block.args, strict=True):
            emitter.bind(var, named(argument, var.name))
        values = [
            emitter.size(as_integer(each, "an index")) if as_index else emitter.value(as_expr(each))
            for each in exprs
        ]
        block.add_op(te.YieldOp(*values))
        return block

    def append(self, op: _Op, source: Operation) -> _Op:
        """Add the op that stands for `source`, with its location, tag and attrs."""
        set_source_location(op, source.location)
        if source.tag:
            op.attributes[te.TAG] = StringAttr(source.tag)
        if source.attrs:
            op.attributes[te.ATTRS] = _attribute(source.attrs)
        self.block.add_op(op)
        return op


def _attribute(value: Any, levels: int = 16) -> Attribute:
    """An annotation in the IR. What the IR has no form for is kept as its text."""
    if isinstance(value, Const):
        value = value.value
    if isinstance(value, bool):
        return BoolAttr.from_bool(value)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return IntegerAttr(value, i64)
    if isinstance(value, float):
        return FloatAttr(value, f64)
    if isinstance(value, list | tuple | dict) and not levels:
        return StringAttr(reprlib.repr(value))
    if isinstance(value, list | tuple):
        return ArrayAttr(_attribute(each, levels - 1) for each in value)
    if isinstance(value, dict):
        return DictionaryAttr({str(k): _attribute(each, levels - 1) for k, each in value.items()})
    return StringAttr(str(value))
