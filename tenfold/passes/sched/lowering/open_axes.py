"""How a function on buffers comes by the sizes of a model's open axes.

It measures an axis that is a whole dimension of an argument. It takes each other one as a further
argument, after its buffers.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.dialects import cf, func
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute

from tenfold.analysis.index import IndexExpr, Var
from tenfold.dialects.conventions import INDEX, NAME, SIZE, Value, argument_attributes, named
from tenfold.dialects.sizes import SizesAttr
from tenfold.language.loop_writer import LoopWriter
from tenfold.symbolic.sizes import Extent, OpenAxis, range_text


def define_axis(writer: LoopWriter, axis: OpenAxis, size: Value) -> None:
    """Checks that `size` is one of the axis's, and lets the axis stand for it.

    All that follows may rest on the axis's limits. The loop passes learn them from this check.
    """
    sizes, given = axis.sizes, writer.define(Var(axis.name), named(size, axis.name))
    margins = [given - sizes[0], sizes[-1] - given, -((given - sizes[0]) % sizes.step)]
    message = f"the size of the open axis {axis.name!r} must be {range_text(sizes)}"
    writer.add(cf.AssertOp(writer.test(margin for margin in margins if margin.terms), message))
    writer.define(axis, writer.index(given // sizes.step))


def axis_attributes(axis: OpenAxis) -> dict[str, Attribute]:
    """Those of the argument that gives the size of `axis`."""
    return {NAME: StringAttr(axis.name), SIZE: SizesAttr((axis.size,))}


def passed_axes(axes: Iterable[OpenAxis], shapes: Iterable[Sequence[IndexExpr]]) -> list[OpenAxis]:
    """Those axes that a function cannot measure on arguments of these shapes."""
    dimensions = {size for shape in shapes for size in shape}
    return [axis for axis in axes if axis.size.expr not in dimensions]


def passed_sizes(function: func.FuncOp) -> list[Extent]:
    """The sizes that a lowered function takes after its buffers."""
    scalars = (each for each in function.args if each.type == INDEX)
    marks = (argument_attributes(function, each.index).get(SIZE) for each in scalars)
    return [size for mark in marks if isinstance(mark, SizesAttr) for size in mark.data]
