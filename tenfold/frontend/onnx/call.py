"""What a converter is given: one node with its operands, checked as they are read."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from tenfold.analysis.constants import compact
from tenfold.dialects import nn, operator
from tenfold.dialects.nn.base import BYTES
from tenfold.dialects.operator import OperatorOp
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.builder import ModelBuilder
from tenfold.frontend.models.dtypes import INDICES
from tenfold.frontend.models.fields import Fields
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.onnx.file import ModelFile
from tenfold.frontend.onnx.graph import Graph, InvalidError, Node, damaged
from tenfold.language import operation
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, constant

_LONGEST_LIST = 2**12


@dataclass(frozen=True)
class TensorList:
    """A value that is a sequence of tensors."""

    tensors: tuple[Tensor, ...]


class Importer(Protocol):
    """Imports the graphs that a node holds or stands for."""

    def subgraph(
        self, call: Call, graph: Graph, arguments: Sequence[Any], inline: bool
    ) -> list[Any]: ...

    def expansion(self, call: Call) -> list[Any]: ...

    def value(self, name: str) -> Any: ...


@dataclass(frozen=True)
class Call:
    """Inputs are asked for by number. An input or attribute that no converter reads is refused."""

    node: Node
    inputs: Fields
    attributes: Fields
    name: str
    """The name of each op that is written for this node."""
    file: ModelFile
    known: KnownTensors
    builder: ModelBuilder
    importer: Importer
    packed: dict[Tensor, int]
    """The bits of each tensor of bytes that stands for narrower integers."""

    def on(self, *operands: Tensor | None) -> Call:
        """The same attributes with other operands."""
        return replace(self, inputs=input_fields(operands))

    def only(self, *operands: Tensor | None) -> Call:
        """Other operands, and no attributes."""
        return replace(self.on(*operands), attributes=Fields("", {}))

    def emit(self, kind: type[OperatorOp], /, *inputs: Any, **options: Any) -> Tensor:
        """An op with these properties. An input may be an array."""
        return operation.call(kind, list(map(self.tensor, inputs)), self.name, **options)

    def map(self, function: Callable[..., Any], *inputs: Any) -> Tensor:
        """An `nn.elementwise` of `function`. An input may be an array."""
        return operation.elementwise(function, list(map(self.tensor, inputs)), self.name)

    def graph(self, name: str) -> Graph:
        """An attribute that is a graph."""
        return self._attribute(name, Graph, None)

    def subgraph(
        self, name: str, arguments: Sequence[Tensor], inline: bool = False
    ) -> list[Tensor]:
        """The outputs of that graph for these inputs. It sees the names of the graphs around it.

        `inline` says that it runs exactly once in the node's place, so that it may hold layers.
        """
        return self.importer.subgraph(self, self.graph(name), arguments, inline)

    def expanded(self) -> list[Tensor | None]:
        """The node's outputs by the function that the file, or else ONNX, defines it as."""
        return self.importer.expansion(self)

    def wants(self, number: int) -> bool:
        """Whether the node names that output."""
        return any(self.node.outputs[number : number + 1])

    def tensor(self, given: Any) -> Tensor:
        return given if isinstance(given, Tensor) else constant(given, f"{self.name}.constant")

    def annotated(self, tensor: Tensor, key: str, value: Attribute) -> Tensor:
        self.builder.annotate(tensor, {key: value})
        return tensor

    def optional(self, number: int, dtypes: Collection[str] = ()) -> Tensor | None:
        tensor: Tensor | TensorList | None = self.inputs.read(number)
        if isinstance(tensor, TensorList):
            raise TenfoldValueError(
                "it is given a sequence, where only a tensor is supported; use ConcatFromSequence"
            )
        if tensor is not None and dtypes and tensor.dtype not in dtypes:
            way = (
                "put a DequantizeLinear or a Cast before it"
                if "float32" in dtypes and tensor.dtype in BYTES
                else "put a Cast before it"
            )
            raise TenfoldValueError(
                f"it takes {' or '.join(dtypes)} there, and is given {tensor.dtype}; {way}"
            )
        return tensor

    def has(self, number: int) -> bool:
        return self.optional(number) is not None

    def input(self, number: int, dtypes: Collection[str] = ()) -> Tensor:
        if (tensor := self.optional(number, dtypes)) is None:
            raise damaged("the layer lacks an input")
        return tensor

    def shape(self, number: int) -> tuple[int, ...]:
        return extents(self.input(number))

    def array(self, number: int, role: str, dtypes: Collection[str] = ()) -> NDArray[Any]:
        """An input that must be known while compiling."""
        return self.known.require(self.input(number, dtypes), role)

    def parameter(self, number: int, role: str) -> NDArray[np.float32]:
        """A constant input that must be finite, and broadcast to the first input."""
        array, shape = self.array(number, role).astype(np.float32), self.shape(0)
        if array.size == 1:
            array = array.reshape(())
        if broadcast(array.shape, shape) != shape or not np.isfinite(array).all() or not array.size:
            raise damaged(f"its {role} is not finite, or does not fit the shape {list(shape)}")
        return compact(array)

    def scalar(self, number: int, attribute: str, default: float) -> Any:
        """A number that is an input in newer operator sets, and an attribute in older ones.

        One that comes from the shape of a tensor may be an open size.
        """
        if not self.has(number):
            return self._attribute(attribute, int | float, default)
        sizes = self.known.sizes.integers(self.input(number))
        if sizes is not None and len(sizes) == 1:
            return sizes[0]
        if (array := self.array(number, attribute)).size != 1:
            raise damaged(f"its {attribute} is not one number")
        return array.item()

    def whole(self, number: int, attribute: str, default: int) -> Any:
        """The same for a number that must be an integer."""
        if self.optional(number, INDICES) is None:
            return self.integer(attribute, default) if attribute in self.attributes else default
        return self.scalar(number, attribute, default)

    def single(self, number: int, role: str, dtype: str) -> Tensor:
        """An input of one element, which may be computed at run time, as a tensor of rank 0."""
        if math.prod(extents(tensor := self.input(number, [dtype]))) != 1:
            raise damaged(f"its {role} is not one number")
        return self.emit(nn.ReshapeOp, tensor, shape=()) if tensor.ndim else tensor

    def listed(self, number: int, attribute: str) -> tuple[Any, ...] | None:
        """Integers that are an input in newer operator sets, and an attribute in older ones.

        Those that come from the shape of a tensor may be open sizes.
        """
        if not self.has(number):
            return self.integers(attribute)
        if (sizes := self.known.sizes.integers(self.input(number, INDICES))) is not None:
            return tuple(sizes)
        array = self.array(number, attribute, INDICES)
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

    def text(self, name: str) -> str:
        return self._attribute(name, str, None)

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """A text attribute that must be one of `choices`, in any case. The first is the default."""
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


Converter = Callable[[Call], Tensor | TensorList | Sequence[Tensor | TensorList | None]]
"""Gives a node's outputs. `None` stands for one that it does not make."""


def input_fields(operands: Sequence[Tensor | None]) -> Fields:
    return Fields("input {}", dict(enumerate(operands)))


def broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return operator.broadcast(*shapes)
    except VerifyException as error:
        raise InvalidError(str(error)) from None


def along(own: tuple[int, ...], axis: int, shape: Sequence[int], role: str) -> tuple[int, ...]:
    """The shape in which a parameter of the shape `own` broadcasts to `shape`.

    It must be one number, or one for each place along `axis`.
    """
    if all(size == 1 for size in own):
        return ()
    if not -len(shape) <= axis < len(shape) or own != (shape[axis],):
        raise damaged(f"its {role} of shape {list(own)} does not fit axis {axis} of {list(shape)}")
    return (*own, *[1] * (len(shape) - 1 - axis % len(shape)))
