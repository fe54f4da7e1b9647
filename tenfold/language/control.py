"""Builds `nn.loop` and `nn.if` from Python functions on tensors.

Such a function may use any tensor from outside. A constant is copied into the region, so that the
passes see weights where they are used, and any other tensor becomes an argument.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Region

from tenfold.analysis.recursion import postorder
from tenfold.dialects import nn, te
from tenfold.dialects.nn.control import MOST_STEPS
from tenfold.dialects.operator import Shaped
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import Value
from tenfold.language.operation import OperatorCall, call, extents, shaped
from tenfold.language.te import ConstantOp, Operation, PlaceholderOp, Tensor, constant, placeholder
from tenfold.language.te.graph import Graph, GraphOperation, tensor_type
from tenfold.language.te.tensor import as_shape, next_serial
from tenfold.symbolic.sizes import Extent

Tensors = Sequence[Tensor]
Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]
"""From the carried tensors and a row of each sequence, to the next ones and any rows of output."""


class Failure(NamedTuple):
    """What a side of a branch gives in place of tensors, if taking it is an error."""

    message: str


def loop(
    step: Step,
    carried: Tensors,
    sequences: Tensors,
    name: str,
    *,
    steps: Extent | None = None,
    reverse: bool = False,
    conditional: bool = False,
) -> tuple[list[Tensor], list[Tensor]]:
    """Returns the last carried tensors, and the stacked rows of output, as `nn.loop` describes.

    `step` is called once. `steps` is for a loop without sequences. Whatever does not change from
    step to step is computed before the loop, unless that is conditional. One step needs no loop.
    """
    count = _trip_count(sequences, steps, name)
    is_single, start = count == 1 and not conditional, next_serial()
    if is_single:
        before, rows = carried, [_reshaped(each, extents(each)[1:]) for each in sequences]
    else:
        before = [placeholder(each.shape, each.dtype, each.name) for each in carried]
        rows = [placeholder(each.shape[1:], each.dtype, f"{each.name}.row") for each in sequences]
    after, outputs = step(before, rows)
    _check_alike(
        carried, after, f"the tensors that loop '{name}' carries, before and after a step,"
    )
    if conditional and (outputs or not carried or shaped(carried[0]) != Shaped((), "bool")):
        raise TenfoldValueError(f"loop '{name}' must first carry one bool, and stack nothing")
    if is_single:
        return list(after), [_reshaped(each, (1, *extents(each))) for each in outputs]
    if count == 0:
        stacks = (np.empty((0, *extents(each)), each.dtype) for each in outputs)
        return list(carried), [constant(each, name) for each in stacks]
    own = {each.op for each in (*before, *rows)}
    results = [*after, *outputs]
    captured = _captured(results, own, start if conditional else None)
    types = [(each.shape, each.dtype) for each in carried]
    types += [(as_shape((count, *extents(each)), name), each.dtype) for each in outputs]
    if not sequences and not isinstance(count, int):  # Only a type can state an open size.
        sequences = [call(nn.BroadcastOp, [constant(np.False_)], f"{name}.steps", shape=(count,))]
        rows = [placeholder((), "bool", "unused")]
    body = _Body([*before, *rows, *captured], results)
    options = (None if sequences else count, reverse, conditional)
    made = _Loop(name, [carried, sequences, captured], types, body, options).outputs
    return list(made[: len(carried)]), list(made[len(carried) :])


def branch(
    condition: Tensor,
    then: Callable[[], Tensors | Failure],
    otherwise: Callable[[], Tensors | Failure],
    name: str,
) -> list[Tensor]:
    """Returns the tensors of `then()` if the condition, one bool, holds, and else `otherwise()`.

    Each function is called once, and the ops that it makes run only if its side is taken.
    """
    if condition.dtype != "bool" or any(size != 1 for size in extents(condition)):
        raise TenfoldValueError(f"the condition of '{name}' must be one bool")
    flag, start = _reshaped(condition, ()), next_serial()
    sides = [then(), otherwise()]
    valid = [side for side in sides if not isinstance(side, Failure)]
    if not valid:
        raise TenfoldValueError("; and ".join(s.message for s in sides if isinstance(s, Failure)))
    _check_alike(valid[0], valid[-1], f"the results of the two sides of '{name}'")
    captured = _captured([tensor for side in valid for tensor in side], (), start)
    types = [(each.shape, each.dtype) for each in valid[0]]
    return list(_If(name, flag, captured, types, [_Body(captured, s) for s in sides]).outputs)


def _trip_count(sequences: Tensors, steps: Extent | None, name: str) -> Any:
    counts = [*(extents(each)[:1] for each in sequences), *([] if steps is None else [(steps,)])]
    if not counts or not counts[0] or any(each != counts[0] for each in counts):
        raise TenfoldValueError(
            f"loop '{name}' needs a number of steps, and as many rows in each of its sequences, "
            f"whose shapes are {[list(extents(each)) for each in sequences]}"
        )
    if not 0 <= (count := counts[0][0]) <= MOST_STEPS:
        raise TenfoldValueError(f"loop '{name}' has {count:,} steps; the limit is {MOST_STEPS:,}")
    return count


def _check_alike(first: Tensors, second: Tensors, what: str) -> None:
    if list(map(shaped, first)) != list(map(shaped, second)):
        texts = (
            ", ".join(f"{each.dtype}{list(extents(each))}" for each in tensors)
            for tensors in (first, second)
        )
        raise TenfoldValueError(
            f"{what} are ({') and ('.join(texts)}). A shape cannot depend on data; "
            "give them the same shapes and types"
        )


def _reshaped(tensor: Tensor, shape: tuple[Any, ...]) -> Tensor:
    is_same = extents(tensor) == shape
    return tensor if is_same else call(nn.ReshapeOp, [tensor], tensor.name, shape=shape)


def _captured(
    results: Tensors, arguments: Collection[Operation], since: int | None
) -> list[Tensor]:
    """The tensors from outside that a region with these results uses.

    The region holds the constants, what depends on its `arguments`, and the operations that were
    made `since` that serial number.
    """
    constants: set[Operation] = set()
    inside = set(arguments)
    for op in postorder([each.op for each in results], _sources):
        sources = _sources(op)
        is_new = since is not None and op.serial > since and not isinstance(op, PlaceholderOp)
        if isinstance(op, ConstantOp | OperatorCall) and constants.issuperset(sources):
            constants.add(op)
        elif is_new or not inside.isdisjoint(sources):
            inside.add(op)
    inside |= constants
    region = postorder(
        [each.op for each in results if each.op in inside],
        lambda op: filter(inside.__contains__, _sources(op)),
    )
    used = (*(tensor for op in region for tensor in op.input_tensors), *results)
    return list(dict.fromkeys(tensor for tensor in used if tensor.op not in inside))


def _sources(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in op.input_tensors]


class _Body(NamedTuple):
    arguments: Tensors
    results: Tensors | Failure

    def region(self, outer: Graph) -> Region:
        graph = outer.nested(self.arguments)
        if isinstance(self.results, Failure):
            graph.block.add_op(nn.FailOp(self.results.message))
        else:
            graph.block.add_op(te.YieldOp(*map(graph.value, self.results)))
        return Region(graph.block)


class _Loop(GraphOperation):
    def __init__(
        self,
        name: str,
        operands: Sequence[Tensors],
        types: Sequence[Any],
        body: _Body,
        options: tuple[int | None, bool, bool],
    ) -> None:
        self._operands, self._body, self._options = operands, body, options
        super().__init__(name, "", None, types, (each for group in operands for each in group))

    def emit(self, graph: Graph) -> Sequence[Value]:
        operands = [list(map(graph.value, group)) for group in self._operands]
        types = list(map(tensor_type, self.outputs))
        op = nn.LoopOp(self.name, operands, types, self._body.region(graph), *self._options)
        return graph.append(op, self).results


class _If(GraphOperation):
    def __init__(
        self,
        name: str,
        condition: Tensor,
        captured: Tensors,
        types: Sequence[Any],
        bodies: Sequence[_Body],
    ) -> None:
        self._operands, self._bodies = [condition, *captured], bodies
        super().__init__(name, "", None, types, self._operands)

    def emit(self, graph: Graph) -> Sequence[Value]:
        condition, *inputs = map(graph.value, self._operands)
        types = list(map(tensor_type, self.outputs))
        regions = [body.region(graph) for body in self._bodies]
        return graph.append(nn.IfOp(self.name, condition, inputs, types, regions), self).results
