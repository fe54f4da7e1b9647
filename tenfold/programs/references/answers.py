"""What a reference runtime is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Source = int | str
"""A tensor's number or name in its file."""
Answers = tuple[Array, ...]
"""The runtime's array for a tensor, then any other that is right too."""
Results = tuple[list[Answers], dict[Source, Answers]]
"""For the model's outputs, and for its layers."""
Run = Callable[[Sequence[Array], Mapping[Any, Array]], Results]
"""It takes the inputs, and tenfold's result for each layer that is to be shown. Every call must
name the same layers. A streaming model's state carries over."""

TOLERANCE = 1e-4
"""Of a float, as a share of the largest value in its tensor."""
HALF_TOLERANCE = 1e-2
"""The same in a model that computes in float16, where one rounding can be 5e-4 of a value."""
SMALLEST_SCALE = 0.01
"""A tensor of smaller values still carries the error of the ordinary ones that it came from."""


def margin(values: Array, tolerance: float) -> float:
    """How far a float may be from one of `values`."""
    return tolerance * float(np.abs(values[np.isfinite(values)]).max(initial=SMALLEST_SCALE))
