"""Lets a transposed convolution whose shape is an argument have the one that the file declares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tenfold.frontend.nn import reductions
from tenfold.frontend.tflite.file import FileOperator
from tenfold.frontend.tflite.layer import INDICES, Operand
from tenfold.language.control import Failure, branch
from tenfold.language.operation import elementwise
from tenfold.language.te import PlaceholderOp, constant

_KINDS = ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE")


def with_declared_shape(
    operator: FileOperator, operands: Sequence[Operand | None], match: str, name: str
) -> Sequence[Operand | None]:
    """The operands, with a constant in the place of such a shape.

    TFLM never reads the argument. LiteRT would follow it, so there any other shape is an error.
    """
    if operator.kind not in _KINDS or len(operands) < 3 or len(operator.outputs) != 1:
        return operands
    (given, weights, data, *rest), result = operands, operator.outputs[0]
    if given is None or data is None or not isinstance(given.tensor.op, PlaceholderOp):
        return operands
    if given.dtype not in INDICES or given.shape != result.shape.shape or result.open_axes:
        return operands
    shape = constant(np.array(result.shape, given.dtype), f"{name}.shape")
    if match != "tflm":
        agrees = elementwise(lambda a, b: a == b, [given.tensor, shape], f"{name}.agrees")
        tensor, message = data.tensor, f"'{given.tensor.name}' must be {result.shape.tolist()}"
        (checked,) = branch(
            reductions.all(agrees, name=f"{name}.fits"),
            lambda: [tensor],
            lambda: Failure(f"{message}, the shape that the model declares for the result"),
            f"{name}.check",
        )
        data = replace(data, tensor=checked)
    return [replace(given, tensor=shape), weights, data, *rest]
