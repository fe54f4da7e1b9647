"""Which operators onnxruntime finds between DequantizeLinear and QuantizeLinear.

Only those get its integer kernels, which round in their own ways. The graph passes cannot tell,
since to them a Split is the same op as a Slice, and a Flatten the same as a Reshape.
"""

from __future__ import annotations

from collections.abc import Collection

from tenfold.frontend.onnx.graph import Graph, Node

_CROSSED = ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
"""It repeats a quantiser on the other side of these."""
_REMOVED = ("Cast", "Dropout", "Identity")
_CLIPS = ("Clip", "Relu")
"""It removes one that the QuantizeLinear after it makes needless."""
_FARTHEST = 64


def is_ungrouped(graph: Graph, node: Node) -> bool:
    """Whether `node` is a QuantizeLinear, and onnxruntime runs the operator before it in floats."""
    if node.operator != "QuantizeLinear":
        return False
    inner = _origin(graph, node.inputs[0], (*_CROSSED, *_REMOVED, *_CLIPS))
    names = inner.reads if inner else ()
    before = (_origin(graph, name, (*_CROSSED, *_REMOVED)) for name in names)
    return any(each and each.operator != "DequantizeLinear" for each in before)


def _origin(graph: Graph, name: str, passed: Collection[str]) -> Node | None:
    """The node that gives the tensor, or the last one before it that is not `passed`."""
    node = graph.producers.get(name)
    for _ in range(_FARTHEST):
        if node is None or node.operator not in passed or not node.inputs:
            break
        node = graph.producers.get(node.inputs[0])
    return node
