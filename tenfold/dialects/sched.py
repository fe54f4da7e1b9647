"""Schedules: how to run a function's tensor ops, never what they give.

The ops stand in the function after the tensors that they name, and take effect in order. A stage
is named by any tensor that it defines, and a loop by a `!sched.axis`. All share one syntax:

    results = sched.NAME %stage(other operands) option = value ... region : tensor types

The verifiers check each op alone. Rules that depend on earlier ops, such as using a loop that was
already split, are checked when the schedule is replayed.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    StringAttr,
    TensorType,
    UnitAttr,
    i1,
    i64,
)
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, Region, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from tenfold.dialects import te
from tenfold.dialects.conventions import INDEX, Value
from tenfold.dialects.te import base
from tenfold.dialects.te.compute import verify_formula


@irdl_attr_definition
class AxisType(ParametrizedAttribute, TypeAttribute):
    """A loop of a stage."""

    name = "sched.axis"


AXIS = AxisType()
Option = int | str | bool | None


class Primitive(IRDLOperation, ABC):
    """One step of a schedule.

    xDSL puts a subclass's operands before those of its base, so a class that adds any lists all.
    """

    stage = operand_def(TensorType)

    NEW_TENSORS: ClassVar[bool] = False

    @classmethod
    def make(
        cls,
        stage: Value,
        operands: Sequence[Value] = (),
        tensor_types: Sequence[Attribute] = (),
        region: Region | None = None,
        **options: Option,
    ) -> Self:
        """The op. An option that is `None` or `False` is left out."""
        properties = {
            key: _attribute(value)
            for key, value in options.items()
            if value is not None and value is not False
        }
        return cls.create(
            operands=[stage, *operands],
            result_types=[AXIS] * cls.count_axes(region) + list(tensor_types),
            properties=properties,
            regions=[] if region is None else [region],
        )

    @classmethod
    def count_axes(cls, region: Region | None) -> int:
        """The number of loops that the op gives. Its results are all loops, or all tensors."""
        return 0 if cls.NEW_TENSORS else len(cls.get_irdl_definition().results)

    @property
    def options(self) -> dict[str, Any]:
        """The properties that are set, as Python values, in their declared order."""
        declared = self.get_irdl_definition().properties
        return {key: _option(self.properties[key]) for key in declared if key in self.properties}

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.stage)
        if len(self.operands) > 1:
            base.print_values(printer, self.operands[1:], "(")
        for key, value in self.options.items():
            printer.print_string(f" {key}" if value is True else f" {key} = ")
            if isinstance(value, str):
                printer.print_attribute(self.properties[key])
            elif value is not True:
                printer.print_string(str(value))
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)
        printer.print_op_attributes(self.attributes)
        if self.NEW_TENSORS:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        definition = cls.get_irdl_definition()
        stage = base.parse_value(parser)
        operands = base.parse_optional_values(parser, Parser.Delimiter.PAREN)
        options: dict[str, Any] = {}
        while key := parser.parse_optional_keyword_in(definition.properties):
            if not parser.parse_optional_punctuation("="):
                options[key] = True
            elif (text := parser.parse_optional_str_literal()) is not None:
                options[key] = text
            else:
                options[key] = parser.parse_integer(allow_boolean=False)
                if abs(options[key]) >= 2**63:
                    parser.raise_error(f"{key} does not fit 64 bits")
        region = parser.parse_region() if definition.regions else None
        if cls.NEW_TENSORS:
            attributes, types = base.parse_results(parser)
        else:
            attributes, types = parser.parse_optional_attr_dict(), []
        op = cls.make(stage, operands, types, region, **options)
        op.attributes.update(attributes)
        return op


def _attribute(value: int | str) -> Attribute:
    if value is True:
        return UnitAttr()
    return StringAttr(value) if isinstance(value, str) else IntegerAttr(value, i64)


def _option(attribute: Attribute) -> int | str:
    if isinstance(attribute, IntegerAttr):
        return attribute.value.data
    return attribute.data if isinstance(attribute, StringAttr) else True


def _verify_at_least(least: int, **options: IntegerAttr[I64] | None) -> None:
    for key, option in options.items():
        if option is not None and option.value.data < least:
            raise VerifyException(f"{key} must be at least {least}, not {option.value.data}")


class OnLoop(Primitive, ABC):
    """A step that acts on one loop of its stage."""

    stage = operand_def(TensorType)
    loop = operand_def(AxisType)


class Lookup(Primitive, ABC):
    index = prop_def(IntegerAttr[I64])
    result = result_def(AxisType)

    def verify_(self) -> None:
        _verify_at_least(0, index=self.index)


@irdl_op_definition
class AxisOp(Lookup):
    """A spatial axis of a stage. `%i = sched.axis %C index = 0`"""

    name = "sched.axis"


@irdl_op_definition
class ReduceAxisOp(Lookup):
    """A reduction axis of a stage as it now is. `%k = sched.reduce_axis %C index = 0`"""

    name = "sched.reduce_axis"


@irdl_op_definition
class SplitOp(OnLoop):
    """Splits a loop in two. `factor` fixes the inner extent and `nparts` the outer.

    The other extent is rounded up, and surplus iterations do nothing unless `disable_predication`
    is set. Given an index operand, the option's number is multiplied by it.

    `%outer, %inner = sched.split %C(%i) factor = 8`
    """

    name = "sched.split"

    stage = operand_def(TensorType)
    loop = operand_def(AxisType)
    times = opt_operand_def(IndexType)
    factor = opt_prop_def(IntegerAttr[I64])
    nparts = opt_prop_def(IntegerAttr[I64])
    disable_predication = opt_prop_def(UnitAttr)
    outer = result_def(AxisType)
    inner = result_def(AxisType)

    def verify_(self) -> None:
        if (self.factor is None) == (self.nparts is None):
            raise VerifyException("give either factor or nparts")
        _verify_at_least(1, factor=self.factor, nparts=self.nparts)


@irdl_op_definition
class TileOp(Primitive):
    """Two splits and a reorder. Given two index operands, each factor is multiplied by its own.

    `%io, %jo, %ii, %ji = sched.tile %C(%i, %j) x_factor = 4 y_factor = 16`
    """

    name = "sched.tile"

    stage = operand_def(TensorType)
    x = operand_def(AxisType)
    y = operand_def(AxisType)
    times = var_operand_def(IndexType)
    x_factor = prop_def(IntegerAttr[I64])
    y_factor = prop_def(IntegerAttr[I64])
    x_outer = result_def(AxisType)
    y_outer = result_def(AxisType)
    x_inner = result_def(AxisType)
    y_inner = result_def(AxisType)

    def verify_(self) -> None:
        if len(self.times) not in (0, 2):
            raise VerifyException("give an index operand for each factor, or for neither")
        _verify_at_least(1, x_factor=self.x_factor, y_factor=self.y_factor)


@irdl_op_definition
class FuseOp(Primitive):
    """Merges adjacent loops. No loops give a new one of extent 1. `%f = sched.fuse %C(%i, %j)`"""

    name = "sched.fuse"

    stage = operand_def(TensorType)
    loops = var_operand_def(AxisType)
    fused = result_def(AxisType)


@irdl_op_definition
class ReorderOp(Primitive):
    """Permutes loops among the positions that they hold. `sched.reorder %C(%k, %j)`"""

    name = "sched.reorder"

    stage = operand_def(TensorType)
    loops = var_operand_def(AxisType)


@irdl_op_definition
class UnrollOp(OnLoop):
    """Repeats the loop's body in place of looping. `sched.unroll %C(%k)`"""

    name = "sched.unroll"


