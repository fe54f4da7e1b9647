"""nn-narrow-products: an int32 product of widened bytes gets the int8 kernels."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import arith

from tenfold.analysis.chains import producer
from tenfold.analysis.constants import Value, compact
from tenfold.analysis.interpreter import Array
from tenfold.analysis.ranges import Range
from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.dialects.operator import Shaped
from tenfold.language.te import Expr
from tenfold.operators.levels import centred
from tenfold.passes.nn import integer_sums
from tenfold.passes.nn.editor import Editor, shape_of
from tenfold.passes.nn.integer_sums import Product
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


class _Factor(NamedTuple):
    """Bytes, less a zero point of their dtype."""

    integers: Value
    zero_point: Value | None


def _factor(value: Value) -> _Factor | None:
    """The inputs of the op that gives `value`, if its formula is `levels.centred`."""
    if (op := producer(value, nn.ElementwiseOp)) is None:
        return None
    (shape, dtype), block = Shaped.of(op.inputs[0]), op.body.block
    if dtype not in BYTES or shape != op.result.shape:
        return None
    if any(Shaped.of(each).dtype != dtype for each in op.inputs):
        return None
    last: Any = block.last_op
    result = last.operands[0].owner
    terms = [x.owner for x in result.operands] if isinstance(result, arith.SubiOp) else [result]
    widening = arith.ExtUIOp if dtype == "uint8" else arith.ExtSIOp
    if [isinstance(term, widening) and term.input for term in terms] != [*block.args]:
        return None
    return _Factor(op.inputs[0], op.inputs[1] if op.inputs[1:] else None)


class NarrowProduct(GraphPattern):
    """A zero point z that is not one constant leaves the kernel, since the sum of `(q - z) * w` is
    that of `q * w`, less z times that of `w`. Both forms wrap alike."""

    ROOT = (nn.ConvOp, nn.MatmulOp)

    def rewrite(self, op: Product, edit: Editor) -> None:
        constants, (lhs, rhs, *biases) = self.graph.constants, op.inputs
        if {Shaped.of(lhs).dtype, op.result.dtype} != {"int32"} or not (data := _factor(lhs)):
            return
        if not integer_sums.has_int8_kernel(op) or 0 in (*shape_of(lhs), *shape_of(op.output)):
            return
        if rhs not in constants or (weights := self._weights(op)) is None:
            return
        zero, (weights, offsets) = data.zero_point, _as_bytes(op, weights)
        known = np.zeros((), int) if zero is None else None
        if zero is not None and zero in constants:
            known = compact(constants[zero])
        if known is not None and not known.ndim:
            images = integer_sums.channels_last(op, data.integers, edit)
            sums = integer_sums.write_sums(op, images, weights, None, (int(known), _ZERO), edit)
        elif zero is not None and _is_one_for_each_sum(op, zero):
            sums = _with_correction(op, data.integers, zero, weights, edit)
        else:
            return
        if offsets.any():
            sums = _with_offsets(op, sums, offsets, edit)
        if biases:
            sums = edit.elementwise(operator.add, [sums, *biases], f"{op.label.data}.biased")
        edit.replace(integer_sums.as_result(op, sums, edit))

    def _weights(self, op: Product) -> Array | None:
        """In `kernel_order`, as int8 or int16. Bytes are not widened further on the way."""
        constants, factor = self.graph.constants, _factor(op.inputs[1])
        array = constants[factor.integers if factor else op.inputs[1]]
        if factor and factor.zero_point is not None:
            array = np.subtract(array, constants[factor.zero_point], dtype=np.int16)
        low, high = Range.around(array)
        for dtype in ("int8", "int16"):
            if Range.of(dtype).low <= low and high <= Range.of(dtype).high:
                return array.astype(dtype, copy=False).transpose(integer_sums.kernel_order(op))
        return None


_ZERO = np.zeros((), np.int32)


def _as_bytes(op: Product, weights: Array) -> tuple[Array, Array]:
    """Wide weights of a matrix as int8, and an offset for each unit, if that can hold them.

    It can for bytes less any zero point. They then take half the memory and a deeper instruction.
    """
    if weights.itemsize == 1 or isinstance(op, nn.ConvOp):
        return weights, _ZERO
    offsets = weights.min(tuple(range(1, weights.ndim)), keepdims=True).astype(np.int32) + 128
    narrow = weights - offsets
    return (narrow.astype(np.int8), offsets.ravel()) if narrow.max() < 128 else (weights, _ZERO)


def _with_offsets(op: Product, sums: Value, offsets: Array, edit: Editor) -> Value:
    """Adds each unit's offset times the sum of each row of the data."""
    name, last = op.label.data, len(op.result.shape) - 1
    rows = edit.call(
        nn.ReduceOp, op.inputs[:1], f"{name}.rows", kind="sum", axes=(last,), keep_axes=True
    )
    return edit.elementwise(lambda total, row, n: total + row * n, [sums, rows, offsets], name)


def _is_one_for_each_sum(op: Product, zero_point: Value) -> bool:
    """Whether the zero point differs only between rows, or between images."""
    sizes = Shaped.of(zero_point).shape[::-1]
    if isinstance(op, nn.MatmulOp):
        return sizes[:1] in ((), (1,))
    return all(c == "N" or n == 1 for c, n in zip(op.data_layout.data[::-1], sizes, strict=False))


def _with_correction(op: Product, data: Value, zero: Value, weights: Array, edit: Editor) -> Value:
    name, changes = op.label.data, dict[str, Any]()
    data = integer_sums.channels_last(op, data, edit)
    if isinstance(op, nn.ConvOp):
        long = [size for size in shape_of(zero) if size != 1]
        zero = edit.reshape(zero, (*long, 1, 1, 1) if long else ())
        data = _padded(data, zero, integer_sums.geometry(op)["padding"], f"{name}.padded", edit)
        changes["padding"] = (0, 0, 0, 0)
    sums = integer_sums.write_sums(op, data, weights, None, (0, _ZERO), edit, **changes)
    totals = weights.sum(tuple(range(1, weights.ndim)), np.int64).astype(np.int32)

    def corrected(total: Expr, zero: Expr, weight: Expr) -> Expr:
        return total - centred(zero) * weight

    return edit.elementwise(corrected, [sums, zero, totals], name)


def _padded(images: Value, zero: Value, padding: tuple[int, ...], name: str, edit: Editor) -> Value:
    """The images in a border of their zero point. A pad has one fill for all images, so several
    zero points are taken out before it and put back after it, in bytes that wrap."""
    if all(cells == 0 for cells in padding):
        return images
    widths = {"before": (0, *padding[:2], 0), "after": (0, *padding[2:], 0)}
    if not Shaped.of(zero).shape:
        return edit.call(nn.PadOp, [images, zero], name, **widths)
    fill = edit.constant(np.zeros((), Shaped.of(zero).dtype), f"{name}.fill")
    shifted = edit.elementwise(operator.sub, [images, zero], f"{name}.shifted")
    padded = edit.call(nn.PadOp, [shifted, fill], f"{name}.border", **widths)
    return edit.elementwise(operator.add, [padded, zero], name)


@dataclass(frozen=True)
class NarrowProductsPass(GraphPass):
    """Turns an int32 `nn.conv` or `nn.matmul` into `qnn.conv2d` or `qnn.dense`, if its data is
    bytes less a zero point and its weights are constants of 16 bits or fewer. No result changes.

    The zero point may be computed at run time, and may differ between rows or between images. That
    is how dynamic-range quantisation reaches the int8 kernels.
    """

    name = "nn-narrow-products"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(NarrowProduct(graph))
