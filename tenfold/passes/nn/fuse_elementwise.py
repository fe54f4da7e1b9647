"""nn-fuse-elementwise: a chain of element-wise float steps becomes one region."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Block, Operation, Region

from tenfold.analysis.chains import Chain, Step
from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import Array
from tenfold.dialects import nn, te
from tenfold.dialects.conventions import dtype_of
from tenfold.dialects.operator import Shaped
from tenfold.language.te import Expr
from tenfold.language.te.dtypes import parse
from tenfold.language.te.instructions import Instructions, value_type
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


class FuseChain(GraphPattern):
    """Fuses the steps that end in the op. One that has several readers is repeated in each, so
    that its floats are never stored."""

    ROOT = nn.ElementwiseOp

    def rewrite(self, op: nn.ElementwiseOp, edit: Editor) -> None:
        constants = self.graph.constants
        steps = Chain.ending_in(op, constants, through_moves=False).steps
        if not steps or op.output in constants or not (steps[1:] or _can_be_simpler(steps[0])):
            return
        source, name = steps[0].data, op.label.data
        if not steps[0].op.regions:
            steps[0] = Step(cast(nn.ElementwiseOp, _as_region(steps[0], edit).owner), 0, constants)
        region = _FusedRegion(source)
        value = region.block.args[0]
        for step in steps:
            value = region.append(step, value)
        region.block.add_op(te.YieldOp(value))
        inputs = [source, *(edit.constant(each, f"{name}.table") for each in region.tables)]
        fused = op.make(name, inputs, (), op.result, {}, [Region(region.block)])
        edit.replace(edit.insert(fused, name))


def _can_be_simpler(step: Step) -> bool:
    """Whether a parameter can be written into the region, or stored in fewer bytes."""
    arguments = step.without_data(step.op.regions[0].block.args)
    stored = (Shaped.of(each).shape for each in step.without_data(step.op.inputs))
    return any(
        not array.ndim or array.shape != shape or _only_narrowed(argument)
        for argument, shape, array in zip(arguments, stored, step.parameters, strict=True)
    )


def _only_narrowed(argument: Value) -> arith.TruncFOp | None:
    user = argument.get_user_of_unique_use()
    return user if isinstance(user, arith.TruncFOp) else None


def _as_region(dequantize: Step, edit: Editor) -> Value:
    scale, zero_point = dequantize.parameters
    wide = "int32" if Shaped.of(dequantize.data).dtype == "int32" else "float32"
    terms = [zero_point.astype(wide)] * bool(zero_point.any())
    factors = [scale.astype(np.float32)] * bool((scale != 1).any())

    def real(q: Expr, *numbers: Expr) -> Expr:
        value = (q.astype(wide) - numbers[0] if terms else q).astype("float32")
        return value * numbers[-1] if factors else value

    return edit.elementwise(real, [dequantize.data, *terms, *factors], "real")


class _FusedRegion:
    """The region being written. Its arguments are the data, then an element of each table."""

    def __init__(self, data: Value) -> None:
        self.block = Block(arg_types=[value_type(Shaped.of(data).dtype)])
        self.tables: list[Array] = []
        self._ops = Instructions(self.block)

    def append(self, step: Step, data: Value) -> Value:
        """Copies the step's ops, and gives its result."""
        block = step.op.regions[0].block
        copies: dict[Value, Value] = {block.args[step.position]: data}
        for argument, array in zip(step.without_data(block.args), step.parameters, strict=True):
            if narrowing := _only_narrowed(argument):
                with np.errstate(over="ignore"):
                    argument, array = (
                        narrowing.result,
                        array.astype(dtype_of(narrowing.result.type)),
                    )
            copies[argument] = self._element(array, dtype_of(argument.type))
        for op in step.scalar_ops:
            if isinstance(op, arith.ConstantOp) and str(op.result.type) != "index":
                number: Any = op.value
                copies[op.result] = self._number(number.value.data, dtype_of(op.result.type))
            elif op.results[0] not in copies:
                self.block.add_op(op.clone(copies))
        return copies[cast(Operation, block.last_op).operands[0]]

    def _element(self, array: Array, dtype: str) -> Value:
        if not array.ndim:
            return self._number(array.astype(dtype).item(), dtype)
        self.tables.append(array)
        return self.block.insert_arg(value_type(dtype), len(self.block.args))

    def _number(self, number: Any, dtype: str) -> Value:
        return self._ops.literal(number, parse(dtype))


@dataclass(frozen=True)
class FuseElementwisePass(GraphPass):
    """Merges each chain of `nn.elementwise` ops with one varying input, and a `qnn.dequantize` at
    its start, into one op. A constant that is one number is written into the region."""

    name = "nn-fuse-elementwise"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(FuseChain(graph), backward=True, revisit=True)
