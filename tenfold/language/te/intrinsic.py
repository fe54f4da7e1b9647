"""Tensor intrinsics: a small compute, and statements that the user vouches for as its equal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Block

from tenfold.dialects import te
from tenfold.dialects.conventions import named, set_source_location
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.arithmetic import Value
from tenfold.language.location import caller_location
from tenfold.language.te.axes import REDUCTION, IterVar, Range
from tenfold.language.te.buffer import Buffer, decl_buffer
from tenfold.language.te.compute_op import ComputeOp
from tenfold.language.te.exact import constant_value
from tenfold.language.te.expr import (
    Expr,
    IntImm,
    Var,
    as_list,
    cast,
    checked_name,
    const,
    variables_of,
)
from tenfold.language.te.extern_op import checked_buffer
from tenfold.language.te.graph import Graph
from tenfold.language.te.leaves import PlaceholderOp
from tenfold.language.te.statement_emitter import StatementEmitter
from tenfold.language.te.statements import Stmt, as_statement
from tenfold.language.te.tensor import Array, Tensor, TensorSlice


@dataclass(frozen=True, eq=False)
class IntrinsicCall:
    """What calling a `TensorIntrin` gives. It can only be the body of a compute."""

    intrin: TensorIntrin
    tensors: Sequence[Tensor]
    regions: Sequence[Sequence[Range]]
    reduce_axis: Sequence[IterVar]
    scalar_inputs: Sequence[Expr]


def _region_of(part: TensorSlice) -> list[Range]:
    """The range of each dimension in `A[i, 0:4]`. A plain index has extent 1."""
    tensor = part.tensor
    if len(part.indices) != tensor.ndim:
        raise TenfoldValueError(f"{part} needs an index or a slice for each of {tensor.shape}")
    region: list[Range] = []
    for index, size in zip(part.indices, tensor.shape, strict=True):
        if not isinstance(index, slice):
            region.append(Range(index, 1))
            continue
        if index.step is not None:
            raise TenfoldValueError(f"the slice of '{tensor.name}' cannot have a step")
        start, stop = index.start, index.stop
        span = Range.between(0 if start is None else start, size if stop is None else stop)
        extent = constant_value(span.extent)
        region.append(span if extent is None else Range(span.min, const(extent)))
    return region


class TensorIntrin:
    """The pattern `op`, and the statements over `buffers` that replace loops which compute it."""

    def __init__(
        self,
        name: str,
        op: ComputeOp,
        buffers: Sequence[Buffer],
        body: Stmt,
        reduce_init: Stmt | None = None,
        reduce_update: Stmt | None = None,
        scalar_params: Sequence[Var] = (),
    ) -> None:
        self.name, self.op, self.location = checked_name(name), op, caller_location()
        self.inputs, self.buffers = op.input_tensors, Array(buffers)
        self.body, self.reduce_init, self.reduce_update = body, reduce_init, reduce_update
        self.scalar_params = Array(scalar_params)
        sizes = (size for buffer in buffers for size in buffer.shape)
        free = (var for var in variables_of(*sizes, *op.body) if not var.is_axis)
        self.scalars: Sequence[Var] = list(dict.fromkeys((*scalar_params, *free)))
        """`scalar_params`, and then the pattern's other variables, such as its sizes."""

    def __call__(self, *args: Any, reduce_axis: Any = None) -> IntrinsicCall:
        """Returns a call of the intrinsic, to be the whole body of a compute.

        Args:
            args: A slice such as `A[i, 0:4]` for each input, and a value for each scalar parameter.
            reduce_axis: The axes over which calls accumulate, through the intrinsic's `update`.
        """
        slices = [arg for arg in args if isinstance(arg, TensorSlice)]
        scalars = [arg for arg in args if not isinstance(arg, TensorSlice)]
        if (len(slices), len(scalars)) != (len(self.inputs), len(self.scalar_params)):
            raise TenfoldTypeError(
                f"intrinsic '{self.name}' takes {len(self.inputs)} slice(s) such as A[i, 0:4] and "
                f"{len(self.scalar_params)} scalar(s), not {len(slices)} and {len(scalars)}"
            )
        axes = [] if reduce_axis is None else as_list(reduce_axis)
        if not all(isinstance(axis, IterVar) and axis.iter_type == REDUCTION for axis in axes):
            raise TenfoldTypeError(
                f"reduce_axis must come from te.reduce_axis, not {reduce_axis!r}"
            )
        if axes and self.reduce_update is None:
            raise TenfoldValueError(
                f"intrinsic '{self.name}' has no update, which a reduction around it needs; "
                "return (body, reset, update) from its fcompute"
            )
        return IntrinsicCall(
            self,
            [part.tensor for part in slices],
            [_region_of(part) for part in slices],
            axes,
            [
                cast(var.dtype, value)
                for var, value in zip(self.scalar_params, scalars, strict=True)
            ],
        )

    def declared_in(self, graph: Graph) -> Value:
        """Internal: the result of its `te.intrinsic` op, which is added at the first use."""
        return named(graph.emitter.ops.once(self, self.emit), self.name)

    def emit(self) -> te.IntrinsicOp:
        pattern = Graph()
        for source in (*self.inputs, *self.scalars):
            pattern.argument(source)
        pattern.block.add_op(te.YieldOp(*map(pattern.value, self.op.outputs)))
        strides = list(map(_required_strides, self.buffers))
        factors = list(map(_offset_factor, self.buffers))
        op = te.IntrinsicOp(self.name, strides, factors, pattern.block)
        parts = {"body": self.body, "reset": self.reduce_init, "update": self.reduce_update}
        for (part, statement), region in zip(parts.items(), op.regions[1:], strict=True):
            if statement is not None:
                region.add_block(block := Block(arg_types=op.argument_types))
                self._write(part, statement, block)
        set_source_location(op, self.location)
        return op

    def _write(self, part: str, statement: Stmt, block: Block) -> None:
        """Emits the statement of the `body`, the `reset` or the `update` into its block."""
        emitter = StatementEmitter(None, block)
        scalars = block.args[len(block.args) - len(self.scalars) :]
        for var, argument in zip(self.scalars, scalars, strict=True):
            emitter.bind(var, named(argument, var.name))
        rest = iter(block.args)
        for buffer in self.buffers:
            emitter.bind_tile(buffer, next(rest), next(rest), [next(rest) for _ in buffer.shape])
        emitter.body(statement)

    def __repr__(self) -> str:
        return f"TensorIntrin(name={self.name})"


