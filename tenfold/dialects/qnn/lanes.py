"""Fixed-point arithmetic on a scalar, or on each lane of a vector.

These ops stand in formulas like those of `arith`, and the vectoriser widens them. They stay whole
until `qnn-select-instructions`, because each target has its own short way to compute them.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    IntegerAttr,
    IntegerType,
    StringAttr,
    VectorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.type import get_element_type_or_self

from tenfold.dialects.operator import one_of
from tenfold.dialects.te.base import require

_Value = SSAValue[Any]


class Ties(StrEnum):
    """How `qnn.rescale` rounds. Of two roundings, the first comes after 31 bits of the shift."""

    UP = "up"
    AWAY = "away"
    UP_THEN_UP = "up_then_up"
    UP_THEN_AWAY = "up_then_away"

    @property
    def twice(self) -> bool:
        return self in (Ties.UP_THEN_UP, Ties.UP_THEN_AWAY)


class Packing(StrEnum):
    """What the two 32-bit words of a `qnn.dot` hold."""

    U8_S8 = "u8s8"
    U8_S7 = "u8s7"
    S8_S8 = "s8s8"
    S16_S16 = "s16s16"

    @property
    def depth(self) -> int:
        """The number of elements in a word."""
        return 2 if self is Packing.S16_S16 else 4


def _shape(type_: Attribute) -> tuple[int, ...]:
    return type_.get_shape() if isinstance(type_, VectorType) else ()


def _verify_words(*values: _Value) -> None:
    types = {value.type for value in values}
    require(
        len(types) == 1
        and get_element_type_or_self(values[0].type) == i32
        and len(_shape(values[0].type)) < 2,
        "expected i32, or one type of vector of i32",
    )


@irdl_op_definition
class RescaleOp(IRDLOperation):
    """The low 32 bits of `round(value * multiplier / 2^shift)`, exact for every signed `shift`.

    Two roundings need a multiplier that is not negative, and are a single one, halves up, unless
    the shift is over 31. `shifts` promises the least and the greatest shift.

    `%y = qnn.rescale "up" %x, %m, %s {shifts = array<i64: 33, 40>} : (i32, i32, i32) -> i32`
    """

    name = "qnn.rescale"

    value = operand_def()
    multiplier = operand_def()
    shift = operand_def()
    result = result_def()
    ties = prop_def(StringAttr)
    shifts = opt_prop_def(DenseArrayBase.constr(i64))

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())
    assembly_format = (
        "$ties $value `,` $multiplier `,` $shift attr-dict `:` functional-type(operands, results)"
    )

    def __init__(
        self,
        value: _Value,
        multiplier: _Value,
        shift: _Value,
        ties: Ties,
        shifts: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(
            operands=[value, multiplier, shift],
            result_types=[value.type],
            properties={
                "ties": StringAttr(ties.value),
                "shifts": None if shifts is None else DenseArrayBase.from_list(i64, shifts),
            },
        )

    @property
    def shift_range(self) -> tuple[int, ...]:
        known = (-(2**31), 2**31 - 1) if self.shifts is None else self.shifts.get_values()
        return tuple(map(int, known))

    def verify_(self) -> None:
        _verify_words(*self.operands, self.result)
        one_of(self.ties.data, Ties, "the rounding")
        shifts = self.shift_range
        require(len(shifts) == 2 and shifts[0] <= shifts[1], "shifts must be (least, greatest)")


@irdl_op_definition
class SaturateOp(IRDLOperation):
    """`value + offset`, which does not wrap, clamped to `low..high` and then truncated.

    `%y = qnn.saturate %x {offset = 3, low = -128, high = 127} : (i32) -> i8`
    """

    name = "qnn.saturate"

    value = operand_def()
    result = result_def()
    offset = prop_def(IntegerAttr[I64])
    low = prop_def(IntegerAttr[I64])
    high = prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())
    assembly_format = "$value attr-dict `:` functional-type(operands, results)"

    def __init__(self, value: _Value, offset: int, low: int, high: int, type_: Attribute) -> None:
        numbers = {"offset": offset, "low": low, "high": high}
        super().__init__(
            operands=[value],
            result_types=[type_],
            properties={key: IntegerAttr(number, i64) for key, number in numbers.items()},
        )

    @property
    def numbers(self) -> tuple[int, int, int]:
        return self.offset.value.data, self.low.value.data, self.high.value.data

    def verify_(self) -> None:
        _verify_words(self.value)
        element = get_element_type_or_self(self.result.type)
        bits = next((n for n in (8, 16, 32) if element == IntegerType(n)), 0)
        require(
            bits and _shape(self.result.type) == _shape(self.value.type),
            "the result must be i8, i16 or i32, with the operand's lanes",
        )
        offset, low, high = self.numbers
        half = 1 << bits - 1
        require(
            -half <= low <= high < half or 0 <= low <= high < 2 * half,
            f"low..high must be a range of {bits}-bit integers, signed or unsigned",
        )
        require(-(2**31) <= offset < 2**31, "the offset must fit i32")


@irdl_op_definition
class DotOp(IRDLOperation):
    """The dot product of the elements packed in two words. It wraps, and never saturates.

    "u8s7" is "u8s8" with a promise: in each half of a word, the two products add up within int16.

    `%sum = qnn.dot "u8s8" %a, %b : (vector<8xi32>, vector<8xi32>) -> vector<8xi32>`
    """

    name = "qnn.dot"

    lhs = operand_def()
    rhs = operand_def()
    result = result_def()
    packing = prop_def(StringAttr)

    traits = traits_def(Pure())
    assembly_format = "$packing $lhs `,` $rhs attr-dict `:` functional-type(operands, results)"

    def __init__(self, lhs: _Value, rhs: _Value, packing: Packing) -> None:
        super().__init__(
            operands=[lhs, rhs],
            result_types=[lhs.type],
            properties={"packing": StringAttr(packing.value)},
        )

    def verify_(self) -> None:
        _verify_words(*self.operands, self.result)
        one_of(self.packing.data, Packing, "the packing")


@irdl_op_definition
class PackOp(IRDLOperation):
    """The word that holds four i8 or two i16, the first in its lowest bits.

    `%word = qnn.pack %a, %b : (vector<8xi16>, vector<8xi16>) -> vector<8xi32>`
    """

    name = "qnn.pack"

    parts = var_operand_def()
    result = result_def()

    traits = traits_def(Pure())
    assembly_format = "$parts attr-dict `:` functional-type(operands, results)"

    def __init__(self, parts: Sequence[_Value]) -> None:
        shape = _shape(parts[0].type)
        super().__init__(operands=[parts], result_types=[VectorType(i32, shape) if shape else i32])

    def verify_(self) -> None:
        _verify_words(self.result)
        require(len(self.parts) in (2, 4), "expected four i8 or two i16")
        element, shape = IntegerType(32 // len(self.parts)), _shape(self.result.type)
        wanted = VectorType(element, shape) if shape else element
        require(set(self.parts.types) == {wanted}, f"each part must be {wanted}")
