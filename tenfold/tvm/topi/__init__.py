"""`tvm.topi`, of which only the tags exist."""

from tenfold.tvm.topi import tag

__all__ = ["tag"]
