"""The two sides of a Conv, Gemm or MatMul, as integers. What is no integer is refused here."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.onnx import formulas
from tenfold.frontend.onnx.values import Activation, Codes, Coding, Constant
from tenfold.frontend.onnx.view import View, compact
from tenfold.language.te import Expr
from tenfold.operators.common import shape_of, stage

QUANTISE = (
    "Quantise both weights and activations: with onnxruntime.quantization.quantize_static, or by "
    "exporting QONNX with quantisers of at most 8 bits"
)
_NAMED_RANGES = {"BINARY": (0, 1), "TERNARY": (-1, 1), "BIPOLAR": (-1, 1)}


def byte_type(low: float, high: float) -> str | None:
    """The first 8-bit type that holds the range."""
    return next((t for t in BYTES if np.iinfo(t).min <= low and high <= np.iinfo(t).max), None)


def declared_range(datatype: str) -> tuple[int, int] | None:
    """Of a FINN datatype of at most 8 bits."""
    if sized := re.fullmatch(r"(U?)INT([1-8])", datatype):
        count = 1 << int(sized[2])
        return (0, count - 1) if sized[1] else (-count // 2, count // 2 - 1)
    return _NAMED_RANGES.get(datatype)


class Data(NamedTuple):
    """Stored bytes or bits q, from `low` to `high`, that stand for `(q - zero_point) * scale`."""

    view: View
    scale: float
    zero_point: float
    low: int
    high: int

    @property
    def whole_zero_point(self) -> int:
        """The zero point, if a kernel can pad with it, and else 0."""
        limits = np.iinfo("uint8" if self.view.stored.dtype == "uint8" else "int8")
        usable = self.zero_point % 1 == 0 and limits.min <= self.zero_point <= limits.max
        return int(self.zero_point) if usable else 0

    @property
    def magnitude(self) -> int:
        return max(abs(end - self.whole_zero_point) for end in (self.low, self.high))

    def without_bits(self) -> Data:
        return self._replace(view=Activation(self.view, Coding.identity(-1, 1)).without_bits().view)


def data_of(source: Activation) -> Data:
    """Steps that only scale and shift the integers become part of the scale and zero point."""
    source = _as_declared(source)
    coding = source.coding
    if coding is None or source.holds_sums:
        raise TenfoldValueError(f"its input is float, as in a float or hybrid model. {QUANTISE}")
    if not source.is_uniform:
        raise TenfoldValueError(
            "its input has a scale or an offset for each channel; quantise activations per tensor"
        )
    low, high = coding.low, coding.high
    if not source.steps:
        return _centred(Data(source.view, coding.scale.item(), coding.zero_point.item(), low, high))
    codes = np.arange(low, max(high, low + 1) + 1)
    values = source.at(codes).ravel()
    scale = (values[-1] - values[0]) / (len(codes) - 1)
    if not 0 < abs(scale) < np.inf or not np.allclose(np.diff(values), scale, 1e-9, 0):
        raise TenfoldValueError(
            "its input is no longer evenly spaced after the last quantiser; add a quantiser there"
        )
    zero_point = low - values[0] / scale
    if abs(zero_point - (nearest := np.rint(2 * zero_point) / 2)) < 1e-6:
        zero_point = nearest
    return _centred(Data(source.view, float(scale), float(zero_point), low, high))


def _centred(data: Data) -> Data:
    """Doubles the integers where zero lies half way between two, as when 0 and 1 mean -1 and 1."""
    stored, twice = data.view.stored, 2 * data.zero_point
    low, high = 2 * data.low - twice, 2 * data.high - twice
    if twice % 2 != 1 or stored.dtype == "bool" or byte_type(low, high) != "int8":
        return data

    def element(*index: Expr) -> Expr:
        doubled = stored(*index).astype("int32") * 2 - int(twice)
        return doubled > 0 if (low, high) == (-1, 1) else doubled.astype("int8")

    view = replace(data.view, stored=stage(shape_of(stored), element, f"{stored.name}.centred"))
    return Data(view, data.scale / 2, 0, int(low), int(high))


def _as_declared(source: Activation) -> Activation:
    """Floats that an annotation promises to be integers, as those integers."""
    if source.coding is not None or (ends := declared_range(source.declared)) is None:
        return source

    def integer(math: Any, x: Expr) -> Expr:
        if source.declared == "BIPOLAR":
            return x > 0
        return formulas.clip(math, math.even(x), *ends).astype(byte_type(*ends))

    view = Activation(source.view).mapped(integer, f"{source.view.stored.name}.integers")
    return Activation(view, Coding.identity(*ends), source.steps)


@dataclass(frozen=True)
class Weights:
    """The first axis is the output channel. A scale or zero point is a scalar, or runs along it."""

    integers: NDArray[Any]
    scale: NDArray[np.float64]
    zero_point: NDArray[np.int32]

    @staticmethod
    def of(source: Constant) -> Weights:
        integers, scale, zero_point = source.codes or _whole_numbers(source.array)
        scale, zero_point = compact(scale), compact(zero_point)
        if integers.dtype.name not in BYTES:
            raise TenfoldValueError(f"its weights are {integers.dtype}. {QUANTISE}")
        if any(each.size != len(each) for each in (scale, zero_point)):
            raise TenfoldValueError(
                "the scales of its weights do not run along the output channels; "
                "quantise the weights per tensor or per output channel"
            )
        limits = np.iinfo(integers.dtype)
        if (zero_point != np.rint(zero_point).clip(limits.min, limits.max)).any():
            raise TenfoldValueError(
                f"the zero point of its weights is no {integers.dtype} number; export a whole one"
            )
        return Weights(
            integers, scale.squeeze().astype(np.float64), zero_point.squeeze().astype(np.int32)
        )

    def centred(self) -> NDArray[np.int16]:
        """[channel, term], less the zero point."""
        rows = self.integers.reshape(len(self.integers), -1)
        return np.subtract(rows, self.zero_point.reshape(-1, 1), dtype=np.int16)


def _whole_numbers(array: NDArray[Any]) -> Codes:
    """FINN stores quantised weights as floats, with no quantiser."""
    dtype = byte_type(array.min(), array.max())
    if dtype is None or (array != np.rint(array)).any():
        raise TenfoldValueError(f"its weights are float, as in a float or hybrid model. {QUANTISE}")
    return Codes(*np.broadcast_arrays(array.astype(dtype), np.array(1.0), np.array(0)))
