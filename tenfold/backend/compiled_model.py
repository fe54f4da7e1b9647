"""A model as native code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar, Self

from tenfold.backend.artifact import Artifact
from tenfold.backend.executable import Executable
from tenfold.backend.jit import CompiledFunction
from tenfold.backend.model_call import Memory, ModelCall
from tenfold.backend.saved import Saved, from_json
from tenfold.backend.saved_tensors import restored_tensors, saved_axes, saved_tensor
from tenfold.backend.tensors import TensorInfo, open_axes
from tenfold.dialects.arena import MemoryPlan
from tenfold.target.cpu import Target


class CompiledModel(partial[Any], Executable):
    """What `Model.compile` returns. `inputs` and `outputs` describe its tensors.

    Call it with its inputs, in order or by name, each an array of that input's shape and dtype. It
    returns a new array, or a tuple of them if the model has several outputs.

    Any number of threads may call it at once. Each call borrows an arena and gives it back.
    """

    _KIND: ClassVar[str] = "model"

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    open_axes: Mapping[str, range]
    """The sizes that each open axis can have, by its name."""
    _function: CompiledFunction
    _plan: MemoryPlan
    _call: ModelCall
    _rebuild: Callable[[], Artifact] | None = None
    """For code from the cache, which keeps no LLVM IR: compiles the model again."""

    def __new__(
        cls,
        function: CompiledFunction,
        inputs: Sequence[TensorInfo],
        outputs: Sequence[TensorInfo],
        plan: MemoryPlan,
    ) -> Self:
        call = ModelCall(function, inputs, outputs, plan, cls._new_state(function))
        self = super().__new__(cls, call.callable())  # The call slot of `partial` is native.
        self.inputs, self.outputs, self.open_axes = tuple(inputs), tuple(outputs), open_axes(inputs)
        self._function, self._plan, self._call = function, plan, call
        return self

    @staticmethod
    def _new_state(function: CompiledFunction) -> Memory | None:
        return None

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
        return 0 if self._call.state is None else len(self._call.state)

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

    def __reduce__(self) -> Any:
        return CompiledModel, (self._function, self.inputs, self.outputs, self._plan)

    def __repr__(self) -> str:
        inputs, outputs = ("; ".join(map(str, each)) for each in (self.inputs, self.outputs))
        return f"<compiled model ({inputs}) -> ({outputs}) for '{self.target}'>"
