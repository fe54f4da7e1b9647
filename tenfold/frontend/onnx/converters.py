"""The supported operators, by `Node.kind`. The module of each family has its part of the tables."""

from __future__ import annotations

from tenfold.frontend.onnx import (
    constants,
    control,
    deformable,
    einsum,
    elementwise,
    integer_products,
    movement,
    norms,
    pooling,
    products,
    qonnx,
    qoperators,
    quantization,
    recurrent,
    reductions,
    resize,
    scores,
    spectra,
)
from tenfold.frontend.onnx.call import Converter

FAMILIES = (
    constants,
    control,
    deformable,
    einsum,
    elementwise,
    integer_products,
    movement,
    norms,
    pooling,
    products,
    qonnx,
    qoperators,
    quantization,
    reductions,
    recurrent,
    resize,
    scores,
    spectra,
)

CONVERTERS: dict[str, Converter] = {
    kind: converter for family in FAMILIES for kind, converter in family.CONVERTERS.items()
}

LIMITS: dict[str, str] = {
    kind: limit for family in FAMILIES for kind, limit in getattr(family, "LIMITS", {}).items()
}
"""What is refused of an operator, in words for the table in docs/onnx.md."""
