"""The vector ops that xDSL's `arith` and `vector` lack.

Each is named and spelled like the upstream MLIR op that it stands for (see `UPSTREAM_NAMES`), so
a textual rename gives IR that MLIR verifies. Vectors have one dimension, of any length.
"""

from __future__ import annotations

from abc import ABC
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS, CMPI_COMPARISON_OPERATIONS
from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from tenfold.dialects.conventions import Value

_ELEMENT_KINDS: dict[str, Any] = {
    "integer": IntegerType,
    "float": AnyFloat,
    "index": IndexType,
    "integer or index": IntegerType | IndexType,
}


def _lanes(type_: Attribute) -> int:
    if not isinstance(type_, VectorType) or type_.get_num_dims() != 1:
        raise VerifyException(f"expected a vector of one dimension, got {type_}")
    return type_.get_shape()[0]


def _element(type_: Attribute) -> Any:
    return cast("VectorType[Any]", type_).element_type


def _expect_elements(type_: Attribute, kind: str) -> None:
    _lanes(type_)
    if not isinstance(_element(type_), _ELEMENT_KINDS[kind]):
        raise VerifyException(f"expected {kind} elements, got {type_}")


def _expect_same_lanes(first: Attribute, second: Attribute) -> None:
    if _lanes(first) != _lanes(second):
        raise VerifyException(f"{first} and {second} differ in length")


def _expect_mask(mask: Attribute, values: Attribute) -> None:
    if mask != mask_type(values):
        raise VerifyException(f"expected a mask of type {mask_type(values)}, got {mask}")


def mask_type(values: Attribute) -> VectorType[Any]:
    """The type with one `i1` for each lane of `values`."""
    return VectorType(i1, [_lanes(values)])


class CastOperation(IRDLOperation, ABC):
    """Converts each lane, as the `arith` op of the same name converts a scalar."""

    KINDS: ClassVar[tuple[str, str]] = ("integer", "integer")

    input = operand_def(VectorType)
    result = result_def(VectorType)

    traits = traits_def(Pure())

    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def verify_(self) -> None:
        _expect_elements(self.input.type, self.KINDS[0])
        _expect_elements(self.result.type, self.KINDS[1])
        _expect_same_lanes(self.input.type, self.result.type)
        self.verify_elements(_element(self.input.type), _element(self.result.type))

    def verify_elements(self, source: Any, result: Any) -> None:
        pass


class _Extension(CastOperation, ABC):
    def verify_elements(self, source: Any, result: Any) -> None:
        if result.bitwidth <= source.bitwidth:
            raise VerifyException(f"{result} must be wider than {source}")


@irdl_op_definition
class ExtSIOp(_Extension):
    """Widens each lane, repeating its sign bit.

    %r = vec.extsi %v : vector<8xi8> to vector<8xi32>
    """

    name = "vec.extsi"


@irdl_op_definition
class ExtUIOp(_Extension):
    """Widens each lane with zeros.

    %r = vec.extui %v : vector<8xi8> to vector<8xi32>
    """

    name = "vec.extui"


@irdl_op_definition
class TruncIOp(CastOperation):
    """Keeps the low bits of each lane.

    %r = vec.trunci %v : vector<8xi32> to vector<8xi8>
    """

    name = "vec.trunci"

    def verify_elements(self, source: Any, result: Any) -> None:
        if result.bitwidth >= source.bitwidth:
            raise VerifyException(f"{result} must be narrower than {source}")


@irdl_op_definition
class SIToFPOp(CastOperation):
    """Converts signed lanes to the nearest float, ties to even.

    %r = vec.sitofp %v : vector<8xi32> to vector<8xf32>
    """

    name = "vec.sitofp"
    KINDS: ClassVar = ("integer", "float")


@irdl_op_definition
class UIToFPOp(CastOperation):
    """Converts unsigned lanes to the nearest float, ties to even.

    %r = vec.uitofp %v : vector<8xi32> to vector<8xf32>
    """

    name = "vec.uitofp"
    KINDS: ClassVar = ("integer", "float")


