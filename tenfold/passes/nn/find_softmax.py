"""nn-find-softmax: a softmax that an exporter has spelt out becomes one op again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tenfold.analysis.chains import producer
from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import short_name
from tenfold.dialects import nn
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


def _applies(op: nn.ElementwiseOp, name: str) -> bool:
    """Whether its region is only that scalar op, on its inputs in their order."""
    first, *rest = op.body.ops
    if len(rest) != 1 or short_name(first) != name:
        return False
    return [*first.operands, *first.results] == [*op.body.block.args, *rest[0].operands]


def _operands(value: Value, name: str) -> Sequence[Value]:
    """What that scalar op is applied to, to give `value`. It is empty for any other value."""
    op = producer(value, nn.ElementwiseOp)
    return op.inputs if op is not None and _applies(op, name) else ()


def _reduction(value: Value, kind: nn.Reduction) -> nn.ReduceOp | None:
    op = producer(value, nn.ReduceOp)
    fits = op is not None and op.options["kind"] == kind and op.options["keep_axes"]
    return op if fits else None


class FindSoftmax(GraphPattern):
    """With `d = x - max(x)` and `s = sum(exp(d))`: `exp(d) / s`, or `d - log(s)`."""

    ROOT = nn.ElementwiseOp

    def rewrite(self, op: nn.ElementwiseOp, edit: Editor) -> None:
        if _applies(op, "divf"):
            kind, shifted, totals = nn.SoftmaxOp, _operands(op.inputs[0], "exp"), op.inputs[1:]
        elif _applies(op, "subf"):
            kind, shifted, totals = nn.LogSoftmaxOp, op.inputs[:1], _operands(op.inputs[1], "log")
        else:
            return
        if not shifted or not totals or not (sides := _operands(shifted[0], "subf")):
            return
        top, total = _reduction(sides[1], nn.Reduction.MAX), _reduction(totals[0], nn.Reduction.SUM)
        if top is None or total is None or top.inputs[0] is not sides[0]:
            return
        sums_powers = list(_operands(total.inputs[0], "exp")) == list(shifted)
        if sums_powers and (axes := top.options["axes"]) == total.options["axes"]:
            edit.replace(edit.call(kind, sides[:1], op.label.data, axes=axes))


@dataclass(frozen=True)
class FindSoftmaxPass(GraphPass):
    """Replaces the steps of a softmax, or of its logarithm, by `nn.softmax` or `nn.log_softmax`.

    Those round less: a logarithm near 0 keeps its digits. So it works only in a module that has
    `tenfold.match`, which an importer wrote, and not across the end of a layer.
    """

    name = "nn-find-softmax"

    def rewrite(self, graph: Graph) -> None:
        if graph.match:
            graph.sweep(FindSoftmax(graph))
