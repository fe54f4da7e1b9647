"""Wraps a schedule's block in a function with the user's arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, DictionaryAttr, StringAttr, i64
from xdsl.ir import Attribute, Block, Operation, Region

from tenfold.dialects import te
from tenfold.dialects.conventions import DTYPE, NAME, Value, named, set_source_location
from tenfold.dialects.te.compute import FORMULA_OPS
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.location import caller_location
from tenfold.language.schedule.views import Views
from tenfold.language.te import Graph, PlaceholderOp, Tensor, Var


def build_function(views: Views, args: Sequence[Tensor | Var], name: str) -> func.FuncOp:
    """Placeholders and variables become arguments, and the other listed tensors results."""
    _check(views, args)
    unused = Graph()
    """For listed inputs that the program never reads."""
    listed: dict[Tensor | Var, None] = {}
    for arg in args:
        if isinstance(arg, Var) or isinstance(arg.op, PlaceholderOp):
            listed[arg] = None
            if arg not in views.graph.inputs:
                _ = unused.scalar(arg) if isinstance(arg, Var) else unused.value(arg)
    graphs = (views.graph, unused)
    ops, used = _live([op for graph in graphs for op in graph.block.ops])
    inputs = listed | {s: None for g in graphs for s, value in g.inputs.items() if value in used}
    if missing := [s.name for s in inputs if isinstance(s, Tensor) and s not in listed]:
        raise TenfoldValueError(
            f"the program reads {', '.join(map(repr, missing))}, which is not among the "
            "arguments; list every placeholder that it needs"
        )

    block = Block()
    mapping: dict[Value, Value] = {}
    for source in inputs:
        old = [graph.inputs[source] for graph in graphs if source in graph.inputs]
        new = named(block.insert_arg(old[0].type, len(block.args)), source.name)
        mapping.update(dict.fromkeys(old, new))
    block.add_ops([op.clone(mapping) for op in ops])
    outputs = [arg for arg in args if isinstance(arg, Tensor) and arg not in listed]
    results = [
        mapping[value] for t in outputs if (value := views.model_tensor(t).value) is not None
    ]
    block.add_op(func.ReturnOp(*results))

    types = (block.arg_types, [result.type for result in results])
    attributes = ArrayAttr(map(_attributes, inputs)) if inputs else None
    function = func.FuncOp(name, types, Region(block), arg_attrs=attributes)
    positions = {source: position for position, source in enumerate([*inputs, *outputs])}
    order = [positions[arg] for arg in args]
    if order != sorted(order) or any(isinstance(source, Var) for source in inputs):
        function.attributes[te.CALL_ORDER] = DenseArrayBase.from_list(i64, order)
    set_source_location(function, caller_location())
    return function


def _live(ops: Sequence[Operation]) -> tuple[list[Operation], set[Value]]:
    """The ops, less the sizes and intrinsics of calls that were refused, and what they use."""
    live: list[Operation] = []
    used: set[Value] = set()
    for op in reversed(ops):
        serves_others = isinstance(op, te.IntrinsicOp) or op.name.startswith(FORMULA_OPS)
        if not serves_others or not used.isdisjoint(op.results):
            live.append(op)
            used.update(operand for inner in op.walk() for operand in inner.operands)
    return live[::-1], used


def _check(views: Views, args: Sequence[Any]) -> None:
    if not isinstance(args, list | tuple):
        raise TenfoldTypeError(
            f"the arguments must be a list of tensors and variables, not {args!r}"
        )
    seen: set[object] = set()
    for arg in args:
        if not isinstance(arg, Tensor | Var) or (isinstance(arg, Var) and arg.is_axis):
            raise TenfoldValueError(f"an argument must be a tensor or a te.var, not {arg!r}")
        if arg in views.graph.states:
            raise TenfoldValueError(
                f"{arg.name!r} is the state of a scan, not an input; leave it out of the arguments"
            )
        is_input = isinstance(arg, Var) or isinstance(arg.op, PlaceholderOp)
        key = arg if isinstance(arg, Var) or is_input else views.model_tensor(arg)
        if key in seen:
            raise TenfoldValueError(f"{arg.name!r} is listed twice among the arguments")
        seen.add(key)


def _attributes(source: Tensor | Var) -> DictionaryAttr:
    attributes: dict[str, Attribute] = {NAME: StringAttr(source.name)}
    if isinstance(source, Var) and source.dtype.startswith("uint"):
        attributes[DTYPE] = StringAttr(source.dtype)
    return DictionaryAttr(attributes)
