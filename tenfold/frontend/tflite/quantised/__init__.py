"""The operators on integers that stand for real numbers, with the bits of the reference kernels."""

from functools import partial

from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite.quantised import elementwise, pooling, products, tables

CONVERTERS = {
    "ADD": partial(elementwise.binary, qnn.add),
    "AVERAGE_POOL_2D": pooling.average_pool_2d,
    "CONV_2D": products.conv_2d,
    "DEPTHWISE_CONV_2D": products.depthwise_conv_2d,
    "DEQUANTIZE": elementwise.dequantize,
    "FULLY_CONNECTED": products.fully_connected,
    "LOGISTIC": tables.logistic,
    "MAX_POOL_2D": pooling.max_pool_2d,
    "MEAN": pooling.mean,
    "MUL": partial(elementwise.binary, qnn.mul),
    "RELU": elementwise.relu,
    "RELU6": elementwise.relu,
    "RELU_N1_TO_1": elementwise.relu,
    "SOFTMAX": elementwise.softmax,
    "SUB": partial(elementwise.binary, qnn.subtract),
    "TANH": tables.tanh,
}
"""For operators whose data is quantised."""

CONVERSIONS = {"QUANTIZE": elementwise.quantize}
"""For operators of these kinds whatever their data is."""
