"""Turns a file's `while` loop into an `nn.loop`, which needs a bound."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from tenfold.dialects import nn
from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.frontend.models.counters import Counters
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.nn.movement import concatenate, reshape
from tenfold.language.control import Tensors, loop
from tenfold.language.operation import call, extents
from tenfold.language.te import Tensor, constant, placeholder
from tenfold.symbolic.sizes import Extent, largest, lesser

MOST_UNROLLED = 64
"""Steps that are written out one by one, if a shape or a sequence changes from step to step."""

Results = tuple[Tensors, Tensors]


@dataclass(frozen=True)
class WhileLoop:
    """`step` runs for as long as `test` holds, or `most` times.

    Both take the loop's variables. `step` gives the next ones, and any rows of output.
    """

    test: Callable[[Tensors], Tensor]
    step: Callable[[Tensors], Results]
    name: str
    known: KnownTensors
    most: Extent | None = None
    fixed: Collection[int] = ()
    """The variables that `step` hands on as they are, such as weights. They are not carried."""

    def results(self, first: Tensors) -> Results:
        """The last variables and the stacked rows. Rows that count the steps are constants."""
        try:
            return self._rolled(first)
        except TenfoldError:
            if (results := self._unrolled(first)) is None:
                raise
            return results

    def _rolled(self, first: Tensors) -> Results:
        moving = [n for n in range(len(first)) if n not in self.fixed]

        def variables(carried: Tensors) -> Tensors:
            given = dict(zip(moving, carried, strict=True))
            return [given.get(n, each) for n, each in enumerate(first)]

        def step(carried: Tensors, _: Tensors = ()) -> Results:
            after, rows = self.step(variables(carried))
            return [after[n] for n in moving], rows

        def flag(carried: Tensors) -> Tensor:
            return self._flag(variables(carried))

        def tested_step(carried: Tensors, _: Tensors) -> Results:
            after, rows = step(carried[1:])
            return [flag(after), *after], rows

        start = [first[n] for n in moving]
        if not all(isinstance(each, Tensor) for each in start):
            raise TenfoldValueError(
                f"it changes a sequence, and does not end within {MOST_UNROLLED} steps that are "
                "known while compiling; export the model with scan outputs in its place"
            )
        before = [placeholder(each.shape, each.dtype, each.name) for each in start]
        after, rows = step(before)
        counters = Counters(start, before, after, self.known)
        most = None if self.most is None else largest(self.most)
        if (bound := counters.bound(flag(before), most)) is None:
            raise TenfoldValueError(
                "its number of steps has no bound that is known while compiling; export the "
                "model with a fixed number of steps, or with the loop unrolled"
            )
        steps = bound.steps if self.most is None else lesser(bound.steps, self.most)
        if bound.is_exact:
            last, stacked = loop(step, start, [], self.name, steps=steps)
            for position, row in enumerate(rows if isinstance(steps, int) else ()):
                if "int" in row.dtype and (trace := counters.trace(row, bound.steps)) is not None:
                    stacked[position] = constant(
                        trace.reshape(bound.steps, *extents(row)), self.name
                    )
            return variables(last), stacked
        if rows:
            raise TenfoldValueError(
                "data decides when it stops, so the number of rows that it gathers is not known "
                "while compiling; export the model with a fixed number of steps"
            )
        carried = [flag(start), *start]
        last, _ = loop(tested_step, carried, [], self.name, steps=steps, conditional=True)
        return variables(last[1:]), []

    def _unrolled(self, variables: Tensors) -> Results | None:
        """The same without a loop, if it is short and the condition is known at each step."""
        steps: list[Tensors] = []
        try:
            while self.most is None or len(steps) < self.most:
                if (goes_on := self.known.get(self._flag(variables))) is None:
                    return None
                if not goes_on:
                    break
                if len(steps) == MOST_UNROLLED:
                    return None
                variables, rows = self.step(variables)
                steps.append(rows)
            stacked = [self._stacked(rows) for rows in zip(*steps, strict=True)]
        except TenfoldError:
            return None
        return (variables, stacked) if steps else None

    def _flag(self, variables: Tensors) -> Tensor:
        condition = self.test(variables)
        if condition.dtype != "bool" or any(size != 1 for size in extents(condition)):
            raise TenfoldValueError("its condition must be one bool")
        return reshape(condition, (), self.name) if condition.ndim else condition

    def _stacked(self, rows: Sequence[Tensor]) -> Tensor:
        parts = [call(nn.ReshapeOp, [each], self.name, shape=(1, *extents(each))) for each in rows]
        return concatenate(parts, 0, self.name)
