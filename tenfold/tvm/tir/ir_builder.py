"""`tvm.tir.ir_builder`."""

from tenfold.language.te.ir_builder import BufferVar, IRBuilder, create

__all__ = ["BufferVar", "IRBuilder", "create"]
