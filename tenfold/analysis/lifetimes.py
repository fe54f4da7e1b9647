"""When the tensors that pass between a model's layers are alive, before they have buffers."""

from __future__ import annotations

from itertools import accumulate

from tenfold.analysis.layers import Scope, Value, is_stage, readers_of, returned, tensor_bytes


class Lifetimes:
    """The steps are the layers, loops and branches of a graph. Its results are the caller's."""

    def __init__(self, scope: Scope) -> None:
        self.steps = list(filter(is_stage, scope.body.ops))
        self.positions = {op: position for position, op in enumerate(self.steps)}
        results = set(returned(scope))
        self.last_uses: dict[Value, int] = {
            tensor: max(self.positions.get(op, position) for op in (step, *readers_of(tensor)))
            for position, step in enumerate(self.steps)
            for tensor in step.results
            if tensor not in results
        }
        changes = [0] * (len(self.steps) + 1)
        for position, step in enumerate(self.steps):
            for tensor in self.last_uses.keys() & step.results:
                changes[position + 1] += tensor_bytes(tensor)
                changes[self.last_uses[tensor] + 1] -= tensor_bytes(tensor)
        self._alive_before = list(accumulate(changes))

    def alive_during(self, first: int, last: int) -> int:
        """The bytes alive during those steps, if they ran as one that stores only its results."""
        made = (tensor for step in self.steps[first : last + 1] for tensor in step.results)
        kept = (tensor for tensor in made if self.last_uses.get(tensor, -1) > last)
        return self._alive_before[first] + sum(map(tensor_bytes, kept))
