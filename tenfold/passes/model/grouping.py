"""Puts groups of a function's ops into `nn.layer` ops, and takes them out again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, OpResult, Region
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.layers import (
    Scope,
    Value,
    changed_stages,
    inputs_of,
    is_stage,
    layer_name,
    needed_ops,
    readers_of,
    scan_cells,
    scopes,
    used_by,
)
from tenfold.dialects import nn, sched, te
from tenfold.passes.model.checks import checked_model

Group = list[Operation]
"""Stages, in the order that they run."""

_STORAGE_STEPS = (
    sched.ComputeAtOp,
    sched.ComputeInlineOp,
    sched.RollingBufferOp,
    sched.StorageAlignOp,
    sched.TransformLayoutOp,
)
"""After one of these a tensor is not stored whole and row-major, so it cannot leave its layer."""


def ties(block: Block) -> Iterator[list[Operation]]:
    """The sets of stages that must share a layer, because of a schedule or of a scan."""
    for step, stages in _stages_of_steps(block).items():
        stored = _siblings(step.stage) if isinstance(step, _STORAGE_STEPS) else ()
        yield [*stages, *_stages_reading(stored)]
    for cell in scan_cells(block):
        yield [cell, *_stages_reading(cell.results)]
    for scan in (op for op in block.ops if isinstance(op, te.ScanOp)):
        parts = (value.op for value in scan.operands if isinstance(value, OpResult))
        yield [scan, *filter(is_stage, parts)]


def _siblings(tensor: Value) -> Sequence[Value]:
    """All the results of its op, since a step that names one acts on them all."""
    return tensor.op.results if isinstance(tensor, OpResult) else [tensor]


def _stages_reading(tensors: Sequence[Value]) -> list[Operation]:
    return [op for tensor in tensors for op in readers_of(tensor) if is_stage(op)]


def _stages_of_steps(block: Block) -> dict[sched.Primitive, list[Operation]]:
    """The stages whose code each step changes. For a constant or an input, those that read it."""
    found: dict[sched.Primitive, list[Operation]] = {}
    for step in (op for op in block.ops if isinstance(op, sched.Primitive)):
        stages = found[step] = []
        earlier = (value for value in step.operands if isinstance(value.owner, sched.Primitive))
        for value in (*changed_stages(step), *earlier):
            if isinstance(owner := value.owner, sched.Primitive):
                stages += found[owner][:1]
            elif isinstance(owner, Operation) and is_stage(owner):
                stages.append(owner)
            else:
                stages += _stages_reading([value])
    return found


def merge_tied(groups: Sequence[Group], tied: Iterable[Sequence[Operation]]) -> list[Group]:
    """Joins the groups that hold each set of ops, with all the groups that run between them."""
    positions = {op: position for position, group in enumerate(groups) for op in group}
    reach = list(range(len(groups)))
    for ops in filter(None, tied):
        places = [positions[op] for op in ops]
        reach[min(places)] = max(reach[min(places)], *places)
    merged: list[Group] = []
    open_until = -1
    for position, group in enumerate(groups):
        if position > open_until:
            merged.append([])
        merged[-1] += group
        open_until = max(open_until, reach[position])
    return merged


def wrap_in_layers(function: Scope, groups: Sequence[Group]) -> None:
    """Replaces each group by an `nn.layer`. The layers run in the order of `groups`.

    A layer takes the steps of the schedule that name its stages, and a copy of each constant and
    scalar that it needs. A loop or a branch stays outside, and cuts its group in two.
    """
    groups = [list(part) for group in groups for _, part in groupby(group, _control_op)]
    block, end = function.body.block, function.body.block.last_op
    assert end is not None
    positions = {op: position for position, group in enumerate(groups) for op in group}
    steps = defaultdict[int, list[Operation]](list)
    for step, stages in _stages_of_steps(block).items():
        steps[positions[stages[0]] if stages else -1].append(step)
    for position, group in enumerate(groups):
        if _control_op(group[0]):
            block.insert_op_before(block.detach_op(group[0]), end)
            continue
        own = {*group, *steps[position]}
        results = [v for op in group for v in op.results if not own.issuperset(readers_of(v))]
        ops = _contents(group, results, steps[position])
        inputs = inputs_of(ops)
        layer = nn.LayerOp(_name(group), inputs, [v.type for v in results], Region(Block()))
        layer.location = group[-1].location
        block.insert_op_before(layer, end)
        for old, new in zip(results, layer.outputs, strict=True):
            new.name_hint = old.name_hint
            for use in list(old.uses):
                if block.find_ancestor_op_in_block(use.operation) not in own:
                    use.operation.operands[use.index] = new
        _fill(layer, ops, own)
        layer.body.block.add_op(te.YieldOp(*results))
    for op in reversed(
        [op for op in block.ops if op is not end and not isinstance(op, nn.LayerOp)]
    ):
        if not any(result.uses for result in op.results):  # A constant may be returned.
            block.erase_op(op)


def _control_op(op: Operation) -> Operation | None:
    return op if isinstance(op, nn.ControlOp) else None


def _fill(layer: nn.LayerOp, ops: Sequence[Operation], own: set[Operation]) -> None:
    """Moves `ops` into the layer. Those that are not its `own` are copied if others use them."""
    body, moved = layer.body.block, set(own)
    for op in reversed(ops):
        if all(moved.issuperset(readers_of(value)) for value in op.results):
            moved.add(op)
    inner: dict[Value, Value] = {}
    for value in layer.inputs:
        inner[value] = body.insert_arg(value.type, len(body.args))
        inner[value].name_hint = value.name_hint
    for op in ops:
        if op not in moved:
            body.add_op(op.clone(inner))
            continue
        op.detach()
        body.add_op(op)
        for user in op.walk():
            if not inner.keys().isdisjoint(user.operands):
                user.operands = [inner.get(value, value) for value in user.operands]


def _contents(
    group: Group, results: Sequence[Value], steps: Sequence[Operation]
) -> list[Operation]:
    """The ops of a layer: those of each layer of the file in turn, and then the schedule."""
    own, ends = set(group), {value.owner for value in results}

    def is_input(op: Operation) -> bool:
        return is_stage(op) and op not in own

    wanted = [op.results[0] for op in group if op in ends or layer_name(op)]
    used = (value for step in steps for value in used_by(step))
    wanted += [value for value in used if isinstance(value, OpResult) and not is_input(value.op)]
    needed = needed_ops(wanted, is_input)
    return [*(op for op in needed if not isinstance(op, sched.Primitive)), *steps]


def _name(group: Group) -> str:
    """The name of the file's last layer in the group, or else of the group's last op."""
    last = group[-1]
    label = last.label.data if isinstance(last, te.TensorOp) else last.name
    return next(filter(None, map(layer_name, reversed(group))), label)


def unwrap(layer: nn.LayerOp) -> Group:
    """Puts the layer's ops in its place, and returns the stages among them."""
    body = layer.body.block
    *ops, end = body.ops
    Rewriter.inline_block(body, InsertPoint.before(layer), layer.inputs)
    Rewriter.replace_op(layer, [], list(end.operands))
    Rewriter.erase_op(end)
    return list(filter(is_stage, ops))


