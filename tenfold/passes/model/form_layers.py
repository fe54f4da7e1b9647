"""model-form-layers: groups a model's ops into `nn.layer` ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.traits import IsTerminator

from tenfold.analysis.layers import (
    Body,
    Scope,
    is_large,
    is_stage,
    is_tunable,
    layer_name,
    readers_of,
    scheduled_ops,
    scopes,
)
from tenfold.dialects import nn, te
from tenfold.dialects.operator import OperatorOp
from tenfold.dialects.sizes import extents_of
from tenfold.passes.model.grouping import Group, flat_model, merge_tied, ties, wrap_in_layers
from tenfold.passes.model.prepare import drop_unneeded


@dataclass(frozen=True)
class FormLayersPass(ModulePass):
    """Puts each layer of the model's file in an `nn.layer`, with its constants and its schedule.

    A layer that sums products also takes the element-wise layers that only finish its output. Where
    two products meet, as in a residual block, those go to the later one. Layers that a schedule
    ties together, as `compute_at` does, become one. What no result needs is dropped.
    A loop or a branch stays between the layers, and its bodies get layers of their own.

    With `parts`, what a concatenation does to a part first, such as rescaling it, is a layer too.
    It may then finish a product, and write in place. Tuning logs know the layers without that.
    """

    name = "model-form-layers"

    parts: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(flat_model(op)):
            drop_unneeded(scope)
            groups = _with_epilogues(_file_layers(scope, self.parts), scheduled_ops(scope))
            wrap_in_layers(scope, merge_tied(groups, ties(scope.body.block)))


def _file_layers(function: Scope, parts: bool) -> dict[Operation, Group]:
    """The stages that each layer alone needs, by its last. A stage that two layers read, and a
    large reshape, which may become a view, also end a layer. In a body, which has no names,
    each op is one."""
    last_of: dict[Operation, Operation] = {}
    stages = list(filter(is_stage, function.body.ops))
    for op in reversed(stages):
        readers = {last_of.get(reader, op) for reader in _readers(op)}
        ends = layer_name(op) or (isinstance(op, nn.ReshapeOp) and is_large(op.output))
        ends = ends or (parts and isinstance(op, nn.LookupOp) and _is_part(op))
        last_of[op] = (
            op if ends or isinstance(function, Body) or len(readers) != 1 else readers.pop()
        )
    groups: dict[Operation, Group] = {op: [] for op in stages if last_of[op] is op}
    for op in stages:
        groups[last_of[op]].append(op)
    return groups


def _is_part(op: Operation) -> bool:
    return all(isinstance(reader, nn.ConcatOp) for reader in _readers(op))


def _with_epilogues(groups: dict[Operation, Group], scheduled: set[Operation]) -> list[Group]:
    """Joins each product to the layers that finish it, at the place of the last of those."""
    last_of = {op: last for last, group in groups.items() for op in group}
    for last in reversed(list(groups)):
        if not is_tunable(groups[last]) or not scheduled.isdisjoint(groups[last]):
            continue
        while len(readers := {last_of.get(op) for op in _readers(last)}) == 1:
            if (reader := readers.pop()) is None or not scheduled.isdisjoint(groups[reader]):
                break
            if not _finishes(groups[reader], last):
                break
            groups[reader], last = groups.pop(last) + groups[reader], reader
            last_of.update(dict.fromkeys(groups[last], last))
    return list(groups.values())


def _readers(op: Operation) -> list[Operation]:
    """The stages that read it, and the return if it is a result."""
    readers = (reader for value in op.results for reader in readers_of(value))
    return [each for each in readers if is_stage(each) or each.has_trait(IsTerminator)]


def _finishes(group: Sequence[Operation], product: Operation) -> bool:
    """Whether the group keeps the product's shape, and combines no elements."""
    shapes = [extents_of(op.results[0].type) for op in (group[-1], product)]
    return shapes[0] == shapes[1] and all(
        (isinstance(op, te.ComputeOp) and op.reduction is None and len(op.results) == 1)
        or (isinstance(op, OperatorOp) and not (op.REDUCES or op.reduction_axes()))
        for op in group
    )
