"""Finds the loads and stores of an extern that cannot be proved to stay inside their buffers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.dialects import memref, vector
from xdsl.ir import Block, Operation

from tenfold.analysis.index import IndexExpr, product
from tenfold.analysis.index.integer_ranges import IntegerRanges
from tenfold.analysis.index.reader import read_shape
from tenfold.analysis.schedule import Program, Tensor
from tenfold.language.arithmetic import Value, lanes_of
from tenfold.passes.loops.extents import with_facts
from tenfold.passes.loops.structure import ALLOCATIONS, READS, WRITES, accessed, accessed_value

_PLAIN = (memref.LoadOp, memref.StoreOp, vector.LoadOp, vector.StoreOp)


def unproved_accesses(
    program: Program, body: Block, tensors: Sequence[Tensor]
) -> Iterator[Operation]:
    """Yields the accesses of `body` to check. `tensors` has the tensor behind each argument."""
    reader, integers = program.reader, IntegerRanges()
    shapes: dict[Value, Sequence[IndexExpr]] = {
        argument: tensor.shape for argument, tensor in zip(body.args, tensors, strict=True)
    }
    for op, facts in with_facts(body, reader, program.facts):
        if isinstance(op, ALLOCATIONS):
            shapes[op.memref] = read_shape(op.memref, map(reader.read, op.dynamic_sizes))
        elif isinstance(op, memref.ReinterpretCastOp) and op.source in shapes and _is_flat(op):
            shapes[op.result] = [product(shapes[op.source])]
        elif isinstance(op, READS + WRITES):
            buffer, subscripts = accessed(op)
            if not isinstance(op, _PLAIN) or buffer not in shapes:
                yield op
                continue
            lanes = [1] * (len(subscripts) - 1) + [lanes_of(accessed_value(op))]
            for subscript, size, count in zip(subscripts, shapes[buffer], lanes, strict=False):
                index, (low, high) = reader.read(subscript), integers.of(subscript)
                starts = low >= 0 or facts.proves(index)
                if not starts or not any(facts.proves(size - count - end) for end in (index, high)):
                    yield op
                    break


def _is_flat(view: memref.ReinterpretCastOp) -> bool:
    return (*view.static_offsets.get_values(), *view.static_strides.get_values()) == (0, 1)
