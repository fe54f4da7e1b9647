"""Conv, Gemm and MatMul: exact int32 sums, and the recipe from those to the file's floats."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks
from tenfold.frontend.onnx import bits, formulas, linear, movement
from tenfold.frontend.onnx.call import FLOAT, Call, broadcast
from tenfold.frontend.onnx.factors import Data, Weights, data_of
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.formulas import Step
from tenfold.frontend.onnx.values import Activation, Coding, Constant, Grid, Value
from tenfold.frontend.onnx.view import MAX_TABLE, View, compact, reshaped
from tenfold.frontend.qnn import operators as qnn
from tenfold.language.te import Expr, Tensor, reduction
from tenfold.operators.common import shape_of, stage

_LARGEST_SUM = 2**31 - 2

Bias = NDArray[Any] | None


@dataclass(frozen=True)
class _Product:
    """A layer with constant weights. Its sums are stored with the channel last."""

    data: Data
    weights: Weights
    on_bytes: Callable[[Bias], Tensor]
    """The int8 kernel, given an int32 bias."""
    vectors: Callable[[], Tensor] | None
    """The vectors that the weights' rows meet, if a `bnn` kernel can have them."""
    view: Callable[[Tensor], View]
    padded: bool = False

    def result(self, bias: Constant | None, name: str, alpha: float = 1.0) -> Activation:
        """`alpha` times the product, plus `bias`: one number, or one for each channel."""
        data, rows = self.data, self.weights.centred()
        scale = _scale(alpha, data.scale, self.weights.scale)
        bounds = np.abs(rows).sum(axis=1, dtype=np.int64) * data.magnitude
        bound, room = _checked_bound(int(bounds.max())), _LARGEST_SUM - bounds
        whole, real = _split_bias(bias, scale, room)
        is_plain_float = bias is not None and bias.dtype == "float32" and bias.codes is None
        if excess := data.zero_point - data.whole_zero_point:
            if self.padded:
                raise TenfoldValueError(
                    "it pads with 0, which is not one of its input's levels; "
                    "give the quantiser before it a whole zero point"
                )
            real = real - excess * scale * rows.sum(axis=1)
        signed_sums = None
        ternary = data.magnitude <= 1 and not data.zero_point and np.abs(rows).max() <= 1
        if self.vectors and ternary and whole is None and data.view.stored.dtype != "uint8":
            vectors = self.vectors

            def matvec(signs: NDArray[np.int64]) -> Tensor:
                # Each use gets a chain of its own, since a kernel is made from a whole chain.
                return bits.matvec(vectors(), rows * signs.reshape(-1, 1), f"{name}.sum")

            signed_sums, sums = matvec, matvec(np.ones(1, np.int64))
        else:
            sums = self.on_bytes(whole)
        if whole is not None:
            bound = int((bounds + np.abs(whole)).max())

        def fused(grid: Grid, name: str) -> Tensor:
            total, rest = sums, real
            if is_plain_float and real.any():  # onnxruntime rounds it to the scale of the sums.
                steps = np.rint(real.astype(np.float32) / scale.astype(np.float32))
                rounded, rest = _fitting(steps, real, room)
                total = self.on_bytes(rounded)
            if rest.any():
                return _requantized_with(rest, total, scale, grid, name)
            return linear.requantized(total, scale, 0, grid, name)

        def on_channels(values: NDArray[Any]) -> NDArray[Any]:
            return compact(values.reshape(*[1] * (sums.ndim - 1), -1))

        return Activation(
            self.view(sums),
            Coding(on_channels(scale), np.array(0), -bound, bound),
            (Step(formulas.add, (on_channels(real),)),) if real.any() else (),
            fused=fused,
            signed_sums=signed_sums,
        )


def _scale(alpha: float, data_scale: float, weight_scale: Any) -> NDArray[np.float64]:
    """Exact, so that rounding it to float32 gives the float32 product."""
    first = data_scale if alpha == 1 else float(np.float32(alpha * data_scale))
    scale = np.asarray(first * weight_scale, np.float64)
    if not np.isfinite(scale.astype(np.float32)).all():
        raise damaged("the product of its scales is not finite")
    return scale


def _checked_bound(bound: int) -> int:
    if bound > _LARGEST_SUM:
        raise TenfoldValueError("its sums could overflow int32; split it into smaller layers")
    return bound


