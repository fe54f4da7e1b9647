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

LIMITS = {
    "CIRCULAR_BUFFER": "a stride (`cycles_max` other than 1)",
    "FULLY_CONNECTED": "shuffled weights",
    "TFLite_Detection_PostProcess": "a batch of more than 1",
}
"""What is refused of these operators."""
