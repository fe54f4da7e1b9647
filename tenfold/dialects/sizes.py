"""Open sizes in the IR: in the types of tensors, and in the properties of ops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, TensorType, i64
from xdsl.ir import Attribute, Block, Data, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from tenfold.dialects.conventions import tensor_of
from tenfold.errors import TenfoldValueError
from tenfold.symbolic.parsing import axis_name
from tenfold.symbolic.sizes import OpenAxis, Size, axes_of, open_axis, parse_extent

UNBOUNDED = "?"
"""Stands for an extent that an op's `sizes` operand gives, as for a `te.var`."""


@irdl_attr_definition
class SizesAttr(Data[tuple[int | Size, ...]]):
    """Integers, of which some are expressions in open axes. The limits of those axes follow.

    In a tensor's type it gives the `?` extents, and the op that makes the tensor has no `sizes`:

    `tensor<1x?x8xf32, #te.sizes<["length + 1"], length = 1 to 512>>`
    """

    name = "te.sizes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int | Size, ...]:
        def entry() -> int | str:
            text = parser.parse_optional_str_literal()
            return parser.parse_integer(allow_boolean=False) if text is None else text

        with parser.in_angle_brackets():
            entries = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, entry)
            axes: list[OpenAxis] = []
            try:
                while parser.parse_optional_punctuation(","):
                    axes.append(_parse_axis(parser))
                return tuple(parse_extent(str(each), axes) for each in entries)
            except TenfoldValueError as error:
                parser.raise_error(error.message)

    def print_parameter(self, printer: Printer) -> None:
        entries = (f'"{each}"' if isinstance(each, Size) else str(each) for each in self.data)
        limits = (
            f", {axis.name} = {axis.sizes[0]} to {axis.sizes[-1]}"
            + f" step {axis.sizes.step}" * (axis.sizes.step > 1)
            for axis in axes_of(self.data)
        )
        printer.print_string(f"<[{', '.join(entries)}]{''.join(limits)}>")


def _parse_axis(parser: AttrParser) -> OpenAxis:
    if (name := parser.parse_identifier()) != axis_name(name):
        parser.raise_error(f"an axis cannot be called {name}; call it {axis_name(name)}")
    parser.parse_punctuation("=")
    first = parser.parse_integer(allow_boolean=False)
    parser.parse_keyword("to")
    last = parser.parse_integer(allow_boolean=False)
    step = parser.parse_integer(allow_boolean=False) if parser.parse_optional_keyword("step") else 1
    if step < 1:
        parser.raise_error("the step of an axis must be at least 1")
    return open_axis(name, range(first, last + 1, step))


def integers_attribute(values: Sequence[Any]) -> Attribute:
    """An `array<i64>`, or a `#te.sizes` if any of the values is open."""
    is_open = any(isinstance(each, Size) for each in values)
    return SizesAttr(tuple(values)) if is_open else DenseArrayBase.from_list(i64, values)


def is_bounded(shape: Iterable[Any]) -> bool:
    """Whether each extent is an `int` or a `Size`, so that a type can state them all."""
    return all(isinstance(size, int | Size) for size in shape)


def type_of(element_type: Attribute, shape: Sequence[Any]) -> TensorType[Any]:
    """The tensor type with these extents. It states its open ones if they are all bounded."""
    fixed = tuple(size if isinstance(size, int) else DYNAMIC_INDEX for size in shape)
    if DYNAMIC_INDEX not in fixed or not is_bounded(shape):
        return tensor_of(element_type, fixed)
    return _open_type(element_type, fixed, tuple(n for n in shape if isinstance(n, Size)))


@lru_cache(maxsize=1024)
def _open_type(element: Attribute, shape: tuple[int, ...], sizes: tuple[Size, ...]) -> Any:
    return TensorType(element, shape, SizesAttr(sizes))


def extents_of(type_: Any) -> tuple[Any, ...]:
    """The extents of a tensor or memref type. Each is an `int`, a `Size` or `UNBOUNDED`."""
    stated = iter(stated_sizes(type_))
    return tuple(next(stated, UNBOUNDED) if n == DYNAMIC_INDEX else n for n in type_.get_shape())


def stated_sizes(type_: Attribute) -> tuple[int | Size, ...]:
    """What a type says of its `?` extents."""
    encoding = getattr(type_, "encoding", None)
    return encoding.data if isinstance(encoding, SizesAttr) else ()


def open_axes_in(root: Operation | Block) -> list[OpenAxis]:
    """The open axes that the types and properties in `root` mention, by name."""

    def sizes() -> Iterator[int | Size]:
        for type_ in root.arg_types if isinstance(root, Block) else root.operand_types:
            yield from stated_sizes(type_)
        for op in root.walk():
            for result in op.results:
                yield from stated_sizes(result.type)
            for value in op.properties.values():
                if type(value) is SizesAttr:
                    yield from value.data

    return axes_of(sizes())
