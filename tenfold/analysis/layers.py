"""A function of tensors as a graph of layers: which ops a value needs, and whose they are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue

from tenfold.analysis.schedule.definition import is_tensor
from tenfold.analysis.schedule.program import is_tensor_function
from tenfold.dialects import sched
from tenfold.dialects.model_attributes import LAYER
from tenfold.errors import TenfoldValueError

Value = SSAValue[Any]


def model_function(module: ModuleOp) -> func.FuncOp:
    found = [op for op in module.ops if isinstance(op, func.FuncOp) and is_tensor_function(op)]
    if len(found) != 1:
        raise TenfoldValueError(
            f"a model is one function of tensors, but the module has {len(found)}"
        )
    return found[0]


def return_op(function: func.FuncOp) -> func.ReturnOp:
    if (last := function.get_return_op()) is None:
        raise TenfoldValueError("a model's function must end in func.return")
    return last


def returned(function: func.FuncOp) -> Sequence[Value]:
    return return_op(function).operands


def layer_name(op: Operation) -> str | None:
    name = op.attributes.get(LAYER)
    return name.data if isinstance(name, StringAttr) else None


def marked_layers(function: func.FuncOp) -> dict[str, Operation]:
    """The last op of each layer, by the layer's name."""
    return {name: op for op in function.body.ops if (name := layer_name(op)) is not None}


def used_by(op: Operation) -> Iterator[Value]:
    """The values of its own block that `op`, or anything in it, uses."""
    for inner in op.walk():
        for value in inner.operands:
            owner = value.owner
            if (owner if isinstance(owner, Block) else owner.parent) is op.parent:
                yield value


def needed_ops(
    values: Iterable[Value], given: Callable[[Operation], bool] = lambda _: False
) -> list[Operation]:
    """The ops that compute `values`, each after those it needs, back to the `given` ones."""
    order: list[Operation] = []
    seen: set[Operation] = set()
    pending = [(value.op, False) for value in values if isinstance(value, OpResult)][::-1]
    while pending:
        op, expanded = pending.pop()
        if expanded:
            order.append(op)
        elif op not in seen:
            seen.add(op)
            pending.append((op, True))
            sources = [value.op for value in used_by(op) if isinstance(value, OpResult)]
            pending += [(source, False) for source in reversed(sources) if not given(source)]
    return order


def layer_ops(last: Operation) -> list[Operation]:
    """The ops of the layer that ends in `last`, its constants among them."""
    return needed_ops(last.results, lambda op: LAYER in op.attributes)


def inputs_of(ops: Sequence[Operation]) -> list[Value]:
    """What these ops use and do not define."""
    own = set(ops)
    return list({value: None for op in ops for value in used_by(op) if value.owner not in own})


def scheduled_ops(function: func.FuncOp) -> set[Operation]:
    """The ops that a step of the function's schedule names."""
    steps = (op for op in function.body.ops if isinstance(op, sched.Primitive))
    return {v.op for op in steps for v in op.operands if isinstance(v, OpResult) and is_tensor(v)}


def drop_steps(function: func.FuncOp, unwanted: Callable[[sched.Primitive], bool]) -> None:
    """Erases these steps of the schedule, and the later ones that use their loops and tensors."""
    dropped: dict[Operation, None] = {}
    for op in (op for op in function.body.ops if isinstance(op, sched.Primitive)):
        if unwanted(op) or any(value.owner in dropped for value in op.operands):
            dropped[op] = None
    for op in reversed(dropped):
        function.body.block.erase_op(op)


def as_module(ops: Sequence[Operation], results: Sequence[Value]) -> ModuleOp:
    """Copies of these ops, as a function from `inputs_of(ops)` to `results`."""
    inputs = inputs_of(ops)
    block = Block(arg_types=[value.type for value in inputs])
    copies: dict[Value, Value] = dict(zip(inputs, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in ops])
    block.add_op(func.ReturnOp(*(copies[value] for value in results)))
    types = (block.arg_types, [value.type for value in results])
    return ModuleOp([func.FuncOp("main", types, Region(block))])
