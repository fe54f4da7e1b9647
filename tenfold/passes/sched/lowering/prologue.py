"""The start of a lowered function: finds the sizes of a call, and checks its arrays by them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects import arith, cf, func, memref
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import BlockArgument, Operation

from tenfold.analysis.index import LARGEST_SIZE, IndexExpr, Var
from tenfold.analysis.index.reader import magnitude_of
from tenfold.analysis.layers import layer_name
from tenfold.analysis.schedule import Tensor
from tenfold.analysis.schedule.definition import is_index, is_tensor
from tenfold.dialects import sched, te
from tenfold.dialects.conventions import Value, named, source_location
from tenfold.dialects.te.compute import FORMULA_OPS
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import INDEX
from tenfold.passes.sched.lowering.buffers import Buffer
from tenfold.passes.sched.lowering.formulas import Evaluator
from tenfold.passes.sched.lowering.open_axes import define_axis
from tenfold.passes.sched.lowering.overflow import check_overflow
from tenfold.symbolic.sizes import OpenAxis


class _Dimension(NamedTuple):
    """A dimension of an argument that is not a constant."""

    tensor: Tensor
    position: int
    expected: IndexExpr
    actual: Value


class Prologue:
    """Make it while the storage holds just the function's arguments."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.writer, self.program = evaluator, evaluator.writer, evaluator.program
        self.dimensions = [
            _Dimension(tensor, position, size, self._measure(buffer, position))
            for tensor, buffer in evaluator.storage.buffers.items()
            for position, size in enumerate(buffer.layout.shape)
            if size.terms
        ]
        self.origins: dict[Var, str] = {}
        """Where each inferred variable came from, for messages."""

    def _measure(self, buffer: Buffer, position: int) -> Value:
        return self.writer.add(memref.DimOp(buffer.value, self.writer.index(position))).result

    def write(self, given: Mapping[Value, Value], axes: Mapping[OpenAxis, Value]) -> None:
        """Writes the prologue. `given` has the scalars passed, and `axes` the sizes of open axes.
        The rest come from shapes."""
        program, whole = self.program, {d.expected: d.actual for d in reversed(self.dimensions)}
        for axis in program.reader.open_axes:
            define_axis(self.writer, axis, axes.get(axis) or whole[axis.size.expr])
        for scalar in program.block.args:
            if scalar in given:
                self._accept(scalar, given[scalar])
            elif not is_tensor(scalar):
                self._infer(scalar)
        for op in program.block.ops:
            self._write_scalar_op(op)
        check_overflow(self.writer, program)
        for dimension in self.dimensions:
            self._check(dimension)
        for requirement, message in program.requirements.items():
            self._require(requirement, message)
        self.writer.facts = program.facts

    def _accept(self, scalar: BlockArgument, value: Value) -> None:
        writer, var = self.writer, self.program.reader.variable(scalar)
        self.evaluator.top.arguments[scalar] = var.expr if is_index(scalar) else value
        if is_index(scalar):
            writer.define(var, value)
        elif _users(scalar, arith.IndexCastOp):
            writer.define(var, named(writer.resize(value, INDEX), var.name))

    def _infer(self, scalar: BlockArgument) -> None:
        writer, reader, users = self.writer, self.program.reader, _users(scalar)
        var = reader.variable(scalar)
        # An unsigned scalar is widened on its way to an index, and then is a variable of its own.
        widened = (op.results[0] for op in _users(scalar, arith.ExtUIOp))
        casts = (op for value in widened for op in _users(value, arith.IndexCastOp))
        sizes = [var.expr, *(reader.read(op.results[0]) for op in casts)]
        found = next((each for each in self.dimensions if each.expected in sizes), None)
        if found is None:
            if users:
                raise TenfoldValueError(
                    f"variable {var.name!r} is not a whole dimension of any argument, so it "
                    "cannot be inferred. List it among the arguments."
                )
            return
        origin = f"{var.name} is the extent of axis {found.position} of {found.tensor.name!r}"
        self.origins.update(dict.fromkeys(found.expected.variables, origin))
        writer.define(var, named(found.actual, var.name))
        if not isinstance(scalar.type, IntegerType):
            self.evaluator.top.arguments[scalar] = var.expr
        elif all(isinstance(op, arith.IndexCastOp) for op in users):
            self.evaluator.top.arguments[scalar] = found.actual  # Only its index is ever used.
        else:
            self.evaluator.top.arguments[scalar] = writer.resize(found.actual, scalar.type)
            if scalar.type.bitwidth < 64:
                bits = scalar.type.bitwidth - (found.expected == var.expr)
                message = f"{origin}, and does not fit {scalar.type}. Declare it as int64."
                self._require(2**bits - 1 - var.expr, message)

    def _write_scalar_op(self, op: Operation) -> None:
        declares = isinstance(op, sched.Primitive | te.ShapeOp | te.IntrinsicOp | func.ReturnOp)
        if declares or any(map(is_tensor, op.results)):
            return
        if not op.name.startswith(FORMULA_OPS):
            raise TenfoldValueError(
                f"{op.name} cannot stand beside tensor ops; put it in a te.extern",
                source_location(op),
            )
        self.evaluator.write_top(op)

    def _check(self, dimension: _Dimension) -> None:
        writer, (tensor, position, size, actual) = self.writer, dimension
        if (expected := writer.index(size)) is not actual:
            inferred = sorted(size.variables & self.origins.keys(), key=lambda var: var.key)
            message = (
                f"argument {tensor.name!r} has the wrong shape: axis {position} must have extent "
                f"{size}{''.join(f', where {self.origins[var]}' for var in inferred)}"
            )
            function = self.program.block.parent_op()
            if function and layer_name(function):  # With no names, layers can share code.
                message = "a layer was called with a tensor of the wrong shape"
            writer.add(cf.AssertOp(writer.compare("eq", actual, expected), message))
            if isinstance(size.atom, Var) and magnitude_of(expected) > LARGEST_SIZE:
                writer.define(size.atom, actual)  # The loop passes know a dimension to be small.
        writer.assume(size)

    def _require(self, non_negative: IndexExpr, message: str) -> None:
        if conditions := self.writer.undecided([non_negative]):
            self.writer.add(cf.AssertOp(self.writer.test(conditions), message))


def _users(value: Value, kind: type[Operation] = Operation) -> list[Operation]:
    return [use.operation for use in value.uses if isinstance(use.operation, kind)]
