"""Prints a schedule as a Python function that rebuilds it."""

from __future__ import annotations

import keyword
from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from tenfold.analysis.index import IndexExpr, Var
from tenfold.analysis.index.reader import inequalities
from tenfold.analysis.schedule.definition import is_index
from tenfold.analysis.schedule.script import Script
from tenfold.analysis.schedule.stage import Stage
from tenfold.dialects import sched, te
from tenfold.dialects.conventions import name_hint
from tenfold.dialects.te.base import terminator

_Value = SSAValue[Any]
_CONNECTIVES: dict[type[Operation], str] = {arith.AndIOp: "&", arith.OrIOp: "|", arith.XOrIOp: "^"}


def as_python(script: Script, outputs: Sequence[Stage]) -> str:
    """`def schedule(outputs...)`, which returns the schedule.

    What only the user can name becomes a further parameter: a tensor intrinsic, a variable in a
    split factor or an index map, and a store predicate that is more than comparisons of indices.
    """
    return _Printer(script).function(outputs)


class _Printer:
    def __init__(self, script: Script) -> None:
        self.script, self.program = script, script.program
        self.names: dict[object, str] = {}
        self.taken = {"s", "te", "schedule", "stage", "min", "max"}
        self.parameters: list[str] = []

    def name(self, thing: object, hint: str, is_parameter: bool = False) -> str:
        if thing not in self.names:
            name, count = name_hint(hint), 1
            while name in self.taken or keyword.iskeyword(name):
                count += 1
                name = f"{name_hint(hint)}_{count}"
            self.taken.add(name)
            self.names[thing] = name
            self.parameters += [name] * is_parameter
        return self.names[thing]

    def function(self, outputs: Sequence[Stage]) -> str:
        roots = [self.name(stage.tensors[0], stage.name, is_parameter=True) for stage in outputs]
        made = {
            self.program.tensors[r].stage
            for op in self.script.steps
            if op.NEW_TENSORS
            for r in op.results
        }
        declared = [stage for stage in self.program.stages if stage not in made]
        named = {self.program.tensors.get(v) for op in self.script.steps for v in op.operands}
        lines = [f"s = te.create_schedule([{', '.join(f'{root}.op' for root in roots)}])"]
        for position, stage in enumerate(declared):
            for number, tensor in enumerate(stage.tensors):
                if tensor in named and tensor not in self.names:
                    lines.append(
                        f"{self.name(tensor, tensor.name)} = s.stages[{position}].op.output({number})"
                    )
        lines += map(self.step, self.script.steps)
        body = "".join(f"    {line}\n" for line in (*lines, "return s"))
        return f"def schedule({', '.join(self.parameters)}):\n{body}"

    def value(self, value: _Value) -> str:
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

    def step(self, op: sched.Primitive) -> str:
        call = self.call(op, self.value(op.stage), [self.value(v) for v in op.operands[1:]])
        results = ", ".join(map(self.value, op.results))
        if isinstance(op, sched.TransformLayoutOp):
            results = f"[{results}]" if self.program.tensors[op.stage].stage.is_computed else ""
        return f"{results} = {call}" if results else call

    def call(self, op: sched.Primitive, tensor: str, arguments: list[str]) -> str:
        method, options, stage = op.name.removeprefix("sched."), op.options, f"s[{tensor}]"
        values = [repr(value) for value in options.values()]
        match op:
            case sched.Lookup():
                if isinstance(op.stage.owner, te.ScanOp):
                    return f"{stage}.op.scan_axis"
                return f"{stage}.op.{method}[{options['index']}]"
            case sched.CacheReadOp():
                return f"s.cache_read({tensor}, {values[0]}, [{', '.join(arguments)}])"
            case sched.CacheWriteOp():
                outputs = f"{stage}.op.outputs" if len(op.results) > 1 else tensor
                return f"s.cache_write({outputs}, {values[0]})"
            case sched.RfactorOp():
                return f"s.rfactor({tensor}, {arguments[0]}, factor_axis={values[0]})"
            case sched.SplitOp():
                if op.times is not None:
                    values[0] = (
                        arguments[1] if values[0] == "1" else f"({arguments[1]}) * {values[0]}"
                    )
                arguments, values = (
                    arguments[:1],
                    [f"{k}={v}" for k, v in zip(options, values, strict=True)],
                )
            case sched.ComputeAtOp():
                arguments[0] = f"s[{arguments[0]}]"
            case sched.PrefetchOp():
                arguments.reverse()
            case sched.BindOp():
                values = [f"te.thread_axis({values[0]})"]
            case sched.TransformLayoutOp():
                block = op.index_map.block
                indices = [self.program.reader.read(argument).atom for argument in block.args]
                names = [self.name(var, var.name) for var in indices if isinstance(var, Var)]
                arguments = [
                    f"lambda {', '.join(names)}: [{', '.join(map(self.value, terminator(block).values))}]"
                ]
            case sched.SetStorePredicateOp():
                for argument, name in zip(op.predicate.block.args, arguments, strict=True):
                    self.names[self.program.reader.variable(argument)] = name
                condition = self.condition(terminator(op.predicate.block).values[0])
                if condition is None:
                    condition = (
                        f"{self.name(op, 'predicate', is_parameter=True)}({', '.join(arguments)})"
                    )
                arguments = [condition]
            case _:
                pass
        return f"{stage}.{method}({', '.join(arguments + values)})"

    def condition(self, value: _Value) -> str | None:
        op = value.owner
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return f"te.const({bool(op.value.value.data)}, 'bool')"
        if isinstance(op, Operation) and type(op) in _CONNECTIVES:
            sides = [self.condition(operand) for operand in op.operands]
            return (
                None
                if None in sides
                else f" {_CONNECTIVES[type(op)]} ".join(f"({s})" for s in sides)
            )
        if isinstance(op, arith.CmpiOp) and is_index(op.lhs):
            lhs, rhs = map(self.program.reader.read, op.operands)
            known = self.program.reader.sizes | self.names.keys()
            if (lhs.variables | rhs.variables) <= known:
                count = len(gaps := inequalities(op, lhs, rhs, True))
                if count == 1:
                    return f"{self.index(gaps[0])} >= 0"
                if count == 2 or inequalities(op, lhs, rhs, False):
                    return f"{self.index(lhs)} {'==' if count else '!='} {self.index(rhs)}"
        return None
