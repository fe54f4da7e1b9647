"""Tunes a model one piece at a time, and applies what a log says about those pieces.

A trial then builds one layer rather than the whole model. Layers of the same shape are tuned once,
and a log serves every model that has such a layer.
"""

from __future__ import annotations

import os
import time
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.layers import (
    Value,
    as_module,
    inputs_of,
    layer_name,
    layer_ops,
    marked_layers,
    model_function,
    return_op,
    returned,
    scheduled_ops,
    used_by,
)
from tenfold.dialects import bnn, sched, te
from tenfold.dialects.model_attributes import LAYER
from tenfold.driver.model.description import multiply_adds
from tenfold.files import StrPath
from tenfold.target.cpu import Target
from tenfold.tuning.former_keys import former_fingerprint
from tenfold.tuning.log import Key, Record, best_record, open_log, read_log
from tenfold.tuning.planning import function_fingerprint, scheduled
from tenfold.tuning.session import DEFAULT_SECONDS, Options, tune_module

Choices = Mapping[str, int]
Tuning = Callable[["list[Piece]", Target], Mapping[Key, Choices]]
"""Finds the choices for the pieces of a model, by looking them up or by measuring."""

_SHORTEST_SEARCH = 5.0
"""Seconds. With less, a search ends before it has tried anything."""
_FEWEST_TRIALS = 4


@dataclass(frozen=True)
class Piece:
    """A layer that sums products, with the element-wise layers that only finish its output."""

    name: str
    ops: list[Operation]
    module: ModuleOp
    """Those ops alone."""
    key: Key
    multiply_adds: int

    def own(self, records: list[Record]) -> list[Record]:
        """Those of a log that are about this piece."""
        if (found := [r for r in records if r.key == self.key]) or not records:
            return found
        former = self.key._replace(program=former_fingerprint(self.module))
        return [r for r in records if r.key == former]


def find_pieces(function: func.FuncOp, target: Target) -> list[Piece]:
    readers: dict[Value, set[Operation]] = {value: {function} for value in returned(function)}
    layers = {last: layer_ops(last) for last in marked_layers(function).values()}
    for last, ops in layers.items():
        for value in inputs_of(ops):
            readers.setdefault(value, set()).add(last)
    fixed, pieces = scheduled_ops(function), list[Piece]()

    def is_open(ops: list[Operation]) -> bool:
        """Binarised layers have kernels of their own, which take no schedule."""
        binarised = any(isinstance(op, bnn.LayerOp) for op in ops)
        return len(ops[-1].results) == 1 and fixed.isdisjoint(ops) and not binarised

    for last in reversed(layers):
        name, work = layer_name(last) or "", sum(map(multiply_adds, ops := layers[last]))
        if not work or not is_open(ops):
            continue
        while len(following := readers.get(last.results[0], ())) == 1:
            (reader,) = following
            more = layers.get(reader)
            if more is None or not is_open(more) or not _finishes(more, last):
                break
            ops, last = list(dict.fromkeys([*ops, *more])), reader
        fixed.update(op for op in ops if isinstance(op, te.TensorOp) and any(used_by(op)))
        module = as_module(ops, last.results)
        for op in model_function(module).body.ops:  # Its place in the model is no part of its key.
            op.attributes = {k: v for k, v in op.attributes.items() if not k.startswith("tenfold.")}
        key = Key.of(function_fingerprint(model_function(module)), target)
        pieces.append(Piece(name, ops, module, key, work))
    return pieces[::-1]


def _finishes(ops: list[Operation], source: Operation) -> bool:
    shapes = [te.tensor_type(op.results[0]).get_shape() for op in (ops[-1], source)]
    reduces = any(
        isinstance(op, te.ScanOp | te.ExternOp)
        or multiply_adds(op)
        or (isinstance(op, te.ComputeOp) and op.reduction is not None)
        for op in ops
    )
    return shapes[0] == shapes[1] and not reduces


def apply_tuning(function: func.FuncOp, target: Target, tuning: Tuning) -> None:
    """Swaps each piece that has been improved on for its scheduled form.

    The ops that it replaces are left for `model-prepare`.
    """
    pieces = find_pieces(function, target)
    found = tuning(pieces, target)
    end = return_op(function)
    for piece in pieces:
        if not (choices := found.get(piece.key)):
            continue
        tuned, last = model_function(scheduled(piece.module, target, choices)[0]), piece.ops[-1]
        copies: dict[Value, Value] = dict(zip(tuned.args, inputs_of(piece.ops), strict=True))
        for op in list(tuned.body.ops)[:-1]:
            place = end if isinstance(op, sched.Primitive) else last
            Rewriter.insert_op(op.clone(copies), InsertPoint.before(place))
        result = copies[returned(tuned)[0]]
        assert isinstance(result.owner, Operation)
        result.owner.attributes[LAYER] = last.attributes.pop(LAYER)
        last.results[0].replace_all_uses_with(result)


def from_log(path: StrPath) -> Tuning:
    def look_up(pieces: list[Piece], target: Target) -> dict[Key, Choices]:
        records = read_log(path)
        logged = {piece.key: piece.own(records) for piece in pieces}
        if pieces and not any(logged.values()):
            threads = pieces[0].key.threads
            warnings.warn(
                f"the tuning log '{os.fspath(path)}' has no layer of this model for '{target}' "
                f"with {threads} thread{'s' * (threads != 1)}, so the model is untuned; "
                "run tenfold.tune with this log",
                stacklevel=2,
            )
        return {key: best.choices for key, own in logged.items() if (best := best_record(own))}

    return look_up


def by_measuring(options: Options) -> Tuning:
    """Shares the budget among the kinds of piece by their work, and gives none too little.

    The log's least tried come first, so that running again moves on to the smaller layers.
    """

    def search(pieces: list[Piece], target: Target) -> dict[Key, Choices]:
        earlier = [] if options.log is None else open_log(options.log)
        kinds, work = {piece.key: piece for piece in pieces}, Counter[Key]()
        for piece in pieces:
            work[piece.key] += piece.multiply_adds
        tried = Counter(record.key for record in earlier)
        best = {key: best_record(piece.own(earlier)) for key, piece in kinds.items()}
        found = {key: record.choices for key, record in best.items() if record}
        unlimited = options.seconds is None and options.trials is None
        seconds, trials = DEFAULT_SECONDS if unlimited else options.seconds, options.trials
        deadline, left = time.monotonic() + (seconds or 0), work.total()
        for number, key in enumerate(sorted(kinds, key=lambda k: -work[k] / (1 + tried[k]))):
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
            found[key] = tune_module(kinds[key].module, target, share, {})
        return found

    return search
