"""`te.extern`: tensors that opaque statements write."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block

from tenfold.dialects import te
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.arithmetic import Value
from tenfold.language.te.buffer import Buffer
from tenfold.language.te.exact import equal_sizes
from tenfold.language.te.expr import Expr, as_list
from tenfold.language.te.graph import Graph, GraphOperation, static_shape, tensor_type
from tenfold.language.te.instructions import value_type
from tenfold.language.te.statement_emitter import StatementEmitter
from tenfold.language.te.statements import Stmt, as_statement
from tenfold.language.te.tags import current_tag
from tenfold.language.te.tensor import Array, Tensor, as_shape, as_tensors


class ExternOp(GraphOperation):
    """A stage whose `body` writes `output_placeholders` from `input_placeholders`."""

    contract = True
    """Whether its float multiplications and additions may be fused."""

    def __init__(
        self,
        name: str,
        tag: str,
        attrs: Mapping[str, Any] | None,
        inputs: Sequence[Tensor],
        input_placeholders: Sequence[Buffer],
        output_placeholders: Sequence[Buffer],
        body: Stmt,
    ) -> None:
        super().__init__(
            name, tag, attrs, [(b.shape, b.dtype) for b in output_placeholders], inputs
        )
        self.inputs, self.body = Array(inputs), body
        self.input_placeholders = Array(input_placeholders)
        self.output_placeholders = Array(output_placeholders)

    def emit(self, graph: Graph) -> Sequence[Value]:
        outputs = self.outputs
        sizes = [size for output in outputs for size in graph.sizes(output.shape)]
        tensors = (*self.inputs, *outputs)
        types = [MemRefType(value_type(each.dtype), static_shape(each.shape)) for each in tensors]
        block = Block(arg_types=types)
        emitter = StatementEmitter(graph, block, self.contract)
        buffers = (*self.input_placeholders, *self.output_placeholders)
        for buffer, argument in zip(buffers, block.args, strict=True):
            emitter.bind_whole(buffer, argument)
        emitter.body(self.body)
        inputs = [graph.value(tensor) for tensor in self.inputs]
        op = te.ExternOp(self.name, inputs, sizes, [tensor_type(each) for each in outputs], block)
        return graph.append(op, self).results


def checked_buffer(buffer: Any, shape: Sequence[Expr], dtype: str | None, what: str) -> Buffer:
    """`buffer`, if it can stand for a tensor of that shape and dtype."""
    if not isinstance(buffer, Buffer):
        raise TenfoldTypeError(f"the buffer of {what} must come from decl_buffer, not {buffer!r}")
    fits = len(buffer.shape) == len(shape) and all(map(equal_sizes, buffer.shape, shape))
    if not fits or dtype not in (None, buffer.dtype):
        raise TenfoldValueError(
            f"buffer '{buffer.name}' is {buffer.dtype}{buffer.shape}, "
            f"but {what} is {dtype or buffer.dtype}{Array(shape)}"
        )
    return buffer


def _one_each(given: Any, count: int, what: str) -> list[Any]:
    values = as_list(given)
    if len(values) != count:
        raise TenfoldValueError(f"{what} must have {count} entries, not {len(values)}")
    return values


def _output_dtypes(dtype: Any, inputs: Sequence[Tensor], count: int, name: str) -> list[Any]:
    if dtype is None:
        shared = {tensor.dtype for tensor in inputs}
        if len(shared) != 1:
            raise TenfoldValueError(f"the inputs of extern '{name}' share no dtype; give dtype=")
        dtype = shared.pop()
    dtypes = dtype if isinstance(dtype, list | tuple) else [dtype] * count
    return _one_each(dtypes, count, f"dtype of extern '{name}'")


def extern(
    shape: Any,
    inputs: Sequence[Tensor],
    fcompute: Callable[[list[Buffer], list[Buffer]], Any],
    name: str = "extern",
    dtype: Any = None,
    in_buffers: Any = None,
    out_buffers: Any = None,
    tag: str = "",
    attrs: Mapping[str, Any] | None = None,
) -> Any:
    """Defines a tensor by statements, which are trusted to write every element.

    Args:
        shape: The shape of the output, or a list of shapes for several.
        inputs: The tensors that it reads.
        fcompute: Takes the lists of input and output buffers, and returns a statement or a call.
        dtype: The output's dtype, or a list. By default it is the one that the inputs share.
        in_buffers, out_buffers: Buffers from `decl_buffer` to use in place of new ones.
        name, tag, attrs: As for `te.compute`.

    Returns:
        The tensor, or a list of several.
    """
    tag, tensors = current_tag(tag), as_tensors(inputs, f"inputs of extern '{name}'")
    several = isinstance(shape, list | tuple) and shape and isinstance(shape[0], list | tuple)
    given = shape if several else [[shape] if isinstance(shape, int) else shape]
    shapes = [as_shape(each, name) for each in given]

    if in_buffers is None:
        ins = [Buffer(tensor.shape, tensor.dtype, tensor.name) for tensor in tensors]
    else:
        pairs = zip(_one_each(in_buffers, len(tensors), "in_buffers"), tensors, strict=True)
        ins = [checked_buffer(b, t.shape, t.dtype, f"'{t.name}'") for b, t in pairs]
    if out_buffers is None:
        dtypes = _output_dtypes(dtype, tensors, len(shapes), name)
        outs = [Buffer(s, d, name) for s, d in zip(shapes, dtypes, strict=True)]
    else:
        pairs = zip(_one_each(out_buffers, len(shapes), "out_buffers"), shapes, strict=True)
        outs = [checked_buffer(b, s, None, f"the output of '{name}'") for b, s in pairs]

    body = as_statement(fcompute(list(ins), list(outs)), f"the body of extern '{name}'")
    op = ExternOp(name, tag, attrs, tensors, ins, outs, body)
    return op.output(0) if op.num_outputs == 1 else list(op.outputs)
