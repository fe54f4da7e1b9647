"""model-stream-layers: chooses the runs of layers that take one strip of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import inf
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import BoolAttr, IntegerAttr, ModuleOp, i64
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass

from tenfold.analysis.layers import (
    Scope,
    Value,
    is_large,
    is_stage,
    most_elements,
    multiply_adds,
    readers_of,
    scopes,
    tensor_bytes,
)
from tenfold.analysis.lifetimes import Lifetimes
from tenfold.analysis.row_windows import RowWindow, height_of, row_windows
from tenfold.dialects import nn, te
from tenfold.dialects.conventions import target_string
from tenfold.dialects.model_attributes import STREAMED, STRIP
from tenfold.passes.model.checks import checked_model, formed_layers
from tenfold.target.cpu import Target, parse_target

_SMALL_ARENA = 32 << 10
_THREADED_CYCLES = 20_000
_LONGEST_RUN = 12
_HEIGHTS = (1, 2, 4, 7, 14, 28)


@dataclass(frozen=True)
class StreamLayersPass(ModulePass):
    """Marks with `tenfold.streamed` the layers whose results need never exist whole.

    It cuts the layers into runs, each of which `sched-auto` then computes depth first. A run of
    convolutions, pools and element-wise layers pays if its inner tensors would leave the cache, or
    if it lowers the peak of the arena: on bare metal as far as it will go, and elsewhere to half,
    unless it is at most 32 KiB. The last layer of each run gets `tenfold.strip`.

    A large matrix product is marked too if it multiplies two activations, as the scores of
    attention do, or if a softmax or a norm of its rows follows.
    """

    name = "model-stream-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = parse_target(target_string(op))
        for scope in scopes(checked_model(op)):
            for layer in formed_layers(scope):
                products = (each for each in layer.body.ops if isinstance(each, nn.MatmulOp))
                by_rows = (
                    x for x in products if _is_large_scores(x) or _feeds_norm(x, layer, target)
                )
                _mark(by_rows, STREAMED, BoolAttr.from_bool(False))
            planner = _Planner(scope, target)
            for run in planner.best_runs():
                *inner, last = (
                    step.regions[0].ops for step in planner.steps[run.start : run.last + 1]
                )
                if inner:
                    _mark(chain(*inner), STREAMED, BoolAttr.from_bool(True))
                    _mark(last, STRIP, IntegerAttr(run.rows, i64))


def _mark(ops: Iterable[Operation], name: str, value: Attribute) -> None:
    for op in filter(is_stage, ops):
        op.attributes[name] = value


def _feeds_norm(op: nn.MatmulOp, layer: nn.LayerOp, target: Target) -> bool:
    """Whether only a norm of each row reads its large result, and its weights stay in the cache."""
    readers = [reader for result in layer.outputs for reader in readers_of(result)]
    if len(readers) != 1 or not isinstance(readers[0], nn.LayerOp) or not is_large(op.output):
        return False
    first: Any = next(filter(is_stage, readers[0].body.ops))
    return (
        isinstance(first, nn.NormOp | nn.SoftmaxOp | nn.LogSoftmaxOp)
        and tuple(first.options["axes"]) == (len(op.result.shape) - 1,)
        and (tensor_bytes(op.inputs[1]) <= target.l2_bytes // 2 or not target.has_os)
    )


def _is_large_scores(op: nn.MatmulOp) -> bool:
    return (
        not any(isinstance(factor.owner, te.ConstantOp) for factor in op.inputs[:2])
        and is_large(op.output)
        and most_elements(op.output) > max(map(most_elements, op.inputs))
    )


class _Layer(NamedTuple):
    height: int
    windows: dict[Value, RowWindow] | None
    result_bytes: int
    constant_bytes: int
    cycles: float
    """At 8 results, and 128 bytes of factors, a cycle."""
    halo: float = 0
    """The share of a row's cycles that each strip spends again, to fill a rolling buffer."""

    @staticmethod
    def of(step: Operation) -> _Layer:
        if (windows := row_windows(step)) is None:
            return _Layer(0, None, 0, 0, 0)
        ops, result = list(step.regions[0].ops), step.results[0]
        constants = sum(tensor_bytes(op.output) for op in ops if isinstance(op, te.ConstantOp))
        factors = (
            terms * _element_bytes(op.operands[0]) for op in ops if (terms := multiply_adds(op))
        )
        cycles = most_elements(result) / 8 + sum(factors) / 128
        halo = max((span / stride - 1 for span, stride in windows.values()), default=0)
        halo *= 0.6 if sum(map(bool, map(multiply_adds, ops))) > 1 else 0.15
        return _Layer(height_of(step), windows, tensor_bytes(result), constants, cycles, halo)


