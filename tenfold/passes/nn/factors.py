"""Finds the integers and scales behind the factors of a float product, if it has any."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.ir import BlockArgument

from tenfold.analysis.chains import Chain, Step
from tenfold.analysis.constants import Value, compact, evaluate
from tenfold.analysis.interpreter import Array, Floats, short_name
from tenfold.analysis.ranges import Range
from tenfold.dialects import qnn
from tenfold.dialects.conventions import argument_attributes
from tenfold.dialects.model_attributes import LEVELS
from tenfold.dialects.nn.base import BYTES, is_float
from tenfold.dialects.operator import Shaped
from tenfold.language.te import Expr, functions
from tenfold.operators.levels import byte_type, clipped, sign_of_bit
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.output_quantizer import ZERO
from tenfold.passes.nn.rewriting import Graph


class Data(NamedTuple):
    """Bytes q within `range` that stand for `(q - zero_point) * scale`."""

    integers: Value
    range: Range
    scale: float
    zero_point: float

    @property
    def whole_zero_point(self) -> int:
        """The zero point, if a kernel can pad with it, and else 0."""
        low, high = Range.of(Shaped.of(self.integers).dtype)
        usable = self.zero_point % 1 == 0 and low <= self.zero_point <= high
        return int(self.zero_point) if usable else 0

    @property
    def magnitude(self) -> int:
        return self.range.magnitude(self.whole_zero_point)


def data_of(value: Value, graph: Graph, edit: Editor) -> Data | None:
    """The bytes behind a float factor, if the steps from them only scale and shift, all alike."""
    chain = graph.chain(value)
    if is_float(chain.dtype):
        chain, ends = _as_declared(chain, edit)
    else:
        ends = graph.ranges[chain.source]
    if chain.dtype not in BYTES or not chain.is_uniform:
        return None
    grid = [x.item() for x in chain.parameters] if chain.dequantize else _line(chain, ends)
    return _with_whole_zero(Data(edit.moved_source(chain), ends, *grid), edit) if grid else None


def _line(chain: Chain, ends: Range) -> tuple[float, float] | None:
    """The scale and the zero point that equal the steps, if those are linear over `ends`."""
    values = chain.at(np.arange(ends.low, max(ends.high, ends.low + 1) + 1)).ravel()
    with np.errstate(all="ignore"):
        scale = (values[-1] - values[0]) / (len(values) - 1)
    if not 0 < abs(scale) < np.inf or not np.allclose(np.diff(values), scale, 1e-9, 0):
        return None
    zero_point = ends.low - values[0] / scale
    nearest = np.rint(2 * zero_point) / 2
    return float(scale), float(nearest if abs(zero_point - nearest) < 1e-6 else zero_point)


def _with_whole_zero(data: Data, edit: Editor) -> Data:
    """Doubles the integers where zero lies half way between two, as when 0 and 1 mean -1 and 1."""
    twice, name = 2 * data.zero_point, f"{data.integers.name_hint}.centred"
    low, high = (2 * end - twice for end in data.range)
    if twice % 2 != 1 or byte_type(low, high) != "int8":
        return data

    def doubled(q: Expr) -> Expr:
        wide = q.astype("int32") * 2 - int(twice)
        return wide > 0 if (low, high) == (-1, 1) else wide.astype("int8")

    integers = _as_bytes(edit.elementwise(doubled, [data.integers], name), edit)
    return Data(integers, Range(int(low), int(high)), data.scale / 2, 0)


def _as_bytes(integers: Value, edit: Editor) -> Value:
    if Shaped.of(integers).dtype != "bool":
        return integers
    return edit.elementwise(sign_of_bit, [integers], f"{integers.name_hint}.signs")


def _as_declared(chain: Chain, edit: Editor) -> tuple[Chain, Range]:
    """Starts the chain at its last floats that `tenfold.levels` declares whole, converted to
    integers, and gives their range. Without such floats the chain stays as it is."""
    values = [
        chain.source,
        *(x.op.output if isinstance(x, Step) else x.output for x in chain.links),
    ]
    declared = [(n, levels) for n, value in enumerate(values) if (levels := _levels(value))]
    if not declared or not (dtype := byte_type(*declared[-1][1][:2])):
        return chain, Range(0, 0)
    start, (low, high, step) = declared[-1]

    def integer(x: Expr) -> Expr:
        is_bipolar = (low, high, step) == (-1, 1, 2)
        return x > 0 if is_bipolar else clipped(functions.nearbyint(x), low, high).astype(dtype)

    integers = edit.elementwise(integer, [values[start]], f"{values[start].name_hint}.integers")
    return Chain(_as_bytes(integers, edit), chain.links[start:]), Range(low, high)


def _levels(value: Value) -> tuple[int, ...] | None:
    owner: Any = value.owner
    if isinstance(value, BlockArgument):
        function = owner.parent_op()
        is_input = isinstance(function, func.FuncOp)
        found: Any = argument_attributes(function, value.index).get(LEVELS) if is_input else None
    else:
        found = owner.attributes.get(LEVELS)
    return None if found is None else tuple(found.get_values())


class Codes(NamedTuple):
    """A constant as `(integers - zero_point) * scale`. The last two broadcast to the first."""

    integers: Array
    scale: Array
    zero_point: Array


def codes_of(value: Value, graph: Graph) -> Codes | None:
    """The codes of a constant, if it is integers that are converted, shifted and then scaled."""
    chain = graph.chain(value)
    if is_float(chain.dtype):
        return None
    integers, scale, zero_point = graph.constants[chain.source], np.ones((), "float32"), ZERO
    for link in chain.links:
        if not isinstance(link, Step):
            shape = integers.shape
            integers, scale, zero_point = (
                evaluate(link, [np.broadcast_to(x, shape)], Floats.COMPILED)
                if n == 0 or x.ndim
                else x
                for n, x in enumerate((integers, scale, zero_point))
            )
            continue
        ops = link.scalar_ops
        reads_in_order = len(ops) == 1 and tuple(ops[0].operands) == link.op.regions[0].block.args
        match short_name(ops[0]) if reads_in_order else "", link.parameters:
            case _, [scale, zero_point] if isinstance(link.op, qnn.DequantizeOp):
                pass
            case "sitofp" | "uitofp", []:
                pass
            case "subf", [offset] if (scale == 1).all():
                zero_point = zero_point + offset
            case "mulf" | "divf" as name, [factor]:
                scale = scale * factor if name == "mulf" else scale / factor
            case _:
                return None
    return Codes(*map(np.asarray, (integers, scale, zero_point)))


def weights_of(value: Value, order: list[int], graph: Graph) -> Codes | None:
    """Constant weights as bytes, with their axes in `order`, which starts with the output channel.

    The scale (binary64) and the zero point (int32) are each one number, or one for each channel.
    Weights that have no such form give `None`.
    """
    codes = codes_of(value, graph)
    if codes is None or codes.integers.dtype.name not in BYTES:
        array = graph.constants[value]  # FINN stores quantised weights as whole floats.
        dtype = byte_type(array.min(), array.max())
        if dtype is None or (array != np.rint(array)).any():
            return None
        codes = Codes(array.astype(dtype), np.ones(()), np.zeros(()))
    integers, *parameters = (each.transpose(order) for each in np.broadcast_arrays(*codes))
    scale, zero_point = map(compact, parameters)
    if any(x.ndim and (x.ndim, x.size) != (len(order), len(x)) for x in (scale, zero_point)):
        return None
    if (zero_point != np.rint(zero_point).clip(*Range.of(integers.dtype.name))).any():
        return None
    return Codes(
        integers, scale.squeeze().astype(np.float64), zero_point.squeeze().astype(np.int32)
    )
