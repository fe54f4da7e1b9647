"""The tensors that no formula defines: inputs, constants, recurrences and opaque code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, StringAttr, TensorType
from xdsl.ir import Attribute, Block, BlockArgument, Region
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from tenfold.dialects.conventions import INDEX, Value, signless
from tenfold.dialects.te import base
from tenfold.dialects.te.base import SEGMENTS, Defined, TensorOp, defined, require, tensor_type

_SIZES = "(` ` `[` $sizes^ `]`)?"


@irdl_op_definition
class ShapeOp(IRDLOperation):
    """States the `?` extents of a tensor argument. Each call is checked against them.

    `te.shape %A [%n] : tensor<?x4xf32>`
    """

    name = "te.shape"

    tensor = operand_def(TensorType)
    sizes = var_operand_def(INDEX)

    assembly_format = "$tensor ` ` `[` $sizes `]` attr-dict `:` type($tensor)"

    def __init__(self, tensor: Value, sizes: Sequence[Value]) -> None:
        super().__init__(operands=[tensor, sizes])

    def verify_(self) -> None:
        require(isinstance(self.tensor, BlockArgument), "only an argument's shape can be stated")
        base.verify_tensors([self.tensor], self.sizes)


@irdl_op_definition
class ConstantOp(TensorOp):
    """A tensor that is known at compile time.

    `%W = te.constant "W" dense<[1, 2]> : tensor<2xi8>`
    """

    name = "te.constant"

    value = prop_def(DenseIntOrFPElementsAttr)
    output = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, label: str, value: DenseIntOrFPElementsAttr[Any]) -> None:
        super().__init__(
            result_types=[value.type], properties={"label": StringAttr(label), "value": value}
        )

    def verify_(self) -> None:
        require(self.output.type == self.value.type, "the result must have the type of the value")
        base.verify_tensors([self.output], [])

    def print(self, printer: Printer) -> None:
        for attribute in (self.label, self.value):
            printer.print_string(" ")
            printer.print_attribute(attribute)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label, value = parser.parse_str_literal(), parser.parse_attribute()
        if not isinstance(value, DenseIntOrFPElementsAttr):
            parser.raise_error("expected a dense value")
        op = cls(label, value)
        op.attributes.update(parser.parse_optional_attr_dict())
        return op


@irdl_op_definition
class StateOp(TensorOp):
    """Stands for the rows that a `te.scan` has produced so far.

    `%state = te.state "state" [%steps] : tensor<?x8xf32>`
    """

    name = "te.state"

    sizes = var_operand_def(INDEX)
    output = result_def(TensorType)

    assembly_format = f"$label {_SIZES} attr-dict `:` type($output)"

    def __init__(self, label: str, sizes: Sequence[Value], type_: Attribute) -> None:
        super().__init__(
            operands=[sizes], result_types=[type_], properties={"label": StringAttr(label)}
        )

    def verify_(self) -> None:
        base.verify_tensors([self.output], self.sizes)
        if sum(isinstance(use.operation, ScanOp) for use in self.output.uses) != 1:
            raise VerifyException("a state must belong to exactly one te.scan")


@irdl_op_definition
class ScanOp(TensorOp):
    """A recurrence along axis 0, with one result for each state and of the same shape.

    The first rows of a result are those of `init`. Each later row `t` is row `t` of `update`,
    which may read the states at earlier rows.

    `%sums = te.scan "sums" (%state) init(%first) update(%next) : tensor<9x8xf32>`
    """

    name = "te.scan"

    states = var_operand_def(TensorType)
    inits = var_operand_def(TensorType)
    updates = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)

    irdl_options = SEGMENTS
    traits = traits_def(Pure())
    custom_directives = (Defined,)
    assembly_format = (
        f"$label ` ` {defined('states')} `init` {defined('inits')} `update` {defined('updates')} "
        "attr-dict `:` type($outputs)"
    )

    def __init__(
        self,
        label: str,
        states: Sequence[Value],
        inits: Sequence[Value],
        updates: Sequence[Value],
    ) -> None:
        super().__init__(
            operands=[states, inits, updates],
            result_types=[[state.type for state in states]],
            properties={"label": StringAttr(label)},
        )

    def verify_(self) -> None:
        if not len(self.states) == len(self.inits) == len(self.updates) == len(self.outputs) > 0:
            raise VerifyException("each state needs one init, one update and one result")
        for parts in zip(self.states, self.inits, self.updates, self.outputs, strict=True):
            if not isinstance(parts[0].owner, StateOp) or parts[0].type != parts[3].type:
                raise VerifyException("each state must be a te.state of its result's type")
            kinds = {(t.element_type, t.get_num_dims()) for t in map(tensor_type, parts)}
            if len(kinds) > 1 or not tensor_type(parts[0]).get_num_dims():
                raise VerifyException(
                    "a state, its init and its update need one element type and one rank above 0"
                )


@irdl_op_definition
class ExternOp(TensorOp):
    """Tensors that opaque statements write. They must write every element.

    The region gets a contiguous memref for each input and then for each result, and may use the
    function's scalars. `sizes` gives the `?` extents of all the results in turn.

    ```mlir
    %B = te.extern "B" (%A) : tensor<4xf32> {
    ^bb0(%a: memref<4xf32>, %b: memref<4xf32>):
      te.yield
    }
    ```
    """

    name = "te.extern"

    inputs = var_operand_def(TensorType)
    sizes = var_operand_def(INDEX)
    outputs = var_result_def(TensorType)
    body = region_def("single_block")

    irdl_options = SEGMENTS
    custom_directives = (Defined,)
    assembly_format = f"$label ` ` {defined('inputs')} {_SIZES} attr-dict `:` type($outputs) $body"

    def __init__(
        self,
        label: str,
        inputs: Sequence[Value],
        sizes: Sequence[Value],
        types: Sequence[Attribute],
        body: Block,
    ) -> None:
        super().__init__(
            operands=[inputs, sizes],
            result_types=[types],
            properties={"label": StringAttr(label)},
            regions=[Region(body)],
        )

    def verify_(self) -> None:
        require(self.outputs, "an extern needs one or more results")
        base.verify_tensors(self.outputs, self.sizes)
        tensors = map(tensor_type, (*self.inputs, *self.outputs))
        buffers = [MemRefType(signless(t.element_type), t.get_shape()) for t in tensors]
        base.verify_arguments(self.body, buffers, "the region")
        base.verify_yield(self.body, [], "the region")
