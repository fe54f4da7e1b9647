"""A compiled model that carries state from one call to the next."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tenfold.backend.compiled_model import CompiledModel
from tenfold.backend.jit import CompiledFunction
from tenfold.backend.model_call import Memory
from tenfold.backend.tensors import TensorInfo
from tenfold.dialects.arena import MemoryPlan, reset_name


def new_state(function: CompiledFunction) -> Memory:
    """Returns a buffer of the size that the reset function of a model's function fills."""
    (buffer,) = function.artifact.signature(reset_name(function.entry_name)).parameters
    return np.zeros(np.array(buffer.shape, int), np.int8)


class StreamingModel(CompiledModel):
    """What `Model.compile` returns for a model with state. It is one stream.

    Calls from several threads take turns. For streams that run side by side, give each thread the
    result of `stream()`. A saved file holds the code and the first state. A pickle or a copy goes
    on from the present one.
    """

    _KIND: ClassVar[str] = "stream"

    def __init__(
        self,
        function: CompiledFunction,
        inputs: Sequence[TensorInfo],
        outputs: Sequence[TensorInfo],
        plan: MemoryPlan,
    ) -> None:
        self._reset = function[reset_name(function.entry_name)]
        self._turn = threading.RLock()
        if self.target.runs_on_host:
            self.reset()

    @staticmethod
    def _new_state(function: CompiledFunction) -> Memory:
        return new_state(function)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Runs the model on the next inputs of the stream. A call that fails changes no state."""
        with self._turn:
            return self.func(*inputs, **named)

    def reset(self) -> None:
        """Gives the stream its first state again."""
        with self._turn:
            self._reset(self._call.state)

    def __reduce__(self) -> Any:
        with self._turn:
            arguments = (self._function, self.inputs, self.outputs, self._plan)
            return StreamingModel, arguments, np.asarray(self._call.state).tobytes()

    def __setstate__(self, state: bytes) -> None:
        np.asarray(self._call.state)[:] = np.frombuffer(state, np.int8)
