"""The operators on integers that stand for real numbers, with the bits of the reference kernels."""

from tenfold.frontend.tflite.quantised import (
    activations,
    conversions,
    detection,
    elementwise,
    pooling,
    products,
    reductions,
    streaming,
)

CONVERTERS = {
    **activations.CONVERTERS,
    **elementwise.CONVERTERS,
    **pooling.CONVERTERS,
    **products.CONVERTERS,
    **reductions.CONVERTERS,
    "DEQUANTIZE": conversions.dequantize,
}
"""For operators whose data is quantised."""

CONVERSIONS = {**conversions.CONVERTERS, **detection.CONVERTERS, **streaming.CONVERTERS}
"""For operators of these kinds whatever their data is."""
