"""nn-fuse-products: a float product of dequantised factors becomes an exact sum of integers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.analysis.constants import Value, compact
from tenfold.analysis.interpreter import Array
from tenfold.analysis.ranges import centred_rows, largest_sums
from tenfold.dialects import nn, qnn
from tenfold.dialects.nn.base import is_float
from tenfold.dialects.operator import Shaped
from tenfold.errors import TenfoldValueError
from tenfold.language.te import Expr, functions
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.factors import Codes, Data, codes_of, data_of, weights_of
from tenfold.passes.nn.output_quantizer import Quantizer
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern

_LARGEST_SUM = 2**31 - 2


class FuseProduct(GraphPattern):
    """Rewrites the product together with its quantiser, which decides how the bias is added."""

    ROOT = (nn.ConvOp, nn.MatmulOp)

    def rewrite(self, op: nn.ProductOp, edit: Editor) -> None:
        if not is_float(op.result.dtype):
            return
        try:
            self._fuse(op, edit)
        except TenfoldValueError:
            edit.undo()

    def _fuse(self, op: nn.ProductOp, edit: Editor) -> None:
        graph, name, (_, rhs, *biases) = self.graph, op.label.data, op.inputs
        data, alpha = data_of(op.inputs[0], graph, edit), op.options.get("alpha", 1)
        quantizer = Quantizer.after(op.output, graph.constants)
        if not all(each in graph.constants for each in biases):
            raise TenfoldValueError("its bias is computed at run time; make it a constant")
        if isinstance(op, nn.MatmulOp) and (rhs not in graph.constants or _rank(rhs) > 2):
            other = data_of(rhs, graph, edit)
            scale = _scale(alpha, data.scale, other.scale)
            real = graph.constants[biases[0]].astype(np.float64) if biases else np.zeros(())
            _finish(op, _matmul(data, other, name, edit), scale, real, quantizer, edit)
            return
        if rhs not in graph.constants or _rank(rhs) > 4:
            raise TenfoldValueError("its kernel must be a constant with one or two spatial axes")
        weights = weights_of(rhs, _kernel_order(op), graph)
        rows = centred_rows(weights.integers, weights.zero_point)
        scale = _scale(alpha, data.scale, weights.scale)
        room = _LARGEST_SUM - _within_int32(largest_sums(rows, data.magnitude))
        steps, real = self._bias(biases, scale)
        whole, real = _fitting(steps, real, room)
        if excess := data.zero_point - data.whole_zero_point:
            if any(op.options.get("padding", ())):
                raise TenfoldValueError(
                    "it pads with 0, which is not one of its input's levels; "
                    "give the quantiser before it a whole zero point"
                )
            real = real - excess * scale * rows.sum(axis=1)
        if quantizer and biases and real.any() and codes_of(biases[0], graph) is None:
            with np.errstate(all="ignore"):  # onnxruntime rounds it to the scale of the sums.
                steps = np.rint(real.astype(np.float32) / scale.astype(np.float32))
            whole, real = _fitting(steps, real, room)
        _finish(op, _sums(op, data, weights, whole, edit), scale, real, quantizer, edit)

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


def _rank(value: Value) -> int:
    return len(Shaped.of(value).shape)


def _scale(alpha: float, data_scale: float, weight_scale: Any) -> Array:
    """The scale of the sums. It is exact, so rounding it gives the float32 product."""
    with np.errstate(all="ignore"):
        first = data_scale if alpha == 1 else float(np.float32(alpha * data_scale))
        scale = np.asarray(first * weight_scale, np.float64)
        if not np.isfinite(scale.astype(np.float32)).all():
            raise TenfoldValueError("the product of its scales is not finite; export it again")
    return scale


def _within_int32(bounds: Any) -> Any:
    if np.max(bounds) > _LARGEST_SUM:
        raise TenfoldValueError("its sums could overflow int32; split it into smaller layers")
    return bounds


def _fitting(steps: Array | None, real: Array, room: Array) -> tuple[Array | None, Array]:
    """A bias as `steps` in the channels whose sums have `room` for it, and as `real` elsewhere."""
    if steps is None:
        return None, real
    fits = np.abs(steps.astype(np.float64)) <= room
    return np.where(fits, steps, 0).astype(np.int32), np.where(fits, 0, real)


def _order(layout: str, wanted: str) -> list[int]:
    return [layout.index(letter) for letter in wanted if letter in layout]


def _kernel_order(op: nn.ProductOp) -> list[int]:
    return _order(op.kernel_layout.data, "OHWI") if isinstance(op, nn.ConvOp) else [1, 0]


def _as_images(op: nn.ConvOp, shape: Sequence[int]) -> tuple[list[int], list[int]]:
    """The shape of the op's data or result with two spatial axes, and the order that is NHWC."""
    layout, sizes = op.data_layout.data, list(shape)
    if "H" not in layout:
        sizes.insert(layout.index("W"), 1)
        layout = layout.replace("W", "HW")
    return sizes, _order(layout, "NHWC")