@irdl_op_definition
class VectorizeOp(OnLoop):
    """Runs a spatial loop of constant extent as one vector. `sched.vectorize %C(%j)`"""

    name = "sched.vectorize"


@irdl_op_definition
class ParallelOp(OnLoop):
    """Shares a spatial loop's iterations among threads. `sched.parallel %C(%i)`"""

    name = "sched.parallel"


@irdl_op_definition
class BindOp(OnLoop):
    """Binds a loop to a virtual thread, which a CPU runs in turn. GPU threads are refused.

    `sched.bind %C(%i) thread = "vthread"`
    """

    name = "sched.bind"

    thread = prop_def(StringAttr)


@irdl_op_definition
class PragmaOp(OnLoop):
    """A hint about a loop. `sched.pragma %C(%i) key = "auto_unroll_max_step" value = 16`"""

    name = "sched.pragma"

    key = prop_def(StringAttr)
    value = opt_prop_def(IntegerAttr[I64] | StringAttr)


@irdl_op_definition
class TensorizeOp(OnLoop):
    """Replaces a loop and all inside it by an intrinsic. `sched.tensorize %C(%j, %dot)`"""

    name = "sched.tensorize"

    stage = operand_def(TensorType)
    loop = operand_def(AxisType)
    intrinsic = operand_def(te.IntrinsicType)


@irdl_op_definition
class PrefetchOp(OnLoop):
    """Each iteration prefetches what a later one reads. `sched.prefetch %C(%i, %A) offset = 2`"""

    name = "sched.prefetch"

    stage = operand_def(TensorType)
    loop = operand_def(AxisType)
    tensor = operand_def(TensorType)
    offset = prop_def(IntegerAttr[I64])


@irdl_op_definition
class ComputeAtOp(Primitive):
    """Computes, inside another stage's loop, just what one iteration of it needs.

    `sched.compute_at %B(%C, %i)`
    """

    name = "sched.compute_at"

    stage = operand_def(TensorType)
    parent_stage = operand_def(TensorType)
    loop = operand_def(AxisType)


