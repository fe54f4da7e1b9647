"""What the converters share: formulas work on values less their zero points."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tenfold.dialects.model_attributes import Quantization
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.operand import Operand
from tenfold.frontend.tflite.quantization import QUANTISED
from tenfold.language.te import Expr, Tensor
from tenfold.operators.formula import clamped
from tenfold.operators.levels import centred


def unary(layer: Layer) -> tuple[Operand, Quantization, Quantization]:
    """The data, its quantisation, and that of an output of the same dtype."""
    data = layer.input(0, QUANTISED)
    return data, data.quantization, layer.output_quantization(data.dtype)


def stored(layer: Layer, steps: Expr, clip: tuple[int, int] | None = None) -> Expr:
    """So many steps from the output's zero point, within `clip` or else the output's dtype."""
    zero_point = layer.output_quantization(layer.output.dtype).zero_point
    low, high = (limit - zero_point for limit in clip or layer.clamp((None, None)))
    return (clamped(steps, low, high) + zero_point).astype(layer.output.dtype)


def mapped(
    layer: Layer,
    function: Callable[..., Expr],
    operands: Sequence[Operand],
    clip: tuple[int, int] | None = None,
) -> Tensor:
    """The layer's output, where `function` takes and gives int32 steps from the zero points."""
    zero_points = [each.quantization.zero_point for each in operands]

    def element(*levels: Expr) -> Expr:
        return stored(layer, function(*map(centred, levels, zero_points)), clip)

    return layer.map(element, *(each.tensor for each in operands))
