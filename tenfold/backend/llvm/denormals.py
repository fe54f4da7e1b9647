"""Keeps float32 arithmetic out of the vector unit of 32-bit Arm, which flushes denormals to zero.

Loads, stores, shuffles and selects only move bits, so they stay vectors.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tenfold.backend.llvm.builder import like, poison
from tenfold.backend.llvm.emitter import FunctionEmitter, ModuleState
from tenfold.backend.llvm.values import Value

_ON_BITS = ("fabs", "copysign")


def function_emitter(module: ModuleState) -> FunctionEmitter:
    target = module.target
    flushes = target.arch == "arm" and (target.has("neon") or target.has("mve.fp"))
    return (_LaneByLane if flushes and not target.flush_denormals else FunctionEmitter)(module)


class _LaneByLane(FunctionEmitter):
    def binary(self, opcode: str, lhs: Value, rhs: Value | float) -> Value:
        return self._each(partial(super().binary, opcode), lhs, like(lhs, rhs))

    def compare(self, predicate: str, lhs: Value, rhs: Value | float) -> Value:
        return self._each(partial(super().compare, predicate), lhs, like(lhs, rhs))

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        call = partial(super().intrinsic, name)
        return call(*arguments) if name in _ON_BITS else self._each(call, *arguments)

    def _each(self, operation: Callable[..., Value], *operands: Value) -> Value:
        type_ = operands[0].type
        if type_.element != "float" or type_.lanes is None:
            return operation(*operands)
        lanes = [operation(*(self._lane(x, n) for x in operands)) for n in range(type_.lanes)]
        result = poison(lanes[0].type.times(type_.lanes))
        for number, lane in enumerate(lanes):
            result = self.insert(result, lane, number)
        return result

    def _lane(self, vector: Value, number: int) -> Value:
        """The fence costs no instruction, and stops LLVM from joining the lanes again."""
        lane = self.extract(vector, number)
        return self.intrinsic("arithmetic.fence", lane) if vector.name.startswith("%") else lane
