"""One operator of the file, as the function that converts it sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.model_attributes import Quantization
from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_window
from tenfold.frontend.models.fields import Fields, refuse_unread
from tenfold.frontend.tflite.file import FileOperator, FileTensor, damaged
from tenfold.frontend.tflite.sizes import Sizes
from tenfold.language.operation import extents
from tenfold.language.te import ConstantOp, Tensor
from tenfold.lazy import cached_property

TWO_ROUNDINGS = "TFLITE_DOUBLE"
"""How every operator rounds, but for LiteRT's FULLY_CONNECTED."""

Bounds = tuple[float | None, float | None]
ACTIVATIONS: dict[str, Bounds] = {
    "NONE": (None, None),
    "RELU": (0, None),
    "RELU_N1_TO_1": (-1, 1),
    "RELU6": (0, 6),
}
"""The real range of each, in the order of the schema's codes."""

_SAME, _VALID = 0, 1
_ZERO_POINT = "zero point"


def away(values: Any) -> NDArray[np.float64]:
    """The nearest integers to binary32 values. Halves go away from zero, and NaN gives 0."""
    wide = np.nan_to_num(np.asarray(values, np.float64))
    return np.trunc(wide + np.copysign(0.5, wide))


def checked_scales(tensor: FileTensor, allow_zero: bool = False) -> NDArray[np.float64]:
    if not tensor.scales.size or not tensor.zero_points.size or tensor.custom_quantization:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} has no scale and zero point; "
            "convert the model with full integer quantisation"
        )
    with np.errstate(invalid="ignore"):
        scales = tensor.scales.astype(np.float64)
    if not (usable := np.isfinite(scales) & ((scales > 0) | (allow_zero & (scales == 0)))).all():
        raise damaged(f"tensor {tensor.label!r} has the scale {scales[~usable][0]:g}")
    limits, zero_points = np.iinfo(tensor.dtype), tensor.zero_points
    if (outside := zero_points[(zero_points < limits.min) | (zero_points > limits.max)]).size:
        raise damaged(f"{tensor.dtype} tensor {tensor.label!r} has the zero point {outside[0]}")
    return scales


def quantization(tensor: FileTensor) -> Quantization:
    scales = checked_scales(tensor)
    if scales.size > 1 or tensor.zero_points.size > 1:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} is quantised per channel, which only weights may be"
        )
    return Quantization(float(scales[0]), int(tensor.zero_points[0]))


def declared_quantization(tensor: FileTensor) -> Quantization | None:
    """For a tensor that may have none, such as the input of a RESHAPE."""
    is_quantised = "int" in tensor.dtype and tensor.zero_points.size and tensor.scales.any()
    return quantization(tensor) if is_quantised else None


@dataclass(frozen=True)
class Operand:
    """An input of a layer: what the file says of it, and its value."""

    declared: FileTensor
    tensor: Tensor
    position: int

    @cached_property
    def fields(self) -> Fields:
        """Its zero point, which a converter reads through one of the next three properties."""
        given = self.declared.zero_points if "int" in self.dtype else np.zeros(0, int)
        first = given[given != 0][:1].sum().item()
        return Fields(f"input {self.position}'s {{}}", {_ZERO_POINT: first}, {_ZERO_POINT: 0})

    @property
    def quantization(self) -> Quantization:
        self.fields.read(_ZERO_POINT)
        return quantization(self.declared)

    @property
    def zero_points(self) -> NDArray[Any]:
        """Of weights, which may have one for each channel."""
        self.fields.read(_ZERO_POINT)
        return self.declared.zero_points

    @property
    def stored(self) -> Tensor:
        """For an operator that works on the stored integers, whatever they stand for."""
        self.fields.ignore(_ZERO_POINT)
        return self.tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return extents(self.tensor)

    @property
    def dtype(self) -> str:
        return self.tensor.dtype

    @property
    def array(self) -> NDArray[Any] | None:
        """The value of a constant."""
        return self.tensor.op.value if isinstance(self.tensor.op, ConstantOp) else None

    def with_rank(self, rank: int) -> Operand:
        if len(self.shape) != rank:
            raise TenfoldValueError(
                f"tensor {self.declared.label!r} must have {rank} axes, "
                f"and has the shape {list(self.shape)}"
            )
        return self