@irdl_op_definition
class FPToSIOp(CastOperation):
    """Rounds each lane toward zero, saturating at the signed limits. NaN gives 0.

    %r = vec.fptosi %v : vector<8xf32> to vector<8xi32>
    """

    name = "vec.fptosi"
    KINDS: ClassVar = ("float", "integer")


@irdl_op_definition
class FPToUIOp(CastOperation):
    """Rounds each lane toward zero, saturating at the unsigned limits. NaN gives 0.

    %r = vec.fptoui %v : vector<8xf32> to vector<8xi32>
    """

    name = "vec.fptoui"
    KINDS: ClassVar = ("float", "integer")


@irdl_op_definition
class IndexCastOp(CastOperation):
    """Converts lanes to or from `index`, by sign extension or truncation.

    %r = vec.index_cast %v : vector<8xindex> to vector<8xi32>
    """

    name = "vec.index_cast"
    KINDS: ClassVar = ("integer or index", "integer or index")

    def verify_elements(self, source: Any, result: Any) -> None:
        if isinstance(source, IndexType) == isinstance(result, IndexType):
            raise VerifyException("exactly one side must have index elements")


class ComparisonOperation(IRDLOperation, ABC):
    """Compares lane by lane. `predicate` is numbered as in `arith`."""

    KIND: ClassVar[str]
    PREDICATES: ClassVar[list[str]]

    lhs = operand_def(VectorType)
    rhs = operand_def(VectorType)
    predicate = prop_def(IntegerAttr)
    result = result_def(VectorType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        _expect_elements(self.lhs.type, self.KIND)
        if self.lhs.type != self.rhs.type:
            raise VerifyException(f"cannot compare {self.lhs.type} with {self.rhs.type}")
        _expect_mask(self.result.type, self.lhs.type)
        if not 0 <= self.predicate.value.data < len(self.PREDICATES):
            raise VerifyException(f"unknown predicate {self.predicate.value.data}")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.PREDICATES[self.predicate.value.data]}, ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.lhs.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        predicate = parser.parse_identifier()
        if predicate not in cls.PREDICATES:
            parser.raise_error(f"expected one of {', '.join(cls.PREDICATES)}")
        parser.parse_punctuation(",")
        sides = parser.parse_comma_separated_list(
            Parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type_ = parser.parse_type()
        if not isinstance(type_, VectorType) or type_.get_num_dims() != 1:
            parser.raise_error("expected a vector of one dimension")
        return cls.create(
            operands=[parser.resolve_operand(side, type_) for side in sides],
            result_types=[mask_type(type_)],
            properties={"predicate": IntegerAttr(cls.PREDICATES.index(predicate), i64)},
            attributes=attributes,
        )


@irdl_op_definition
class CmpiOp(ComparisonOperation):
    """Compares integer or index lanes.

    %m = vec.cmpi slt, %a, %b : vector<8xi32>
    """

    name = "vec.cmpi"
    KIND: ClassVar = "integer or index"
    PREDICATES: ClassVar = CMPI_COMPARISON_OPERATIONS


@irdl_op_definition
class CmpfOp(ComparisonOperation):
    """Compares float lanes. With a NaN, `o` predicates are false and `u` predicates true.

    %m = vec.cmpf olt, %a, %b : vector<8xf32>
    """

    name = "vec.cmpf"
    KIND: ClassVar = "float"
    PREDICATES: ClassVar = CMPF_COMPARISON_OPERATIONS


@irdl_op_definition
class SelectOp(IRDLOperation):
    """Takes each lane from `lhs` where `cond` is set, and from `rhs` elsewhere.

    %r = vec.select %m, %a, %b : vector<8xi1>, vector<8xf32>
    """

    name = "vec.select"

    T: ClassVar = VarConstraint("T", base(VectorType))

    cond = operand_def(VectorType)
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)

    traits = traits_def(Pure())

    assembly_format = "$cond `,` $lhs `,` $rhs attr-dict `:` type($cond) `,` type($result)"

    def verify_(self) -> None:
        _expect_mask(self.cond.type, self.result.type)


