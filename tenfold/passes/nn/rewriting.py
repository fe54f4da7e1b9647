"""The bases of the graph passes and of their patterns, and the sweep that applies those."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakSet

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from tenfold.analysis.chains import Chain, is_rewritable
from tenfold.analysis.constants import Constants, Value
from tenfold.analysis.dominance import check_dominance
from tenfold.analysis.interpreter import Floats
from tenfold.analysis.layers import scopes
from tenfold.analysis.ranges import Ranges
from tenfold.dialects.model_attributes import MATCH
from tenfold.dialects.operator import OperatorOp
from tenfold.passes.nn.editor import Editor, Transposes
from tenfold.symbolic.sizes import OpenSizeError


class Graph:
    """The ops of one function, and what a pass has found out about them."""

    def __init__(self, block: Block, match: str | None) -> None:
        self.block, self.match = block, match
        self.is_onnx = match in ("onnxruntime", "qonnx")
        """Whether the module asks for the arithmetic of docs/onnx.md, where sums are exact."""
        self.constants = Constants(Floats.ONNXRUNTIME if self.is_onnx else Floats.COMPILED)
        self.ranges = Ranges(self.constants)
        self.transposes: Transposes | None = None

    def chain(self, value: Value) -> Chain:
        return Chain.to(value, self.constants)

    def sweep(self, *patterns: GraphPattern, backward: bool = False, revisit: bool = False) -> None:
        """Offers each op in turn to the patterns, until one rewrites it. With `revisit`, the ops
        that a rewrite inserts are offered next.

        xDSL's walker would also visit the scalar ops in regions, which are most of a graph, and
        would print the whole module into a refusal.
        """
        roots = tuple(pattern.ROOT for pattern in patterns)
        pending = [op for op in self.block.ops if isinstance(op, roots)][:: 1 if backward else -1]
        # Only in a plain sweep does an op that was inserted earlier stand earlier, to be reused.
        self.transposes = None if backward or revisit else {}
        while pending:
            if (op := pending.pop()).parent is None:
                continue
            rewriter, inserted = PatternRewriter(op), list[Operation]()
            rewriter.operation_insertion_handler.append(inserted.append)
            for pattern in patterns:
                if not rewriter.has_done_action:
                    pattern.match_and_rewrite(op, rewriter)
            if revisit:
                pending += reversed(inserted)


@dataclass
class GraphPattern(RewritePattern, ABC):
    """A pattern for the ops of the kind `ROOT`. It leaves alone those that a schedule names, and
    unless `SYMBOLIC` is set those that have unbounded sizes. A rewrite that needs the number
    behind an open size is given up."""

    ROOT: ClassVar[Any] = OperatorOp
    SYMBOLIC: ClassVar[bool] = False

    graph: Graph

    @abstractmethod
    def rewrite(self, op: Any, edit: Editor) -> None:
        """Does nothing, or inserts ops and ends in `edit.replace` or `edit.undo`."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, self.ROOT) and is_rewritable(op, self.SYMBOLIC):
            edit = Editor(rewriter, op, self.graph.transposes)
            try:
                self.rewrite(op, edit)
            except OpenSizeError:
                edit.undo()
                rewriter.has_done_action = False


_checked = WeakSet[Block]()
"""The blocks whose values are known to be defined before their uses. Passes keep that true."""


def _graphs(function: func.FuncOp) -> Iterable[Block]:
    blocks = function.body.blocks
    return (scope.body.block for scope in scopes(function)) if len(blocks) == 1 else blocks


class GraphPass(ModulePass):
    """A pass on each function, and each body of a loop or a branch, that has `nn` or `qnn` ops."""

    @abstractmethod
    def rewrite(self, graph: Graph) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        match = op.attributes.get(MATCH)
        for function in (each for each in op.ops if isinstance(each, func.FuncOp)):
            for block in _graphs(function):
                if any(isinstance(each, OperatorOp) for each in block.ops):
                    if block not in _checked:
                        check_dominance(block)
                        _checked.add(block)
                    self.rewrite(
                        Graph(block, match.data if isinstance(match, StringAttr) else None)
                    )