@irdl_op_definition
class ComputeInlineOp(Primitive):
    """Evaluates the stage wherever it is read, and stores nothing. `sched.compute_inline %B`"""

    name = "sched.compute_inline"


@irdl_op_definition
class ComputeRootOp(Primitive):
    """Computes the whole stage before its readers, which is the default. `sched.compute_root %B`"""

    name = "sched.compute_root"


@irdl_op_definition
class SetScopeOp(Primitive):
    """Names a memory scope. On a CPU all are alike. `sched.set_scope %B scope = "local"`"""

    name = "sched.set_scope"

    scope = prop_def(StringAttr)


@irdl_op_definition
class StorageAlignOp(OnLoop):
    """Pads a temporary until an axis's stride, in elements, is `offset` modulo `factor`.

    `sched.storage_align %B(%i) factor = 16 offset = 1`
    """

    name = "sched.storage_align"

    factor = prop_def(IntegerAttr[I64])
    offset = prop_def(IntegerAttr[I64])

    def verify_(self) -> None:
        _verify_at_least(1, factor=self.factor)


@irdl_op_definition
class RollingBufferOp(Primitive):
    """Keeps the rows that the next iteration needs again. `sched.rolling_buffer %B`"""

    name = "sched.rolling_buffer"


@irdl_op_definition
class SetStorePredicateOp(Primitive):
    """Stores only where the region, given the values of the axes, yields true.

    This does change the result: the other elements keep whatever they held.

    `sched.set_store_predicate %C(%i) { ^bb0(%index: index): ... te.yield %keep : i1 }`
    """

    name = "sched.set_store_predicate"

    stage = operand_def(TensorType)
    axes = var_operand_def(AxisType)
    predicate = region_def("single_block")

    def verify_(self) -> None:
        base.verify_arguments(self.predicate, [INDEX] * len(self.axes), "the predicate")
        base.verify_yield(self.predicate, [i1], "the predicate")
        verify_formula(self.predicate)


@irdl_op_definition
class TransformLayoutOp(Primitive):
    """Stores each element at the index that the region yields, and loops over those indices.

    `%x, %y = sched.transform_layout %B { ^bb0(%i: index): ... te.yield %q, %r : index, index }`
    """

    name = "sched.transform_layout"

    axes = var_result_def(AxisType)
    index_map = region_def("single_block")

    @classmethod
    def count_axes(cls, region: Region | None) -> int:
        last = region.first_block.last_op if region and region.first_block else None
        return len(last.operands) if last else 0

    def verify_(self) -> None:
        rank = len(self.index_map.block.args)
        base.verify_arguments(self.index_map, [INDEX] * rank, "the index map")
        base.verify_yield(self.index_map, [INDEX] * len(self.axes), "the index map")
        verify_formula(self.index_map)


@irdl_op_definition
class CacheReadOp(Primitive):
    """Adds a copy of a tensor, which the listed stages read in its place.

    `%A_local = sched.cache_read %A(%C) scope = "local" : tensor<8x8xf32>`
    """

    name = "sched.cache_read"

    stage = operand_def(TensorType)
    readers = var_operand_def(TensorType)
    scope = prop_def(StringAttr)
    cache = result_def(TensorType)
    NEW_TENSORS: ClassVar[bool] = True


@irdl_op_definition
class CacheWriteOp(Primitive):
    """Moves the computation to new tensors, shaped like the spatial loops, and copies them back.

    `%C_local = sched.cache_write %C scope = "local" : tensor<8x8xf32>`
    """

    name = "sched.cache_write"

    scope = prop_def(StringAttr)
    caches = var_result_def(TensorType)
    NEW_TENSORS: ClassVar[bool] = True


@irdl_op_definition
class RfactorOp(OnLoop):
    """Makes a reduction loop a dimension of new tensors of partial results, and combines those.

    `%B_rf = sched.rfactor %B(%k_inner) factor_axis = 0 : tensor<16x8xf32>`
    """

    name = "sched.rfactor"

    factor_axis = prop_def(IntegerAttr[I64])
    partials = var_result_def(TensorType)
    NEW_TENSORS: ClassVar[bool] = True


Sched = Dialect(
    "sched",
    [
        AxisOp,
        ReduceAxisOp,
        SplitOp,
        TileOp,
        FuseOp,
        ReorderOp,
        UnrollOp,
        VectorizeOp,
        ParallelOp,
        BindOp,
        PragmaOp,
        TensorizeOp,
        PrefetchOp,
        ComputeAtOp,
        ComputeInlineOp,
        ComputeRootOp,
        SetScopeOp,
        StorageAlignOp,
        RollingBufferOp,
        SetStorePredicateOp,
        TransformLayoutOp,
        CacheReadOp,
        CacheWriteOp,
        RfactorOp,
    ],
    [AxisType],
)
