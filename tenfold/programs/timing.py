"""Times a compiled program, and the layers of a model."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tenfold.analysis.layers import layer_name
from tenfold.backend.model_call import new_arena
from tenfold.backend.streaming_model import new_state
from tenfold.backend.tensors import measure_axes
from tenfold.backend.timing import BenchmarkResult, measure
from tenfold.dialects.arena import reset_name
from tenfold.driver.model.lowering import Request
from tenfold.driver.model.model import Model, lowering
from tenfold.passes.model.calls import layer_block

_REPEATS = 20


def time_calls(
    call: Callable[..., object], inputs: Sequence[Any], seconds: float
) -> BenchmarkResult:
    """Returns the seconds of one call, from runs that take about `seconds` in all."""
    return measure(call, inputs, 1, _REPEATS, seconds * 1e3 / _REPEATS)


def time_layers(
    model: Model, request: Request, inputs: Sequence[Any], seconds: float
) -> dict[str, float]:
    """Returns the seconds of the calls inside the model, by the layer that each completes.

    The calls are repeated in their order, on the arena that a whole run uses, so each sees its real
    input, though in a warm cache. A layer that was fused into a later one has no call of its own.
    """
    with lowering(model, replace(request, timed=True)) as lowered:
        function = lowered.compile()
    names = list(filter(None, map(layer_name, layer_block(lowered.entry).ops)))
    repeats = np.zeros(len(names), np.int32)
    sizes = measure_axes(lowered.inputs, list(map(np.shape, inputs)))
    outputs = [np.empty(info.shape_for(sizes), info.dtype) for info in lowered.outputs]
    reset = function[reset_name(function.entry_name)] if model.state else None
    state = [new_state(function)] if reset else []
    run = partial(function, *inputs, *outputs, *state, new_arena(lowered.plan), repeats)

    def time_call(position: int, count: int) -> float:
        repeats[position] = count
        if reset:  # A part of the model leaves no state that makes sense.
            reset(*state)
        began = time.perf_counter()
        run()
        elapsed, repeats[position] = time.perf_counter() - began, 0
        return elapsed / count

    timings: dict[str, float] = {}
    share = seconds / max(len(names), 1) / _REPEATS
    for position, name in enumerate(names):
        once = min(time_call(position, 4) for _ in range(2))
        count = min(max(round(share / max(once, 1e-8)), 1), 2**30)
        result = BenchmarkResult(tuple(time_call(position, count) for _ in range(_REPEATS)))
        timings[name] = timings.get(name, 0) + result.median
    return timings
