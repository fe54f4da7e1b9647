"""Checks a graph before it is imported, so that one refusal lists all the operators at fault."""

from __future__ import annotations

from tenfold.frontend.models import checks
from tenfold.frontend.onnx.converters import CONVERTERS, ON_CONSTANTS
from tenfold.frontend.onnx.file import QONNX, ModelFile, Node
from tenfold.operators.levels import QUANTISE

_PRODUCTS = ("Conv", "Gemm", "MatMul")
_DYNAMIC = ("DynamicQuantizeLinear", "DynamicQuantizeMatMul", "MatMulNBits")


def check_operators(file: ModelFile) -> None:
    """Refuses a float or hybrid model, and unsupported operators."""
    constants = set(file.initializers)
    quantised = {name for name in file.datatypes if file.levels(name)}
    quantised.update(each.name for each in file.inputs if "int" in each.dtype)
    unsupported: list[Node] = []
    floats: list[Node] = []
    for node in file.nodes:
        inputs = [name for name in node.inputs if name]
        if node.kind == "Shape" or constants.issuperset(inputs):
            constants.update(node.outputs)
        folds = node.kind in ON_CONSTANTS and constants.issuperset(inputs)
        on_floats = node.kind in _PRODUCTS and not quantised.intersection(inputs[:1])
        if on_floats or node.operator in _DYNAMIC:
            floats.append(node)
        elif node.kind not in CONVERTERS and not folds:
            unsupported.append(node)
        if _quantises(node) or (node.kind not in _PRODUCTS and quantised.intersection(inputs)):
            quantised.update(node.outputs)
    quantised_weights = any(quantised.intersection(node.inputs[1:2]) for node in floats)
    if floats:
        hybrid = quantised_weights or any(node.operator in _DYNAMIC for node in floats)
        raise checks.float_model_error(_uses(floats), _uses(unsupported), hybrid, QUANTISE)
    checks.refuse_unsupported(_uses(unsupported), CONVERTERS)


def _quantises(node: Node) -> bool:
    return node.domain == QONNX or node.operator.endswith("uantizeLinear")


def _uses(nodes: list[Node]) -> list[tuple[str, str]]:
    return [(node.kind, node.label) for node in nodes]
