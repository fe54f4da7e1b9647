"""What the graph passes share: a base for their patterns, and an editor that writes their ops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, StringAttr, i64
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import InsertPoint

from tenfold.analysis.chains import Chain, Step, is_inner_layer, is_returned, is_rewritable
from tenfold.analysis.constants import Constants, Value
from tenfold.analysis.interpreter import Array, Floats
from tenfold.analysis.ranges import Ranges
from tenfold.dialects import bnn, nn, te
from tenfold.dialects.conventions import dense_attribute, named
from tenfold.dialects.model_attributes import (
    FILE_ORDER,
    FILE_SHAPE,
    IN_LISTS,
    LAYER,
    LAYER_ATTRIBUTES,
    MATCH,
)
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.errors import TenfoldError
from tenfold.language.operation import Splice, elementwise


class Graph:
    """What the patterns of one pass know about a module."""

    def __init__(self, module: ModuleOp) -> None:
        match = module.attributes.get(MATCH)
        self.match = match.data if isinstance(match, StringAttr) else None
        self.is_onnx = self.match in ("onnxruntime", "qonnx")
        """Whether the module asks for the arithmetic of docs/onnx.md, where sums are exact."""
        self.constants = Constants(Floats.ONNXRUNTIME if self.is_onnx else Floats.COMPILED)
        self.ranges = Ranges(self.constants)
        self.refusal: TenfoldError | None = None

    def chain(self, value: Value) -> Chain:
        return Chain.to(value, self.constants)


@dataclass
class GraphPattern(RewritePattern, ABC):
    """A pattern for the ops of the kind `ROOT` that have constant shapes and no schedule."""

    ROOT: ClassVar[Any]

    graph: Graph

    @abstractmethod
    def rewrite(self, op: Any, edit: Editor) -> None:
        """If it inserts an op, it must end in `edit.replace` or `edit.undo`."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, self.ROOT) and is_rewritable(op) and self.graph.refusal is None:
            try:
                self.rewrite(op, Editor(rewriter, op))
            except TenfoldError as error:  # The walker would print the whole module into it.
                self.graph.refusal = error


class GraphPass(ModulePass):
    """Applies each of its patterns in turn, until that finds nothing more."""

    PATTERNS: ClassVar[Sequence[type[GraphPattern]]] = ()
    READERS_FIRST: ClassVar[bool] = False

    def patterns(self, graph: Graph) -> Sequence[GraphPattern]:
        return [pattern(graph) for pattern in self.PATTERNS]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        graph = Graph(op)
        for pattern in self.patterns(graph):
            _Walker(pattern, walk_reverse=self.READERS_FIRST).rewrite_module(op)
            if graph.refusal is not None:
                raise graph.refusal


class _Walker(PatternRewriteWalker):
    """Starts only from the ops that the pattern can match. Most ops are scalar ones in regions."""

    def _populate_worklist(self, op: Any) -> None:
        root = cast(GraphPattern, self.pattern).ROOT
        blocks = (block for top in op.ops for region in top.regions for block in region.blocks)
        ops = [each for block in blocks for each in block.ops if isinstance(each, root)]
        for each in ops if self.walk_reverse else reversed(ops):
            self._worklist.push(each)


def view_of(value: Value) -> OperatorOp | None:
    """The reshape or transpose that gives `value`, unless it is a transpose of a reshape.

    Any run of such ops is one transpose and then one reshape, as a layer's `file_order` and
    `file_shape` describe it.
    """
    op = value.owner
    if not isinstance(op, nn.ReshapeOp | nn.TransposeOp) or not is_rewritable(op):
        return None
    source = op.inputs[0].owner
    shuffles = isinstance(op, nn.TransposeOp) and isinstance(source, nn.ReshapeOp)
    return None if LAYER in op.attributes or is_returned(op) or shuffles else op


