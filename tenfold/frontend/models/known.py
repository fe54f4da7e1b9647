"""Which tensors of a file are constants, and their values where a converter needs them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from tenfold.analysis.constants import EVALUATED, Constants
from tenfold.analysis.interpreter import Floats
from tenfold.analysis.recursion import postorder
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks
from tenfold.frontend.models.size_arithmetic import SizeArithmetic
from tenfold.language.operation import OperatorCall, extents, known_elements
from tenfold.language.te import ConstantOp, Graph, Operation, Tensor
from tenfold.symbolic.sizes import OpenSizeError


class KnownTensors:
    """`tensor in known` says whether it is a constant, and `known[tensor]` computes it.

    The folded constants share a budget of elements, so a small file cannot ask for a huge one.
    """

    def __init__(self) -> None:
        self._is_constant: dict[Operation, bool] = {}
        self._graph, self._constants = Graph(), Constants(Floats.ONNXRUNTIME)
        self._budget = 2**25
        self.sizes = SizeArithmetic(self.get)
        """What is known of the tensors that come from open sizes."""

    def __contains__(self, tensor: Tensor) -> bool:
        def unvisited(op: Operation) -> list[Operation]:
            return [] if op in self._is_constant else [each.op for each in op.input_tensors]

        for op in postorder([tensor.op], unvisited):
            if op not in self._is_constant:
                folds = isinstance(op, OperatorCall) and op.kind in EVALUATED and not op.is_open
                folds = folds and all(self._is_constant[each.op] for each in op.input_tensors)
                if folds:
                    self._spend(extents(op.output(0)))
                self._is_constant[op] = folds or isinstance(op, ConstantOp)
        return self._is_constant[tensor.op]

    def __getitem__(self, tensor: Tensor) -> NDArray[Any]:
        array = known_elements(tensor)
        return self._constants[self._graph.value(tensor)] if array is None else array

    def get(self, tensor: Tensor) -> NDArray[Any] | None:
        """The array of a constant, and `None` for any other tensor."""
        return self[tensor] if tensor in self else None  # noqa: SIM401

    def require(self, tensor: Tensor, role: str) -> NDArray[Any]:
        """The array of a tensor that must be a constant. A refusal calls it the layer's `role`."""
        if tensor not in self:
            self.refuse_open(tensor, role)
            raise TenfoldValueError(
                f"its {role} is computed at run time; export the model with a constant there"
            )
        return self[tensor]

    def refuse_open(self, tensor: Tensor, role: str) -> None:
        """Raises `OpenSizeError` if the tensor, which must be a constant, comes from open axes."""
        if axes := self.sizes.axes(tensor):
            raise OpenSizeError(f"its {role} must be known while compiling", axes)

    def raise_budget(self, elements: int) -> None:
        """Allows more folding, in return for a constant of that size that the file itself holds."""
        self._budget += 32 * elements

    def _spend(self, shape: Sequence[int]) -> None:
        checks.checked_size(shape, "a folded constant")
        self._budget -= math.prod(shape)
        if self._budget < 0:
            raise TenfoldValueError(
                f"it makes a constant of shape {list(shape)}, out of all proportion to the file; "
                "store the model's constants as initializers"
            )
