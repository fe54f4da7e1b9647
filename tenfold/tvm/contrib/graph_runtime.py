"""`tvm.contrib.graph_runtime`, the name of `graph_executor` up to TVM 0.7."""

from tenfold.tvm.contrib.graph_executor import GraphModule, create

__all__ = ["GraphModule", "create"]
