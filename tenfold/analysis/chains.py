"""Chains: the element-wise ops and moves that lead from stored integers to a float tensor.

Most float tensors of a quantised model never need to exist. A pass follows one back to its
integers, studies the function between the two, and writes an op on the integers instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation

from tenfold.analysis.constants import (
    Constants,
    Value,
    as_result,
    can_evaluate,
    compact,
    evaluate,
    scale_and_zero_point,
)
from tenfold.analysis.interpreter import (
    Array,
    Floats,
    Interpreter,
    Known,
    short_name,
    sigmoid_argument,
)
from tenfold.dialects import nn, qnn, sched
from tenfold.dialects.model_attributes import LAYER
from tenfold.dialects.nn.base import BYTES, is_float
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.dialects.sizes import extents_of, is_bounded
from tenfold.lazy import cached_property

_Op = TypeVar("_Op", bound=Operation)

HUGE = 1e150
"""Stands for infinity in binary64. Unlike that, it gives 0 when multiplied by 0."""

_MOVES = (nn.ReshapeOp, nn.TransposeOp, nn.SliceOp, nn.BroadcastOp)
_MOST_OPS = 256
"""In a chain, scalar ops included. It keeps the time for a graph in proportion to its size."""
_ORDERINGS = ("olt", "ole", "ogt", "oge")
_MONOTONIC = (
    *("addf", "subf", "mulf", "negf", "exp", "tanh", "floor", "ceil", "roundeven"),
    *("sitofp", "uitofp", "fptosi", "fptoui", "extf", "truncf", *_ORDERINGS),
)
"""The scalar ops that are monotonic in each operand while the others are constant."""


def is_returned(op: Operation) -> bool:
    return any(isinstance(use.operation, func.ReturnOp) for use in op.results[0].uses)


def is_inner_layer(op: Operation) -> bool:
    """Whether the op ends a layer that would vanish if its readers went around it."""
    return LAYER in op.attributes and not is_returned(op)


def is_rewritable(op: Operation, symbolic: bool = False) -> bool:
    """Whether no `sched` op names it and, unless `symbolic`, all its sizes are bounded."""
    if any(isinstance(use.operation, sched.Primitive) for use in op.results[0].uses):
        return False
    tensors = () if symbolic else (*op.operands, *op.results)
    return all(isinstance(v.type, TensorType) and is_bounded(extents_of(v.type)) for v in tensors)


def producer(
    value: Value,
    kind: type[_Op] | tuple[type[_Op], ...],
    symbolic: bool = False,
    layers: bool = False,
) -> _Op | None:
    """The op that gives `value`, if it is of that kind and rewritable. Unless `layers` is set, it
    must not be an inner layer."""
    op = value.owner
    if isinstance(op, kind) and is_rewritable(op, symbolic) and (layers or not is_inner_layer(op)):
        return op
    return None


@dataclass(frozen=True)
class Step:
    """An `nn.elementwise` or a `qnn.dequantize` as a function of one input, the data.

    The data has the shape of the result, and all other inputs are constants.
    """

    op: OperatorOp
    position: int
    constants: Constants

    @staticmethod
    def of(op: Any, constants: Constants) -> Step | None:
        if not isinstance(op, nn.ElementwiseOp | qnn.DequantizeOp):
            return None
        first, *others = [n for n, each in enumerate(op.inputs) if each not in constants] or [0]
        fits = not others and Shaped.of(op.inputs[first]).shape == op.result.shape
        return Step(op, first, constants) if fits and can_evaluate(op, Floats.BINARY64) else None

    @property
    def data(self) -> Value:
        return self.op.inputs[self.position]

    @cached_property
    def parameters(self) -> list[Array]:
        """Its other inputs, or its scale and zero point, compacted."""
        if isinstance(self.op, qnn.DequantizeOp):
            return scale_and_zero_point(self.op)
        return [compact(self.constants[each]) for each in self.without_data(self.op.inputs)]

    def without_data(self, inputs: Sequence[Any]) -> list[Any]:
        return [each for position, each in enumerate(inputs) if position != self.position]

    def with_data(self, data: Any, others: Sequence[Any]) -> list[Any]:
        return [*others[: self.position], data, *others[self.position :]]

    @cached_property
    def scalar_ops(self) -> list[Operation]:
        return [op for region in self.op.regions for op in region.ops if op.results]

    def __call__(self, data: Any, floats: Floats) -> Array:
        inputs = self.with_data(np.asarray(data), self.parameters)
        if floats is Floats.BINARY64 and self.op.regions:
            return as_result(self.op, self._in_binary64(*inputs))
        return evaluate(self.op, inputs, floats)

    @cached_property
    def _in_binary64(self) -> Interpreter:
        return Interpreter(self.op.regions[0].block, Floats.BINARY64)

    @property
    def is_clip(self) -> bool:
        """Whether it only takes minima and maxima with numbers."""
        ops = [op for op in self.scalar_ops if not isinstance(op, arith.ConstantOp)]
        pairs = zip(ops[::2], ops[1::2], strict=False)
        chooses = (
            short_name(test) in _ORDERINGS and [*op.operands] == [*test.results, *test.operands]
            for test, op in pairs
        )
        return bool(ops) and len(ops) % 2 == 0 and not self.parameters and all(chooses)

    @property
    def is_monotonic(self) -> bool:
        """Whether it provably never changes direction. Each element may have its own."""
        if isinstance(self.op, qnn.DequantizeOp):
            return True
        arguments, region = self.without_data(self.op.regions[0].block.args), self._in_binary64
        fixed = region.values(dict(zip(arguments, self.parameters, strict=True)))
        return all(_keeps_direction(op, region, fixed) for op in self.scalar_ops)


def _keeps_direction(op: Operation, region: Interpreter, fixed: Known) -> bool:
    """Whether the op is monotonic, provided that those before it are."""
    varying = [each for each in op.operands if each not in fixed]
    if not varying or sigmoid_argument(op) is not None:
        return True
    if isinstance(op, arith.SelectOp):
        return varying == [op.cond] or _sides_meet(op, region, fixed)
    if isinstance(op, arith.DivfOp):
        return varying == [op.lhs]
    return len(varying) == 1 and short_name(op) in _MONOTONIC


def _sides_meet(select: arith.SelectOp, region: Interpreter, fixed: Known) -> bool:
    """For a choice by `x < c` or the like between two monotonic functions of x: whether the one
    below c and the one above it go the same way, also across c."""
    if not isinstance(test := select.cond.owner, arith.CmpfOp):
        return False
    x, limit = (test.lhs, test.rhs) if test.rhs in fixed else (test.rhs, test.lhs)
    if limit not in fixed:
        return False
    holds_below = (short_name(test) in ("olt", "ole")) == (x is test.lhs)
    below, above = (select.lhs, select.rhs) if holds_below else (select.rhs, select.lhs)
    joint = fixed[limit].clip(-HUGE, HUGE)
    path = [
        region.values({**fixed, x: np.asarray(at)}).get(side)
        for side, at in ((below, -HUGE), (below, joint), (above, joint), (above, HUGE))
    ]
    if len(points := [each for each in path if each is not None]) < len(path):
        return False
    directions = (np.less_equal, np.greater_equal)
    return any(all(order(*pair).all() for pair in pairwise(points)) for order in directions)


@dataclass(frozen=True)
class Chain:
    """A tensor as `source` after `links`, each of which is a step or an op that moves elements."""

    source: Value
    links: Sequence[Step | OperatorOp]

    @staticmethod
    def to(value: Value, constants: Constants) -> Chain:
        """The longest chain that ends in `value`. Going back, it stops at the first integers."""
        return Chain._back(value, producer(value, OperatorOp), constants, through_moves=True)

    @staticmethod
    def ending_in(op: OperatorOp, constants: Constants, through_moves: bool) -> Chain:
        """The longest chain whose last link is `op`, even if that op ends a layer."""
        return Chain._back(op.output, op, constants, through_moves)

    @staticmethod
    def _back(
        value: Value, op: OperatorOp | None, constants: Constants, through_moves: bool
    ) -> Chain:
        links: list[Step | OperatorOp] = []
        size = 0
        while op is not None:
            link = op if through_moves and isinstance(op, _MOVES) else Step.of(op, constants)
            size += 1 + (len(link.scalar_ops) if isinstance(link, Step) else 0)
            if link is None or (links and size > _MOST_OPS):
                break
            links.append(link)
            value = link.data if isinstance(link, Step) else op.inputs[0]
            if isinstance(link, Step) and not is_float(Shaped.of(value).dtype):
                break
            op = producer(value, OperatorOp)
        return Chain(value, links[::-1])

    @property
    def dtype(self) -> str:
        """The dtype of the source."""
        return Shaped.of(self.source).dtype

    @property
    def steps(self) -> list[Step]:
        return [link for link in self.links if isinstance(link, Step)]

    @property
    def moves(self) -> list[OperatorOp]:
        return [link for link in self.links if not isinstance(link, Step)]

    @property
    def parameters(self) -> list[Array]:
        return [array for step in self.steps for array in step.parameters]

    @property
    def is_uniform(self) -> bool:
        """Whether all elements go through the same function, so that the moves may come first."""
        return all(array.size == 1 for array in self.parameters)

    @property
    def is_monotonic(self) -> bool:
        """Whether each result is a monotonic function of one element of the moved source."""
        return (self.is_uniform or not self.moves) and all(s.is_monotonic for s in self.steps)

    @property
    def dequantize(self) -> OperatorOp | None:
        """The only step, if that dequantises bytes by one scale and one zero point."""
        match self.steps:
            case [Step(qnn.DequantizeOp() as op)] if self.dtype in BYTES and self.is_uniform:
                return op
            case _:
                return None

    def at(self, data: Any, floats: Floats = Floats.BINARY64) -> Array:
        """What the steps make of these elements of the source."""
        for step in self.steps:
            data = step(data, floats)
        return np.asarray(data)
