"""The ops in which an element of the result comes from one element of each input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import irdl_op_definition, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import NnOp
from tenfold.dialects.operator import SYNTAX, Options, Shaped, broadcast, counted, one_of
from tenfold.dialects.te import base
from tenfold.dialects.te.compute import LANE_OPS


@irdl_op_definition
class ElementwiseOp(NnOp):
    """What its region yields for one element of each input. The inputs broadcast as in NumPy.

    All element-wise operators are this one op. The region holds scalar `arith` and `math`, on
    signless types. A multiply-add in it is fused only where its ops have `fastmath<contract>`.

    ```mlir
    %y = nn.elementwise "y"(%a = %x, %b = %bias) : tensor<2x4xf32> {
      %sum = arith.addf %a, %b : f32
      te.yield %sum : f32
    }
    ```
    """

    name = "nn.elementwise"

    body = region_def("single_block")

    traits = traits_def(AxisMap())

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        base.require(inputs, "it needs one or more tensors")
        return Shaped(broadcast(*(each.shape for each in inputs)), str(out_dtype))

    def verify_(self) -> None:
        super().verify_()
        base.verify_arguments(self.body, base.scalar_types(self.inputs), "the region")
        last = base.verify_yield(self.body, base.scalar_types([self.output]), "the region")
        for op in self.body.ops:
            base.require(
                op is last or op.name.startswith((*LANE_OPS, "te.size")),
                f"{op.name} is not element-wise arithmetic; use te.compute for it",
            )
            base.require(
                all(self.body.is_ancestor(value.owner) for value in op.operands),
                "the region may use only its own arguments; pass other values as inputs",
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.label)
        base.print_bindings(printer, self.body.block.args, self.inputs)
        if self.sizes:
            base.print_values(printer, self.sizes, " [")
        base.print_results_and_region(printer, self, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label = StringAttr(parser.parse_str_literal())
        names, inputs = base.parse_bindings(parser)
        sizes = base.parse_sizes(parser)
        attributes, types = base.parse_results(parser)
        elements = zip(names, base.scalar_types(inputs), strict=True)
        body = parser.parse_region([name.resolve(type_) for name, type_ in elements])
        return cls.build(
            operands=[inputs, sizes],
            result_types=types[:1],
            properties={"label": label},
            attributes=attributes,
            regions=[body],
        )


@irdl_op_definition
class LookupOp(NnOp):
    """Replaces each byte by its entry in a table of 256. The first entry is for the least byte.

    `%y = nn.lookup "y"(%x, %table) : (tensor<4xi8>, tensor<256xui8>) -> tensor<4xui8>`
    """

    name = "nn.lookup"

    traits = traits_def(AxisMap(data=1))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, table = counted(inputs, 2)
        one_of(data.dtype, ("int8", "uint8"), "data")
        base.require(table.shape == (256,), f"the table has shape {list(table.shape)}, not [256]")
        return Shaped(data.shape, table.dtype)
