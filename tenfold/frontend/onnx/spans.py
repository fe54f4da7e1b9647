"""Finds the range of the QONNX quantiser that a float input goes straight into.

That quantiser becomes a formula, from which the range could no longer be read. A QuantizeLinear
needs no help, as it becomes a `qnn.quantize`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import NDArray

from tenfold.analysis.spans import Span, hull, span_of
from tenfold.frontend.onnx.file import QONNX, ModelFile, Node
from tenfold.frontend.onnx.qonnx import Levels

_MOVES = (
    *("Cast", "Dropout", "Flatten", "Identity", "Reshape"),
    *("Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
)


def input_span(name: str, file: ModelFile, array: Callable[[str], NDArray[Any]]) -> Span | None:
    """Call it once every node has been checked. `array` gives a constant by its name."""
    quantisers = (node for node in _readers(file, name) if node.domain == QONNX)
    return hull(_span(node, list(map(array, filter(None, node.inputs[1:])))) for node in quantisers)


def _readers(file: ModelFile, name: str) -> Iterator[Node]:
    """The nodes whose data is that tensor, or its elements once they are moved."""
    same = {name}
    for node in file.nodes:
        if node.inputs and node.inputs[0] in same:
            same.update(node.outputs if node.operator in _MOVES else ())
            yield node


def _span(node: Node, constants: list[NDArray[Any]]) -> Span | None:
    if node.operator == "MultiThreshold":
        return _around(constants[0])
    if node.operator == "BipolarQuant":
        return span_of(-1, 1, constants[0], 0)
    (scale, zero_point, bits), given = constants, node.attributes
    levels = Levels.of(int(bits.max()), bool(given.get("signed", 1)), bool(given.get("narrow")))
    return span_of(levels.low, levels.high, scale, zero_point)


def _around(rows: NDArray[Any]) -> Span | None:
    """Thresholds lie halfway between levels. A lone one is put at mid-grey, unless it already
    lies between the usual 0 and 1."""
    low, high, steps = float(rows.min()), float(rows.max()), rows.shape[1]
    if steps == 1 and 0 < low <= high <= 1:
        return None
    margin = (high - low) / (steps - 1) / 2 if steps > 1 else abs(low + high) / 2 or 1.0
    return low - margin, high + margin
