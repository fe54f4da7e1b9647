"""The normalisations. float16 is computed in float32, so `stash_type` changes nothing."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.dtypes import FLOATS
from tenfold.frontend.onnx.call import Call, Converter, broadcast
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import distinct_axes, reshaped
from tenfold.frontend.onnx.products import converted, widened
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, functions


def _epsilon(call: Call, default: float = 1e-5) -> float:
    call.attributes.ignore("stash_type")
    return float(call.real("epsilon", float(np.float32(default))))


def _data(call: Call) -> Tensor:
    return widened(call, call.input(0, FLOATS))


def _scaled(call: Call, data: Tensor, scale: Tensor, bias: Tensor | None) -> Tensor:
    parts = [converted(call, each, data.dtype) for each in (scale, bias) if each is not None]
    if broadcast(*map(extents, (data, *parts))) != extents(data):
        raise damaged(f"its scale or its bias does not fit the shape {list(extents(data))}")
    return call.map(lambda x, factor, *rest: reduce(operator.add, rest, x * factor), data, *parts)


def _per_channel(call: Call, number: int, shape: Sequence[int]) -> Tensor:
    """An input with one number for each place along axis 1 of `shape`, ready to broadcast."""
    vector, wanted = call.input(number, FLOATS), tuple(shape[1:2]) or (1,)
    if extents(vector) != wanted:
        raise damaged(
            f"its input {number} of shape {list(extents(vector))} does not fit axis 1 of "
            f"{list(shape)}"
        )
    return reshaped(call, vector, (*wanted, *[1] * (len(shape) - 2)))


def _moments(call: Call, data: Tensor, axes: Sequence[int], centres: bool = True) -> list[Tensor]:
    """The mean, and the mean square: of the distances from it, or else from 0."""
    mean = partial(call.emit, nn.ReduceOp, kind="mean", axes=tuple(axes), keep_axes=True)
    middle = mean(data)
    distances = call.map(operator.sub, data, middle) if centres else data
    return [middle, mean(call.map(lambda x: x * x, distances))]


def batch_normalization(call: Call) -> list[Tensor]:
    call.attributes.ignore("is_test")
    data, shape, epsilon = _data(call), call.shape(0), _epsilon(call)
    is_training, momentum = call.integer("training_mode", 0), float(call.real("momentum", 0.9))
    if not is_training and any(call.node.outputs[1:]):
        raise TenfoldValueError("it is in training mode; export the model for inference")
    if call.integer("spatial", 1) or call.input(1).ndim == 1:
        given = [_per_channel(call, number, shape) for number in range(1, 5)]
    else:
        given = [reshaped(call, call.input(number, FLOATS), shape[1:]) for number in range(1, 5)]
    scale, bias, *stored = (converted(call, each, data.dtype) for each in given)
    used = _moments(call, data, (0, *range(2, data.ndim))) if is_training else stored

    def normalized(x: Expr, gamma: Expr, beta: Expr, mean: Expr, variance: Expr) -> Expr:
        return gamma * (x - mean) / functions.sqrt(variance + epsilon) + beta

    results = [converted(call, call.map(normalized, data, scale, bias, *used), call.input(0).dtype)]
    for old, new in zip(stored, used, strict=True) if is_training else ():
        running = call.map(lambda a, b: a * momentum + b * (1 - momentum), old, new)
        results.append(converted(call, reshaped(call, running, call.shape(3)), call.input(3).dtype))
    return results


def layer_normalization(kind: nn.Norm, call: Call) -> list[Tensor | None]:
    """The outputs after the first are the mean, if it takes one, and 1 over the deviation."""
    data, epsilon, centres = _data(call), _epsilon(call), kind == nn.Norm.STANDARD
    axes = tuple(range(axis_number(call.integer("axis", -1), data.ndim), data.ndim))
    normal = call.emit(nn.NormOp, data, kind=kind, axes=axes, epsilon=epsilon)
    scale = call.input(1, FLOATS)
    result = _scaled(call, normal, scale, call.optional(2, FLOATS) if centres else None)
    results: list[Tensor | None] = [converted(call, result, scale.dtype)]
    if any(call.node.outputs[1:]):
        mean, square = _moments(call, data, axes, centres)
        inverse = call.map(lambda x: functions.rsqrt(x + epsilon), square)
        results += [converted(call, each, "float32") for each in (mean, inverse)[not centres :]]
    return results


def skip_layer_normalization(kind: nn.Norm, call: Call) -> list[Tensor | None]:
    """A norm along the last axis of the sum of its first two inputs and a bias."""
    dtype, centres = call.input(0, FLOATS).dtype, kind == nn.Norm.STANDARD
    given = (call.optional(number, [dtype]) for number in (0, 1, 3 + centres))
    terms = [widened(call, each) for each in given if each is not None]
    total, epsilon = call.map(lambda *x: reduce(operator.add, x), *terms), _epsilon(call, 1e-12)
    normal = call.emit(nn.NormOp, total, kind=kind, axes=(total.ndim - 1,), epsilon=epsilon)
    result = _scaled(call, normal, call.input(2, FLOATS), call.optional(3) if centres else None)
    return [converted(call, result, dtype), None, None, converted(call, total, dtype)]


def _of_each_channel(call: Call, data: Tensor) -> Tensor:
    axes, epsilon = tuple(range(2, data.ndim)), _epsilon(call)
    return call.emit(nn.NormOp, data, kind=nn.Norm.STANDARD, axes=axes, epsilon=epsilon)


def _with_channel_scales(call: Call, normal: Tensor) -> Tensor:
    scale, bias = (_per_channel(call, number, extents(normal)) for number in (1, 2))
    return converted(call, _scaled(call, normal, scale, bias), call.input(0).dtype)


def instance_normalization(call: Call) -> Tensor:
    return _with_channel_scales(call, _of_each_channel(call, _data(call)))


def group_normalization(call: Call) -> Tensor:
    """Before operator set 21 a scale and a bias belong to a group, and not to a channel."""
    shape, groups = call.shape(0), call.integer("num_groups")
    if len(shape) < 2 or groups < 1 or shape[1] % groups:
        raise damaged(f"the channels of {list(shape)} cannot be split into {groups} groups")
    grouped = reshaped(call, _data(call), (shape[0], groups, shape[1] // groups, *shape[2:]))
    normal = _of_each_channel(call, grouped)
    if call.shape(1) == (groups,):
        return reshaped(call, _with_channel_scales(call, normal), shape)
    return _with_channel_scales(call, reshaped(call, normal, shape))


def lp_normalization(call: Call) -> Tensor:
    data, order = call.input(0, FLOATS), call.integer("p", 2)
    if order not in (1, 2):
        raise damaged(f"its p is {order}, and not 1 or 2")
    axes = (axis_number(call.integer("axis", -1), data.ndim),)
    return call.emit(nn.NormOp, data, kind=f"l{order}", axes=axes, epsilon=0.0)


def mean_variance_normalization(call: Call) -> Tensor:
    """ONNX's own function loses the variance of data that lies far from 0."""
    data, epsilon = _data(call), _epsilon(call, 1e-9)
    given = call.integers("axes") if "axes" in call.attributes else (0, 2, 3)
    moments = _moments(call, data, sorted(distinct_axes(given or range(data.ndim), data.ndim)))
    result = call.map(lambda x, m, v: (x - m) / (functions.sqrt(v) + epsilon), data, *moments)
    return converted(call, result, call.input(0).dtype)


CONVERTERS: dict[str, Converter] = {
    "BatchNormalization": batch_normalization,
    "GroupNormalization": group_normalization,
    "InstanceNormalization": instance_normalization,
    "LayerNormalization": partial(layer_normalization, nn.Norm.STANDARD),
    "LpNormalization": lp_normalization,
    "MeanVarianceNormalization": mean_variance_normalization,
    "RMSNormalization": partial(layer_normalization, nn.Norm.RMS),
    "SimplifiedLayerNormalization": partial(layer_normalization, nn.Norm.RMS),
    "com.microsoft.SkipLayerNormalization": partial(skip_layer_normalization, nn.Norm.STANDARD),
    "com.microsoft.SkipSimplifiedLayerNormalization": partial(
        skip_layer_normalization, nn.Norm.RMS
    ),
}
LIMITS = {
    "BatchNormalization": "Training mode before operator set 14",
    **{kind: "The mean and the deviation as outputs" for kind in CONVERTERS if "Skip" in kind},
}
