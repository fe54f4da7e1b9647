"""What the ops of the `te` dialect share."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable, Sequence
from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, StringAttr, TensorType, i1
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_operand_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    TypeDirective,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from tenfold.dialects.conventions import ELEMENT_TYPES, INDEX, Value, named, signless
from tenfold.dialects.sizes import UNBOUNDED, extents_of, stated_sizes
from tenfold.symbolic.sizes import Size

CALL_ORDER = "te.call_order"
"""On a function: the parameters of the compiled function. See the dialect's description."""
AXIS_NAMES = "te.axis_names"
"""On an op with axes: their names, where those cannot be spelt as the names of SSA values."""
TAG = "te.tag"
ATTRS = "te.attrs"
"""`TAG` and `ATTRS` carry the user's annotations of a compute. They never change a value."""

SEGMENTS = (AttrSizedOperandSegments(as_property=True),)


class TensorOp(IRDLOperation, ABC):
    """An op that defines tensors. It is one stage of a schedule, known to users as `label`."""

    label = prop_def(StringAttr)


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends a region with its values. A reduction skips a term whose `where` is false.

    `te.yield %x where %positive : f32`
    """

    name = "te.yield"

    values = var_operand_def()
    where = opt_operand_def(i1)

    irdl_options = SEGMENTS
    traits = traits_def(IsTerminator(), Pure())
    assembly_format = "($values^)? (`where` $where^)? attr-dict (`:` type($values)^)?"

    def __init__(self, *values: Value, where: Value | None = None) -> None:
        super().__init__(operands=[values, where])


def tensor_type(value: Value) -> TensorType[Attribute]:
    return cast(TensorType[Attribute], value.type)


def scalar_types(tensors: Iterable[Value]) -> list[Attribute]:
    """The types that the elements of these tensors have inside a region."""
    return [signless(tensor_type(tensor).element_type) for tensor in tensors]


def axis_names(op: Operation, axes: Sequence[Value]) -> list[str]:
    names = op.attributes.get(AXIS_NAMES)
    if isinstance(names, ArrayAttr):
        texts = [name.data for name in names.data if isinstance(name, StringAttr)]
        if len(texts) == len(axes):
            return texts
    return [axis.name_hint or f"i{position}" for position, axis in enumerate(axes)]


def set_axis_names(op: Operation, axes: Sequence[Value], names: Sequence[str]) -> None:
    hints = [named(axis, name).name_hint for axis, name in zip(axes, names, strict=True)]
    if hints != list(names):
        op.attributes[AXIS_NAMES] = ArrayAttr(StringAttr(name) for name in names)


def require(holds: object, message: str) -> None:
    if not holds:
        raise VerifyException(message)


def verify_tensors(tensors: Iterable[Value], sizes: Sequence[Value]) -> None:
    """Elements are of a known dtype, and `sizes` has a value for each `?` that no type states."""
    unknown = 0
    for tensor in tensors:
        type_ = tensor_type(tensor)
        if type_.element_type not in ELEMENT_TYPES.values():
            raise VerifyException(f"{type_.element_type} is not a supported element type")
        if stated := stated_sizes(type_):
            require(
                [isinstance(size, Size) for size in stated]
                == [True] * type_.get_shape().count(DYNAMIC_INDEX),
                f"{type_} must state one expression in open axes for each '?'",
            )
        elif DYNAMIC_INDEX in type_.get_shape():
            unknown += extents_of(type_).count(UNBOUNDED)
    require(
        unknown == len(sizes), f"expected a size for each '?', {unknown} in all, not {len(sizes)}"
    )


def verify_outputs(outputs: Sequence[Value], sizes: Sequence[Value]) -> None:
    """The results of a compute have one shape, and share its `sizes`."""
    shapes = {extents_of(output.type) for output in outputs}
    require(len(shapes) == 1, "a compute needs one or more results, all of one shape")
    for output in outputs:
        verify_tensors([output], sizes)


def verify_arguments(region: Region, types: Sequence[Attribute], what: str) -> None:
    if list(region.block.arg_types) != list(types):
        raise VerifyException(f"{what} must take ({_listed(types)})")


def verify_yield(
    region: Region, types: Sequence[Attribute], what: str, where: bool = False
) -> YieldOp:
    last = region.block.last_op
    if not isinstance(last, YieldOp) or list(last.values.types) != list(types):
        raise VerifyException(f"{what} must end in a te.yield of ({_listed(types)})")
    require(where or last.where is None, "only the term of a te.reduce can have a 'where'")
    return last


def terminator(block: Block) -> YieldOp:
    assert isinstance(block.last_op, YieldOp)
    return block.last_op


def _listed(types: Iterable[Attribute]) -> str:
    return ", ".join(map(str, types))


def print_values(printer: Printer, values: Iterable[Value], opening: str = " (") -> None:
    printer.print_string(opening)
    printer.print_list(values, printer.print_ssa_value)
    printer.print_string("]" if opening.endswith("[") else ")")


def _defined_above(parser: Parser, operand: UnresolvedOperand) -> Value:
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        parser.raise_error("this value is not defined above", operand.span)
    return values[operand.index]


def parse_value(parser: Parser) -> Value:
    """An operand that is already defined, so that its type need not be written again."""
    return _defined_above(parser, parser.parse_unresolved_operand())


@irdl_custom_directive
class Defined(CustomDirective):
    """In an assembly format: operands that are already defined, written without their types."""

    operands: VariadicOperandVariable
    types: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.operands.parse(parser, state)
        operands = state.operands[self.operands.index] or ()
        self.types.set(state, [_defined_above(parser, operand).type for operand in operands])

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        self.operands.print(printer, state, op)


def defined(operands: str) -> str:
    """The assembly format `(%a, %b)` of those operands. The op must list `Defined`."""
    return f"`(` custom<Defined>(${operands}, type(${operands})) `)`"


def parse_values(
    parser: Parser, delimiter: Parser.Delimiter = Parser.Delimiter.PAREN
) -> list[Value]:
    return parser.parse_comma_separated_list(delimiter, lambda: parse_value(parser))


def parse_optional_values(parser: Parser, delimiter: Parser.Delimiter) -> list[Value]:
    return parser.parse_optional_comma_separated_list(delimiter, lambda: parse_value(parser)) or []


def parse_arguments(parser: Parser) -> list[Parser.UnresolvedArgument]:
    return parser.parse_comma_separated_list(
        Parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
    )


def print_bindings(printer: Printer, arguments: Sequence[Value], values: Sequence[Value]) -> None:
    """`(%argument = %value, ...)`, for a region whose arguments stand for the op's operands."""

    def print_binding(pair: tuple[Value, Value]) -> None:
        printer.print_ssa_value(pair[0])
        printer.print_string(" = ")
        printer.print_ssa_value(pair[1])

    with printer.in_parens():
        printer.print_list(zip(arguments, values, strict=False), print_binding)


