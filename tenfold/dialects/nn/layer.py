"""The layer: a group of ops that is compiled as one piece of code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import StringAttr, TensorType
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import irdl_op_definition, region_def, traits_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove

from tenfold.dialects.te import base


@irdl_op_definition
class LayerOp(base.TensorOp):
    """Ops on tensors that are fused, scheduled, tuned and timed together, and become one function.

    The region holds the ops, their constants and their schedule, and uses nothing from outside but
    its arguments. One `nn.layer` may hold several layers of a model's file, such as a convolution
    and the addition after it. It is named after the last.

    ```mlir
    %y = nn.layer "y"(%a = %x) : tensor<2x10xf32> {
      %p = nn.softmax "y"(%a) {axes = array<i64: 1>} : (tensor<2x10xf32>) -> tensor<2x10xf32>
      te.yield %p : tensor<2x10xf32>
    }
    ```
    """

    name = "nn.layer"

    inputs = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove())

    def __init__(
        self, label: str, inputs: Sequence[SSAValue[Any]], types: Sequence[Attribute], body: Region
    ) -> None:
        super().__init__(
            operands=[inputs],
            result_types=[types],
            properties={"label": StringAttr(label)},
            regions=[body],
        )

    def verify_(self) -> None:
        base.require(self.outputs, "a layer needs one or more results")
        base.verify_tensors([*self.inputs, *self.outputs], [])
        base.verify_arguments(self.body, self.inputs.types, "the region")
        base.verify_yield(self.body, self.outputs.types, "the region")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.label)
        base.print_bindings(printer, self.body.block.args, self.inputs)
        base.print_results_and_region(printer, self, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label = parser.parse_str_literal()
        names, inputs = base.parse_bindings(parser)
        attributes, types = base.parse_results(parser)
        arguments = [name.resolve(value.type) for name, value in zip(names, inputs, strict=True)]
        op = cls(label, inputs, types, parser.parse_region(arguments))
        op.attributes.update(attributes)
        return op
