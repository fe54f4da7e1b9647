"""Prints a schedule as a Python function that rebuilds it."""

from __future__ import annotations

import json
import keyword
from collections.abc import Iterator, Sequence
from itertools import count

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation

from tenfold.analysis.index import IndexExpr
from tenfold.analysis.index.reader import inequalities
from tenfold.analysis.schedule.axes import AxisKind
from tenfold.analysis.schedule.definition import is_index
from tenfold.analysis.schedule.script import Script
from tenfold.analysis.schedule.stage import Stage
from tenfold.dialects import sched, te
from tenfold.dialects.conventions import Value, name_hint
from tenfold.dialects.te.base import terminator

_RESERVED = frozenset(("s", "te", "schedule", "min", "max", *keyword.kwlist))
_CONNECTIVES: dict[type[Operation], str] = {arith.AndIOp: "&", arith.OrIOp: "|", arith.XOrIOp: "^"}
_MOST_CLAUSES = 100


def as_python(script: Script, outputs: Sequence[Stage]) -> str:
    """`def schedule(outputs...)`, which returns the schedule.

    What only the user can name becomes a further parameter: a tensor intrinsic, a variable in a
    split factor or an index map, and a store predicate that is more than a few tests of indices.
    """
    return _Printer(script).function(outputs)


def _identifiers(hint: str) -> Iterator[str]:
    """The names that something may take, from the plainest on."""
    stem = name_hint(hint)
    yield from {stem} - _RESERVED
    yield from (f"{stem}_{number}" for number in count(2))


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _unpacking(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) > 1 else f"[{''.join(names)}]"


