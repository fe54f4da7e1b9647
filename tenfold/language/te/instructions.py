"""Picks the `arith`, `math` or `vector` op for an operation on values of a dtype."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from xdsl.dialects import arith, math, vector
from xdsl.dialects.builtin import (
    DenseArrayBase,
    FloatAttr,
    IndexType,
    IntegerAttr,
    VectorType,
    i64,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tenfold.dialects import native, vec
from tenfold.dialects.conventions import ELEMENT_TYPES, signless
from tenfold.language.te.dtypes import HANDLE, DType, parse

Value = SSAValue[Any]
_Op = TypeVar("_Op", bound=Operation)

INDEX = IndexType()
_EXACT = parse("int64")
"""`index` takes the same ops as this dtype."""
_CONTRACT = arith.FastMathFlagsAttr([FastMathFlag.ALLOW_CONTRACT])

_FLOAT_OPS = {"+": arith.AddfOp, "-": arith.SubfOp, "*": arith.MulfOp}
_INTEGER_OPS: dict[str, tuple[Any, Any]] = {  # Signed, and unsigned.
    "+": (arith.AddiOp, arith.AddiOp),
    "-": (arith.SubiOp, arith.SubiOp),
    "*": (arith.MuliOp, arith.MuliOp),
    "//": (arith.FloorDivSIOp, arith.DivUIOp),
    "%": (None, arith.RemUIOp),
    "truncdiv": (arith.DivSIOp, arith.DivUIOp),
    "truncmod": (arith.RemSIOp, arith.RemUIOp),
    "min": (arith.MinSIOp, arith.MinUIOp),
    "max": (arith.MaxSIOp, arith.MaxUIOp),
    "<<": (arith.ShLIOp, arith.ShLIOp),
    ">>": (arith.ShRSIOp, arith.ShRUIOp),
    "&": (arith.AndIOp, arith.AndIOp),
    "|": (arith.OrIOp, arith.OrIOp),
    "^": (arith.XOrIOp, arith.XOrIOp),
}
_PREDICATES = {  # Signed, unsigned and float.
    "<": ("slt", "ult", "olt"),
    "<=": ("sle", "ule", "ole"),
    ">": ("sgt", "ugt", "ogt"),
    ">=": ("sge", "uge", "oge"),
    "==": ("eq", "eq", "oeq"),
    "!=": ("ne", "ne", "une"),
}
_MATH_OPS: dict[str, Any] = {
    **{op.name.removeprefix("math."): op for op in math.Math.operations},
    "nearbyint": math.RoundEvenOp,
    "power": math.PowFOp,
    "popcount": math.CtPopOp,
    "-": arith.NegfOp,
    "minimum": arith.MinimumfOp,
    "maximum": arith.MaximumfOp,
}
_ON_VECTORS: dict[Any, Any] = {
    arith.ExtSIOp: vec.ExtSIOp,
    arith.ExtUIOp: vec.ExtUIOp,
    arith.TruncIOp: vec.TruncIOp,
    arith.SIToFPOp: vec.SIToFPOp,
    arith.UIToFPOp: vec.UIToFPOp,
    arith.FPToSIOp: vec.FPToSIOp,
    arith.FPToUIOp: vec.FPToUIOp,
    arith.IndexCastOp: vec.IndexCastOp,
    arith.CmpiOp: vec.CmpiOp,
    arith.CmpfOp: vec.CmpfOp,
    arith.SelectOp: vec.SelectOp,
}


@cache
def value_type(dtype: str) -> Any:
    """The type in which a dtype is computed."""
    if dtype == HANDLE:
        return native.PointerType()
    parsed = parse(dtype)
    element = signless(ELEMENT_TYPES[parsed.element])
    return element if parsed.lanes == 1 else VectorType(element, [parsed.lanes])


def _cast_op(source: DType, target: DType) -> Any:
    if source.is_float and target.is_float:
        return arith.ExtFOp if target.bits > source.bits else arith.TruncFOp
    if source.is_float:
        return arith.FPToSIOp if target.is_signed else arith.FPToUIOp
    if target.is_float:
        return arith.SIToFPOp if source.is_signed else arith.UIToFPOp
    if target.bits < source.bits:
        return arith.TruncIOp
    return arith.ExtSIOp if source.is_signed else arith.ExtUIOp


class Instructions:
    """Appends ops to the innermost open block, and reuses those that are already in scope."""

    def __init__(self, block: Block, contract: bool = True) -> None:
        self.contract = contract
        """Whether a float multiplication may be fused with the addition that uses it."""
        self._open: list[tuple[Block, list[Hashable]]] = [(block, [])]
        self.known: dict[Hashable, Any] = {}
        """What `remember` has stored in the open blocks."""

    @property
    def depth(self) -> int:
        return len(self._open)

    def add(self, op: _Op) -> _Op:
        self._open[-1][0].add_op(op)
        return op

    def remember(self, key: Hashable, value: Any) -> None:
        """Store a new entry in `known` until the current block is closed."""
        self.known[key] = value
        self._open[-1][1].append(key)

    @contextmanager
    def block(self, argument_types: Sequence[Attribute] = ()) -> Generator[Block]:
        """Write into a new block, which the caller then puts into an op."""
        block = Block(arg_types=argument_types)
        self._open.append((block, []))
        yield block
        for key in self._open.pop()[1]:
            self.known.pop(key, None)

    def shared(self, key: Hashable, make: Callable[[], Operation]) -> Value:
        if key not in self.known:
            self.remember(key, self.add(make()).results[0])
        return self.known[key]

    def pure(self, op: Any, first: Value, *rest: Any) -> Value:
        """The result of `op(first, *rest)`, in the op's vector form if `first` is a vector."""
        if isinstance(first.type, VectorType):
            op = _ON_VECTORS.get(op, op)
        return self.shared((op, first, *rest), lambda: op(first, *rest))

    def constant(self, value: Any, type_: DType) -> Value:
        element = value_type(type_.element)
        if type_.is_float:
            attribute = FloatAttr(type_.rounded(value), element)
        else:
            attribute = IntegerAttr(value, element)
        scalar = self.shared((type_.element, repr(value)), lambda: arith.ConstantOp(attribute))
        return scalar if type_.lanes == 1 else self.broadcast(scalar, type_.lanes)

    def index_constant(self, value: int) -> Value:
        result = self.shared(("index", value), lambda: arith.ConstantOp(IntegerAttr(value, INDEX)))
        result.name_hint = f"c{value}".replace("-", "m")
        return result

    def binary(self, op: str, type_: DType, a: Value, b: Value) -> Value:
        if op in _PREDICATES:
            predicate = _PREDICATES[op][("int", "uint", "float").index(type_.kind)]
            return self.pure(arith.CmpfOp if type_.is_float else arith.CmpiOp, a, b, predicate)
        if not type_.is_float:
            if op == "%" and type_.is_signed:
                multiple = self.binary("*", type_, self.binary("//", type_, a, b), b)
                return self.binary("-", type_, a, multiple)
            return self.pure(_INTEGER_OPS[op][not type_.is_signed], a, b)
        if op in ("min", "max"):
            return self.select(self.binary("<" if op == "min" else ">", type_, a, b), a, b)
        if op == "/":
            return self.pure(arith.DivfOp, a, b)
        return self.pure(_FLOAT_OPS[op], a, b, _CONTRACT if self.contract else None)

    def exact(self, op: str, a: Value, b: Value) -> Value:
        """Arithmetic or a comparison on `index`."""
        return self.binary(op, _EXACT, a, b)

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        if isinstance(a.type, VectorType) and not isinstance(condition.type, VectorType):
            condition = self.broadcast(condition, a.type.get_shape()[0])
        return self.pure(arith.SelectOp, condition, a, b)

    def function(self, name: str, type_: DType, arguments: Sequence[Value]) -> Value:
        x = arguments[0]
        if name == "~":
            return self.binary("^", type_, x, self.constant(type_.wrap(-1), type_))
        if name == "sigmoid":
            one, power = (
                self.constant(1.0, type_),
                self.pure(math.ExpOp, self.pure(arith.NegfOp, x)),
            )
            return self.binary("/", type_, one, self.pure(arith.AddfOp, one, power))
        if name == "abs":
            name = "absf" if type_.is_float else "absi"
        return self.pure(_MATH_OPS[name], *arguments)

    def cast(self, value: Value, source: DType, target: DType) -> Value:
        type_ = value_type(target.name)
        return value if type_ == value.type else self.pure(_cast_op(source, target), value, type_)

    def to_index(self, value: Value, source: DType) -> Value:
        wide = value if source.is_signed else self.cast(value, source, _EXACT)
        return self.pure(arith.IndexCastOp, wide, INDEX)

    def from_index(self, value: Value, target: DType) -> Value:
        return self.pure(arith.IndexCastOp, value, value_type(target.name))

    def broadcast(self, scalar: Value, lanes: int) -> Value:
        return self.pure(vector.BroadcastOp, scalar, VectorType(scalar.type, [lanes]))

    def lane_numbers(self, lanes: int) -> Value:
        return self.shared((vec.StepOp, lanes), lambda: vec.StepOp(lanes))

    def _as_vector(self, value: Value) -> Value:
        return value if isinstance(value.type, VectorType) else self.broadcast(value, 1)

    def _lane(self, value: Value, position: int) -> Value:
        return self.pure(vector.ExtractOp, value, (position,), value.type.element_type)

    def reinterpret(self, value: Value, source: DType, target: DType) -> Value:
        type_ = value_type(target.name)
        if source.lanes == target.lanes:
            return value if type_ == value.type else self.pure(arith.BitcastOp, value, type_)
        lanes = VectorType(value_type(target.element), [target.lanes])
        result = self.pure(vector.BitcastOp, self._as_vector(value), lanes)
        return result if target.lanes > 1 else self._lane(result, 0)

    def shuffle(self, parts: Sequence[Value], indices: Sequence[int]) -> Value:
        """The lanes at `indices` of `parts` laid end to end. One index gives a scalar."""

        def pick(a: Value, b: Value, lanes: Sequence[int]) -> Value:
            type_ = VectorType(a.type.element_type, [len(lanes)])
            mask = DenseArrayBase.from_list(i64, lanes)
            return self.add(vector.ShuffleOp(a, b, mask, result_type=type_)).results[0]

        joined, *rest = map(self._as_vector, parts)
        for part in rest[:-1]:
            joined = pick(
                joined, part, range(joined.type.get_shape()[0] + part.type.get_shape()[0])
            )
        result = pick(joined, rest[-1] if rest else joined, indices)
        return result if len(indices) > 1 else self._lane(result, 0)
