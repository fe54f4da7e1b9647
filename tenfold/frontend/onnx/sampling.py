"""GridSample and RoiAlign."""

from __future__ import annotations

from tenfold.dialects import nn
from tenfold.dialects.nn.resize import Method
from tenfold.dialects.nn.sampling import Outside
from tenfold.frontend.models.dtypes import FLOATS
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.products import converted, widened
from tenfold.language.te import Tensor


def grid_sample(call: Call) -> Tensor:
    data, grid = call.input(0), call.input(1, FLOATS)
    method = call.choice("mode", ("linear", "nearest", "cubic", "bilinear", "bicubic"))
    options = {
        "method": method.removeprefix("bi"),
        "outside": call.choice("padding_mode", list(Outside)),
        "align_corners": bool(call.integer("align_corners", 0)),
    }
    wide = "float64" if "float64" in (data.dtype, grid.dtype) else "float32"
    images = data if method == Method.NEAREST else converted(call, data, wide)
    result = call.emit(nn.GridSampleOp, images, converted(call, grid, wide), **options)
    return converted(call, result, data.dtype)


def roi_align(call: Call) -> Tensor:
    """Before operator set 16 a box is not moved by half a pixel."""
    data, modes = call.input(0, FLOATS), ("half_pixel", "output_half_pixel")
    coordinates = call.choice("coordinate_transformation_mode", modes[call.file.opset < 16 :])
    result = call.emit(
        nn.RoiAlignOp,
        widened(call, data),
        widened(call, call.input(1)),
        call.input(2),
        kind="max" if call.choice("mode", ("avg", "max")) == "max" else "average",
        counts=(call.integer("output_height", 1), call.integer("output_width", 1)),
        samples=call.integer("sampling_ratio", 0),
        factor=float(call.real("spatial_scale", 1.0)),
        half_pixel=coordinates == "half_pixel",
    )
    return converted(call, result, data.dtype)


CONVERTERS: dict[str, Converter] = {
    "GridSample": grid_sample,
    "RoiAlign": roi_align,
    "com.microsoft.GridSample": grid_sample,
}
