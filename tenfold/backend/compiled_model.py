"""A model as native code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.artifact import Artifact
from tenfold.backend.executable import Executable
from tenfold.backend.jit import CompiledFunction
from tenfold.backend.saved import Saved, from_json
from tenfold.backend.saved_tensors import restored_tensors, saved_axes, saved_tensor
from tenfold.backend.tensors import TensorInfo, as_input, measure_axes, open_axes, own_names
from tenfold.dialects.arena import MemoryPlan
from tenfold.errors import TenfoldError, TenfoldMemoryError, TenfoldTypeError
from tenfold.target.cpu import Target

_WAY = "free some memory or, if the model was loaded with a batch size, use a smaller batch"
_MOST_REMEMBERED = 4096
"""The combinations of input shapes for which a model keeps the shapes of its outputs."""

_Results = list[Callable[[], NDArray[Any]]]
"""Each makes a new array for one output."""


def new_arena(plan: MemoryPlan) -> NDArray[np.int8]:
    try:
        block = np.empty(plan.arena_bytes + plan.arena_alignment, np.int8)
    except MemoryError:
        raise TenfoldMemoryError(
            f"out of memory for the model's arena of {plan.arena_bytes:,} bytes; {_WAY}"
        ) from None
    start = -block.ctypes.data % plan.arena_alignment
    return block[start : start + plan.arena_bytes]


class CompiledModel(Executable):
    """What `Model.compile` returns. `inputs` and `outputs` describe its tensors.

    Any number of threads may call it at once. Each call borrows an arena and gives it back.
    """

    _KIND: ClassVar[str] = "model"

    def __init__(
        self,
        function: CompiledFunction,
        inputs: Sequence[TensorInfo],
        outputs: Sequence[TensorInfo],
        plan: MemoryPlan,
    ) -> None:
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self._function, self._plan = function, plan
        self.open_axes = open_axes(self.inputs)
        """The sizes that each open axis can have, by its name."""
        self._results = None if self.open_axes else self._results_for({})
        self._remembered: dict[tuple[Any, ...], _Results] = {}
        self._arenas: list[NDArray[np.int8]] = []
        self._state: tuple[NDArray[np.int8], ...] = ()
        """The argument that a streaming model takes before its arena."""
        self._rebuild: Callable[[], Artifact] | None = None
        """For code from the cache, which keeps no LLVM IR: compiles the model again."""

    @property
    def target(self) -> Target:
        """The CPU that it was compiled for."""
        return self._function.target

    @property
    def arena_bytes(self) -> int:
        """The working memory of one call, without its inputs and outputs."""
        return self._plan.arena_bytes

    @property
    def scratch_bytes(self) -> int:
        """The most that each thread keeps in buffers on its stack."""
        return self._plan.scratch_bytes

    @property
    def state_bytes(self) -> int:
        """The memory that it carries from call to call. It is 0 unless the model streams."""
        return sum(map(len, self._state))

    def reset(self) -> None:
        """Gives a streaming model its first state again. Any other model has none."""

    def stream(self) -> Self:
        """Returns the same code with a state of its own, which is the first one."""
        other = type(self)(self._function, self.inputs, self.outputs, self._plan)
        other._rebuild = self._rebuild
        return other

    def _with_source(self) -> Artifact:
        return self._rebuild() if self._rebuild else self._function.artifact

    def _saved(self) -> Saved:
        details = {
            "inputs": list(map(saved_tensor, self.inputs)),
            "outputs": list(map(saved_tensor, self.outputs)),
            "axes": saved_axes(self.open_axes),
            "spans": [info.span for info in self.inputs],
            "plan": asdict(self._plan),
        }
        return Saved(self._KIND, self._function.artifact, self._function.entry_name, details)

    @classmethod
    def _restore(cls, saved: Saved) -> Self:
        inputs = restored_tensors(saved.details, "inputs")
        spans = saved.details.get("spans", [None] * len(inputs))
        pairs = zip(inputs, from_json(tuple[tuple[float, float] | None, ...], spans), strict=True)
        inputs = [replace(info, span=span) for info, span in pairs]
        outputs = restored_tensors(saved.details, "outputs")
        plan = from_json(MemoryPlan, saved.details["plan"])
        return cls(CompiledFunction._restore(saved), inputs, outputs, plan)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Runs the model.

        Args:
            *inputs: Its first inputs, each an array of that input's shape and dtype.
            **named: The other inputs, by name.

        Returns:
            A new array, or a tuple of them if the model has several outputs.
        """
        return self._run(inputs, named)

    def _run(self, inputs: tuple[Any, ...], named: Mapping[str, Any]) -> Any:
        # The native shim checks the arguments. Python looks at them only if it objects.
        if named:
            inputs = self._checked(inputs, named)
        if (results := self._results) is None:
            results = self._open_results(inputs)
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = new_arena(self._plan)
        try:
            if len(results) == 1:
                result = results[0]()
                self._function(*inputs, result, *self._state, arena)
            else:
                result = tuple([each() for each in results])
                self._function(*inputs, *result, *self._state, arena)
            return result
        except TenfoldError as error:
            failure = error
        except MemoryError:
            outputs = "; ".join(map(str, self.outputs))
            raise TenfoldMemoryError(
                f"out of memory for the model's outputs ({outputs}); {_WAY}"
            ) from None
        finally:
            self._arenas.append(arena)
        checked = self._checked(inputs, {})
        if all(new is old for new, old in zip(checked, inputs, strict=True)):
            raise failure
        return self._run(checked, {})

    def _results_for(self, sizes: Mapping[str, int]) -> _Results:
        return [partial(np.empty, x.shape_for(sizes), np.dtype(x.dtype)) for x in self.outputs]

    def _open_results(self, inputs: Sequence[Any]) -> _Results:
        """Returns the outputs for inputs of these shapes."""
        key = tuple([each.shape if type(each) is np.ndarray else None for each in inputs])
        if (results := self._remembered.get(key)) is None:
            shapes = tuple(array.shape for array in self._checked(inputs, {}))
            results = self._results_for(measure_axes(self.inputs, shapes))
            if len(self._remembered) < _MOST_REMEMBERED:
                self._remembered[shapes] = results
        return results

    def _checked(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
        names = [info.name for info in self.inputs]
        known, given = own_names(self.inputs), dict[str, Any]()
        listed = (
            ", ".join(" or ".join(map(repr, (x.name, *x.aliases))) for x in self.inputs) or "none"
        )
        if inputs and isinstance(inputs[0], Mapping):
            raise TenfoldTypeError("give the inputs of a mapping by name, as in run(**inputs)")
        for name, value in named.items():
            if name not in known:
                raise TenfoldTypeError(f"the model has no input {name!r}; it has {listed}")
            if known[name] in names[: len(inputs)] or known[name] in given:
                raise TenfoldTypeError(f"input {name!r} is given twice")
            given[known[name]] = value
        if len(inputs) > len(names):
            raise TenfoldTypeError(f"too many inputs ({len(inputs)}); the model has {listed}")
        if missing := [name for name in names[len(inputs) :] if name not in given]:
            raise TenfoldTypeError(f"input {missing[0]!r} is missing; the model has {listed}")
        values = [*inputs, *(given[name] for name in names[len(inputs) :])]
        return tuple(map(as_input, values, self.inputs))

    def __reduce__(self) -> Any:
        return CompiledModel, (self._function, self.inputs, self.outputs, self._plan)

    def __repr__(self) -> str:
        inputs, outputs = ("; ".join(map(str, each)) for each in (self.inputs, self.outputs))
        return f"<compiled model ({inputs}) -> ({outputs}) for '{self.target}'>"
