"""`relay.nn`, which is also `relay.op.nn`."""

from tenfold.tvm.relay.op.nn import avg_pool2d, bias_add, max_pool2d, relu

__all__ = ["avg_pool2d", "bias_add", "max_pool2d", "relu"]
