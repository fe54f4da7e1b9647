"""Pairs the stages, tensors and axes of the schedule model with the objects that users hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.analysis import index
from tenfold.analysis import schedule as model
from tenfold.analysis.schedule import Part, Rule, Script
from tenfold.analysis.schedule.loop_primitives import listed
from tenfold.dialects.conventions import dtype_of
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.location import caller_location
from tenfold.language.te import (
    Array,
    ComputeOp,
    Expr,
    Graph,
    IterVar,
    Operation,
    Range,
    Reduce,
    ScanOp,
    Tensor,
    Var,
    const,
    from_index,
    operators,
    substitute,
)
from tenfold.lazy import cached_property


class Views:
    """Maps both ways. What a primitive creates gets its user's object at the first request."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        names: dict[Any, str] = {value: source.name for source, value in graph.inputs.items()}
        self.script = Script(graph.block, names)
        self.program = self.script.program
        self.declared: dict[model.Stage, Operation] = {}
        """The operation that each stage was first known by."""
        self._stages: dict[Operation, model.Stage] = {}
        self._current: dict[model.Stage, tuple[object, Operation]] = {}
        self._iter_vars: dict[model.Axis, IterVar] = {}
        self._axes: dict[Var, list[model.Axis]] = {}
        """Computes may share a reduction axis, which then stands for a loop in each."""
        self._stand_ins: dict[index.Var, Expr] = {}
        for op in graph.operations:
            stage = self.program.tensors[graph.value(op.output(0))].stage
            self._register(stage, op)
            own = [op.scan_axis] if isinstance(op, ScanOp) else getattr(op, "axis", ())
            own = [*own, *getattr(op, "reduce_axis", ())]
            for axis, iter_var in zip([*stage.axes, *stage.reduce_axes], own, strict=False):
                self._pair(axis, iter_var)

    def _register(self, stage: model.Stage, op: Operation) -> None:
        self._stages[op] = stage
        self.declared.setdefault(stage, op)
        self._current[stage] = (_version(stage), op)

    def _pair(self, axis: model.Axis, iter_var: IterVar) -> None:
        self._iter_vars[axis] = iter_var
        self._axes.setdefault(iter_var.var, []).append(axis)

    def stage(self, key: Tensor | Operation) -> model.Stage:
        op = key.op if isinstance(key, Tensor) else key
        if not isinstance(op, Operation):
            raise TenfoldValueError(f"a stage is named by a tensor or an operation, not by {key!r}")
        if op not in self._stages:
            raise Rule.UNKNOWN_STAGE.error(
                f"{op.name!r} is not in this schedule, because none of its outputs depends on it. "
                "Give it to create_schedule too.",
                caller_location(),
            )
        return self._stages[op]

    def __contains__(self, op: Operation) -> bool:
        return op in self._stages

    def model_tensor(self, tensor: Tensor) -> model.Tensor:
        if not isinstance(tensor, Tensor):
            raise TenfoldTypeError(f"expected a tensor, not {tensor!r}")
        return self.stage(tensor).tensors[tensor.value_index]

    def tensor(self, tensor: model.Tensor) -> Tensor:
        op = self.declared.get(tensor.stage) or self.operation(tensor.stage)
        return op.output(tensor.stage.tensors.index(tensor))

    def operation(self, stage: model.Stage) -> Operation:
        """What the stage computes now."""
        version, op = self._current.get(stage, (None, None))
        if op is None or (version != _version(stage) and stage.formula is not None):
            self._register(stage, op := ScheduledOp(self, stage))
        return op

    def axis(self, stage: model.Stage, iter_var: IterVar) -> model.Axis:
        if not isinstance(iter_var, IterVar):
            raise TenfoldTypeError(f"expected an axis of stage {stage.name!r}, not {iter_var!r}")
        if (axis := self.find_axis(stage, iter_var.var)) is None:
            raise Rule.NOT_A_LOOP.error(
                f"axis {iter_var.var.name!r} is not a loop of stage {stage.name!r}, nor of any "
                f"other in this schedule. Its loops are {listed(stage.loops)}.",
                caller_location(),
            )
        return axis

    def find_axis(self, stage: model.Stage, var: Var) -> model.Axis | None:
        axes = self._axes.get(var, [None])
        return next((a for a in axes if a and self.program.owners.get(a) is stage), axes[0])

    def iter_var(self, axis: model.Axis) -> IterVar:
        if axis not in self._iter_vars:
            self._pair(axis, IterVar(Range(0, self.expr(axis.extent)), axis.name, int(axis.kind)))
        return self._iter_vars[axis]

    def expr(self, expr: index.IndexExpr, axes: Sequence[model.Axis] = ()) -> Expr:
        values: dict[index.Var, Expr] = {axis.var: self.iter_var(axis).var for axis in axes}
        for var in expr.variables - values.keys():
            value = self.program.reader.values.get(var)
            sources = (s for s, v in self.graph.inputs.items() if v is value and isinstance(s, Var))
            if (source := next(sources, None)) is None:
                source = self._stand_ins.setdefault(var, Var(var.name, "int32"))
            values[var] = source
        return from_index(expr, values)


