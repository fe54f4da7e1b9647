"""The buffers of a model's entry, whose shapes may depend on open axes.

Where it matters later, an input or an output of the entry states its shape in `tenfold.size`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects import cf, func, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Block

from tenfold.analysis.schedule.program import argument_name
from tenfold.dialects.conventions import SIZE, Value, argument_attributes
from tenfold.dialects.sizes import SizesAttr
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.sched.lowering.open_axes import define_axis
from tenfold.symbolic.sizes import Extent, Size, axes_of


def buffer_of(element: Attribute, shape: Sequence[Extent]) -> MemRefType[Any]:
    return MemRefType(element, [n if isinstance(n, int) else DYNAMIC_INDEX for n in shape])


def shape_attributes(shape: Sequence[Extent]) -> dict[str, Attribute]:
    return {SIZE: SizesAttr(tuple(shape))}


def stated_shape(argument: Any, attributes: Mapping[str, Attribute]) -> tuple[Any, ...]:
    """The extents of an argument of the entry."""
    stated = attributes.get(SIZE)
    return stated.data if isinstance(stated, SizesAttr) else argument.type.get_shape()


def check_shapes(code: LoopWriter, entry: func.FuncOp) -> None:
    """Measures the open axes on the entry's arguments, and checks all their shapes by them."""
    places = [
        (size, code.add(memref.DimOp(each, code.index(axis))).result, each, axis)
        for each in entry.args
        for axis, size in enumerate(stated_shape(each, argument_attributes(entry, each.index)))
        if isinstance(size, Size)
    ]
    for axis in axes_of(size for size, *_ in places):
        define_axis(code, axis, next(actual for size, actual, *_ in places if size == axis.size))
    for size, actual, argument, axis in places:
        if (expected := code.index(size)) is not actual:
            message = f"axis {axis} of {argument_name(argument)!r} must have the size {size}"
            code.add(cf.AssertOp(code.compare("eq", actual, expected), message))


def view_as(code: LoopWriter, memory: Any, shape: Sequence[Extent], block: Block) -> Value:
    """A row-major view of `memory`, at the end of `block`. `code` has the open axes."""
    steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    sizes, strides = (
        [n if isinstance(n, int) else code.index(n) for n in each] for each in (shape, steps)
    )
    type_ = buffer_of(memory.type.element_type, shape)
    block.add_op(view := memref.ReinterpretCastOp.from_dynamic(memory, [0], sizes, strides, type_))
    return view.result