def parse_bindings(parser: Parser) -> tuple[list[Parser.UnresolvedArgument], list[Value]]:
    """What `print_bindings` prints. Each value must be a tensor."""
    values: list[Value] = []

    def parse_binding() -> Parser.UnresolvedArgument:
        argument = parser.parse_argument(expect_type=False)
        parser.parse_punctuation("=")
        values.append(parse_value(parser))
        if not isinstance(values[-1].type, TensorType):
            parser.raise_error("expected a tensor")
        return argument

    return parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parse_binding), values


def parse_sizes(parser: Parser) -> list[Value]:
    return parse_optional_values(parser, Parser.Delimiter.SQUARE)


def print_ranges(printer: Printer, axes: Sequence[Value], bounds: Sequence[Value]) -> None:
    """`(%k = %start to %stop, ...)`, where `bounds` alternates starts and stops."""

    def print_range(position: int) -> None:
        printer.print_ssa_value(axes[position])
        printer.print_string(" = ")
        printer.print_ssa_value(bounds[2 * position])
        printer.print_string(" to ")
        printer.print_ssa_value(bounds[2 * position + 1])

    with printer.in_parens():
        printer.print_list(range(len(axes)), print_range)


def parse_ranges(parser: Parser) -> tuple[list[Parser.Argument], list[Value]]:
    bounds: list[Value] = []

    def parse_range() -> Parser.Argument:
        axis = parser.parse_argument(expect_type=False).resolve(INDEX)
        parser.parse_punctuation("=")
        bounds.append(parse_value(parser))
        parser.parse_keyword("to")
        bounds.append(parse_value(parser))
        return axis

    return parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parse_range), bounds


def print_results_and_region(printer: Printer, op: Operation, region: Region) -> None:
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_list(op.result_types, printer.print_attribute)
    printer.print_string(" ")
    printer.print_region(region, print_entry_block_args=False)


def parse_results(parser: Parser) -> tuple[dict[str, Attribute], list[Attribute]]:
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    return attributes, parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
