"""Tunes a model one layer at a time.

A trial then builds one layer rather than the whole model. Layers of the same form are tuned once,
and a log serves every model that has such a layer.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tenfold.analysis.tuning_log import Key, open_log
from tenfold.passes.model.apply_tuning import TunableLayer
from tenfold.target.cpu import Target
from tenfold.tuning.session import Options, tune_module

_SHORTEST_SEARCH = 5.0
"""Seconds. With less, a search ends before it has tried anything."""
_FEWEST_TRIALS = 4


def tune_layers(layers: Sequence[TunableLayer], target: Target, options: Options) -> None:
    """Adds to `options.log`. It shares the budget among the forms of layer by their work, and gives
    none too little. The log's least tried come first, so that the next run moves on to others."""
    assert options.log is not None
    tried = Counter(record.key for record in open_log(options.log))
    forms, work = {layer.key: layer for layer in layers}, Counter[Key]()
    for layer in layers:
        work[layer.key] += layer.multiply_adds
    seconds, trials = options.time_limit, options.trials
    deadline, left = time.monotonic() + (seconds or 0), work.total()
    for number, key in enumerate(sorted(forms, key=lambda k: -work[k] / (1 + tried[k]))):
        fraction, left = work[key] / left, left - work[key]
        share = options
        if seconds is not None:
            remaining = deadline - time.monotonic()
            if number and remaining < _SHORTEST_SEARCH / 2:
                break
            allowed = min(max(remaining * fraction, _SHORTEST_SEARCH), max(remaining, 1e-3))
            share = replace(share, seconds=allowed)
        if trials is not None:
            if not trials:
                break
            count = min(max(round(trials * fraction), _FEWEST_TRIALS), trials)
            share, trials = replace(share, trials=count), trials - count
        tune_module(forms[key].module, target, share, {})