def join_layers(scope: Scope, joins: dict[Operation, list[Operation]]) -> None:
    """Moves layers into their readers. `joins` has, for each, itself and then those readers."""
    if not joins:
        return
    steps = list(filter(is_stage, scope.body.ops))
    runs = merge_tied([[step] for step in _sunk(steps, joins)], joins.values())
    stages = {step: unwrap(step) if isinstance(step, nn.LayerOp) else [step] for step in steps}
    wrap_in_layers(scope, [[op for step in run for op in stages[step]] for run in runs])


def _sunk(layers: list[Operation], joins: dict[Operation, list[Operation]]) -> list[Operation]:
    """The layers in an order in which each that joins its readers runs just before the first."""
    places: dict[Operation, tuple[int, int]] = {}
    for position, layer in reversed(list(enumerate(layers))):
        first = min((places[reader][0] for reader in joins.get(layer, [])[1:]), default=position)
        places[layer] = first, position
    return sorted(layers, key=places.__getitem__)


def flat_model(module: ModuleOp) -> func.FuncOp:
    """The model's function, with the ops of each `nn.layer` in that layer's place."""
    function = checked_model(module)
    layers = [op for each in scopes(function) for op in each.body.ops if isinstance(op, nn.LayerOp)]
    for layer in layers:
        unwrap(layer)
    return flat_model(module) if layers else function