def _split_bias(
    bias: Constant | None, scale: NDArray[Any], room: NDArray[np.int64]
) -> tuple[Bias, NDArray[Any]]:
    """As int32 where it is given so, on the scale of the sums, and as reals elsewhere."""
    count = len(room)
    if bias is None:
        return None, np.zeros(count)
    if bias.array.size not in (1, count) or not np.isfinite(bias.array).all():
        raise damaged(f"its bias of shape {list(bias.shape)} is not {count} finite numbers")
    bias = bias.moved(lambda array: np.broadcast_to(array.ravel(), count))
    if bias.dtype == "int32":
        return _fitting(bias.array, bias.array * scale, room)
    codes, real = bias.codes, bias.array.astype(np.float64)
    is_whole = codes and codes.integers.dtype == np.int32 and not codes.zero_point.any()
    if codes and is_whole and np.allclose(codes.scale, scale, rtol=1e-5, atol=0):
        return _fitting(codes.integers, real, room)
    return None, real


def _fitting(
    steps: NDArray[Any], real: NDArray[Any], room: NDArray[np.int64]
) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """A bias as `steps` in the channels whose sums have `room` for it, and as `real` elsewhere."""
    fits = np.abs(steps.astype(np.float64)) <= room
    return np.where(fits, steps, 0).astype(np.int32), np.where(fits, 0, real)


def _requantized_with(
    bias: NDArray[Any], sums: Tensor, scale: NDArray[Any], grid: Grid, name: str
) -> Tensor:
    """`linear.requantized` with a real bias. A channel where that is 0 gets the same bits."""
    tables = scale.astype(np.float32) / np.float32(grid.scale), bias / grid.scale

    def element(*index: Expr) -> Expr:
        at = formulas.Expressions(index[-1:], name)
        ratio, offset = (at.load(np.ravel(table)) for table in tables)
        steps = at.even(sums(*index).astype("float32") * ratio + offset)
        return linear.nearest(steps + grid.zero_point, grid)

    return stage(shape_of(sums), element, name)


def _weights(source: Constant) -> Weights:
    checks.checked_shape(source.shape, "weights")
    return Weights.of(source)


def _bias(call: Call) -> Constant | None:
    return call.constant(2, "bias", ("float32", "int32")) if call.optional(2) else None


def conv(call: Call) -> Activation:
    source, kernel = call.activation(0, FLOAT), call.constant(1, "kernel", FLOAT)
    rows, columns = call.windows(source.shape, kernel.shape[2:])
    if (call.integers("kernel_shape") or kernel.shape[2:]) != kernel.shape[2:]:
        raise damaged(f"its kernel_shape is not that of its weights, {list(kernel.shape)}")
    (batch, channels), groups = source.shape[:2], call.integer("group", 1)
    if groups < 1 or kernel.shape[1] * groups != channels or kernel.shape[0] % groups:
        raise damaged(
            f"weights of shape {list(kernel.shape)} do not fit {channels} channels "
            f"in {groups} groups"
        )
    plane = (rows.positions, columns.positions)[4 - len(source.shape) :]
    shape = checks.checked_shape((batch, kernel.shape[0], *plane), call.name)
    padding = (rows.before, columns.before, rows.after, columns.after)
    spanned = [each.before + each.size + each.after for each in (rows, columns)]
    checks.checked_shape((batch, channels, *spanned), f"{call.name}.padded")
    data, cells = data_of(source), (*kernel.shape[:2], rows.kernel, columns.kernel)
    weights = _weights(kernel.moved(lambda array: array.reshape(cells).transpose(0, 2, 3, 1)))

    def on_bytes(bias: Bias) -> Tensor:
        return qnn.conv2d(
            data.without_bits().view.images,
            weights.integers,
            data.whole_zero_point,
            weights.zero_point,
            bias,
            strides=(rows.stride, columns.stride),
            padding=padding,
            dilation=(rows.dilation, columns.dilation),
            groups=groups,
            data_layout="NHWC",
            kernel_layout="OHWI",
            name=f"{call.name}.sum",
        )

    def vectors() -> Tensor:
        return bits.window(data.view.images, rows, columns, f"{call.name}.window")

    def view(sums: Tensor) -> View:
        return View(sums, (0, 3, 1, 2), shape)

    dense = groups == rows.dilation == columns.dilation == 1
    product = _Product(data, weights, on_bytes, vectors if dense else None, view, any(padding))
    return product.result(_bias(call), call.name)


