"""`tvm.ir`."""

from tenfold.tvm.relay.module import IRModule

__all__ = ["IRModule"]
