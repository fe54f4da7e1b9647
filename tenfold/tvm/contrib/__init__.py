"""`tvm.contrib`."""

from tenfold.tvm.contrib import graph_executor, graph_runtime, utils

__all__ = ["graph_executor", "graph_runtime", "utils"]
