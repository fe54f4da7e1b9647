"""Checks a graph before it is imported, so that one refusal lists all the operators at fault."""

from __future__ import annotations

from tenfold.frontend.models import checks
from tenfold.frontend.onnx.converters import CONVERTERS, ON_CONSTANTS
from tenfold.frontend.onnx.file import ModelFile


def check_operators(file: ModelFile) -> None:
    """Refuses unsupported operators."""
    constants = set(file.initializers)
    unsupported: list[tuple[str, str]] = []
    for node in file.nodes:
        inputs = [name for name in node.inputs if name]
        if node.kind == "Shape" or constants.issuperset(inputs):
            constants.update(node.outputs)
        folds = node.kind in ON_CONSTANTS and constants.issuperset(inputs)
        if node.kind not in CONVERTERS and not folds:
            unsupported.append((node.kind, node.label))
    checks.refuse_unsupported(unsupported, CONVERTERS)