@dataclass
class Editor:
    """Inserts ops before `anchor`, and then replaces that op."""

    rewriter: PatternRewriter
    anchor: Operation
    _inserted: list[Operation] = field(default_factory=list[Operation])

    def at(self, anchor: Operation) -> Editor:
        return Editor(self.rewriter, anchor)

    def insert(self, op: Operation, name: str) -> Value:
        op.location = self.anchor.location
        self._inserted.append(self.rewriter.insert(op, InsertPoint.before(self.anchor)))
        return named(op.results[0], name)

    def constant(self, array: Array, name: str) -> Value:
        return self.insert(te.ConstantOp(name, dense_attribute(np.asarray(array))), name)

    def call(
        self,
        kind: type[OperatorOp],
        inputs: Sequence[Value],
        name: str,
        out_dtype: str | None = None,
        /,
        **options: Any,
    ) -> Value:
        """A new op of that kind. `options` are its properties."""
        result = kind.infer(list(map(Shaped.of, inputs)), kind.with_defaults(options), out_dtype)
        return self.insert(kind.make(name, inputs, (), result, options), name)

    def elementwise(self, function: Callable[..., Any], inputs: Sequence[Any], name: str) -> Value:
        """A new `nn.elementwise`. An input may be an array."""
        splice = Splice()
        values = (
            self.constant(each, f"{name}.table") if isinstance(each, np.ndarray) else each
            for each in inputs
        )
        (op,) = splice.ops(elementwise(function, list(map(splice.tensor, values)), name))
        return self.insert(op, name)

    def copy(self, op: OperatorOp, inputs: Sequence[Value], /, **changes: Any) -> Value:
        """An op like `op` on other inputs, and with these of its properties changed."""
        options = {**op.options, **changes}
        result = op.infer(list(map(Shaped.of, inputs)), options, op.result.dtype)
        new = op.make(op.label.data, inputs, (), result, options, [r.clone() for r in op.regions])
        new.attributes = {key: value for key, value in op.attributes.items() if key == IN_LISTS}
        return self.insert(new, op.label.data)

    def reshape(self, value: Value, shape: Sequence[int], name: str) -> Value:
        same = Shaped.of(value).shape == tuple(shape)
        return value if same else self.call(nn.ReshapeOp, [value], name, shape=tuple(shape))

    def transpose(self, value: Value, order: Sequence[int], name: str) -> Value:
        same = list(order) == sorted(order)
        return value if same else self.call(nn.TransposeOp, [value], name, order=tuple(order))

    def moved_source(self, chain: Chain) -> Value:
        """The source of the chain after its moves alone."""
        value = chain.source
        for op in chain.moves:
            value = op.output if op.inputs[0] is value else self.copy(op, [value])
        return value

    def after_steps(self, value: Value, steps: Sequence[Step]) -> Value:
        """`value` through copies of these steps."""
        for step in steps:
            arrays = () if not step.op.regions else step.parameters
            others = [self.constant(each, f"{step.op.label.data}.table") for each in arrays]
            value = self.copy(step.op, step.with_data(value, others))
        return value

    def move_layer(self, value: Value) -> None:
        """Ends the anchor's layer at `value` instead, or at the tensor that this is a view of.

        A layer that would only show another layer's elements again is no longer one.
        """
        attributes = self.anchor.attributes
        marks = {key: attributes.pop(key) for key in [*attributes] if key in LAYER_ATTRIBUTES}
        if holder := _unclaimed(_beneath_views(value, marks)):
            holder.attributes.update(marks)

    def replace(self, value: Value) -> None:
        """Puts `value` in the anchor's place, with its attributes. Erases what is then unused."""
        op = self.anchor
        if is_inner_layer(op):
            self.move_layer(value)
        elif is_returned(op) and not _unclaimed(value):
            shape = Shaped.of(value).shape
            value = self.call(nn.ReshapeOp, [value], value.name_hint or "copy", shape=shape)
        if holder := _unclaimed(value):
            holder.attributes.update(x for x in op.attributes.items() if x[0] != IN_LISTS)
        sources = [each.owner for each in op.operands]
        self.rewriter.replace(op, [], [value])
        self._erase_unused([*self._inserted, *sources])

    def undo(self) -> None:
        """Erases what it has inserted, for a rewrite that turns out to be impossible."""
        for op in reversed(self._inserted):
            self.rewriter.erase(op)
        self.rewriter.has_done_action = False

    def _erase_unused(self, pending: list[Any]) -> None:
        while pending:
            if _is_unused(each := pending.pop()):
                pending += [operand.owner for operand in each.operands]
                self.rewriter.erase(each)


def _unclaimed(value: Value) -> Operation | None:
    """The op that gives `value`, if it can become a layer or an output of its own."""
    if not isinstance(op := value.owner, OperatorOp | bnn.LayerOp) or not is_rewritable(op):
        return None
    return None if LAYER in op.attributes or is_returned(op) else op


def _is_unused(op: Any) -> bool:
    is_pure = isinstance(op, OperatorOp | te.ConstantOp | bnn.LayerOp)
    return is_pure and bool(op.parent) and not op.results[0].uses and LAYER not in op.attributes


def _beneath_views(value: Value, marks: dict[str, Any]) -> Value:
    """The tensor that `value` is a view of. `marks` then say how the file shows it."""
    shape = Shaped.of(value).shape
    order = [*marks[FILE_ORDER].get_values()] if FILE_ORDER in marks else [*range(len(shape))]
    while view := view_of(value):
        if isinstance(view, nn.TransposeOp):
            order = [view.options["order"][axis] for axis in order]
        elif order == sorted(order):
            order = [*range(len(Shaped.of(view.inputs[0]).shape))]
        else:
            break
        value = view.inputs[0]
        marks[FILE_ORDER] = DenseArrayBase.from_list(i64, order)
        marks.setdefault(FILE_SHAPE, DenseArrayBase.from_list(i64, shape))
    return value
