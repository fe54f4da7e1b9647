"""Loops and branches whose bodies are graphs of tensors."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import I64, IntegerAttr, StringAttr, TensorType, UnitAttr, i64
from xdsl.ir import Attribute, Region
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator

from tenfold.dialects.conventions import Value
from tenfold.dialects.operator import Shaped
from tenfold.dialects.te import base

MOST_STEPS = 2**31 - 1
_GROUPS = ("carry", "over", "with")
_FLAG = Shaped((), "bool")


class ControlOp(base.TensorOp, ABC):
    """An op whose regions are graphs, as the body of a model's function is.

    A region has constants of its own, and takes everything else as arguments. It goes through the
    same passes as the function, so it gets its own layers, and the op is never inside a layer.
    """

    def _verify_results(self) -> None:
        base.require(self.results, "it needs one or more results")
        base.verify_tensors([*self.operands, *self.results], [])


@irdl_op_definition
class LoopOp(ControlOp):
    """Runs its region once for each row of the sequences, or `steps` times if it has none.

    The region takes the carried tensors (`carry`), a row of each sequence (`over`), and tensors
    that do not change (`with`). It yields the next value of each carried tensor, and then any rows
    of output. The results are the last carried values, and then those rows stacked along a new
    first axis. With `reverse`, the rows are read and written from the last to the first.

    With `conditional`, the first carried tensor is one bool, and the loop ends early once that is
    false. Such a loop stacks nothing, since the number of its rows would depend on data.

    ```mlir
    %sum, %sums = nn.loop "sums" carry(%s = %zeros) over(%x = %rows)
        : tensor<4xf32>, tensor<9x4xf32> {
      %next = nn.elementwise "next"(%a = %s, %b = %x) : tensor<4xf32> { ... }
      te.yield %next, %next : tensor<4xf32>, tensor<4xf32>
    }
    ```
    """

    name = "nn.loop"

    carried = var_operand_def(TensorType)
    sequences = var_operand_def(TensorType)
    captured = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    steps = opt_prop_def(IntegerAttr[I64])
    reverse = opt_prop_def(UnitAttr)
    conditional = opt_prop_def(UnitAttr)
    body = region_def("single_block")

    irdl_options = base.SEGMENTS
    traits = traits_def(IsolatedFromAbove())

    def __init__(
        self,
        label: str,
        operands: Sequence[Sequence[Value]],
        types: Sequence[Attribute],
        body: Region,
        steps: int | None = None,
        reverse: bool = False,
        conditional: bool = False,
    ) -> None:
        """`operands` are the carried tensors, the sequences, and the captured tensors."""
        super().__init__(
            operands=operands,
            result_types=[types],
            properties={
                "label": StringAttr(label),
                "steps": None if steps is None else IntegerAttr(steps, i64),
                "reverse": UnitAttr() if reverse else None,
                "conditional": UnitAttr() if conditional else None,
            },
            regions=[body],
        )

    @property
    def trip_count(self) -> Any:
        """How often the region runs, unless a condition ends the loop early."""
        return (
            Shaped.of(self.sequences[0]).shape[0] if self.steps is None else self.steps.value.data
        )

    @property
    def stacked(self) -> Sequence[Value]:
        return self.outputs[len(self.carried) :]

    def verify_(self) -> None:
        self._verify_results()
        base.require(
            (self.steps is None) == bool(self.sequences),
            "a loop needs either sequences or a number of steps",
        )
        stacks = [Shaped.of(each) for each in (*self.sequences, *self.stacked)]
        base.require(
            all(each.shape and each.shape[0] == self.trip_count for each in stacks),
            "each sequence and each stacked result must have one row for each step",
        )
        base.require(0 <= self.trip_count <= MOST_STEPS, f"a loop has 0 to {MOST_STEPS:,} steps")
        base.require(
            self.outputs.types[: len(self.carried)] == self.carried.types,
            "the first results must have the types of the carried tensors",
        )
        if self.conditional:
            base.require(
                self.carried and Shaped.of(self.carried[0]) == _FLAG and not self.stacked,
                "a conditional loop first carries a tensor<i1>, and stacks nothing",
            )
        taken = [*self.carried.types, *map(row_type, self.sequences), *self.captured.types]
        base.verify_arguments(self.body, taken, "the region")
        given = [*self.carried.types, *map(row_type, self.stacked)]
        base.verify_yield(self.body, given, "the region")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.label)
        arguments = iter(self.body.block.args)
        groups = (self.carried, self.sequences, self.captured)
        for keyword, values in zip(_GROUPS, groups, strict=True):
            if values:
                printer.print_string(f" {keyword}")
                base.print_bindings(printer, [next(arguments) for _ in values], values)
        if self.steps is not None:
            printer.print_string(f" steps {self.steps.value.data}")
        printer.print_string(" reverse" * bool(self.reverse))
        printer.print_string(" conditional" * bool(self.conditional))
        base.print_results_and_region(printer, self, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label = parser.parse_str_literal()
        groups: list[list[Value]] = []
        arguments: list[Parser.Argument] = []
        for keyword in _GROUPS:
            is_given = parser.parse_optional_keyword(keyword)
            names, values = base.parse_bindings(parser) if is_given else ([], [])
            groups.append(values)
            for name, value in zip(names, values, strict=True):
                arguments.append(name.resolve(row_type(value) if keyword == "over" else value.type))
        steps = parser.parse_integer(False) if parser.parse_optional_keyword("steps") else None
        if steps is not None and not 0 <= steps <= MOST_STEPS:
            parser.raise_error(f"a loop has 0 to {MOST_STEPS:,} steps")
        flags = [bool(parser.parse_optional_keyword(word)) for word in ("reverse", "conditional")]
        attributes, types = base.parse_results(parser)
        op = cls(label, groups, types, parser.parse_region(arguments), steps, *flags)
        op.attributes.update(attributes)
        return op


def row_type(sequence: Value) -> Attribute:
    """The tensor's type without its first axis."""
    shape, dtype = Shaped.of(sequence)
    return Shaped(shape[1:], dtype).type


