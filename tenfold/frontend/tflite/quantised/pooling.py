"""AVERAGE_POOL_2D and MAX_POOL_2D."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import MAX_TERMS
from tenfold.frontend.nn.elementwise import clip
from tenfold.frontend.nn.pooling import pool
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.quantization import QUANTISED
from tenfold.language.te import Tensor


def max_pool_2d(layer: Layer) -> Tensor:
    return _pool(layer, nn.Pooling.MAX)


def average_pool_2d(layer: Layer) -> Tensor:
    """The mean of the stored integers inside the image, with halves going away from zero."""
    return _pool(layer, nn.Pooling.AVERAGE, division=nn.Division.NEAREST)


def _pool(layer: Layer, kind: nn.Pooling, **options: Any) -> Tensor:
    """Like the runtimes, pools work on stored integers whatever the output's scale is."""
    data = layer.input(0, QUANTISED)
    layer.output_quantization(data.dtype)
    windows = geometry.pool_windows(layer, data)
    if kind == nn.Pooling.AVERAGE:
        check_terms(math.prod(each.taps for each in windows.values()))
    bounds, limits = layer.clamp(), np.iinfo(data.dtype)
    clamps = bounds != (limits.min, limits.max)
    name = f"{layer.name}.{kind}" if clamps else layer.name
    pooled = pool(kind, data.stored, windows, name, **options)
    return clip(pooled, *bounds, layer.name) if clamps else pooled


def check_terms(count: int) -> None:
    """Refuses a sum of so many bytes that int32 may not hold it."""
    if count > MAX_TERMS:
        raise TenfoldValueError(
            f"it adds {count:,} values, whose sum could overflow; "
            f"reduce at most {MAX_TERMS:,} at a time"
        )


CONVERTERS: dict[str, Callable[[Layer], Tensor]] = {
    "AVERAGE_POOL_2D": average_pool_2d,
    "MAX_POOL_2D": max_pool_2d,
}
