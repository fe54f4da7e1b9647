"""DFT, STFT and MelWeightMatrix."""

from __future__ import annotations

import math

import numpy as np

from tenfold.analysis.limits import check_table
from tenfold.dialects import nn
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models import checks
from tenfold.frontend.models.dtypes import FLOATS
from tenfold.frontend.nn.fourier import fitted, transform
from tenfold.frontend.nn.indexing import arange, positions
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.file import dtype_named
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import reshaped, sliced, transposed
from tenfold.frontend.onnx.products import converted
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, functions
from tenfold.language.te.nodes import Select


def dft(call: Call) -> Tensor:
    data, dtype = _signal(call, call.input(0, FLOATS))
    axis = axis_number(call.whole(2, "axis", 1 if call.file.opset < 20 else -2), data.ndim)
    is_inverse, is_onesided = call.integer("inverse", 0), call.integer("onesided", 0)
    size, is_real = extents(data)[axis], is_inverse and is_onesided
    length = int(call.whole(1, "dft_length", 2 * size - 2 if is_real else size))
    if length < 1 or axis == data.ndim - 1:
        raise damaged(f"it has no transform of length {length} along axis {axis}")
    order = [*(n for n in range(data.ndim - 1) if n != axis), axis, data.ndim - 1]
    lines, half = transposed(call, data, order), length // 2 + 1
    lines = fitted(fitted(lines, half, call.name) if is_real else lines, length, call.name)
    if is_inverse:  # A real signal's missing half adds what the other half does.
        weights = np.where(2 * np.arange(length) % length == 0, 1, 2 if is_real else 1) / length
        lines = call.map(lambda x, weight: x * weight, lines, weights[:, None])
    result = transform(lines, 1 if is_inverse else -1, call.name)
    if is_onesided:
        part = {data.ndim - 1: slice(1)} if is_real else {data.ndim - 2: slice(half)}
        result = sliced(call, result, part)
    return converted(call, transposed(call, result, np.argsort(order).tolist()), dtype)


def stft(call: Call) -> Tensor:
    """PyTorch writes a real signal as [batch, length], and onnxruntime takes that."""
    if (data := call.input(0, FLOATS)).ndim == 2:
        data = reshaped(call, data, (*extents(data), 1))
    (data, dtype), step = _signal(call, data), int(call.whole(1, "frame_step", 0))
    size, window = extents(data)[-2], call.optional(2, FLOATS)
    length = int(
        call.whole(3, "frame_length", size if window is None else math.prod(extents(window)))
    )
    if step < 1 or not 1 <= length <= size:
        raise damaged(f"frames of {length} in steps of {step} do not fit a signal of {size}")
    shape = checks.checked_shape(((size - length) // step + 1, length), f"{call.name}.frames")
    grid = positions(shape, 0, call.name), arange(length, call.name)
    places = call.map(lambda frame, at: (frame * step + at).astype("int32"), *grid)
    frames = call.emit(nn.GatherOp, data, places, axis=data.ndim - 2)
    if window is not None:
        column = reshaped(call, window, (length, 1))
        frames = call.map(lambda x, weight: x * weight.astype(x.dtype), frames, column)
    result = transform(fitted(frames, length, call.name), -1, call.name)
    if call.integer("onesided", 1):
        result = sliced(call, result, {data.ndim - 1: slice(length // 2 + 1)})
    return converted(call, result, dtype)


def _signal(call: Call, data: Tensor) -> tuple[Tensor, str]:
    if data.ndim < 2 or extents(data)[-1] not in (1, 2):
        raise damaged(f"a signal of shape {list(extents(data))} is neither real nor complex")
    return converted(call, data, "float64"), data.dtype


def mel_weight_matrix(call: Call) -> Tensor:
    """A triangle for each band, between whole bins."""
    count, length = int(call.whole(0, "num_mel_bins", 0)), int(call.whole(1, "dft_length", 0))
    bins, _ = checks.checked_shape((length // 2 + 1, count), call.name)
    check_table((bins, count), "weights")
    dtype = dtype_named(call.integer("output_datatype", 1), "its output")
    given = [converted(call, reshaped(call, call.input(n), ()), "float64") for n in (2, 3, 4)]

    def edge(number: Expr, rate: Expr, *hertz: Expr) -> Expr:
        low, high = (functions.log1p(each / 700.0) for each in hertz)
        frequency = 700.0 * functions.expm1(low + number * (high - low) / float(count + 2))
        return functions.floor(frequency * float(length + 1) / rate)

    def weight(place: Expr, low: Expr, middle: Expr, high: Expr) -> Expr:
        side = Select(
            place < middle, (place - low) / (middle - low), (high - place) / (high - middle)
        )
        is_inside = (low < place) & (place < high)
        return Select(is_inside, side, (place == middle).astype("float64")).astype(dtype)

    edges = [call.map(edge, np.arange(float(count)) + n, *given) for n in range(3)]
    return call.map(weight, np.arange(float(bins))[:, None], *edges)


CONVERTERS: dict[str, Converter] = {"DFT": dft, "MelWeightMatrix": mel_weight_matrix, "STFT": stft}
LIMITS = dict.fromkeys(CONVERTERS, "A length, a step or an axis that is computed at run time")