@irdl_op_definition
class StepOp(IRDLOperation):
    """The lane numbers 0, 1, 2 and so on.

    %r = vec.step : vector<8xindex>
    """

    name = "vec.step"

    result = result_def(VectorType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict `:` type($result)"

    def verify_(self) -> None:
        _expect_elements(self.result.type, "index")


def _verify_indexed_access(op: GatherOp | ScatterOp, values: Attribute) -> None:
    buffer = cast("MemRefType[Any]", op.base.type)
    if buffer.get_num_dims() != 1:
        raise VerifyException(f"expected a memref of one dimension, got {buffer}")
    _expect_elements(op.indices.type, "integer or index")
    _expect_same_lanes(values, op.indices.type)
    _expect_mask(op.mask.type, values)
    if _element(values) != buffer.element_type:
        raise VerifyException(f"{values} and {buffer} differ in element type")


@irdl_op_definition
class GatherOp(IRDLOperation):
    """Reads `base[offset + indices[i]]` where `mask` is set. Other lanes touch no memory, and
    come from `pass_thru`. Indices are signed.

    %r = vec.gather %a[%o] [%i], %m, %p
        : memref<?xf32>, vector<8xi32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
    """

    name = "vec.gather"

    base = operand_def(MemRefType)
    offset = operand_def(IndexType)
    indices = operand_def(VectorType)
    mask = operand_def(VectorType)
    pass_thru = operand_def(VectorType)
    result = result_def(VectorType)

    traits = traits_def(MemoryReadEffect())

    assembly_format = (
        "$base `[` $offset `]` ` ` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict `:` "
        "type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def __init__(
        self, base: Value, offset: Value, indices: Value, mask: Value, pass_thru: Value
    ) -> None:
        operands = [base, offset, indices, mask, pass_thru]
        super().__init__(operands=operands, result_types=[pass_thru.type])

    def verify_(self) -> None:
        _verify_indexed_access(self, self.result.type)
        if self.pass_thru.type != self.result.type:
            raise VerifyException(f"the pass-through value must be a {self.result.type}")


@irdl_op_definition
class ScatterOp(IRDLOperation):
    """Writes `base[offset + indices[i]]` where `mask` is set. Of equal indices, the last wins.

    vec.scatter %a[%o] [%i], %m, %v : memref<?xf32>, vector<8xi32>, vector<8xi1>, vector<8xf32>
    """

    name = "vec.scatter"

    base = operand_def(MemRefType)
    offset = operand_def(IndexType)
    indices = operand_def(VectorType)
    mask = operand_def(VectorType)
    value = operand_def(VectorType)

    traits = traits_def(MemoryWriteEffect())

    assembly_format = (
        "$base `[` $offset `]` ` ` `[` $indices `]` `,` $mask `,` $value attr-dict `:` "
        "type($base) `,` type($indices) `,` type($mask) `,` type($value)"
    )

    def __init__(
        self, base: Value, offset: Value, indices: Value, mask: Value, value: Value
    ) -> None:
        super().__init__(operands=[base, offset, indices, mask, value])

    def verify_(self) -> None:
        _verify_indexed_access(self, self.value.type)


CASTS = (ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp, FPToSIOp, FPToUIOp, IndexCastOp)
_FOR_ARITH = (*CASTS, CmpiOp, CmpfOp, SelectOp)
_FOR_VECTOR = (StepOp, GatherOp, ScatterOp)

UPSTREAM_NAMES = {
    op.name: op.name.replace("vec", dialect, 1)
    for dialect, ops in (("arith", _FOR_ARITH), ("vector", _FOR_VECTOR))
    for op in ops
}
"""The MLIR op that each op stands for."""

Vec = Dialect("vec", [*_FOR_ARITH, *_FOR_VECTOR])
