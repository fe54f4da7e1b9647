"""AVERAGE_POOL_2D, MAX_POOL_2D and MEAN. The two averages round differently."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import MAX_TERMS
from tenfold.frontend.nn.elementwise import clip
from tenfold.frontend.nn.pooling import pool
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.layer import TWO_ROUNDINGS, Layer
from tenfold.language.operation import call, elementwise
from tenfold.language.te import Tensor
from tenfold.operators.formula import clamped
from tenfold.operators.quantised.expressions import quantized_multiplier


def max_pool_2d(layer: Layer) -> Tensor:
    return _pool(layer, nn.Pooling.MAX)


def average_pool_2d(layer: Layer) -> Tensor:
    """The mean of the stored integers inside the image, with halves going away from zero."""
    return _pool(layer, nn.Pooling.AVERAGE, division=nn.Division.NEAREST)


def _pool(layer: Layer, kind: nn.Pooling, **options: Any) -> Tensor:
    """Like the runtimes, pools work on stored integers whatever the output's scale is."""
    data = layer.input(0, BYTES)
    layer.output_quantization(data.dtype)
    windows = geometry.pool_windows(layer, data)
    if kind == nn.Pooling.AVERAGE:
        _check_terms(math.prod(each.taps for each in windows.values()))
    bounds, limits = layer.clamp(), np.iinfo(data.dtype)
    clamps = bounds != (limits.min, limits.max)
    name = f"{layer.name}.{kind}" if clamps else layer.name
    pooled = pool(kind, data.stored, windows, name, **options)
    return clip(pooled, *bounds, layer.name) if clamps else pooled


def mean(layer: Layer) -> Tensor:
    data, name = layer.input(0, BYTES), layer.name
    given, result = data.quantization, layer.output_quantization(data.dtype)
    options = geometry.reduced_axes(layer, data)
    count = math.prod(data.shape[axis] for axis in options["axes"])
    _check_terms(count)
    total = call(nn.ReduceOp, [data.tensor], f"{name}.sum", "int32", kind="sum", **options)
    centred = elementwise(lambda x: x - count * given.zero_point, [total], f"{name}.centred")
    # The division by the count goes into the multiplier, which is not normalised again.
    multiplier, exponent = quantized_multiplier(given.scale / result.scale)
    spare = min(count.bit_length() - 1, 31 + exponent)
    pair = (multiplier << spare) // count, exponent - spare
    scaled = qnn.fixed_point_multiply(centred, *pair, TWO_ROUNDINGS, f"{name}.scaled")
    low, high = (limit - result.zero_point for limit in layer.clamp((None, None)))
    return elementwise(
        lambda x: (clamped(x, low, high) + result.zero_point).astype(data.dtype), [scaled], name
    )


def _check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise TenfoldValueError(
            f"it averages {count:,} values, whose sum could overflow; "
            f"average at most {MAX_TERMS:,} at a time"
        )
