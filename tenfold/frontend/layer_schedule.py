"""Lets a user's function schedule one layer, through the same `Schedule` as any other program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects import func

from tenfold.analysis.layers import (
    Value,
    as_module,
    changed_stages,
    drop_steps,
    inputs_of,
    layer_ops,
    marked_layers,
    model_function,
    needed_ops,
    return_op,
    returned,
    used_by,
)
from tenfold.analysis.schedule import Program, Rule, Stage
from tenfold.analysis.schedule.definition import is_tensor
from tenfold.dialects import bnn, sched, te
from tenfold.dialects.conventions import dtype_of, source_location
from tenfold.language.schedule import Schedule
from tenfold.language.te import Array, Graph, IterVar, Range, Tensor, const, placeholder
from tenfold.language.te.graph import GraphOperation
from tenfold.operators import lower_operator

LayerSchedule = Callable[[Schedule, Tensor], object]
"""Gets a schedule that holds the layer alone, and the layer's output."""


class _ModelOp(GraphOperation):
    """An op of a loaded model, with `axis`, `reduce_axis` and `input_tensors` as a compute has."""

    def __init__(
        self, stage: Stage, inputs: Mapping[Value, Tensor], origins: dict[Value, Value]
    ) -> None:
        assert stage.op is not None
        shapes = [[const(size.constant) for size in each.shape] for each in stage.tensors]
        dtypes = [dtype_of(each.element_type) for each in stage.tensors]
        super().__init__(stage.name, "", None, zip(shapes, dtypes, strict=True), inputs.values())
        self._op, self._inputs, self._origins = stage.op, inputs, origins
        self.axis, self.reduce_axis = (
            Array(IterVar(Range(0, a.extent.constant), a.name, int(a.kind)) for a in axes)
            for axes in (stage.axes, stage.reduce_axes)
        )

    def emit(self, graph: Graph) -> Sequence[Value]:
        copies = {value: graph.value(tensor) for value, tensor in self._inputs.items()}
        scalars = [value for value in used_by(self._op) if not is_tensor(value)]
        graph.block.add_ops([op.clone(copies) for op in (*needed_ops(scalars), self._op)])
        self._origins.update({new: old for old, new in copies.items()})
        return [copies[result] for result in self._op.results]


def schedule_layer(function: func.FuncOp, name: str, write: LayerSchedule) -> None:
    """Replaces the schedule of that layer by the one that `write` makes for its computes."""
    for op in layer_ops(marked_layers(function)[name]):
        lower_operator(op)
    ops = layer_ops(last := marked_layers(function)[name])
    own = set(ops)
    if any(isinstance(op, te.ScanOp) for op in ops):
        raise Rule.UNSUPPORTED.error(
            f"layer {name!r} is a scan, which only sched ops in its .mlir file can schedule."
        )
    if any(isinstance(op, bnn.LayerOp) for op in ops):
        raise Rule.UNSUPPORTED.error(
            f"layer {name!r} is binarised, and its kernels take no schedule; leave it out."
        )
    drop_steps(function, lambda step: any(value.owner in own for value in changed_stages(step)))

    alone = model_function(as_module(ops, inputs_of(ops), last.results))
    in_model: dict[Value, Value] = dict(zip(alone.args, inputs_of(ops), strict=True))
    for copy, op in zip(alone.body.ops, ops, strict=False):
        in_model.update(zip(copy.results, op.results, strict=True))
    origins: dict[Value, Value] = {}
    tensors: dict[Value, Tensor] = {}
    for stage in Program(alone.body.block).stages:
        if stage.op is None:
            (tensor,) = stage.tensors
            shape = [size.constant for size in tensor.shape]
            outputs = [placeholder(shape, dtype_of(tensor.element_type), stage.name)]
        else:
            inputs = {value: tensors[value] for value in used_by(stage.op) if is_tensor(value)}
            outputs = _ModelOp(stage, inputs, origins).outputs
        tensors.update(
            {t.value: new for t, new in zip(stage.tensors, outputs, strict=True) if t.value}
        )
    output = tensors[returned(alone)[0]]
    schedule = Schedule(output.op)
    block = schedule.script.program.block
    before = set(block.ops)
    write(schedule, output)

    copies = {new: in_model[old] for new, old in origins.items() if old in in_model}
    end = return_op(function)
    for op in block.ops:
        if op in before:
            continue
        if isinstance(op, sched.Primitive) and any(v in block.args for v in changed_stages(op)):
            raise Rule.ARGUMENT.error(
                f"the schedule of layer {name!r} cannot apply {op.name} to the layer's input, "
                "which is not its own. Apply it to a cache_read of that input.",
                source_location(op),
            )
        if any(value not in copies for value in used_by(op)):
            raise Rule.ARGUMENT.error(
                f"the schedule of layer {name!r} uses a variable or a tensor that the model does "
                "not have. Use constants.",
                source_location(op),
            )
        function.body.block.insert_op_before(op.clone(copies), end)