class _Printer:
    def __init__(self, script: Script) -> None:
        self.script, self.program = script, script.program
        self.names: dict[object, str] = {}
        self.taken: set[str] = set()
        self.untried: dict[str, Iterator[str]] = {}
        self.parameters: list[str] = []
        self.used_axes = set(script.axes.values())

    def name(self, thing: object, hint: str, is_parameter: bool = False) -> str:
        if thing not in self.names:
            untried = self.untried.setdefault(hint, _identifiers(hint))
            name = self.names[thing] = next(each for each in untried if each not in self.taken)
            self.taken.add(name)
            self.parameters += [name] * is_parameter
        return self.names[thing]

    def function(self, outputs: Sequence[Stage]) -> str:
        steps, tensors = self.script.steps, self.program.tensors
        roots = [f"{self.name(s.tensors[0], s.name, is_parameter=True)}.op" for s in outputs]
        listed = roots[0] if len(roots) == 1 else f"[{', '.join(roots)}]"
        lines = [f"s = te.create_schedule({listed})"]
        made = {tensors[result].stage for op in steps if op.NEW_TENSORS for result in op.results}
        mentioned = {tensors.get(operand) for op in steps for operand in op.operands}
        for position, stage in enumerate(s for s in self.program.stages if s not in made):
            for number, tensor in enumerate(stage.tensors):
                if tensor in mentioned and tensor not in self.names:
                    name = self.name(tensor, tensor.name)
                    lines.append(f"{name} = s.stages[{position}].op.output({number})")
        lines += filter(None, map(self.step, steps))
        body = "".join(f"    {line}\n" for line in (*lines, "return s"))
        return f"def schedule({', '.join(self.parameters)}):\n{body}"

    def value(self, value: Value) -> str:
        if value in self.script.axes:
            axis = self.script.axes[value]
            return self.name(axis, axis.name)
        if value in self.program.tensors:
            tensor = self.program.tensors[value]
            return self.name(tensor, tensor.name)
        if isinstance(value.owner, te.IntrinsicOp):
            return self.name(value, value.owner.label.data, is_parameter=True)
        return self.index(self.program.reader.read(value))

    def index(self, expr: IndexExpr) -> str:
        text = expr.format(lambda var: self.name(var, var.name, is_parameter=True))
        return text.replace("min(", "te.min(").replace("max(", "te.max(")

    def step(self, op: sched.Primitive) -> str | None:
        if isinstance(op, sched.Lookup):
            return self.lookup(op)
        call = self.call(op, self.value(op.stage), [self.value(v) for v in op.operands[1:]])
        results = [self.value(result) for result in op.results]
        if isinstance(op, sched.TransformLayoutOp):
            has_loops = self.program.tensors[op.stage].stage.is_computed
            return f"{_unpacking(results)} = {call}" if has_loops else call
        return f"{', '.join(results)} = {call}" if results else call

    def lookup(self, op: sched.Lookup) -> str | None:
        """Prints the first use of an axis, which also names the other axes of its stage."""
        axis, stage = self.script.axes[op.result], self.program.tensors[op.stage].stage
        if axis in self.names:
            return None
        source = f"s[{self.value(op.stage)}].op"
        if axis.kind is AxisKind.SCAN:
            return f"{self.value(op.result)} = {source}.scan_axis"
        field, siblings = (
            ("reduce_axis", stage.reduce_axes) if axis.reduces else ("axis", stage.axes)
        )
        if len(siblings) == 1 or axis not in siblings:  # A later step may have replaced them.
            return f"{self.value(op.result)} = {source}.{field}[{op.options['index']}]"
        names = [self.name(a, a.name) if a in self.used_axes else "_" for a in siblings]
        return f"{_unpacking(names)} = {source}.{field}"

    def call(self, op: sched.Primitive, tensor: str, operands: list[str]) -> str:
        options = {key: _literal(value) for key, value in op.options.items()}
        arguments = [*operands, *options.values()]
        match op:
            case sched.CacheReadOp():
                return f"s.cache_read({tensor}, {options['scope']}, [{', '.join(operands)}])"
            case sched.CacheWriteOp():
                outputs = f"s[{tensor}].op.outputs" if len(op.results) > 1 else tensor
                return f"s.cache_write({outputs}, {options['scope']})"
            case sched.RfactorOp():
                return f"s.rfactor({tensor}, {operands[0]}, factor_axis={options['factor_axis']})"
            case sched.SplitOp():
                if op.times is not None:
                    key = "nparts" if op.factor is None else "factor"
                    size = self.program.reader.read(op.times) * op.options[key]
                    options[key] = self.index(size)
                arguments = [operands[0], *(f"{key}={value}" for key, value in options.items())]
            case sched.TileOp():
                arguments = [*operands[:2], *map(self.index, self.script.tile_factors(op))]
            case sched.ComputeAtOp():
                arguments[0] = f"s[{operands[0]}]"
            case sched.PrefetchOp():
                arguments[:2] = reversed(operands)
            case sched.BindOp():
                arguments[1] = f"te.thread_axis({options['thread']})"
            case sched.TransformLayoutOp():
                arguments = [self.index_map(op)]
            case sched.SetStorePredicateOp():
                arguments = [self.predicate(op)]
            case _:
                pass
        return f"s[{tensor}].{op.name.removeprefix('sched.')}({', '.join(arguments)})"

    def index_map(self, op: sched.TransformLayoutOp) -> str:
        block, reader = op.index_map.block, self.program.reader
        results = [reader.read(value) for value in terminator(block).values]
        indices = [var for argument in block.args for var in reader.read(argument).variables]
        # The lambda's own names may hide any others, except those of the sizes in it.
        sizes = {var for result in results for var in result.variables}.difference(indices)
        taken = [self.index(var.expr) for var in sorted(sizes, key=lambda var: var.key)]
        for var in indices:
            self.names[var] = next(each for each in _identifiers(var.name) if each not in taken)
            taken.append(self.names[var])
        parameters = ", ".join(self.names[var] for var in indices)
        return f"lambda {parameters}: [{', '.join(map(self.index, results))}]"

    def predicate(self, op: sched.SetStorePredicateOp) -> str:
        block, names = op.predicate.block, [self.value(axis) for axis in op.axes]
        for argument, axis, name in zip(block.args, op.axes, names, strict=True):
            # The region counts a reduction axis from zero, and the user from its start.
            offset = f"({name} - {name}.dom.min)" if self.script.axes[axis].reduces else name
            self.names[self.program.reader.variable(argument)] = offset
        condition = self.condition(terminator(block).values[0], iter(range(_MOST_CLAUSES)))
        return condition or f"{self.name(op, 'predicate', is_parameter=True)}({', '.join(names)})"

    def condition(self, value: Value, budget: Iterator[int]) -> str | None:
        op = value.owner
        if next(budget, None) is None:
            return None
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return f'te.const({bool(op.value.value.data)}, "bool")'
        if isinstance(op, Operation) and type(op) in _CONNECTIVES:
            sides = [self.condition(operand, budget) for operand in op.operands]
            return (
                None
                if None in sides
                else f" {_CONNECTIVES[type(op)]} ".join(f"({s})" for s in sides)
            )
        if isinstance(op, arith.CmpiOp) and is_index(op.lhs):
            lhs, rhs = map(self.program.reader.read, op.operands)
            known = self.program.reader.sizes | self.names.keys()
            if (lhs.variables | rhs.variables) <= known:
                if len(gaps := inequalities(op, lhs, rhs, True)) == 1:
                    return f"{self.index(gaps[0])} >= 0"
                if gaps or inequalities(op, lhs, rhs, False):
                    return f"{self.index(lhs)} {'==' if gaps else '!='} {self.index(rhs)}"
        return None
