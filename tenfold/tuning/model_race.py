"""Decides which tuned layers a model uses, by timing all of it.

A layer with a schedule of its own no longer runs depth first with its neighbours. That can cost
more than it gains, and its own trials cannot tell.
"""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from tenfold.analysis.fingerprint import digest
from tenfold.analysis.tuning_log import Record, Status, append_record, read_log
from tenfold.backend.compiled_model import CompiledModel
from tenfold.driver.model.lowering import Request
from tenfold.driver.model.model import Model, compile_model, layers_in_runs
from tenfold.errors import TenfoldError
from tenfold.files import StrPath
from tenfold.passes.model.apply_tuning import TunableLayer, best_choices, last_race, model_key
from tenfold.target.cpu import Target
from tenfold.tuning import racing
from tenfold.tuning.worker import cpu_obstacle

_ROUNDS = 10


def race_model(
    model: Model, layers: Sequence[TunableLayer], target: Target, log: StrPath
) -> CompiledModel | None:
    """Logs and returns the fastest form of the model. It gives `None` if no layer is tuned, or if
    the model cannot be timed here."""
    candidates = _candidates(model, layers, target, read_log(log))
    if not candidates or cpu_obstacle(target):
        return None
    options = (tuple(f"{key}={value}" for key, value in each.items()) for each in candidates)
    forms = [model.compile(target)]
    forms += (compile_model(model, Request(target, choices=each)) for each in options)
    middles = {name: sizes[len(sizes) // 2] for name, sizes in model.open_axes.items()}
    inputs = [np.ones(each.shape_for(middles), each.dtype) for each in model.inputs]
    try:
        laps = racing.race([partial(each.stream(), *inputs) for each in forms], _ROUNDS)
    except TenfoldError:  # It has a check that these inputs fail.
        return None
    winner = racing.winner(laps)
    choices = [{}, *candidates][winner]
    seconds, speedup = statistics.median(laps[winner]), racing.speedup(laps[0], laps[winner])
    hashes = digest(str(sorted(choices.items()))), digest(str([each.shape for each in inputs]))
    figures = float(f"{seconds:.4g}"), float(f"{speedup:.4g}")
    append_record(log, Record(model_key(layers), Status.WINNER, choices, *hashes, *figures))
    return forms[winner]


def _candidates(
    model: Model, layers: Sequence[TunableLayer], target: Target, log: Sequence[Record]
) -> list[Mapping[str, int]]:
    """Every tuned layer, only those that break no run, and the winner of the race before."""
    found: list[Mapping[str, int]] = [best_choices(dict(enumerate(layers)), log)]
    if found[0]:
        joined = layers_in_runs(model, target)
        found.append(
            best_choices({n: x for n, x in enumerate(layers) if x.name not in joined}, log)
        )
    if before := last_race(layers, log):
        found.append(before.choices)
    return [each for number, each in enumerate(found) if each and each not in found[:number]]
