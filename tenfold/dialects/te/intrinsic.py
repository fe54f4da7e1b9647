"""Tensor intrinsics: a small compute, and statements that the user vouches for as its equal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    ArrayAttr,
    DenseArrayBase,
    MemRefType,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, Block, ParametrizedAttribute, Region, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    lazy_traits_def,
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
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from tenfold.dialects.conventions import INDEX, Value, signless
from tenfold.dialects.te import base
from tenfold.dialects.te.base import SEGMENTS, Defined, TensorOp, defined, require, tensor_type
from tenfold.dialects.te.compute import ComputeOp, verify_formula

ANY_STRIDE = -1


@irdl_attr_definition
class IntrinsicType(ParametrizedAttribute, TypeAttribute):
    """What a `te.intrinsic` gives, for `te.apply` and `sched.tensorize` to name."""

    name = "te.intrinsic"


@irdl_op_definition
class IntrinsicOp(IRDLOperation):
    """A pattern, and the statements that replace loops which compute it.

    `pattern` takes tensors and then scalars, and yields the results of one `te.compute`. Its
    buffers are those tensors and those results. A scalar that is an extent in the pattern is bound
    to the real extent.

    `body` computes a tile from nothing, `reset` writes the identity, and `update` accumulates;
    the last two may be empty. Each takes, for every buffer, the real storage as a `memref<?xT>`,
    the tile's offset in it and a stride for each dimension; then the scalars.

    For each buffer, `strides` lists the strides that the statements rely on, with -1 for any and
    an empty list for a compact tile, and the offset must be a multiple of its `offset_factors`
    entry, which for 0 means zero.

    `%dot = te.intrinsic "dot" strides [array<i64: 1>, array<i64>] offset_factors [1, 1]
    pattern {...} body {...} reset {} update {}`
    """

    name = "te.intrinsic"

    label = prop_def(StringAttr)
    strides = prop_def(ArrayAttr[DenseArrayBase[I64]])
    offset_factors = prop_def(DenseArrayBase.constr(i64))
    result = result_def(IntrinsicType)
    pattern = region_def("single_block")
    body = region_def("single_block")
    reset = region_def()
    update = region_def()

    traits = traits_def(IsolatedFromAbove(), Pure())
    assembly_format = (
        "$label `strides` $strides `offset_factors` $offset_factors attr-dict-with-keyword "
        "`pattern` $pattern `body` $body `reset` $reset `update` $update"
    )

    def __init__(
        self, label: str, strides: Sequence[Sequence[int]], factors: Sequence[int], pattern: Block
    ) -> None:
        """The op without statements. The caller adds their blocks, which take `argument_types`."""
        super().__init__(
            result_types=[IntrinsicType()],
            properties={
                "label": StringAttr(label),
                "strides": ArrayAttr(DenseArrayBase.from_list(i64, row) for row in strides),
                "offset_factors": DenseArrayBase.from_list(i64, factors),
            },
            regions=[Region(pattern), Region(), Region(), Region()],
        )

    @property
    def inputs(self) -> list[Value]:
        return [arg for arg in self.pattern.block.args if isinstance(arg.type, TensorType)]

    @property
    def scalars(self) -> list[Value]:
        return [arg for arg in self.pattern.block.args if not isinstance(arg.type, TensorType)]

    @property
    def compute(self) -> ComputeOp:
        last = self.pattern.block.last_op
        if isinstance(last, base.YieldOp) and last.values:
            owner = last.values[0].owner
            if isinstance(owner, ComputeOp) and list(last.values) == list(owner.outputs):
                return owner
        raise VerifyException("the pattern must yield the results of one te.compute")

    @property
    def buffers(self) -> list[Value]:
        return [*self.inputs, *self.compute.outputs]

    @property
    def argument_types(self) -> list[Attribute]:
        """What `body`, `reset` and `update` take."""
        types: list[Attribute] = []
        for buffer in map(tensor_type, self.buffers):
            storage = MemRefType(signless(buffer.element_type), [DYNAMIC_INDEX])
            types += [storage, *[INDEX] * (1 + buffer.get_num_dims())]
        return types + [scalar.type for scalar in self.scalars]

    def verify_(self) -> None:
        buffers = self.buffers
        if sum(isinstance(op, TensorOp) for op in self.pattern.ops) != 1:
            raise VerifyException("the pattern must be one te.compute over its arguments")
        if not len(self.strides) == len(self.offset_factors) == len(buffers):
            raise VerifyException(
                f"expected strides and an offset factor for {len(buffers)} buffers"
            )
        if any(factor < 0 for factor in self.offset_factors.get_values()):
            raise VerifyException("an offset factor cannot be negative")
        for buffer, strides in zip(buffers, self.strides, strict=True):
            if len(strides) not in (0, rank := tensor_type(buffer).get_num_dims()):
                raise VerifyException(f"expected no strides or {rank} for {buffer.type}")
        types = self.argument_types
        for what, region in (("body", self.body), ("reset", self.reset), ("update", self.update)):
            require(len(region.blocks) <= 1, f"{what} must have at most one block")
            if region.blocks:
                base.verify_arguments(region, types, what)
                base.verify_yield(region, [], what)


@irdl_op_definition
class TensorComputeOp(TensorOp):
    """Tensors whose trailing dimensions an intrinsic computes, once for each leading index.

    The region takes the leading indices and then the reduction axes, and ends in a `te.apply`.
    With reduction axes, the intrinsic's reset and update are used in place of its body.

    ```mlir
    %C = te.tensor_compute "C" (%i) reduce(%k = %c0 to %c2) : tensor<9x4xf32> {
      te.apply %add (%A) at(%i, %k, %c0) extents(%c1, %c1, %c4) scalars()
    }
    ```
    """

    name = "te.tensor_compute"

    sizes = var_operand_def(INDEX)
    bounds = var_operand_def(INDEX)
    """The start and the stop of each reduction axis in turn."""
    outputs = var_result_def(TensorType)
    body = region_def("single_block")

    irdl_options = SEGMENTS
    traits = traits_def(Pure())

    def __init__(
        self,
        label: str,
        sizes: Sequence[Value],
        bounds: Sequence[Value],
        types: Sequence[Attribute],
        body: Block | Region,
    ) -> None:
        super().__init__(
            operands=[sizes, bounds],
            result_types=[types],
            properties={"label": StringAttr(label)},
            regions=[body if isinstance(body, Region) else Region(body)],
        )

    @property
    def leading_rank(self) -> int:
        return len(self.body.block.args) - len(self.bounds) // 2

    @property
    def call(self) -> ApplyOp:
        if not isinstance(last := self.body.block.last_op, ApplyOp):
            raise VerifyException("the region must end in a te.apply")
        return last

    def verify_(self) -> None:
        base.verify_outputs(self.outputs, self.sizes)
        if len(self.bounds) % 2 or self.leading_rank < 0:
            raise VerifyException("each reduction axis needs an argument, a start and a stop")
        base.verify_arguments(self.body, [INDEX] * len(self.body.block.args), "the region")
        tiles = self.call.definition.compute.outputs
        if base.scalar_types(tiles) != base.scalar_types(self.outputs):
            raise VerifyException("the results must have the element types of the intrinsic's")
        rank = self.leading_rank + tensor_type(tiles[0]).get_num_dims()
        if tensor_type(self.outputs[0]).get_num_dims() != rank:
            raise VerifyException(f"the leading axes and the intrinsic's make rank {rank}")
        verify_formula(self.body)

    def print(self, printer: Printer) -> None:
        axes = self.body.block.args
        printer.print_string(" ")
        printer.print_attribute(self.label)
        base.print_values(printer, axes[: self.leading_rank])
        if self.bounds:
            printer.print_string(" reduce")
            base.print_ranges(printer, axes[self.leading_rank :], self.bounds)
        if self.sizes:
            base.print_values(printer, self.sizes, " [")
        base.print_results_and_region(printer, self, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label = parser.parse_str_literal()
        axes = [axis.resolve(INDEX) for axis in base.parse_arguments(parser)]
        reduces = parser.parse_optional_keyword("reduce")
        reduce_axes, bounds = base.parse_ranges(parser) if reduces else ([], [])
        sizes = base.parse_sizes(parser)
        attributes, types = base.parse_results(parser)
        op = cls(label, sizes, bounds, types, parser.parse_region(axes + reduce_axes))
        op.attributes.update(attributes)
        return op


@irdl_op_definition
class ApplyOp(IRDLOperation):
    """Calls an intrinsic on a slice of each tensor.

    `origins` and `extents` list every dimension of every tensor in turn. Dimensions of extent 1
    are dropped, from the front, until a slice has the rank that the pattern expects.

    `te.apply %add (%A) at(%i, %c0) extents(%c1, %c4) scalars(%bias)`
    """

    name = "te.apply"

    intrinsic = operand_def(IntrinsicType)
    tensors = var_operand_def(TensorType)
    origins = var_operand_def(INDEX)
    extents = var_operand_def(INDEX)
    scalars = var_operand_def()

    irdl_options = SEGMENTS
    traits = lazy_traits_def(lambda: (IsTerminator(), HasParent(TensorComputeOp), Pure()))
    custom_directives = (Defined,)
    assembly_format = (
        f"$intrinsic ` ` {defined('tensors')} `at` `(` $origins `)` `extents` `(` $extents `)` "
        f"`scalars` {defined('scalars')} attr-dict"
    )

    def __init__(
        self,
        intrinsic: Value,
        tensors: Sequence[Value],
        origins: Sequence[Value],
        extents: Sequence[Value],
        scalars: Sequence[Value],
    ) -> None:
        super().__init__(operands=[intrinsic, tensors, origins, extents, scalars])

    @property
    def definition(self) -> IntrinsicOp:
        if not isinstance(owner := self.intrinsic.owner, IntrinsicOp):
            raise VerifyException("the intrinsic must come from a te.intrinsic")
        return owner

    def verify_(self) -> None:
        if base.scalar_types(self.tensors) != base.scalar_types(self.definition.inputs):
            raise VerifyException("the tensors must match the pattern's in number and element type")
        if list(self.scalars.types) != [scalar.type for scalar in self.definition.scalars]:
            raise VerifyException("the scalars must match the pattern's in number and type")
        dimensions = sum(tensor_type(tensor).get_num_dims() for tensor in self.tensors)
        if not len(self.origins) == len(self.extents) == dimensions:
            raise VerifyException(f"expected {dimensions} origins and as many extents")
