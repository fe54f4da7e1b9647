"""The normalisations."""

from __future__ import annotations

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.onnx.call import FLOAT, Call, Converter, along
from tenfold.frontend.onnx.file import damaged
from tenfold.language.te import Expr, Tensor, functions


def batch_normalization(call: Call) -> Tensor:
    # Without `spatial` the statistics have the shape of a sample, and must still fit below.
    call.attributes.ignore("momentum", "is_test", "spatial")
    if call.integer("training_mode", 0) or any(call.node.outputs[1:]):
        raise TenfoldValueError("it is in training mode; export the model for inference")
    roles = enumerate(("scale", "bias", "mean", "variance"), 1)
    shape, epsilon = call.shape(0), float(call.real("epsilon", float(np.float32(1e-5))))
    tables = [along(call.array(number, role, FLOAT), 1, shape, role) for number, role in roles]
    if not all(np.isfinite(each).all() for each in tables) or (tables[3] + epsilon <= 0).any():
        raise damaged("its statistics are not finite, or a variance is not positive")

    def normalized(x: Expr, gamma: Expr, beta: Expr, mean: Expr, variance: Expr) -> Expr:
        return gamma * (x - mean) / functions.sqrt(variance + epsilon) + beta

    return call.map(normalized, call.input(0, FLOAT), *tables)


CONVERTERS: dict[str, Converter] = {
    "BatchNormalization": batch_normalization,
}
