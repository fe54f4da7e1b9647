"""One operator of the file, as the function that converts it sees it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.fixed_point import away
from tenfold.dialects.model_attributes import Quantization
from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_size, checked_window
from tenfold.frontend.models.dtypes import FLOATS, INDICES, INTEGERS
from tenfold.frontend.models.fields import Fields, refuse_unread
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.nn.movement import reshape
from tenfold.frontend.tflite.file import FileGraph, FileOperator, FileTensor, damaged
from tenfold.frontend.tflite.operand import Operand
from tenfold.frontend.tflite.parser import parse_flexbuffer
from tenfold.frontend.tflite.quantization import quantization
from tenfold.frontend.tflite.storage import Constants
from tenfold.frontend.tflite.variables import Variables
from tenfold.language.operation import elementwise, extents
from tenfold.language.te import Expr, Tensor, constant
from tenfold.lazy import cached_property
from tenfold.operators.levels import clipped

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
_LONGEST_LIST = 2**12


class Context(Protocol):
    """What the layers of a file share."""

    match: str
    known: KnownTensors
    constants: Constants
    variables: Variables

    def subgraph(self, index: int) -> FileGraph: ...

    def call(
        self, graph: FileGraph, inputs: Sequence[Tensor], name: str, inline: bool
    ) -> list[Tensor]: ...


@dataclass(frozen=True)
class Layer:
    """An input, an option or a zero point that its converter does not read is refused."""

    names: Sequence[str]
    """One for each output."""
    operator: FileOperator
    operands: Sequence[Operand | None]
    context: Context
    conditions: dict[str, Tensor] = field(default_factory=dict[str, Tensor])
    """Bools that the conversion has taken to be true. Else the call fails, with the key as
    its message."""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def match(self) -> str:
        return self.context.match

    @property
    def known(self) -> KnownTensors:
        return self.context.known

    @cached_property
    def options(self) -> Fields:
        return self.operator.fields()

    @cached_property
    def flexbuffer(self) -> Fields:
        """A custom operator's options. Those that start with `_` are notes for the converter."""
        values = parse_flexbuffer(self.operator.custom_options)
        return Fields("option {}", {key: values[key] for key in values if not key.startswith("_")})

    @cached_property
    def inputs(self) -> Fields:
        return Fields("input {}", dict(enumerate(self.operands)))

    def refuse_unread(self) -> None:
        custom = [self.flexbuffer] if "flexbuffer" in vars(self) else []
        zero_points = (each.fields for each in self.operands if each)
        refuse_unread(self.options, *custom, self.inputs, *zero_points)

    @property
    def output(self) -> FileTensor:
        if not self.operator.outputs:
            raise damaged("it has no output")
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

    def constant(self, position: int, what: str, dtypes: Sequence[str] = ()) -> NDArray[Any]:
        """An input that must be known while compiling."""
        return self.known.require(self.input(position, dtypes).tensor, what)

    def integers(self, position: int, what: str) -> list[Any]:
        """An input that says how to compute, such as the axes of a MEAN. It may hold open sizes."""
        data = self.input(position, INDICES)
        if (sizes := data.known.sizes.integers(data.tensor)) is not None:
            return sizes
        if (array := self.constant(position, what, INDICES)).size > _LONGEST_LIST:
            raise damaged(f"its {what} has {array.size} entries")
        return array.ravel().tolist()

    def integer(self, position: int, what: str) -> int:
        if len(numbers := self.integers(position, what)) != 1:
            raise damaged(f"its {what} is {numbers[:16]}, and must be one number")
        return numbers[0]

    def shape(self, position: int) -> list[int]:
        """An input that is the shape of a tensor."""
        sizes = self.integers(position, "shape")
        checked_size(sizes, self.name)
        return sizes

    def output_shape(self, position: int) -> list[Any]:
        """An input that is the output's shape, where the file may also declare that as fixed.

        If it comes from data, the declared shape holds. TFLM then ignores the input. For LiteRT the
        call fails unless the two agree.
        """
        given, stated = self.input(position, INDICES), self.output.sizes
        is_known = given.array is not None or self.known.sizes.integers(given.tensor) is not None
        if is_known or None in stated or given.shape != (len(stated),):
            return self.integers(position, "shape")
        if self.match != "tflm":
            agrees = self.map(_allows, given.stored, np.array(stated, given.dtype))
            rule = f"must be {stated}, the shape that the model declares for the result"
            self.conditions[f"{given.declared.label!r} {rule}"] = agrees
        return stated

    def scalar(self, position: int, dtypes: Sequence[str] = ()) -> Tensor:
        """An input of one element, with rank 0."""
        given = self.input(position, dtypes)
        if math.prod(given.shape) != 1:
            raise damaged(
                f"its input {position} has the shape {list(given.shape)}, not one element"
            )
        if (array := given.array) is not None:
            return constant(array.reshape(()), given.stored.name)
        return reshape(given.stored, (), f"{self.name}.{position}")

    def output_dtype(self, *dtypes: str) -> str:
        _require_dtype(self.output, dtypes)
        return self.output.dtype

    def output_quantization(self, *dtypes: str) -> Quantization:
        _require_dtype(self.output, dtypes)
        return quantization(self.output)

    def map(self, function: Callable[..., Any], *inputs: Any, name: str | None = None) -> Tensor:
        """An `nn.elementwise` of `function`. An input may be an array."""
        name = name or self.name
        tensors = [x if isinstance(x, Tensor) else constant(x, f"{name}.constant") for x in inputs]
        return elementwise(function, tensors, name)

    def update(self, position: int, value: Tensor) -> None:
        """Writes an input that is a variable tensor."""
        operand = self.input(position)
        if not operand.declared.is_variable:
            raise damaged(f"its state {operand.declared.label!r} is not a variable tensor")
        if extents(value) != operand.shape:
            value = reshape(value, operand.shape, f"{self.name}.state_{position}")
        self.context.variables.write(operand.declared, value)

    def subgraph(self, index: int) -> FileGraph:
        return self.context.subgraph(index)

    def call(self, index: int, inputs: Sequence[Tensor], inline: bool = False) -> list[Tensor]:
        """The outputs of a subgraph. Only if it runs once, `inline`, may it write variables."""
        return self.context.call(self.subgraph(index), inputs, f"{self.name}.{index}", inline)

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

    def activated(self, tensor: Tensor) -> Tensor:
        """Applies the fused activation to numbers that are not quantised."""
        low, high = self._fused_activation()
        if low is None:
            return tensor
        if tensor.dtype not in FLOATS:
            limits = np.iinfo(self.output_dtype(*INTEGERS))
            low, high = max(low, limits.min), high or limits.max
        return self.map(lambda x: clipped(x, low, high or math.inf), tensor)

    def _fused_activation(self) -> Bounds:
        if not 0 <= (code := self.option("FusedActivationFunction", 0)) < len(ACTIVATIONS):
            raise TenfoldValueError(
                f"fused activation {code} is not one of {', '.join(ACTIVATIONS)}; "
                "export the model without it, or with TANH as an operator of its own"
            )
        return list(ACTIVATIONS.values())[code]

    def windows(self, image: Operand, kernel: Sequence[int]) -> list[Window]:
        """The windows along the spatial axes of an NHWC or NDHWC image."""
        return self.windows_over(image.with_rank(len(kernel) + 2).shape[1:-1], kernel)

    def windows_over(self, sizes: Sequence[int], kernel: Sequence[int]) -> list[Window]:
        return [
            sliding(
                Window(size, taps, self.option(f"Stride{x}"), self.option(f"Dilation{x}Factor", 1)),
                self.option("Padding"),
            )
            for x, size, taps in zip("DHW"[-len(kernel) :], sizes, kernel, strict=True)
        ]


def _allows(given: Expr, size: Expr) -> Expr:
    """Whether an entry of a shape agrees with a size. A RESHAPE writes -1 for any."""
    return (given == size) | (given == -1)


def sliding(window: Window, padding: int) -> Window:
    """The window, checked, with the border that the schema's code of a padding gives it."""
    if padding not in (_SAME, _VALID):
        raise damaged(f"its padding code is {padding}")
    return checked_window(window).same() if padding == _SAME else checked_window(window)


def _require_dtype(tensor: FileTensor, dtypes: Sequence[str]) -> None:
    if tensor.dtype not in dtypes:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} is {tensor.dtype}, and must be {' or '.join(dtypes)} here; "
            "convert the model with that type there"
        )
