"""Writes the lowered function: its parameters, the checks on them, and then its stages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith, cf, func, memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerType,
    StringAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Block, BlockArgument, Region, SSAValue

from tenfold.analysis.index import IndexExpr, Var
from tenfold.analysis.schedule import Program, StageKind, Tensor
from tenfold.analysis.schedule.dataflow_primitives import add_copy
from tenfold.analysis.schedule.definition import is_index, is_tensor
from tenfold.analysis.schedule.program import argument_name
from tenfold.dialects import sched, te
from tenfold.dialects.conventions import (
    DTYPE,
    NAME,
    OUTPUT,
    argument_attributes,
    dtype_of,
    named,
    result_attributes,
    source_location,
)
from tenfold.dialects.te.compute import FORMULA_OPS
from tenfold.errors import TenfoldValueError
from tenfold.passes.sched.lowering.buffers import Buffer, Globals, Layout, free_after_last_use
from tenfold.passes.sched.lowering.formulas import Evaluator
from tenfold.passes.sched.lowering.placement import Placement
from tenfold.passes.sched.lowering.regions import Regions
from tenfold.passes.sched.lowering.stages import StageWriter
from tenfold.passes.sched.lowering.storage import Storage, argument_layout
from tenfold.passes.writer import INDEX, LoopWriter

Parameter = Tensor | BlockArgument
"""An array, or a scalar of the tensor function."""


def lower_function(
    function: func.FuncOp, program: Program, constants: Globals, check_bounds: bool
) -> func.FuncOp:
    outputs = _outputs(function, program)
    placement = Placement(program, outputs)
    regions = Regions(placement)
    candidates: list[Parameter] = [program.tensors.get(arg, arg) for arg in program.block.args]
    candidates += outputs
    layouts = {p: argument_layout(placement, p) for p in candidates if isinstance(p, Tensor)}
    parameters = _call_order(function, program, candidates, layouts)

    block = Block(
        arg_types=[layouts[p].type(p) if isinstance(p, Tensor) else p.type for p in parameters]
    )
    writer = LoopWriter(block)
    storage = Storage(writer, placement, constants)
    evaluator = Evaluator(writer, placement, storage.buffer, check_bounds)
    attributes: list[DictionaryAttr] = []
    scalars: dict[SSAValue[Any], SSAValue[Any]] = {}
    for parameter, argument in zip(parameters, block.args, strict=True):
        position = candidates.index(parameter)
        entry = _attributes(function, parameter, position)
        attributes.append(DictionaryAttr(entry))
        named(argument, _text(entry[NAME]))
        if isinstance(parameter, Tensor):
            storage.buffers[parameter] = Buffer(argument, layouts[parameter])
        else:
            scalars[parameter] = argument

    _Prologue(evaluator, storage.buffers).write(scalars)
    StageWriter(evaluator, regions, storage).write_all()
    free_after_last_use(storage.allocations)
    writer.add(func.ReturnOp())
    lowered = func.FuncOp(
        function.sym_name.data,
        (block.arg_types, ()),
        Region(block),
        function.sym_visibility,
        arg_attrs=ArrayAttr(attributes) if attributes else None,
    )
    lowered.attributes.update({k: v for k, v in function.attributes.items() if k != te.CALL_ORDER})
    lowered.location = function.location
    return lowered


def _text(attribute: Attribute) -> str:
    return attribute.data if isinstance(attribute, StringAttr) else str(attribute)


def _outputs(function: func.FuncOp, program: Program) -> list[Tensor]:
    """The tensor behind each result. One that has a home already is copied."""
    outputs: list[Tensor] = []
    returned = function.get_return_op()
    for value in returned.operands if returned else ():
        tensor = program.tensors.get(value)
        if tensor is None or tensor.stage.kind is StageKind.STATE:
            raise TenfoldValueError(
                f"function {function.sym_name.data!r} can return only tensors that te ops define; "
                "wrap a scalar in a te.compute of rank 0",
                source_location(function),
            )
        if any(size.variables & program.longest.keys() for size in tensor.shape):
            raise TenfoldValueError(
                f"{tensor.name!r} cannot be an argument: its shape depends on data"
            )
        if tensor in outputs or not tensor.stage.is_computed:
            tensor = add_copy(program, tensor, f"{tensor.name}.copy", None).tensors[0]
        outputs.append(tensor)
    return outputs


def _call_order(
    function: func.FuncOp,
    program: Program,
    candidates: Sequence[Parameter],
    layouts: dict[Tensor, Layout],
) -> list[Parameter]:
    order = function.attributes.get(te.CALL_ORDER)
    if order is None:
        dimensions = {size for layout in layouts.values() for size in layout.shape}
        return [
            p
            for p in candidates
            if isinstance(p, Tensor) or program.reader.read(p) not in dimensions
        ]
    positions = list(order.get_values()) if isinstance(order, DenseArrayBase) else [-1]
    tensors = {n for n, parameter in enumerate(candidates) if isinstance(parameter, Tensor)}
    if len(set(positions)) < len(positions) or not tensors <= set(positions) <= set(
        range(len(candidates))
    ):
        raise TenfoldValueError(
            f"{te.CALL_ORDER} must be an array of positions below {len(candidates)} that has every "
            "tensor and nothing twice",
            source_location(function),
        )
    return [candidates[int(position)] for position in positions]


def _attributes(function: func.FuncOp, parameter: Parameter, position: int) -> dict[str, Attribute]:
    result = position - len(function.args)
    given = (
        argument_attributes(function, position)
        if result < 0
        else result_attributes(function, result)
    )
    if not isinstance(parameter, Tensor):
        return {NAME: StringAttr(argument_name(parameter))} | given
    entry: dict[str, Attribute] = {NAME: StringAttr(parameter.name)}
    if (dtype := dtype_of(parameter.element_type)).startswith("uint"):
        entry[DTYPE] = StringAttr(dtype)
    return entry | given | ({OUTPUT: UnitAttr()} if result >= 0 else {})


class _Prologue:
    """Finds the sizes of a call, and checks that its arrays agree with them."""

    def __init__(self, evaluator: Evaluator, arrays: dict[Tensor, Buffer]) -> None:
        self.evaluator, self.writer, self.program = evaluator, evaluator.writer, evaluator.program
        self.dimensions = [
            (tensor, position, size, self._dimension(buffer, position))
            for tensor, buffer in arrays.items()
            for position, size in enumerate(buffer.layout.shape)
            if size.terms
        ]
        self.origins: dict[Var, str] = {}

    def _dimension(self, buffer: Buffer, position: int) -> SSAValue[Any]:
        dim = memref.DimOp.from_source_and_index(buffer.value, self.writer.index(position))
        return self.writer.add(dim).result

    def write(self, scalars: dict[SSAValue[Any], SSAValue[Any]]) -> None:
        writer, program = self.writer, self.program
        for scalar in program.block.args:
            if not is_tensor(scalar):
                self._bind(scalar, scalars.get(scalar))
        for op in program.block.ops:
            defines_tensors = any(map(is_tensor, op.results))
            if not (
                defines_tensors
                or isinstance(op, sched.Primitive | te.ShapeOp | te.IntrinsicOp | func.ReturnOp)
            ):
                if not op.name.startswith(FORMULA_OPS):
                    raise TenfoldValueError(
                        f"{op.name} cannot stand beside tensor ops; put it in a te.extern",
                        source_location(op),
                    )
                self.evaluator.write_top(op)
        for tensor, position, size, actual in self.dimensions:
            if (expected := writer.index(size)) is not actual:
                sources = "".join(
                    f", where {self.origins[v]}"
                    for v in sorted(size.variables, key=lambda v: v.key)
                    if v in self.origins
                )
                message = f"argument {tensor.name!r} has the wrong shape: axis {position} must have extent {size}{sources}"
                writer.add(cf.AssertOp(writer.add(arith.CmpiOp(actual, expected, "eq")), message))
            writer.assume(size)
        for requirement, message in program.requirements.items():
            self._require(requirement, message)
        writer.scopes[0].facts = program.facts

    def _require(self, non_negative: IndexExpr, message: str) -> None:
        if conditions := self.writer.undecided([non_negative]):
            self.writer.add(cf.AssertOp(self.writer.test(conditions), message))

    def _bind(self, scalar: BlockArgument, given: SSAValue[Any] | None) -> None:
        writer, var = self.writer, self.program.reader.variable(scalar)
        users = [use.operation for use in scalar.uses]
        casts = [
            op
            for op in users
            if isinstance(op, arith.IndexCastOp) and op.parent is self.program.block
        ]
        size = given
        if given is None:
            found = [entry for entry in self.dimensions if entry[2] == var.expr]
            if not found:
                if users:
                    raise TenfoldValueError(
                        f"variable {var.name!r} is not a whole dimension of any argument, so it "
                        "cannot be inferred. List it among the arguments."
                    )
                return
            tensor, position, _, size = found[0]
            self.origins[var] = f"{var.name} is the extent of axis {position} of {tensor.name!r}"
        elif isinstance(scalar.type, IntegerType) and any(
            isinstance(op, arith.IndexCastOp) for op in users
        ):
            size = writer.add(arith.IndexCastOp(given, INDEX)).result
        if size is not None and is_index(size):
            writer.define(var, named(size, var.name))
        if is_index(scalar):
            self.evaluator.top.arguments[scalar] = var.expr
            return
        if given is None:
            assert size is not None
            assert isinstance(scalar.type, IntegerType)
            given = size
            if len(casts) < len(users):
                given = writer.add(arith.IndexCastOp(size, scalar.type)).result
            if scalar.type.bitwidth < 64 and not all(
                isinstance(op, arith.IndexCastOp) for op in users
            ):
                message = (
                    f"{self.origins[var]}, and does not fit {scalar.type}. Declare it as int64."
                )
                self._require(2 ** (scalar.type.bitwidth - 1) - 1 - var.expr, message)
        self.evaluator.top.arguments[scalar] = given