def _sums(op: nn.ProductOp, data: Data, weights: Codes, bias: Array | None, edit: Editor) -> Value:
    """Writes the `qnn` product. It has the channels last, as the integer kernels want them."""
    name, kernel, given = f"{op.label.data}.sum", weights.integers, op.options
    source, kind = data.integers, qnn.Conv2dOp if isinstance(op, nn.ConvOp) else qnn.DenseOp
    options: dict[str, Any] = {
        "input_zero_point": np.array(data.whole_zero_point, np.int32),
        "kernel_zero_point": weights.zero_point,
    }
    if isinstance(op, nn.ConvOp):
        shape, order = _as_images(op, Shaped.of(source).shape)
        source = edit.reshape(source, shape, f"{op.label.data}.images")
        source = edit.transpose(source, order, f"{op.label.data}.images")
        options |= {**given, "data_layout": "NHWC", "kernel_layout": "OHWI"}
    if kernel.ndim == 3:
        kernel, (before, after) = kernel[:, None], given["padding"]
        options |= {key: (1, *given[key]) for key in ("strides", "dilation")}
        options["padding"] = (0, before, 0, after)
    factors = [source, edit.constant(kernel, f"{name}.weights")]
    factors += [] if bias is None else [edit.constant(bias, f"{name}.bias")]
    return edit.call(kind, factors, name, "int32", **options)


def _matmul(lhs: Data, rhs: Data, name: str, edit: Editor) -> Value:
    """Writes an integer `nn.matmul`, for a right side that is no constant matrix."""
    if any(side.zero_point != side.whole_zero_point for side in (lhs, rhs)):
        raise TenfoldValueError("the zero point of an input is not whole; export a whole one")
    _within_int32(Shaped.of(lhs.integers).shape[-1] * lhs.magnitude * rhs.magnitude)
    sides = [centred(side.integers, side.whole_zero_point, name, edit) for side in (lhs, rhs)]
    return edit.call(nn.MatmulOp, sides, f"{name}.sum")


def centred(integers: Value, zero_point: int, name: str, edit: Editor) -> Value:
    """The integers as int32, less the zero point."""
    return edit.elementwise(lambda q: q.astype("int32") - zero_point, [integers], f"{name}.centred")


def _finish(
    op: nn.ProductOp, sums: Value, scale: Array, bias: Array, to: Quantizer | None, edit: Editor
) -> None:
    """Replaces the product, or else its quantiser. `bias` is what the sums do not yet include."""

    def arranged(edit: Editor, value: Value) -> Value:
        if not isinstance(op, nn.ConvOp):
            return value
        order, name = _as_images(op, op.result.shape)[1], f"{op.label.data}.output"
        value = edit.transpose(value, np.argsort(order).tolist(), name)
        return edit.reshape(value, op.result.shape, name)

    if to and to.gives_bytes:
        requantize = _requantize(sums, scale, bias, to)
        to.replace(edit, lambda edit, name: arranged(edit, requantize(edit, name)))
    elif (
        to
        and (to.dtype, to.zero_point, to.clips) == ("int32", 0, [])
        and not bias.any()
        and (scale == to.scale).all()
    ):
        to.replace(edit, lambda edit, _: arranged(edit, sums))
    else:
        edit.replace(arranged(edit, real_sums(sums, scale, bias, op.label.data, edit)))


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
    """Turns `nn.conv` and `nn.matmul` on floats into `qnn.conv2d`, `qnn.dense` or an integer
    `nn.matmul`, and the quantiser after them into `qnn.requantize`.

    It works only where `tenfold.match` is "onnxruntime" or "qonnx". A product that has no integer
    form stays a float one.
    """

    name = "nn-fuse-products"

    def rewrite(self, graph: Graph) -> None:
        if graph.is_onnx:
            graph.sweep(FuseProduct(graph))
