"""Operators on floats whose integer weights have a scale for each block of a row."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.dtypes import FLOAT, FLOATS, INDICES
from tenfold.frontend.nn.indexing import take
from tenfold.frontend.nn.movement import reshape
from tenfold.frontend.nn.products import dense
from tenfold.frontend.qnn.dynamic import quantize_asymmetric
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.file import FileOperator, damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.te import Expr, Tensor


def has_blocks(operator: FileOperator) -> bool:
    weights = operator.input(1)
    return weights is not None and weights.blocks is not None


def fully_connected(layer: Layer) -> Tensor:
    """Each row of the data gets a zero point, whatever the options say, as in LiteRT."""
    layer.options.ignore("AsymmetricQuantizeInputs", "QuantizedBiasType")
    data, (levels, scales), name = layer.input(0, FLOAT), _blocks(layer), layer.name
    rows = geometry.dense_rows(layer, data, layer.input(1))
    rows = quantize_asymmetric(rows, [rows.ndim - 1], f"{name}.input")
    steps = layer.map(lambda x: x.astype("float32"), rows.centred(), name=f"{name}.steps")
    sums = dense(steps, (levels * scales).reshape(len(levels), -1), name=f"{name}.sum")
    result = layer.map(lambda total, scale: total * scale, sums, rows.scale)
    if (bias := layer.optional_input(2, FLOAT)) is not None:
        terms = geometry.reshaped(bias, (len(levels),), f"{name}.bias")
        result = layer.map(lambda x, term: x + term, result, terms)
    return geometry.dense_result(layer, data, layer.activated(result))


def embedding_lookup(layer: Layer) -> Tensor:
    """Only the rows that are looked up are dequantised."""
    indices, dtype = layer.input(0, INDICES).with_rank(1), layer.output_dtype(*FLOATS)

    def real(level: Expr, scale: Expr) -> Expr:
        return (level.astype("float32") * scale).astype(dtype)

    rows = (take(each, indices.stored, name=layer.name, wraps=False) for each in _blocks(layer))
    return reshape(layer.map(real, *rows), (*indices.shape, layer.input(1).shape[1]), layer.name)


def _blocks(layer: Layer) -> tuple[NDArray[Any], NDArray[np.float32]]:
    """The levels as [rows, blocks, size], and their scales as [rows, blocks, 1]."""
    rows, columns = layer.input(1, ["int8"]).with_rank(2).shape
    levels, blocks = layer.constant(1, "matrix"), layer.input(1).declared.blocks
    assert blocks is not None
    if blocks.has_zero_points:
        raise TenfoldValueError(
            "the blocks of its weights have zero points; quantise them symmetrically"
        )
    scales = layer.known[layer.context.constants[blocks.scales]]
    is_whole = blocks.size > 0 and columns % blocks.size == 0
    if not is_whole or not 0 < scales.size * blocks.size == levels.size or scales.dtype.kind != "f":
        raise damaged(
            f"{scales.size} {scales.dtype} scales for blocks of {blocks.size} do not fit its "
            f"weights of shape {[rows, columns]}"
        )
    return levels.reshape(rows, -1, blocks.size), scales.astype(np.float32).reshape(rows, -1, 1)


CONVERTERS = {"EMBEDDING_LOOKUP": embedding_lookup, "FULLY_CONNECTED": fully_connected}