@irdl_op_definition
class IfOp(ControlOp):
    """What its first region yields if the condition holds, and else what its second does.

    Only that region runs, so the other may hold an index that is out of range. Both take the
    inputs as arguments. A region may end in `nn.fail`.

    ```mlir
    %y = nn.if "y" %c then(%a = %x) : tensor<4xf32> {
      te.yield %a : tensor<4xf32>
    } else(%b) {
      nn.fail "the input is too short"
    }
    ```
    """

    name = "nn.if"

    condition = operand_def(TensorType)
    inputs = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    then_body = region_def("single_block")
    else_body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove())

    def __init__(
        self,
        label: str,
        condition: Value,
        inputs: Sequence[Value],
        types: Sequence[Attribute],
        bodies: Sequence[Region],
    ) -> None:
        super().__init__(
            operands=[condition, inputs],
            result_types=[types],
            properties={"label": StringAttr(label)},
            regions=bodies,
        )

    def verify_(self) -> None:
        self._verify_results()
        base.require(Shaped.of(self.condition) == _FLAG, "the condition must be a tensor<i1>")
        for region in self.regions:
            base.verify_arguments(region, self.inputs.types, "each region")
            if not isinstance(region.block.last_op, FailOp):
                base.verify_yield(region, self.outputs.types, "a region that does not fail")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.label)
        printer.print_string(" ")
        printer.print_ssa_value(self.condition)
        printer.print_string(" then")
        base.print_bindings(printer, self.then_body.block.args, self.inputs)
        base.print_results_and_region(printer, self, self.then_body)
        base.print_values(printer, self.else_body.block.args, " else(")
        printer.print_string(" ")
        printer.print_region(self.else_body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label, condition = parser.parse_str_literal(), base.parse_value(parser)
        parser.parse_keyword("then")
        names, inputs = base.parse_bindings(parser)
        attributes, types = base.parse_results(parser)

        def body(names: Sequence[Parser.UnresolvedArgument]) -> Region:
            if len(names) != len(inputs):
                parser.raise_error(f"expected {len(inputs)} argument(s), as after 'then'")
            pairs = zip(names, inputs, strict=True)
            return parser.parse_region([name.resolve(value.type) for name, value in pairs])

        first = body(names)
        parser.parse_keyword("else")
        op = cls(label, condition, inputs, types, [first, body(base.parse_arguments(parser))])
        op.attributes.update(attributes)
        return op


@irdl_op_definition
class FailOp(IRDLOperation):
    """Ends a region of an `nn.if` that has no result. A call that gets there raises the message.

    `nn.fail "the input is too short for this branch"`
    """

    name = "nn.fail"

    message = prop_def(StringAttr)

    traits = traits_def(IsTerminator())
    assembly_format = "$message attr-dict"

    def __init__(self, message: str) -> None:
        super().__init__(properties={"message": StringAttr(message)})

    def verify_(self) -> None:
        base.require(isinstance(self.parent_op(), IfOp), "only a region of an nn.if can fail")
