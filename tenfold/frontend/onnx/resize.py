"""Resize and Upsample."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.dialects.nn.resize import MAX_EXTENT, Coordinates, Method, Nearest
from tenfold.errors import TenfoldValueError
from tenfold.frontend.onnx.call import FLOAT, Call, Converter
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import distinct_axes
from tenfold.language.te import Tensor

_COORDINATES = [each for each in Coordinates if each != Coordinates.ALIGNED_HALF_PIXEL]
_ROUNDINGS = [each for each in Nearest if each != Nearest.CEIL_IF_SMALLER]
_KERNELS = {2: [(0, 1)], 3: [(0, 1, 2)], 4: [(2, 3), (1, 2)], 5: [(2, 3, 4)]}
"""By rank, the axes that onnxruntime interpolates along. One that keeps its size still rounds."""


def resize(call: Call) -> Tensor:
    """Before operator set 11 there is one kind of coordinates, and one way to round them."""
    is_old, method = call.file.opset < 11, call.choice("mode", list(Method))
    data, shape = call.input(0), call.shape(0)
    call.attributes.ignore("cubic_coeff_a", "extrapolation_value")  # They are for other modes.
    coordinates, nearest = Coordinates.ASYMMETRIC, Nearest.CEIL_IF_SMALLER
    if not is_old:
        call.inputs.ignore(1)  # The region is for tf_crop_and_resize.
        coordinates = call.choice("coordinate_transformation_mode", _COORDINATES)
        nearest = call.choice("nearest_mode", _ROUNDINGS)
    options: dict[str, Any] = {"method": method, "coordinates": coordinates, "nearest": nearest}
    scales, counts = _scales_and_counts(call, 1 if is_old else 2)
    if counts == shape:
        return data
    axes = [axis for axis, scale in enumerate(scales) if scale != 1]
    if method == Method.LINEAR:
        axes = next((each for each in _KERNELS.get(len(shape), ()) if {*axes} <= {*each}), axes)
        if call.input(0, (*FLOAT, *BYTES)).dtype in BYTES and axes == (1, 2):
            options["arithmetic"] = "onnx_fixed_point"
    options |= {"counts": tuple(counts[axis] for axis in axes), "scales": scales[list(axes)]}
    return call.emit(nn.ResizeOp, data, axes=tuple(axes), **options)


def _scales_and_counts(call: Call, place: int) -> tuple[NDArray[np.float32], tuple[int, ...]]:
    """For every axis. Input `place` holds the scales, and the next one the sizes."""
    old = np.array(call.shape(0))
    axes = list(distinct_axes(call.integers("axes") or range(len(old)), len(old)))
    given = call.attributes.read("scales", ())  # Of the oldest Upsample.
    listed = call.array(place, "scales", FLOAT) if call.has(place) else np.array(given)
    sizes = call.listed(place + 1, "sizes") or ()
    policy = call.choice("keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"))
    if listed.dtype.kind != "f" or sorted([listed.size, len(sizes)]) != [0, len(axes)]:
        raise damaged(f"it needs either scales or sizes, one for each of {len(axes)} axes")
    scales, new = np.ones(len(old), np.float32), old.astype(np.float64)
    if not sizes:
        scales[axes] = listed.ravel()
        new = np.floor(old.astype(np.float32) * scales)
    elif policy == "stretch":
        scales[axes], new[axes] = np.divide(sizes, old[axes], dtype=np.float32), sizes
    else:
        ratios = np.divide(sizes, old[axes], dtype=np.float32)
        scales[axes] = ratios.min() if policy == "not_larger" else ratios.max()
        new[axes] = np.floor((scales * old.astype(np.float32))[axes].astype(np.float64) + 0.5)
    if not ((new[axes] >= 1) & (new[axes] <= np.maximum(old[axes], MAX_EXTENT))).all():
        raise TenfoldValueError(f"its new sizes are {new.tolist()}, not in 1 to {MAX_EXTENT:,}")
    return scales, tuple(map(int, new))


CONVERTERS: dict[str, Converter] = {
    "Resize": resize,
    "Upsample": resize,
}
