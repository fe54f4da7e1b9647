"""RFFT2D, and the operators that turn its complex numbers into floats."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import MAX_SPAN
from tenfold.frontend.nn import fourier
from tenfold.frontend.nn.movement import reshape, strided_slice, transpose
from tenfold.frontend.tflite.elementwise import converted
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.te import Expr, Tensor, functions


def rfft_2d(layer: Layer) -> Tensor:
    """Along the last two axes, which are cut or filled up with zeros to the given lengths."""
    data, lengths, name = layer.input(0, ["float32"]), layer.shape(1), layer.name
    layer.output_dtype("complex64")
    if len(data.shape) < 2 or len(lengths) != 2 or 0 in lengths:
        raise damaged(f"it has no transform of the lengths {lengths} for {list(data.shape)}")
    if max(lengths) > MAX_SPAN:
        raise TenfoldValueError(f"its length is over {MAX_SPAN:,}; transform shorter frames")
    lines = reshape(converted(layer, data.tensor, "float64"), [-1, *data.shape[-2:], 1], name)
    lines = fourier.transform(fourier.fitted(lines, lengths[1], name), -1, name)
    half = lengths[1] // 2 + 1
    columns = transpose(fourier.fitted(lines, half, name), (0, 2, 1, 3), name)
    columns = fourier.transform(fourier.fitted(columns, lengths[0], name), -1, name)
    lines = transpose(columns, (0, 2, 1, 3), name)
    parts = (strided_slice(lines, n, n + 1, axes=3, name=name) for n in (0, 1))
    return reshape(layer.map(_packed, *parts), [*data.shape[:-2], lengths[0], half], name)


def _packed(real: Expr, imaginary: Expr) -> Expr:
    """A complex number as the one word that `file.value_dtype` describes."""
    low, high = (functions.reinterpret("uint32", x.astype("float32")) for x in (real, imaginary))
    return low.astype("uint64") | (high.astype("uint64") << 32)


def of_parts(formula: Callable[[Expr, Expr], Expr], layer: Layer) -> Tensor:
    def unpacked(x: Expr) -> Expr:
        return formula(
            *(functions.reinterpret("float32", n.astype("uint32")) for n in (x, x >> 32))
        )

    return layer.map(unpacked, layer.input(0, ["complex64"]).tensor)


def _magnitude(real: Expr, imaginary: Expr) -> Expr:
    """In binary64, where the squares cannot overflow."""
    x, y = real.astype("float64"), imaginary.astype("float64")
    return functions.sqrt(x * x + y * y).astype("float32")


CONVERTERS = {
    "COMPLEX_ABS": partial(of_parts, _magnitude),
    "IMAG": partial(of_parts, lambda _, imaginary: imaginary),
    "REAL": partial(of_parts, lambda real, _: real),
    "RFFT2D": rfft_2d,
}
