"""loops-flatten: every access gets one subscript."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.ir import Operation

from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.rebuilder import Rebuilder
from tenfold.passes.loops.structure import READS, WRITES, accessed, is_row_major
from tenfold.target.cpu import Target

_ACCESSES = frozenset(READS + WRITES)


@dataclass(frozen=True)
class FlattenPass(FunctionPass):
    """Makes each load and store go through a one-dimensional view, at one simplified offset.

    So `a[f // 10, f % 10]` on ten columns becomes `a_flat[f]`. Other users of a buffer, such as
    calls, still see its shape. Buffers with a layout of their own are left as they are.
    """

    name = "loops-flatten"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        _Flattener(function).run()


class _Flattener(Rebuilder):
    def concerns(self, op: Operation) -> bool:
        if type(op) not in _ACCESSES:
            return False
        buffer, subscripts = accessed(op)
        return len(subscripts) != 1 and is_row_major(buffer.type)

    def copy(self, op: Operation) -> None:
        if not self.concerns(op):
            return super().copy(op)
        old, subscripts = accessed(op)
        buffer, position = self.buffer(old), list(op.operands).index(old)
        operands = [
            *map(self.value, op.operands[:position]),
            self.flat(buffer),
            self.index(self.offset(buffer, subscripts)),
            *map(self.value, op.operands[position + 1 + len(subscripts) :]),
        ]
        new = self.create(type(op), operands, op.result_types, op.properties, op.attributes)
        self.bind_results(op, new)
