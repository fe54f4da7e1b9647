"""nn-fuse-products: a float product of dequantised factors becomes an exact sum of integers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.analysis.constants import Value, compact
from tenfold.analysis.interpreter import Array
from tenfold.analysis.ranges import centred_rows, largest_sums
from tenfold.dialects import nn
from tenfold.dialects.operator import Shaped
from tenfold.language.te import Expr, functions
from tenfold.operators import levels
from tenfold.passes.nn import integer_sums
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.factors import Codes, Data, codes_of, data_of, weights_of
from tenfold.passes.nn.integer_sums import Product, as_result, kernel_order
from tenfold.passes.nn.output_quantizer import Quantizer
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern

_LARGEST_SUM = 2**31 - 2


class FuseProduct(GraphPattern):
    """Rewrites the product together with its quantiser, which decides how the bias is added."""

    ROOT = (nn.ConvOp, nn.MatmulOp)

    def rewrite(self, op: Product, edit: Editor) -> None:
        if op.result.dtype == "float32" and not self._fuse(op, edit):
            edit.undo()

    def _fuse(self, op: Product, edit: Editor) -> bool:
        """Whether the product has an integer form, which has then replaced it."""
        graph, (lhs, rhs, *biases) = self.graph, op.inputs
        if any(0 in Shaped.of(each).shape for each in (lhs, rhs)):
            return False
        if not all(each in graph.constants for each in biases):
            return False
        if (data := data_of(lhs, graph, edit)) is None:
            return False
        if rhs in graph.constants and (weights := weights_of(rhs, kernel_order(op), graph)):
            return self._with_weights(op, data, weights, edit)
        if isinstance(op, nn.ConvOp) or (other := data_of(rhs, graph, edit)) is None:
            return False
        scale = _scale(op, data.scale, other.scale)
        if scale is None or (sums := _matmul(data, other, op.label.data, edit)) is None:
            return False
        real = graph.constants[biases[0]].astype(np.float64) if biases else np.zeros(())
        _finish(op, sums, scale, real, Quantizer.after(op.output, graph.constants), edit)
        return True

    def _with_weights(self, op: Product, data: Data, weights: Codes, edit: Editor) -> bool:
        graph, biases = self.graph, list(op.inputs[2:])
        rows = centred_rows(weights.integers, weights.zero_point)
        scale = _scale(op, data.scale, weights.scale)
        room = _LARGEST_SUM - largest_sums(rows, data.magnitude)
        if scale is None or room.min() < 0:
            return False
        steps, real = self._bias(biases, scale)
        whole, real = _fitting(steps, real, room)
        if excess := data.zero_point - data.whole_zero_point:
            # The border is 0, which is no level. And a row holds all of a batch's matrices.
            if any(op.options.get("padding", ())) or not integer_sums.has_int8_kernel(op):
                return False
            real = real - excess * scale * rows.sum(axis=1)
        quantizer = Quantizer.after(op.output, graph.constants)
        if quantizer and biases and real.any() and codes_of(biases[0], graph) is None:
            with np.errstate(all="ignore"):  # onnxruntime rounds it to the scale of the sums.
                steps = np.rint(real.astype(np.float32) / scale.astype(np.float32))
            whole, real = _fitting(steps, real, room)
        source = integer_sums.channels_last(op, data.integers, edit)
        zero_points = data.whole_zero_point, weights.zero_point
        sums = integer_sums.write_sums(op, source, weights.integers, whole, zero_points, edit)
        _finish(op, sums, scale, real, quantizer, edit)
        return True

    def _bias(self, biases: list[Value], scale: Array) -> tuple[Array | None, Array]:
        """The bias as int32, if it is given so on the scale of the sums, and as real numbers."""
        if not biases:
            return None, np.zeros(())
        codes = codes_of(biases[0], self.graph)
        real = self.graph.constants[biases[0]].astype(np.float64)
        if codes is None or codes.integers.dtype != np.int32 or codes.zero_point.any():
            return None, real
        if not np.allclose(codes.scale, scale, rtol=1e-5, atol=0):
            return None, real
        return codes.integers, codes.integers * codes.scale if codes.scale.itemsize > 4 else real


def _scale(op: Product, data_scale: float, weight_scale: Any) -> Array | None:
    """The scale of the sums, if it is finite. It is exact, so it rounds to the float32 product."""
    alpha = op.options.get("alpha", 1)
    with np.errstate(all="ignore"):
        first = data_scale if alpha == 1 else float(np.float32(alpha * data_scale))
        scale = np.asarray(first * weight_scale, np.float64)
        return scale if np.isfinite(scale.astype(np.float32)).all() else None


def _fitting(steps: Array | None, real: Array, room: Array) -> tuple[Array | None, Array]:
    """A bias as `steps` in the channels whose sums have `room` for it, and as `real` elsewhere."""
    if steps is None:
        return None, real
    fits = np.abs(steps.astype(np.float64)) <= room
    return np.where(fits, steps, 0).astype(np.int32), np.where(fits, 0, real)


def _matmul(lhs: Data, rhs: Data, name: str, edit: Editor) -> Value | None:
    """Writes an integer `nn.matmul`, if the zero points are whole and no sum can overflow."""
    if any(side.zero_point != side.whole_zero_point for side in (lhs, rhs)):
        return None
    if Shaped.of(lhs.integers).shape[-1] * lhs.magnitude * rhs.magnitude > _LARGEST_SUM:
        return None
    sides = [centred(side.integers, side.whole_zero_point, name, edit) for side in (lhs, rhs)]
    return edit.call(nn.MatmulOp, sides, f"{name}.sum")


def centred(integers: Value, zero_point: int, name: str, edit: Editor) -> Value:
    """The integers as int32, less the zero point."""
    return edit.elementwise(lambda q: levels.centred(q, zero_point), [integers], f"{name}.centred")


def _finish(
    op: Product, sums: Value, scale: Array, bias: Array, to: Quantizer | None, edit: Editor
) -> None:
    """Replaces the product, or else its quantiser. `bias` is what the sums do not yet include."""
    if to and to.gives_bytes:
        requantize = _requantize(sums, scale, bias, to)
        to.replace(edit, lambda edit, name: as_result(op, requantize(edit, name), edit))
    else:
        edit.replace(as_result(op, real_sums(sums, scale, bias, op.label.data, edit), edit))


def real_sums(sums: Value, scale: Array, bias: Array, name: str, edit: Editor) -> Value:
    """`sums * scale + bias` in float32. The two stay binary64 for `nn-find-thresholds`."""
    factors, terms = [compact(scale)] * bool((scale != 1).any()), [compact(bias)] * bool(bias.any())

    def real(total: Expr, *numbers: Expr) -> Expr:
        value = total.astype("float32")
        value = value * numbers[0].astype("float32") if factors else value
        return value + numbers[-1].astype("float32") if terms else value

    return edit.elementwise(real, [sums, *factors, *terms], name)


def _requantize(
    sums: Value, scale: Array, bias: Array, to: Quantizer
) -> Callable[[Editor, str], Value]:
    """A function that writes the op from sums to bytes. With a real bias the op is a formula, in
    which a channel whose bias is 0 still gets the bits of `qnn.requantize`."""
    if not bias.any():
        return lambda edit, name: to.requantized(edit, sums, scale, name)
    with np.errstate(all="ignore"):
        ratio = np.asarray(scale.astype(np.float32) / np.float32(to.scale))
        offset = np.asarray(bias / to.scale, np.float32)

    def level(total: Expr, ratio: Expr, offset: Expr) -> Expr:
        steps = functions.nearbyint(total.astype("float32") * ratio + offset)
        return to.nearest(steps + to.zero_point)

    return lambda edit, name: edit.elementwise(level, [sums, ratio, offset], name)


@dataclass(frozen=True)
class FuseProductsPass(GraphPass):
    """Turns `nn.conv` and `nn.matmul` on floats into `qnn.conv2d`, `qnn.dense` or their own
    integer forms, and the quantiser after them into `qnn.requantize`.

    It works only where `tenfold.match` is "onnxruntime" or "qonnx". A product that has no integer
    form stays a float one.
    """

    name = "nn-fuse-products"

    def rewrite(self, graph: Graph) -> None:
        if graph.is_onnx:
            graph.sweep(FuseProduct(graph))
