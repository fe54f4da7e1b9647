"""Resizing images."""

from __future__ import annotations

from tenfold.dialects import nn
from tenfold.frontend.arguments import Sizes, Values, apply, as_tensor, integers
from tenfold.frontend.nn.windows import spatial_axes
from tenfold.language.te import Tensor


def resize(
    data: Values,
    size: Sizes,
    method: str = "nearest",
    coordinates: str | None = None,
    nearest: str = "floor",
    layout: str | None = None,
    name: str = "resize",
    antialias: bool = False,
) -> Tensor:
    """Gives images another size. The defaults are those of PyTorch's `interpolate`.

    Args:
        data: Images with one to three spatial axes.
        size: The new size: one number, or one for each spatial axis.
        method: `"nearest"`, `"linear"` or `"cubic"`. Linear bytes round toward zero.
        coordinates: A `coordinate_transformation_mode` of ONNX, such as `"align_corners"`. The
            default is `"asymmetric"` for the nearest element, and else `"half_pixel"`.
        nearest: `"floor"`, `"ceil"`, `"round_prefer_floor"` or `"round_prefer_ceil"`.
        layout: The order of the axes. The default is `NCW`, `NCHW` or `NCDHW`.
        name: The result's name.
        antialias: Whether interpolation averages over all that a shrunken element covers.

    Returns:
        A tensor of the same dtype and layout.
    """
    tensor, counts = as_tensor(data, "data"), integers(size, "size")
    axes = spatial_axes(tensor.ndim, layout)
    return apply(
        nn.ResizeOp,
        name,
        [tensor],
        None,
        axes=axes,
        counts=counts * len(axes) if len(counts) == 1 else counts,
        method=method,
        coordinates=coordinates or ("asymmetric" if method == "nearest" else "half_pixel"),
        nearest=nearest,
        antialias=antialias,
        exclude_outside=antialias,
        cubic_coefficient=-0.5 if antialias else -0.75,
    )
