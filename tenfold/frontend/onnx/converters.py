"""The supported operators, by `Node.kind`. The module of each family has its part of the tables."""

from __future__ import annotations

from tenfold.frontend.onnx import (
    attention,
    constants,
    control,
    deformable,
    einsum,
    elementwise,
    fused,
    indexing,
    integer_products,
    movement,
    norms,
    pooling,
    products,
    qonnx,
    qonnx_layers,
    qoperators,
    quantization,
    recurrent,
    reductions,
    resize,
    sampling,
    scores,
    sequences,
    spectra,
    unpooling,
)
from tenfold.frontend.onnx.call import Converter

FAMILIES = (
    attention,
    constants,
    control,
    deformable,
    einsum,
    elementwise,
    fused,
    indexing,
    integer_products,
    movement,
    norms,
    pooling,
    products,
    qonnx,
    qonnx_layers,
    qoperators,
    quantization,
    reductions,
    recurrent,
    resize,
    sampling,
    scores,
    sequences,
    spectra,
    unpooling,
)

CONVERTERS: dict[str, Converter] = {
    kind: converter for family in FAMILIES for kind, converter in family.CONVERTERS.items()
}

LIMITS: dict[str, str] = {
    kind: limit for family in FAMILIES for kind, limit in getattr(family, "LIMITS", {}).items()
}
"""What is refused of an operator, in words for the table in docs/onnx.md."""

REFUSED: dict[str, str] = {
    **dict.fromkeys(("NonMaxSuppression", "Unique"), indexing.SHAPE_FROM_DATA),
    **dict.fromkeys(
        (
            *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike"),
            *("RandomUniform", "RandomUniformLike"),
        ),
        "its result is random; export the model with the random numbers as an input",
    ),
}
"""Why some operators have no converter."""
