"""NON_MAX_SUPPRESSION_V4 and V5, whose results have a fixed size."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_shape
from tenfold.frontend.nn import reductions
from tenfold.frontend.nn.indexing import take
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.operation import call
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.nodes import Select

_FLOAT = ("float32",)


def indices_and_count(layer: Layer) -> list[Tensor]:
    """Of equal scores the first is taken first, and no box is taken twice.

    LiteRT leaves the order of equals to its C++ library, and repeats a box that has no area.
    """
    kept = _kept(layer)
    return [_indices(layer, kept), _count(layer, kept)]


def indices_scores_and_count(layer: Layer) -> list[Tensor]:
    if _number(layer, 5, "sigma", "float32") != 0:
        raise TenfoldValueError(
            "soft suppression is not supported; export the model with a soft_nms_sigma of 0"
        )
    indices = _indices(layer, kept := _kept(layer))
    scores = take(layer.input(1).tensor, indices, name=f"{layer.name}.scores")
    scores = layer.map(_zero_if_none, scores, kept, name=f"{layer.name}.kept_scores")
    return [indices, scores, _count(layer, kept)]


def _kept(layer: Layer) -> Tensor:
    """A score must exceed its threshold, and an overlap that only reaches its own suppresses."""
    boxes, scores = layer.input(0, _FLOAT).with_rank(2), layer.input(1, _FLOAT).with_rank(1)
    if tuple(boxes.shape) != (*scores.shape, 4):
        raise damaged(f"it has boxes of shape {list(boxes.shape)} for {scores.shape[0]} scores")
    (count,) = checked_shape([int(_number(layer, 2, "count", "int32"))], layer.name)
    overlap = np.nextafter(_number(layer, 3, "IoU threshold", "float32"), np.float32(-np.inf))
    least = np.nextafter(_number(layer, 4, "score threshold", "float32"), np.float32(np.inf))
    options = {"count": count, "least_score": float(least), "most_overlap": float(overlap)}
    inputs = [_ordered(layer, boxes.tensor), scores.tensor]
    return call(nn.SuppressOp, inputs, f"{layer.name}.kept", None, **options)


def _ordered(layer: Layer, boxes: Tensor) -> Tensor:
    """A box may be given by either pair of opposite corners."""

    def side(own: Expr, opposite: Expr, is_far: Expr) -> Expr:
        return Select(Select(is_far, own < opposite, opposite < own), opposite, own)

    opposite = take(boxes, np.array([2, 3, 0, 1], np.int32), 1, name=f"{layer.name}.opposite")
    return layer.map(side, boxes, opposite, np.arange(4) >= 2, name=f"{layer.name}.corners")


def _indices(layer: Layer, kept: Tensor) -> Tensor:
    return layer.map(lambda index: _zero_if_none(index, index), kept)


def _zero_if_none(value: Expr, index: Expr) -> Expr:
    return Select(index < 0, const(0, value.dtype), value)


def _count(layer: Layer, kept: Tensor) -> Tensor:
    found = layer.map(lambda index: (index >= 0).astype("int32"), kept, name=f"{layer.name}.found")
    return reductions.sum(found, 0, name=f"{layer.name}.count")


def _number(layer: Layer, position: int, what: str, dtype: str) -> Any:
    array = layer.constant(position, what, [dtype])
    if array.size != 1 or np.isnan(array).any():
        raise damaged(f"its {what} is not one number")
    return array.ravel()[0]


CONVERTERS = {
    "NON_MAX_SUPPRESSION_V4": indices_and_count,
    "NON_MAX_SUPPRESSION_V5": indices_scores_and_count,
}
