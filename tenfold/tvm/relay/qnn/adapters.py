"""`tenfold.qnn` with Relay's attributes. These run at the build, so they see its config."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tenfold import nn, qnn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import integers
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

UNSET = "None"
"""How Relay spells an attribute that is left to `requantize_config`."""

_CONFIG: ContextVar[tuple[str, str]] = ContextVar("requantize", default=("UPWARD", "int64"))


@contextmanager
def requantize_config(*, rounding: str = UNSET, compute_dtype: str = UNSET) -> Generator[None]:
    """Sets `rounding` and `compute_dtype` for requantize, add, subtract, mul and concatenate.

    It counts for the builds that it encloses, wherever their expressions were made.
    """
    chosen = _arithmetic(rounding, compute_dtype)
    token = _CONFIG.set((chosen["rounding"], chosen["compute_dtype"]))
    try:
        yield
    finally:
        _CONFIG.reset(token)


def _arithmetic(rounding: str = UNSET, compute_dtype: str = UNSET) -> dict[str, Any]:
    usual_rounding, usual_dtype = _CONFIG.get()
    return {
        "rounding": usual_rounding if rounding == UNSET else rounding,
        "compute_dtype": usual_dtype if compute_dtype == UNSET else compute_dtype,
    }


def requantize(
    *operands: Any,
    axis: int = -1,
    rounding: str = UNSET,
    compute_dtype: str = UNSET,
    out_dtype: str,
) -> Tensor:
    arithmetic = _arithmetic(rounding, compute_dtype)
    return qnn.requantize(*operands, axis=axis, out_dtype=out_dtype, **arithmetic)


def binary(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(*operands: Tensor, lhs_axis: int = -1, rhs_axis: int = -1) -> Tensor:
        return function(*operands, lhs_axis=lhs_axis, rhs_axis=rhs_axis, **_arithmetic())

    return apply


def concatenate(*operands: Any, axis: int = 0) -> Tensor:
    return qnn.concatenate(*operands, axis=axis, **_arithmetic())


def dense(*operands: Tensor, units: int | None = None, out_dtype: str) -> Tensor:
    data, weight, input_zero_point, kernel_zero_point, *scales = operands
    result = qnn.dense(data, weight, input_zero_point, kernel_zero_point, out_dtype=out_dtype)
    found = extents(result)[-1]
    _check_stated("units", units, [found], weight)
    _check_scales(scales, found)
    return result


def conv2d(
    *operands: Tensor,
    strides: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0),
    dilation: Sequence[int] = (1, 1),
    groups: int = 1,
    channels: int | None = None,
    kernel_size: Sequence[int] | None = None,
    data_layout: str = "NCHW",
    kernel_layout: str = "OIHW",
    out_dtype: str,
) -> Tensor:
    data, kernel, input_zero_point, kernel_zero_point, *scales = operands
    weights, weight_layout = _ordinary_kernel(data, kernel, groups, data_layout, kernel_layout)
    result = qnn.conv2d(
        data,
        weights,
        input_zero_point,
        kernel_zero_point,
        None,
        strides,
        padding,
        dilation,
        groups,
        data_layout,
        weight_layout,
        out_dtype,
    )
    found = extents(result)[data_layout.index("C")]
    window = [extents(kernel)[kernel_layout.index(letter)] for letter in "HW"]
    _check_stated("channels", channels, [found], kernel)
    _check_stated("kernel_size", kernel_size, window, kernel)
    _check_scales(scales, found)
    return result


def _ordinary_kernel(
    data: Tensor, kernel: Tensor, groups: int, data_layout: str, layout: str
) -> tuple[Tensor, str]:
    """Relay also spells a depthwise kernel with O the data's channels, and I their multiplier."""
    image = dict(zip(str(data_layout), extents(data), strict=False))
    sizes = dict(zip(str(layout), extents(kernel), strict=False))
    if sorted(sizes) != sorted("OIHW") or kernel.ndim != len(layout):
        return kernel, layout
    if not (groups == image.get("C") == sizes["O"] > 1 and sizes["I"] > 1):
        return kernel, layout
    order = [layout.index(letter) for letter in "OIHW"]
    shape = (groups * sizes["I"], 1, sizes["H"], sizes["W"])
    return nn.reshape(nn.transpose(kernel, order), shape), "OIHW"


def _check_stated(name: str, stated: Any, found: list[int], weights: Tensor) -> None:
    """An attribute that only repeats what the weights' shape says. One number stands for all."""
    if stated is None:
        return
    sizes = list(integers(stated, name))
    if found not in (sizes, sizes * len(found)):
        raise TenfoldValueError(
            f"{name}={stated} does not match the weights of shape {extents(weights)}, "
            f"which give {' by '.join(map(str, found))}"
        )


def _check_scales(scales: Sequence[Tensor], channels: int) -> None:
    """They do not enter the arithmetic, but a wrong one is a mistake all the same."""
    for name, scale, length in zip(("input", "kernel"), scales, (1, channels), strict=True):
        if scale.dtype != "float32" or extents(scale) not in ((), (1,), (length,)):
            allowed = "a scalar" + f" or a vector of {length}" * (length > 1)
            raise TenfoldValueError(
                f"{name}_scale must be {allowed} of float32, "
                f"not {scale.dtype} of shape {extents(scale)}"
            )