@dataclass(frozen=True)
class Layer:
    name: str
    operator: FileOperator
    operands: Sequence[Operand | None]
    """The inputs that have values at run time. Any others give a shape."""
    match: str
    sizes: Sizes

    @cached_property
    def options(self) -> Fields:
        return self.operator.fields()

    @cached_property
    def inputs(self) -> Fields:
        values = [*self.operands, *self.operator.inputs[len(self.operands) :]]
        return Fields("input {}", dict(enumerate(values)))

    def refuse_unread(self) -> None:
        refuse_unread(self.options, self.inputs, *(each.fields for each in self.operands if each))

    @property
    def output(self) -> FileTensor:
        return self.operator.outputs[0]

    def optional_input(self, position: int, dtypes: Sequence[str] = ()) -> Operand | None:
        """Any dtype will do if none is given."""
        operand: Operand | None = self.inputs.read(position)
        if operand is not None and dtypes:
            _require_dtype(operand.declared, dtypes)
        return operand

    def input(self, position: int, dtypes: Sequence[str] = ()) -> Operand:
        if (operand := self.optional_input(position, dtypes)) is None:
            raise damaged(f"input {position} is missing")
        return operand

    def integers(self, position: int, what: str) -> list[int]:
        """An input that says how to compute, such as the axes of a MEAN."""
        if (array := self.input(position, ("int32", "int64")).array) is None:
            raise TenfoldValueError(f"its {what} must be constant; export it with fixed sizes")
        if array.size > 64:
            raise damaged(f"its {what} has {array.size} entries")
        return array.ravel().tolist()

    def output_quantization(self, *dtypes: str) -> Quantization:
        _require_dtype(self.output, dtypes)
        return quantization(self.output)

    def option(self, name: str, default: Any = None) -> Any:
        """The default is for operators that may leave their table of options out."""
        if (value := self.options.read(name, default)) is None:
            raise damaged("its options are missing")
        return value

    def clamp(self, bounds: Bounds | None = None) -> tuple[int, int]:
        """The stored values within real `bounds`, by default those of the fused activation."""
        low, high = bounds or self._fused_activation()
        result, limits = quantization(self.output), np.iinfo(self.output.dtype)

        def stored(real: float | None, limit: int) -> int:
            if real is None:
                return limit
            with np.errstate(over="ignore"):
                steps = away(np.float32(real) / np.float32(result.scale))
            return int(np.clip(result.zero_point + steps, limits.min, limits.max))

        return stored(low, limits.min), stored(high, limits.max)

    def _fused_activation(self) -> Bounds:
        if not 0 <= (code := self.option("FusedActivationFunction", 0)) < len(ACTIVATIONS):
            raise TenfoldValueError(
                f"fused activation {code} is not one of {', '.join(ACTIVATIONS)}; "
                "export the model without it, or with TANH as an operator of its own"
            )
        return list(ACTIVATIONS.values())[code]

    def windows(self, image: Operand, kernel: Sequence[int]) -> tuple[Window, Window]:
        """Over the height and the width of an NHWC image."""
        if (padding := self.option("Padding")) not in (_SAME, _VALID):
            raise damaged(f"its padding code is {padding}")
        rows, columns = (
            checked_window(
                Window(size, taps, self.option(f"Stride{x}"), self.option(f"Dilation{x}Factor", 1))
            )
            for x, size, taps in zip("HW", image.with_rank(4).shape[1:3], kernel, strict=True)
        )
        return (rows.same(), columns.same()) if padding == _SAME else (rows, columns)


def _require_dtype(tensor: FileTensor, dtypes: Sequence[str]) -> None:
    if tensor.dtype not in dtypes:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} is {tensor.dtype}, and must be {' or '.join(dtypes)} here; "
            "convert the model with full integer quantisation to 8 bits"
        )