def gemm(call: Call) -> Activation:
    sides = [call.value(number, FLOAT) for number in (0, 1)]
    if any(len(side.shape) != 2 for side in sides):
        raise damaged("its inputs are not both matrices")
    flips = (call.integer("transA", 0), call.integer("transB", 0))
    lhs, rhs = (
        movement.transposed(side, (1, 0)) if flip else side
        for side, flip in zip(sides, flips, strict=True)
    )
    bias, alpha, beta = _bias(call), call.real("alpha", 1.0), call.real("beta", 1.0)
    shape = (lhs.shape[0], rhs.shape[1])
    if bias and broadcast(bias.shape, shape) != shape:
        raise damaged(f"its bias of shape {list(bias.shape)} does not fit {list(shape)}")
    if bias and beta != 1:
        bias = Constant(bias.array * np.float32(beta))
    if bias is None or (
        beta == 1 and isinstance(rhs, Constant) and math.prod(bias.shape[:-1]) == 1
    ):
        return _multiplied(call, lhs, rhs, bias, alpha)
    product = _multiplied(call, lhs, rhs, None, alpha)
    assert product.coding is not None
    offset = bias.array * product.coding.scale if bias.dtype == "int32" else bias.array
    return product.then(formulas.add, offset)


def matmul(call: Call) -> Activation:
    return _multiplied(call, call.value(0, FLOAT), call.value(1, FLOAT), None, 1.0)


def _multiplied(
    call: Call, lhs: Value, rhs: Value, bias: Constant | None, alpha: float
) -> Activation:
    if not lhs.shape or not rhs.shape or lhs.shape[-1] != rhs.shape[-2:][0]:
        raise damaged(f"it cannot multiply the shapes {list(lhs.shape)} and {list(rhs.shape)}")
    call = call.on(lhs, rhs)
    data, depth = data_of(call.activation(0)), lhs.shape[-1]
    if isinstance(rhs, Activation) or len(rhs.shape) > 2:
        return _batched(data, data_of(call.activation(1)), alpha, call.name)
    if depth > MAX_TABLE:
        raise TenfoldValueError(f"its rows have {depth:,} elements; the limit is {MAX_TABLE:,}")
    shape = checks.checked_shape((*lhs.shape[:-1], *rhs.shape[1:]), call.name)
    weights = _weights(rhs.moved(lambda array: array.reshape(depth, -1).T))
    weights = replace(weights, integers=weights.integers[:, data.view.rows()[1]])
    matrix = (*(lhs.shape[:-1] or (1,)), depth)

    def on_bytes(bias: Bias) -> Tensor:
        stored = reshaped(data.without_bits().view.rows()[0], matrix)
        zero_points = data.whole_zero_point, weights.zero_point
        return qnn.dense(stored, weights.integers, *zero_points, bias, name=f"{call.name}.sum")

    def vectors() -> Tensor:
        stored = data.view.rows()[0]
        if stored.ndim > 2 and matrix == (shape_of(stored)[0], depth):
            return bits.flatten(stored, f"{call.name}.rows")
        return reshaped(stored, matrix)

    product = _Product(data, weights, on_bytes, vectors, lambda sums: View.of(sums).reshaped(shape))
    return product.result(bias, call.name, alpha)


def _batched(lhs: Data, rhs: Data, alpha: float, name: str) -> Activation:
    """NumPy's matmul, for a right side that is no constant matrix."""
    if any(side.zero_point != side.whole_zero_point for side in (lhs, rhs)):
        raise TenfoldValueError("the zero point of an input is not whole; export a whole one")
    left, right = lhs.view.shape, rhs.view.shape
    stacks, depth = broadcast(left[:-2], right[:-2]), left[-1]
    shape = checks.checked_shape((*stacks, *left[-2:-1], *right[1:][-1:]), name)
    matrices = (1, *left)[-max(2, len(left)) :], (*right, 1)[: max(2, len(right))]
    a, b = (
        side.without_bits().view.reshaped(sizes).arranged()
        for side, sizes in zip((lhs, rhs), matrices, strict=True)
    )
    k = reduction.reduce_axis((0, depth), "k")

    def read(tensor: Tensor, side: Data, *index: Any) -> Expr:
        pairs = zip(index[-tensor.ndim :], shape_of(tensor), strict=True)
        return tensor(*(at if n > 1 else 0 for at, n in pairs)).astype("int32") - int(
            side.zero_point
        )

    def element(*i: Expr) -> Any:
        return reduction.sum(read(a, lhs, *i[:-1], k) * read(b, rhs, *i[:-2], k, i[-1]), k)

    sums = stage((*stacks, matrices[0][-2], matrices[1][-1]), element, f"{name}.sum")
    scale = _scale(alpha, lhs.scale, rhs.scale)
    bound = _checked_bound(depth * lhs.magnitude * rhs.magnitude)
    return Activation(
        View.of(sums).reshaped(shape),
        Coding(scale, np.array(0), -bound, bound),
        fused=lambda grid, name: linear.requantized(sums, scale, 0, grid, name),
    )
