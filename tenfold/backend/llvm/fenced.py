"""Float arithmetic that avoids two kinds of instruction, both of which 32-bit Arm has.

The vector unit flushes denormals to zero, so float32 is computed one lane at a time. Loads, stores,
shuffles and selects only move bits, and stay vectors. And LLVM's code for float16 instructions
aborts or calls helpers that libgcc lacks, so it must not narrow what was widened to float32.

Both rely on `llvm.arithmetic.fence`, which costs no instruction and hides where a value came from.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tenfold.backend.llvm.builder import like, poison
from tenfold.backend.llvm.emitter import FunctionEmitter, ModuleState
from tenfold.backend.llvm.values import Type, Value
from tenfold.target.isa import FloatVectors

_ON_BITS = ("fabs", "copysign")


class FencedEmitter(FunctionEmitter):
    def __init__(self, module: ModuleState) -> None:
        super().__init__(module)
        flushes = self.target.isa.float_vectors is FloatVectors.FLUSH_DENORMALS
        self._by_lane = flushes and not self.target.flush_denormals

    def cast(self, opcode: str, value: Value, type_: Type) -> Value:
        result = super().cast(opcode, value, type_)
        widens_half = opcode == "fpext" and value.type.element == "half"
        is_faulty = widens_half and self.target.isa.has_faulty_float16
        return self._fenced(result) if is_faulty else result

    def binary(self, opcode: str, lhs: Value, rhs: Value | float) -> Value:
        return self._each(partial(super().binary, opcode), lhs, like(lhs, rhs))

    def compare(self, predicate: str, lhs: Value, rhs: Value | float) -> Value:
        return self._each(partial(super().compare, predicate), lhs, like(lhs, rhs))

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        call = partial(super().intrinsic, name)
        return call(*arguments) if name in _ON_BITS else self._each(call, *arguments)

    def _each(self, operation: Callable[..., Value], *operands: Value) -> Value:
        type_ = operands[0].type
        if not self._by_lane or type_.element != "float" or type_.lanes is None:
            return operation(*operands)
        lanes = [operation(*(self._lane(x, n) for x in operands)) for n in range(type_.lanes)]
        result = poison(lanes[0].type.times(type_.lanes))
        for number, lane in enumerate(lanes):
            result = self.insert(result, lane, number)
        return result

    def _lane(self, vector: Value, number: int) -> Value:
        lane = self.extract(vector, number)
        return self._fenced(lane) if vector.name.startswith("%") else lane

    def _fenced(self, value: Value) -> Value:
        return super().intrinsic("arithmetic.fence", value)
