"""Python's operators, buffers, loops and functions for the kernels, over the arithmetic builder."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

from numpy.typing import NDArray
from xdsl.dialects import arith, func, math, memref, scf, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerType, MemRefType, ModuleOp, UnitAttr, i8
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from tenfold.dialects.conventions import LoopKind, named, set_loop_kind, target_string
from tenfold.language.arithmetic import INDEX, element_of, is_vector, lanes_of, vector_type
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.symbols import Symbols, add_constant
from tenfold.target.cpu import parse_target

BYTES = MemRefType(i8, [DYNAMIC_INDEX])


@cache
def integers(bits: int, lanes: int | None = None) -> Any:
    return IntegerType(bits) if lanes is None else vector_type(IntegerType(bits), lanes)


def _operator(kind: type[Operation], neutral: int | None) -> Callable[[Value, Number], Value]:
    def apply(self: Value, other: Number) -> Value:
        if isinstance(other, int) and other == neutral:
            return self
        return Value(self.code, self.code.apply(kind, self.ssa, self.like(other).ssa))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """An index, an integer or a vector of integers. `>>`, `//` and `%` are unsigned."""

    code: Code
    ssa: SSAValue[Any]

    __add__ = __radd__ = _operator(arith.AddiOp, 0)
    __sub__ = _operator(arith.SubiOp, 0)
    __mul__ = __rmul__ = _operator(arith.MuliOp, 1)
    __floordiv__ = _operator(arith.DivUIOp, 1)
    __mod__ = _operator(arith.RemUIOp, None)
    __and__ = _operator(arith.AndIOp, -1)
    __or__ = _operator(arith.OrIOp, 0)
    __xor__ = _operator(arith.XOrIOp, 0)
    __lshift__ = _operator(arith.ShLIOp, 0)
    __rshift__ = _operator(arith.ShRUIOp, 0)
    max = _operator(arith.MaxSIOp, None)
    min = _operator(arith.MinSIOp, None)

    def __invert__(self) -> Value:
        return self ^ -1

    @property
    def type(self) -> Any:
        return self.ssa.type

    @property
    def lanes(self) -> int | None:
        return lanes_of(self.ssa) if is_vector(self.ssa) else None

    @property
    def bits(self) -> int:
        return element_of(self.ssa).bitwidth

    def like(self, number: Number) -> Value:
        return self.code.value(number, self.type)

    def compare(self, predicate: str, other: Number) -> Value:
        return Value(self.code, self.code.compare(predicate, self.ssa, self.like(other).ssa))

    def select(self, if_true: Value, if_false: Number) -> Value:
        return Value(self.code, self.code.select(self.ssa, if_true.ssa, if_true.like(if_false).ssa))

    def resize(self, bits: int, signed: bool = False) -> Value:
        return Value(self.code, self.code.resize(self.ssa, integers(bits), signed))

    def as_index(self) -> Value:
        """This integer as an index. It is unsigned, or has 32 bits and is not negative."""
        return Value(self.code, self.code.resize(self.resize(max(self.bits, 32)).ssa, INDEX))

    def bitcast(self, bits: int) -> Value:
        """The same vector, cut into lanes of another width."""
        return Value(self.code, self.code.view(self.ssa, integers(bits)))

    def splat(self, lanes: int) -> Value:
        return Value(self.code, self.code.broadcast(self.ssa, lanes))

    def shuffle(self, lanes: Sequence[int], other: Number = 0) -> Value:
        """Those lanes of this vector followed by the other."""
        return Value(self.code, self.code.shuffle(self.ssa, lanes, self.like(other).ssa))

    def popcount(self) -> Value:
        return Value(self.code, self.code.pure(math.CtPopOp, [self.ssa], self.type))


Number = Value | int


@dataclass(frozen=True, eq=False)
class Buffer:
    """The elements of a memref of rank 1, from `start` on."""

    code: Code
    ssa: SSAValue[Any]
    start: Number = 0

    @property
    def bits(self) -> int:
        return self.ssa.type.element_type.bitwidth

    @property
    def lanes(self) -> int:
        """How many elements fill a register."""
        return max(1, self.code.target.vector_bits // self.bits)

    def __add__(self, offset: Number) -> Buffer:
        return Buffer(self.code, self.ssa, self.start + offset)

    def load(self, offset: Number = 0, lanes: int | None = None) -> Value:
        kind = vector.LoadOp if lanes else memref.LoadOp
        position = self.code.value(self.start + offset)
        return Value(
            self.code, self.code.emit(kind, [self.ssa, position.ssa], integers(self.bits, lanes))
        )

    def store(self, offset: Number, value: Value) -> None:
        kind = vector.StoreOp if value.lanes else memref.StoreOp
        position = self.code.value(self.start + offset)
        self.code.add(kind.create(operands=[value.ssa, self.ssa, position.ssa]))

    def view(self, bits: int) -> Buffer:
        """These bytes as elements of any width. They must be aligned for it."""
        code, start = self.code, self.code.value(self.start)
        size = (code.size(self.ssa) - start) // (bits // 8)
        type_ = MemRefType(integers(bits), [DYNAMIC_INDEX])
        return Buffer(code, code.pure(memref.ViewOp, [self.ssa, start.ssa, size.ssa], type_))

    def fill(self, size: int, number: int = 0) -> None:
        for offset, lanes in self.code.strips(size, self.lanes):
            self.store(offset, self.code.value(number, integers(self.bits, lanes)))

    def copy(self, source: Buffer, size: int) -> None:
        for offset, lanes in self.code.strips(size, self.lanes):
            self.store(offset, source.load(offset, lanes))


class Unit(Symbols):
    """The module that kernels are written into. Their names start with `prefix`."""

    def __init__(self, module: ModuleOp, prefix: str) -> None:
        super().__init__(module)
        self.prefix, self.target = prefix, parse_target(target_string(module))
        self.functions: dict[str, str] = {}
        """The symbol of each function that `Code.call_function` has written."""

    def symbol(self, name: str) -> str:
        return self.fresh(f"{self.prefix}_{name}")


class Code(LoopWriter):
    """The body of one function."""

    pure = LoopWriter.emit  # No op is reused: the kernels choose what stays in a register.

    def __init__(self, unit: Unit, block: Block) -> None:
        super().__init__(block)
        self.unit, self.target = unit, unit.target

    def value(self, number: Number, type_: Any = INDEX) -> Value:
        """A value as it is, or a number as a constant of that type."""
        return number if isinstance(number, Value) else Value(self, self.number(number, type_))

    def intrinsic(self, name: str, type_: Attribute, *operands: Value) -> Value:
        return Value(self, self.call(name, [each.ssa for each in operands], type_))

    def size(self, buffer: SSAValue[Any]) -> Value:
        """The extent of a memref's first axis."""
        return Value(self, self.pure(memref.DimOp, [buffer, self.number(0, INDEX)], INDEX))

    def flat(self, buffer: SSAValue[Any]) -> Buffer:
        """All the elements of a contiguous memref, of which only the first axis may be dynamic."""
        size = self.size(buffer) * prod(buffer.type.get_shape()[1:])
        type_ = MemRefType(buffer.type.element_type, [DYNAMIC_INDEX])
        cast = memref.ReinterpretCastOp.from_dynamic(buffer, [0], [size.ssa], [1], type_)
        return Buffer(self, self.add(cast).result)

    def table(self, name: str, array: NDArray[Any]) -> Buffer:
        """A new constant with the elements of `array`, in row-major order."""
        end, element = InsertPoint.at_end(self.unit.module.body.block), integers(8 * array.itemsize)
        get = add_constant(end, self.unit.symbol(name), array.ravel(), element)
        self.scopes[0].block.add_op(get)
        return Buffer(self, named(get.memref, name))

    def call_function(
        self, name: str, write: Callable[..., None], *arguments: Buffer | Number
    ) -> None:
        """Calls the unit's function `name`, on bytes and indices.

        `write(code, *parameters)` gives its body, the first time that the name is used.
        """
        values = [
            (each.view(8) if isinstance(each, Buffer) else self.value(each)).ssa
            for each in arguments
        ]
        if name not in self.unit.functions:
            symbol = self.unit.functions[name] = self.unit.symbol(name)
            block = Block(arg_types=[value.type for value in values])
            code = Code(self.unit, block)
            write(code, *((Buffer if a.type == BYTES else Value)(code, a) for a in block.args))
            block.add_op(func.ReturnOp())
            function = func.FuncOp(symbol, (block.arg_types, ()), Region(block), "private")
            # LLVM takes far longer over one large function than over its parts.
            function.attributes["no_inline"] = UnitAttr()
            self.unit.module.body.block.add_op(function)
        self.add(func.CallOp(self.unit.functions[name], values, []))

    @contextmanager
    def repeat(
        self, stop: Number, start: Number = 0, kind: LoopKind = LoopKind.SERIAL
    ) -> Generator[Value]:
        if stop == 1 and start == 0:
            yield self.value(0)
            return
        with self.block([INDEX]) as body:
            yield Value(self, body.args[0])
            self.add(scf.YieldOp.create())
        low, high, one = (self.value(bound).ssa for bound in (start, stop, 1))
        set_loop_kind(self.add(scf.ForOp(low, high, one, [], body)), kind)

    def fold(
        self,
        stop: Number,
        initial: Sequence[Value],
        step: Callable[[Value, list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """A loop from 0 that carries values: `step(i, values)` gives the next ones."""
        if stop == 0:
            return list(initial)
        with self.block([INDEX, *(value.type for value in initial)]) as body:
            counter, *carried = (Value(self, argument) for argument in body.args)
            self.add(scf.YieldOp.create(operands=[each.ssa for each in step(counter, carried)]))
        low, high, one = (self.value(bound).ssa for bound in (0, stop, 1))
        loop = self.add(scf.ForOp(low, high, one, [value.ssa for value in initial], body))
        return [Value(self, result) for result in loop.results]

    def strips(self, size: int, lanes: int) -> Generator[tuple[Number, int]]:
        """Offsets and lengths that cover `size`: one in a loop of whole vectors, then the rest."""
        if size >= lanes:
            with self.repeat(size // lanes) as strip:
                yield strip * lanes, lanes
        if size % lanes:
            yield size - size % lanes, size % lanes
