"""Marks each float input with the range of the quantiser that it goes straight into.

A QuantizeLinear with one scale needs no mark, as it becomes a `qnn.quantize`. The other quantisers
become formulas and thresholds, from which the range could no longer be read.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, DictionaryAttr, ModuleOp, f64

from tenfold.analysis.layers import model_function
from tenfold.analysis.spans import Span, hull, span_of
from tenfold.dialects.conventions import argument_attributes
from tenfold.dialects.model_attributes import SPAN
from tenfold.frontend.onnx.file import ModelFile, Node
from tenfold.frontend.onnx.values import Constant, Value

_MOVES = (
    *("Cast", "Dropout", "Flatten", "Identity", "Reshape"),
    *("Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
)


def mark_spans(module: ModuleOp, file: ModelFile, values: Mapping[str, Value]) -> None:
    """`values` are the file's tensors once it is imported, so every node has been checked."""
    function, tables = model_function(module), list[DictionaryAttr]()
    for position, declared in enumerate(file.inputs):
        table = dict(argument_attributes(function, position))
        spans = (_span(node, values) for node in _readers(file, declared.name))
        if declared.dtype == "float32" and (span := hull(spans)):
            table[SPAN] = DenseArrayBase.from_list(f64, span)
        tables.append(DictionaryAttr(table))
    if tables:
        function.arg_attrs = ArrayAttr(tables)


def _readers(file: ModelFile, name: str) -> Iterator[Node]:
    """The nodes whose data is that tensor, or its elements once they are moved."""
    same = {name}
    for node in file.nodes:
        if node.inputs and node.inputs[0] in same:
            same.update(node.outputs if node.operator in _MOVES else ())
            yield node


def _span(node: Node, values: Mapping[str, Value]) -> Span | None:
    operands = [values.get(name) for name in node.inputs[1:]]
    match node.operator, [each.array for each in operands if isinstance(each, Constant)]:
        case "QuantizeLinear", [scale, *zero_point] if scale.size > 1:
            limits = np.iinfo(values[node.outputs[0]].dtype)
            return span_of(limits.min, limits.max, scale, sum(zero_point))
        case "Quant" | "IntQuant", [scale, zero_point, bits]:
            count, narrow = 1 << int(bits.max()), bool(node.attributes.get("narrow"))
            if not node.attributes.get("signed", 1):
                return span_of(0, count - 1 - narrow, scale, zero_point)
            low, high = (-1, 1) if count == 2 else (narrow - count // 2, count // 2 - 1)
            return span_of(low, high, scale, zero_point)
        case "BipolarQuant", [scale]:
            return span_of(-1, 1, scale, 0)
        case "MultiThreshold", [rows]:
            return _around(rows)
        case _:
            return None


def _around(rows: NDArray[Any]) -> Span | None:
    """Thresholds lie halfway between levels. A lone one is put at mid-grey, unless it already
    lies between the usual 0 and 1."""
    low, high, steps = float(rows.min()), float(rows.max()), rows.shape[1]
    if steps == 1 and 0 < low <= high <= 1:
        return None
    margin = (high - low) / (steps - 1) / 2 if steps > 1 else abs(low + high) / 2 or 1.0
    return low - margin, high + margin
