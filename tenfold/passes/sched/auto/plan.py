"""Schedules every stage that has no schedule yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.analysis.layers import changed_stages
from tenfold.analysis.schedule import Script, Stage, Tensor
from tenfold.analysis.schedule.program import is_tensor_function
from tenfold.dialects import sched, te
from tenfold.dialects.conventions import target_string
from tenfold.dialects.operator import OperatorOp
from tenfold.dialects.staging import Staging
from tenfold.passes.sched.auto.choices import Choices
from tenfold.passes.sched.auto.editor import Editor
from tenfold.passes.sched.auto.inlining import inline_cheap_stages
from tenfold.passes.sched.auto.products.in_place import InPlace, as_product, finished_by
from tenfold.passes.sched.auto.products.staged import schedule_staged
from tenfold.passes.sched.auto.strips import schedule_strips
from tenfold.passes.sched.auto.survey import Survey
from tenfold.target.cpu import Target, parse_target


def plan(script: Script, target: Target, outputs: Sequence[Tensor], choices: Choices) -> None:
    """Appends `sched` ops for the computes that none names yet.

    A function with operators of other dialects is left alone until they are lowered.
    """
    program = script.program
    if any(isinstance(stage.op, OperatorOp) for stage in program.stages):
        return
    steps = (step for step in script.steps if not isinstance(step, sched.Lookup))
    named = {program.tensors[value].stage for step in steps for value in changed_stages(step)}
    free = {
        stage
        for stage in program.stages
        if isinstance(stage.op, te.ComputeOp) and stage not in named
        if all(axis.extent != 0 for axis in stage.loops)
    }
    survey = Survey(program, free, {tensor.stage for tensor in outputs})
    editor = Editor(script, survey, target, choices)
    # Where two products meet in one stage, as in a residual block, it belongs to the later.
    for stage in reversed(program.stages):
        if stage not in named and (staging := Staging.of(stage.op)):
            schedule_staged(editor, stage, staging)
    inline_cheap_stages(editor)

    stored = (s for s in survey.summaries.values() if s.stage in free and not s.inlined)
    pending = [s for s in stored if survey.iterations(s.stage)]
    inner = {s.stage for s in pending if s.stage not in survey.recurrent}.difference(survey.outputs)
    fusable = {stage for stage in inner if not as_product(editor, stage, stage)}
    taken: set[Stage] = set()
    for root in reversed(pending):
        if root.stage in taken:
            continue
        if product := finished_by(editor, root, inner):
            taken.update(InPlace(editor, product).schedule(fusable))
        else:
            taken.update(schedule_strips(editor, root, fusable))


def plan_function(function: func.FuncOp, target: Target, choices: Choices) -> None:
    script, returned = Script(function.body.block), function.get_return_op()
    tensors = script.program.tensors
    outputs = [tensors[v] for v in (returned.operands if returned else ()) if v in tensors]
    plan(script, target, outputs, choices)


@dataclass(frozen=True)
class AutoSchedulePass(ModulePass):
    """Writes a schedule for the module's target, for every stage that has none.

    `choices` overrules decisions, each as `key=value`, the way that a tuning log records them.
    """

    name = "sched-auto"

    choices: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target, choices = parse_target(target_string(op)), Choices.parse(self.choices)
        for function in op.ops:
            if isinstance(function, func.FuncOp) and is_tensor_function(function):
                plan_function(function, target, choices)