def _element_bytes(tensor: Value) -> int:
    return tensor_bytes(tensor) // max(most_elements(tensor), 1)


class _Run(NamedTuple):
    start: int
    last: int
    rows: int
    """In a strip of the last layer."""
    peak: int
    """About the bytes that are alive while it runs."""
    cycles: float
    """About what it loses to the caches, and to strips."""


class _Planner:
    """Finds the best way to cut the layers into runs, by dynamic programming."""

    def __init__(self, scope: Scope, target: Target) -> None:
        self.target, self.lifetimes = target, Lifetimes(scope)
        self.steps = self.lifetimes.steps
        self.layers = list(map(_Layer.of, self.steps))

    def best_runs(self) -> list[_Run]:
        runs = [list(self._runs_ending_at(last)) for last in range(len(self.steps))]
        peak = max((each[0].peak for each in runs), default=0)
        least = max(
            (run.peak for run in _cheapest(runs, lambda s, run: max(s, run.peak))), default=0
        )
        if not self.target.has_os:
            budget = 1.1 * least if least < 0.75 * peak else inf
        else:
            budget = max(1.1 * least, peak / 2) if peak > _SMALL_ARENA else inf
        return _cheapest(runs, lambda spent, run: spent + run.cycles if run.peak <= budget else inf)

    def _runs_ending_at(self, last: int) -> Iterator[_Run]:
        """First the layer alone."""
        end, cache = self.steps[last], self.target.l2_bytes if self.target.has_os else inf
        threads = self.target.cores if self.target.has_os else 1
        stored = sum(size / 16 for size in map(tensor_bytes, end.results) if size > cache / 4)
        yield _Run(last, last, 0, self.lifetimes.alive_during(last, last), stored)
        for rows in (n for n in _HEIGHTS if 2 * n <= self.layers[last].height):
            needed: dict[Value, int] = {end.results[0]: rows}
            fresh = needed.copy()
            strips, rings, weights, cycles = self.layers[last].height / rows, 0, 0, stored
            for start in range(last, max(last - _LONGEST_RUN, -1), -1):
                layer, output = self.layers[start], self.steps[start].results[0]
                is_inner = self.lifetimes.last_uses.get(output, inf) <= last and output in needed
                if layer.windows is None or (start < last and not is_inner):
                    break
                for tensor, (span, stride) in layer.windows.items():
                    needed[tensor] = max(
                        needed.get(tensor, 0), int((needed[output] - 1) * stride + span)
                    )
                    fresh[tensor] = max(fresh.get(tensor, 1), int(fresh[output] * stride))
                idle = max(threads / strips - 1, 0) if layer.cycles > _THREADED_CYCLES else 0
                cycles += layer.cycles * (0.02 + layer.halo / fresh[output] + idle)
                cycles += strips * (100 + layer.constant_bytes / 64)
                weights += layer.constant_bytes
                if start == last:
                    continue
                rings += layer.result_bytes * min(needed[output], layer.height) // layer.height
                cycles += (
                    layer.cycles * (needed[output] - fresh[output]) / layer.height * (threads - 1)
                )
                if rings + weights > cache / 2:
                    break
                alive = self.lifetimes.alive_during(start, last) + rings * min(threads, 2)
                yield _Run(start, last, rows, alive, cycles)


def _cheapest(
    runs: Sequence[Sequence[_Run]], extended: Callable[[float, _Run], float]
) -> list[_Run]:
    """The runs that cover all steps at the least cost. `runs` lists them by their last step."""
    costs, choices = [0.0], list[_Run]()
    for options in runs:
        cost, run = min((extended(costs[run.start], run), run) for run in options)
        costs.append(cost)
        choices.append(run)
    chosen, end = list[_Run](), len(runs)
    while end:
        chosen.append(choices[end - 1])
        end = chosen[-1].start
    return chosen
