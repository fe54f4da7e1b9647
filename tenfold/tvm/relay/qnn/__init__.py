"""`relay.qnn`. Each operator is also in `relay.qnn.op`."""

from tenfold.tvm.relay.qnn import op
from tenfold.tvm.relay.qnn.op import (
    add,
    concatenate,
    conv2d,
    dense,
    dequantize,
    mul,
    quantize,
    requantize,
    requantize_config,
    subtract,
)

__all__ = [
    "add",
    "concatenate",
    "conv2d",
    "dense",
    "dequantize",
    "mul",
    "op",
    "quantize",
    "requantize",
    "requantize_config",
    "subtract",
]
