"""One node with its operands. Whatever a converter reads through it has been checked."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks
from tenfold.frontend.models.fields import Fields
from tenfold.frontend.models.windows import Window
from tenfold.frontend.onnx.file import ModelFile, Node, attribute_defaults, damaged
from tenfold.frontend.onnx.values import Activation, Constant, Value

FLOAT = ("float32",)
AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
_LONGEST_LIST = 2**12


class Budget:
    """Bounds the constants that folding makes, so that a small file cannot ask for a huge one."""

    def __init__(self) -> None:
        self._left = 2**25

    def earn(self, elements: int) -> None:
        """For a constant that the file itself holds."""
        self._left += 32 * elements

    def spend(self, shape: Sequence[int]) -> None:
        checks.checked_shape([size or 1 for size in shape], "a folded constant")
        self._left -= math.prod(shape)
        if self._left < 0:
            raise TenfoldValueError(
                f"it makes a constant of shape {list(shape)}, out of all proportion to the file; "
                "store the model's constants as initializers"
            )


@dataclass(frozen=True)
class Call:
    node: Node
    inputs: Fields
    attributes: Fields
    name: str
    """For the stages of this node."""
    file: ModelFile
    budget: Budget

    @staticmethod
    def of(
        node: Node, operands: Sequence[Value | None], name: str, file: ModelFile, budget: Budget
    ) -> Call:
        defaults = attribute_defaults(node.operator, node.domain, file.opset)
        attributes = Fields("attribute {}", node.attributes, defaults)
        # Hints about memory, and the names that ONNX leaves to a tool's own notes.
        attributes.ignore("consumed_inputs", *(n for n in node.attributes if n.startswith("__")))
        return Call(node, _inputs(operands), attributes, name, file, budget)

    def on(self, *operands: Value | None) -> Call:
        """The same attributes with other operands."""
        return replace(self, inputs=_inputs(operands))

    def only(self, *operands: Value | None) -> Call:
        """Other operands, and no attributes."""
        return replace(self.on(*operands), attributes=Fields("", {}))

    def optional(self, number: int, dtypes: Collection[str] = ()) -> Value | None:
        value: Value | None = self.inputs.read(number)
        if value is not None and dtypes and value.dtype not in dtypes:
            way = (
                "put a DequantizeLinear or a Cast before it"
                if "float32" in dtypes and value.dtype in checks.BYTES
                else "export the model with float32 and 8-bit tensors"
            )
            raise TenfoldValueError(
                f"it takes {' or '.join(dtypes)} there, and is given {value.dtype}; {way}"
            )
        return value

    def value(self, number: int, dtypes: Collection[str] = ()) -> Value:
        if (value := self.optional(number, dtypes)) is None:
            raise damaged("the layer lacks an input")
        return value

    def activation(self, number: int, dtypes: Collection[str] = ()) -> Activation:
        value = self.value(number, dtypes)
        if isinstance(value, Activation):
            return value
        checks.checked_shape(value.shape, self.name)
        return value.activation(f"{self.name}.constant")

    def constant(self, number: int, role: str, dtypes: Collection[str] = ()) -> Constant:
        if not isinstance(value := self.value(number, dtypes), Constant):
            raise TenfoldValueError(
                f"its {role} is computed at run time; export the model with a constant there"
            )
        return value

    def array(self, number: int, role: str, dtypes: Collection[str] = ()) -> NDArray[Any]:
        return self.constant(number, role, dtypes).array

    def parameter(self, number: int, role: str, shape: Sequence[int]) -> NDArray[np.float32]:
        """Finite numbers that broadcast to `shape`."""
        array = self.array(number, role).astype(np.float32)
        if array.size == 1:
            array = array.reshape(())
        if broadcast(array.shape, shape) != tuple(shape) or not np.isfinite(array).all():
            raise damaged(f"its {role} is not finite, or does not fit the shape {list(shape)}")
        return array

    def scalar(self, number: int, attribute: str, default: float) -> float:
        """A number that is an input in newer operator sets, and an attribute in older ones."""
        if self.optional(number) is None:
            return self._attribute(attribute, int | float, default)
        if (array := self.array(number, attribute)).size != 1:
            raise damaged(f"its {attribute} is not one number")
        return array.item()

    def listed(self, number: int, attribute: str) -> tuple[int, ...] | None:
        """Integers that are an input in newer operator sets, and an attribute in older ones."""
        if self.optional(number) is None:
            return self.integers(attribute)
        array = self.array(number, attribute, ("int64", "int32"))
        if array.size > _LONGEST_LIST:
            raise damaged(f"its {attribute} has {array.size:,} entries")
        return tuple(array.ravel().tolist())

    def integer(self, name: str, default: int | None = None) -> int:
        return self._attribute(name, int, default)

    def real(self, name: str, default: float) -> float:
        if math.isnan(value := self._attribute(name, int | float, default)):
            raise damaged(f"its attribute {name} is NaN")
        return value

    def integers(self, name: str) -> tuple[int, ...] | None:
        if name not in self.attributes:
            return None
        values = self._attribute(name, tuple, None)
        if not all(isinstance(value, int) for value in values):
            raise damaged(f"its attribute {name} is not a list of integers")
        return values

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        given = self._attribute(name, str, "") or choices[0]
        for choice in choices:
            if given.lower() == choice.lower():
                return choice
        raise TenfoldValueError(
            f"its {name} is {given!r}, which is not supported; use {' or '.join(choices)}"
        )

    def _attribute(self, name: str, kind: Any, default: Any) -> Any:
        if not isinstance(value := self.attributes.read(name, default), kind):
            raise damaged(f"its attribute {name} is missing or of the wrong type")
        return value

    def windows(self, shape: Sequence[int], kernel: Sequence[int]) -> tuple[Window, Window]:
        """Along the height and width of an [N, C, H, W] tensor. [N, C, W] has a height of 1."""
        if (rank := len(shape) - 2) not in (1, 2):
            raise TenfoldValueError(
                f"its input has the shape {list(shape)}; only one or two spatial axes are supported"
            )
        strides, dilations = (self.integers(n) or (1,) * rank for n in ("strides", "dilations"))
        pads = self.integers("pads") or (0,) * 2 * rank
        if {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank}:
            raise damaged(f"its kernel, strides, dilations or pads are not for {rank} axes")
        mode = self.choice("auto_pad", AUTO_PADS)
        windows = [Window(1, 1)]
        for n in range(rank):
            border = pads[n::rank] if mode == "NOTSET" else ()
            window = Window(shape[2 + n], kernel[n], strides[n], dilations[n], *border)
            windows.append(window.same(mode == "SAME_LOWER") if "SAME" in mode else window)
        chosen = [each.before for each in windows[1:]] + [each.after for each in windows[1:]]
        if any(pads) and list(pads) != chosen:
            raise TenfoldValueError(
                f"its pads are {list(pads)}, and its auto_pad gives {chosen}; "
                "export the model with only one of them"
            )
        return windows[-2], windows[-1]


def _inputs(operands: Sequence[Value | None]) -> Fields:
    return Fields("input {}", dict(enumerate(operands)))


def broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise TenfoldValueError(f"the shapes {listed} do not broadcast") from None


def along(values: NDArray[Any], axis: int, shape: Sequence[int], role: str) -> NDArray[Any]:
    """One number, or one for each place along `axis`, as an array that broadcasts to `shape`."""
    if values.size == 1:
        return values.reshape(())
    if values.ndim > 1:
        raise TenfoldValueError(
            f"its {role} has the shape {list(values.shape)}; only one number, or one for each "
            "place along a single axis, is supported"
        )
    if not -len(shape) <= axis < len(shape) or values.shape != (shape[axis],):
        raise damaged(
            f"its {role} of shape {list(values.shape)} does not fit axis {axis} of {list(shape)}"
        )
    return values.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))
