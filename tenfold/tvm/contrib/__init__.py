"""`tvm.contrib`."""

from tenfold.tvm.contrib import graph_executor, utils

__all__ = ["graph_executor", "utils"]