def _version(stage: model.Stage) -> object:
    return (id(stage.formula), stage.formula, dict(stage.redirects))


class ScheduledOp(ComputeOp):
    """A compute that cache_read, cache_write or rfactor made or changed.

    The schedule does not need its body, so that is written out only if someone asks.
    """

    def __init__(self, views: Views, stage: model.Stage) -> None:
        assert stage.formula is not None
        self._views, self._formula = views, stage.formula
        self._axes = [*stage.axes, *stage.reduce_axes]
        self.axis = Array(map(views.iter_var, stage.axes))
        self.reduce_axis = Array(map(views.iter_var, stage.reduce_axes))
        inputs = list(map(views.tensor, views.program.inputs(stage)))
        self._redirects = {
            views.tensor(old): views.tensor(new) for old, new in stage.redirects.items()
        }
        shape = [views.expr(axis.extent) for axis in stage.axes]
        outputs = [(shape, dtype_of(tensor.element_type)) for tensor in stage.tensors]
        old = views.declared.get(stage)
        tag, attrs = (old.tag, old.attrs) if old else ("", None)
        Operation.__init__(self, stage.name, tag, attrs, outputs, inputs)

    @cached_property
    def reduction(self) -> Reduce | None:
        first = self.body[0]
        return first if isinstance(first, Reduce) else None

    @cached_property
    def body(self) -> Array[Expr]:
        formula, views = self._formula, self._views
        terms = [views.tensor(t)(*map(self._expr, formula.subscripts)) for t in formula.sources]
        point: Mapping[Var, Expr] = {}
        if formula.definition is not None:
            stage = views.program.tensors[formula.definition.op.results[0]].stage
            source = views.declared[stage]
            if not isinstance(source, ComputeOp):
                raise TenfoldTypeError(f"{source.name!r} is not a plain compute, so it has no body")
            point = {a.var: self._expr(e) for a, e in zip(source.axis, formula.point, strict=True)}
            terms = (
                source.body if source.reduction is None else self._reduce(source.reduction, terms)
            )
        parts = [substitute(term, point, self._redirects) for term in terms]
        if formula.domain and not formula.reduces:
            exists = operators.all_of(*self._conditions(formula.domain))
            parts = [operators.if_then_else(exists, part, const(0, part.dtype)) for part in parts]
        return Array(parts)

    def _reduce(self, original: Reduce, terms: Sequence[Expr]) -> list[Expr]:
        formula = self._formula
        conditions = self._conditions([*formula.domain, *formula.guards])
        values: dict[Var, Expr] = {}
        for axis, offset in zip(original.axis, formula.offsets, strict=False):
            if not any(axis is kept for kept in self.reduce_axis):
                values[axis.var] = axis.range.min + self._expr(offset)
                conditions.append(self._expr(offset) < axis.range.extent)
        if not terms and original.where is not None:
            conditions.append(substitute(original.where, values))
        first = original.replace(
            source=terms or [substitute(part, values) for part in original.source],
            axis=self.reduce_axis,
            where=operators.all_of(*conditions) if conditions else None,
            init=original.init if formula.start is Part.INIT else None,
        )
        return [first.replace(value_index=n) for n in range(self.num_outputs)]

    def _expr(self, expr: index.IndexExpr) -> Expr:
        return self._views.expr(expr, self._axes)

    def _conditions(self, non_negative: Sequence[index.IndexExpr]) -> list[Expr]:
        return [self._expr(expr) >= 0 for expr in non_negative]