def _required_strides(buffer: Buffer) -> list[int]:
    for stride in buffer.strides:
        if isinstance(stride, IntImm) and stride.value < 0:
            raise TenfoldValueError(f"buffer '{buffer.name}' cannot have the stride {stride}")
    return [each.value if isinstance(each, IntImm) else te.ANY_STRIDE for each in buffer.strides]


def _offset_factor(buffer: Buffer) -> int:
    if isinstance(buffer.elem_offset, Var):
        return buffer.offset_factor or 1
    if isinstance(buffer.elem_offset, IntImm) and buffer.elem_offset.value == 0:
        return 0
    raise TenfoldValueError(f"the elem_offset of buffer '{buffer.name}' must be a variable or 0")


def decl_tensor_intrin(
    op: ComputeOp,
    fcompute: Callable[..., Any],
    name: str = "tensor_intrin",
    binds: Mapping[Tensor, Buffer] | None = None,
    scalar_params: Sequence[Var] | None = None,
    default_buffer_params: Mapping[str, Any] | None = None,
) -> TensorIntrin:
    """Declares statements that compute a small pattern. They are trusted to do so.

    Args:
        op: The pattern: the `.op` of a compute that reads only placeholders.
        fcompute: Takes the lists of input and output buffers, and `scalar_params` if there are
            any. It returns a statement, or `(body, reset, update)` to serve inside a reduction.
        name: The intrinsic's name in the IR and in messages.
        binds: A buffer from `decl_buffer` for any of the pattern's tensors.
        scalar_params: Variables of the pattern that each use gives a value.
        default_buffer_params: The arguments of `decl_buffer` for the other tensors.

    Returns:
        The intrinsic, for `Stage.tensorize` or to call in a compute.
    """
    if not isinstance(op, ComputeOp):
        raise TenfoldTypeError(f"the pattern of '{name}' must be the .op of a compute, not {op!r}")
    tensors, bound = (*op.input_tensors, *op.outputs), dict(binds or {})
    for tensor in op.input_tensors:
        if not isinstance(tensor.op, PlaceholderOp):
            raise TenfoldValueError(
                f"the pattern of '{name}' may read only placeholders, and '{tensor.name}' is none"
            )
    scalars = list(scalar_params or ())
    if not all(isinstance(var, Var) for var in scalars) or len(set(scalars)) != len(scalars):
        raise TenfoldTypeError(f"scalar_params of '{name}' must be distinct variables from te.var")
    buffers = [
        checked_buffer(bound[t], t.shape, t.dtype, f"'{t.name}'")
        if t in bound
        else decl_buffer(t.shape, t.dtype, t.name, **(default_buffer_params or {}))
        for t in tensors
    ]
    count = len(op.input_tensors)
    given = fcompute(buffers[:count], buffers[count:], *([scalars] if scalars else []))
    parts = as_list(given)
    if not 1 <= len(parts) <= 3:
        raise TenfoldValueError(f"'{name}' must return a statement, or (body, reset, update)")
    body = as_statement(parts[0], f"the body of intrinsic '{name}'")
    reset, update = (
        None if part is None else as_statement(part, f"the {role} of intrinsic '{name}'")
        for role, part in zip(("reset", "update"), (*parts[1:], None, None), strict=False)
    )
    return TensorIntrin(name, op, buffers, body, reset, update, scalars)
