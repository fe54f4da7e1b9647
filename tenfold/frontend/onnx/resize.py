"""Resize and Upsample."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.dialects.nn.resize import MAX_EXTENT, Coordinates, Method, Nearest
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.dtypes import FLOAT, FLOATS
from tenfold.frontend.onnx.call import Call, Converter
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
    options: dict[str, Any] = {
        "method": method,
        "coordinates": Coordinates.ASYMMETRIC,
        "nearest": Nearest.CEIL_IF_SMALLER,
        "cubic_coefficient": float(call.real("cubic_coeff_a", -0.75)),
        "extrapolation": float(call.real("extrapolation_value", 0.0)),
        **{flag: bool(call.integer(flag, 0)) for flag in ("antialias", "exclude_outside")},
    }
    if not is_old:
        call.inputs.ignore(1)  # The region is for tf_crop_and_resize.
        options["coordinates"] = call.choice("coordinate_transformation_mode", _COORDINATES)
        options["nearest"] = call.choice("nearest_mode", _ROUNDINGS)
    named = distinct_axes(call.integers("axes") or range(len(shape)), len(shape))
    crops = options["coordinates"] == Coordinates.TF_CROP_AND_RESIZE
    regions = _regions(call, named) if crops else {}
    scales, counts = _scales_and_counts(call, named, 1 if is_old else 2)
    if (counts == shape and not regions) or 0 in counts:
        return data if counts == shape else call.tensor(np.empty(counts, data.dtype))
    axes = [
        n
        for n in range(len(shape))
        if counts[n] != shape[n] or scales.get(n, 1) != 1 or n in regions
    ]
    if method == Method.LINEAR and not options["antialias"]:
        axes = next((each for each in _KERNELS.get(len(shape), ()) if {*axes} <= {*each}), axes)
        if data.dtype in BYTES and axes == (1, 2):
            options["arithmetic"] = "onnx_fixed_point"
    if scales:
        options["scales"] = np.array([scales.get(axis, 1) for axis in axes], np.float32)
    if regions:
        options["roi"] = np.array([regions.get(axis, (0, 1)) for axis in axes], np.float32)
    return call.emit(
        nn.ResizeOp, data, axes=tuple(axes), counts=tuple(counts[n] for n in axes), **options
    )


def _regions(call: Call, axes: Sequence[int]) -> dict[int, tuple[float, float]]:
    """The start and the end along each axis that is cropped."""
    given = call.array(1, "roi", FLOATS).ravel().tolist() if call.has(1) else []
    if len(given) not in (0, 2 * len(axes)):
        raise damaged(f"its roi needs a start and an end for each of {len(axes)} axes")
    ends = zip(axes, given, given[len(axes) :], strict=False)
    return {axis: (start, end) for axis, start, end in ends if (start, end) != (0, 1)}


def _scales_and_counts(
    call: Call, axes: Sequence[int], place: int
) -> tuple[dict[int, np.float32], tuple[int, ...]]:
    """The scales, unless the sizes imply them, and the new shape. Input `place` holds the scales,
    and the next one the sizes."""
    old, given = call.shape(0), call.attributes.read("scales", ())  # Of the oldest Upsample.
    listed = call.array(place, "scales", FLOAT) if call.has(place) else np.array(given)
    sizes = call.listed(place + 1, "sizes") or ()
    policy = call.choice("keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"))
    if listed.dtype.kind != "f" or sorted([listed.size, len(sizes)]) != [0, len(axes)]:
        raise damaged(f"it needs either scales or sizes, one for each of {len(axes)} axes")
    scales: dict[int, np.float32] = {}
    new: dict[int, Any] = dict(zip(axes, sizes, strict=False))
    if not sizes:
        scales = dict(zip(axes, listed.ravel().astype(np.float32), strict=True))
        new = {axis: _scaled(old[axis], scale) for axis, scale in scales.items()}
    elif policy != "stretch":
        ratios = [np.float32(float(new[axis]) / max(float(old[axis]), 1)) for axis in axes]
        scales = dict.fromkeys(axes, min(ratios) if policy == "not_larger" else max(ratios))
        new = {axis: np.floor(float(scales[axis] * np.float32(old[axis])) + 0.5) for axis in axes}
    if not all(count == old[axis] or 0 <= count <= MAX_EXTENT for axis, count in new.items()):
        listed = ", ".join(map(str, new.values()))
        raise TenfoldValueError(f"its new sizes are [{listed}], not in 0 to {MAX_EXTENT:,}")
    counts = (new.get(axis, size) for axis, size in enumerate(old))
    return scales, tuple(int(n) if isinstance(n, np.floating) else n for n in counts)


def _scaled(size: Any, scale: np.float32) -> Any:
    """The float32 product, rounded down. An open size needs a fraction that gives the same."""
    with np.errstate(over="ignore", invalid="ignore"):
        if scale == 1 or isinstance(size, int):
            return size if scale == 1 else np.floor(np.float32(size) * scale)
        if np.isfinite(scale) and len(size.values) <= MAX_EXTENT:
            above, below = Fraction(float(scale)).limit_denominator(1024).as_integer_ratio()
            sizes = np.array(size.values, np.float64)
            if np.array_equal(np.floor(sizes.astype(np.float32) * scale), sizes * above // below):
                return size * above // below
    return size.refuse()


CONVERTERS: dict[str, Converter] = {
    "Resize": resize,
    "Upsample": resize,
}
LIMITS = dict.fromkeys(CONVERTERS, "Scales, sizes or a region that are computed at run time")
