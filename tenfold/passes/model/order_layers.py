"""model-order-layers: runs the layers in the order that needs the least memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.analysis.layers import Scope, Value, readers_of, scopes, tensor_bytes, used_by
from tenfold.analysis.lifetimes import Lifetimes
from tenfold.passes.model.checks import checked_model

_BEAM, _MOST_CHOICES = 24, 6
"""How many beginnings of an order are followed, and in how many ways each may go on."""


@dataclass(frozen=True)
class OrderLayersPass(ModulePass):
    """Reorders the layers, loops and branches of each graph, if that lowers the most bytes that
    are alive at once. A branch that ends in a small tensor then runs before others begin.

    The best order is NP-hard to find, so this is a beam search.
    """

    name = "model-order-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(checked_model(op)):
            _order(scope)


class _Beginning(NamedTuple):
    peak: int
    alive: int
    ready: tuple[int, ...]
    done: int
    """A bit for each step."""
    history: tuple[int, _Beginning] | None
    """The last step, and what came before it."""


def _order(scope: Scope) -> None:
    lifetimes = Lifetimes(scope)
    steps, positions = lifetimes.steps, lifetimes.positions
    sizes = {tensor: tensor_bytes(tensor) for tensor in lifetimes.last_uses}
    readers = {t: sum(1 << positions[op] for op in readers_of(t) if op in positions) for t in sizes}
    makers: dict[Value, int] = {v: 1 << positions[step] for step in steps for v in step.results}
    needs = [sum({makers.get(value, 0) for value in used_by(step)}) for step in steps]
    inputs = [sizes.keys() & used_by(step) for step in steps]
    made = [sum(sizes.get(tensor, 0) for tensor in step.results) for step in steps]
    after = [
        {positions[op] for v in s.results for op in readers_of(v) if op in positions} for s in steps
    ]
    peak = max((lifetimes.alive_during(n, n) for n in range(len(steps))), default=0)
    if peak <= max(
        (own + sum(map(sizes.__getitem__, used)) for own, used in zip(made, inputs, strict=True)),
        default=0,
    ):
        return

    def extended(start: _Beginning, step: int) -> _Beginning:
        done = start.done | 1 << step
        freed = sum(
            sizes[t]
            for t in (*inputs[step], *sizes.keys() & steps[step].results)
            if not readers[t] & ~done
        )
        ready = {*start.ready, *(n for n in after[step] if not needs[n] & ~done)} - {step}
        alive = start.alive + made[step]
        return _Beginning(
            max(start.peak, alive), alive - freed, tuple(sorted(ready)), done, (step, start)
        )

    beam = [_Beginning(0, 0, tuple(n for n, need in enumerate(needs) if not need), 0, None)]
    for _ in steps:
        longer = (extended(start, step) for start in beam for step in start.ready[:_MOST_CHOICES])
        best: dict[int, _Beginning] = {}
        for each in sorted((each for each in longer if each.peak < peak), key=lambda b: b[:2]):
            best.setdefault(each.done, each)
        if not (beam := list(best.values())[:_BEAM]):
            return
    block, history = scope.body.block, beam[0].history
    place = block.last_op
    while history is not None and place is not None:
        step, history = steps[history[0]], history[1].history
        block.insert_op_before(block.detach_op(step), place)
        place = step
