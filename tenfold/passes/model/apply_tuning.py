"""model-apply-tuning: schedules each layer as a tuning log says."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tenfold.analysis.fingerprint import digest, function_fingerprint
from tenfold.analysis.former_keys import former_fingerprint
from tenfold.analysis.layers import (
    as_module,
    has_schedule,
    is_tunable,
    model_function,
    multiply_adds,
    return_op,
    scopes,
)
from tenfold.analysis.tuning_log import Key, Record, best_record, read_log
from tenfold.dialects import nn, te
from tenfold.dialects.conventions import target_string
from tenfold.operators import lower_operator
from tenfold.passes.model.checks import checked_model, formed_layers
from tenfold.passes.qnn.to_te import lower_and_plan
from tenfold.passes.sched.auto import Choices
from tenfold.target.cpu import Target, parse_target


@dataclass(frozen=True)
class ApplyTuningPass(ModulePass):
    """Lowers and schedules each `nn.layer` for which the file `log` has a better schedule.

    It follows the log's last race of this whole model, or else the best record of each layer. A
    record holds for one target and one number of `threads`, which by default is the target's
    cores. If the log has no layer of the model for those, there is a warning.

    Without a log it takes `choices` such as "3/2.rows=6": a decision for the fourth layer that sums
    products.
    """

    name = "model-apply-tuning"

    log: str = ""
    threads: int = 0
    choices: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = parse_target(target_string(op))
        layers = list(tunable_layers(op, target, self.threads or target.cores))
        chosen = self._logged(layers) if self.log else Choices.parse(self.choices).overrides
        for position, layer in enumerate(layers):
            if own := layer_choices(chosen, position):
                function = model_function(layer.module)
                lower_and_plan(function, target, Choices(own))
                end = return_op(function)
                Rewriter.replace_op(end, te.YieldOp(*end.operands))
                layer.op.body.erase_block(layer.op.body.block, safe_erase=False)
                function.body.move_blocks(layer.op.body)

    def _logged(self, layers: Sequence[TunableLayer]) -> Mapping[str, int]:
        records = read_log(self.log)
        if layers and not any(layer.records(records) for layer in layers):
            warnings.warn(
                f"the tuning log '{self.log}' has no layer of this model for "
                f"{layers[0].key.setting}, so the model is untuned; tune it with this log",
                stacklevel=3,
            )
        return model_choices(layers, records)


def model_choices(layers: Sequence[TunableLayer], log: Sequence[Record]) -> Mapping[str, int]:
    """Those of the model's last race, or else the best of each layer."""
    race = last_race(layers, log)
    return race.choices if race else best_choices(dict(enumerate(layers)), log)


def model_key(layers: Sequence[TunableLayer]) -> Key:
    """What a log knows the whole model by."""
    return layers[0].key._replace(program=digest(" ".join(x.key.program for x in layers)))


def last_race(layers: Sequence[TunableLayer], log: Sequence[Record]) -> Record | None:
    """The outcome of the last time that the whole model was timed."""
    key = model_key(layers) if layers else None
    return next((record for record in reversed(log) if record.key == key), None)


def best_choices(layers: Mapping[int, TunableLayer], log: Sequence[Record]) -> dict[str, int]:
    """The choices for a model that give these layers, by position, their own best schedules."""
    found = ((position, best_record(layer.records(log))) for position, layer in layers.items())
    return {f"{n}/{key}": value for n, best in found if best for key, value in best.choices.items()}


def layer_choices(choices: Mapping[str, int], position: int) -> dict[str, int]:
    """One layer's part of the choices for a model."""
    prefix = f"{position}/"
    return {key.removeprefix(prefix): n for key, n in choices.items() if key.startswith(prefix)}


@dataclass(frozen=True)
class TunableLayer:
    """A layer that sums products and has no schedule yet."""

    op: nn.LayerOp
    module: ModuleOp
    """A function with the layer's formulas alone."""
    key: Key
    """It comes from those formulas, so layers of one form share it, in any model."""

    @property
    def name(self) -> str:
        return self.op.label.data

    @property
    def multiply_adds(self) -> int:
        return sum(map(multiply_adds, self.op.body.ops))

    def records(self, log: Sequence[Record]) -> list[Record]:
        """The records about this layer, under its key or else the one it had in older logs."""
        if (found := [record for record in log if record.key == self.key]) or not log:
            return found
        former = self.key._replace(program=former_fingerprint(model_function(self.module.clone())))
        return [record for record in log if record.key == former]


def tunable_layers(module: ModuleOp, target: Target, threads: int) -> Iterator[TunableLayer]:
    """The layers that a log can schedule, in a model that `model-form-layers` has grouped."""
    for layer in (each for scope in scopes(checked_model(module)) for each in formed_layers(scope)):
        *ops, end = layer.body.ops
        if is_tunable(ops) and len(layer.outputs) == 1 and not has_schedule(layer):
            alone = as_module(ops, layer.body.block.args, end.operands)
            function = model_function(alone)
            for op in list(function.body.ops):
                lower_operator(op)
            yield TunableLayer(
                layer, alone, Key(function_fingerprint(function), str(target), threads)
            )
