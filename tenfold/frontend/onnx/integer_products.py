"""The products that are exact sums of bytes less their zero points, whenever those are known.

Each is an int32 `nn.conv` or `nn.matmul`, which `nn-narrow-products` gives the int8 kernels.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.dtypes import FLOAT, FLOATS
from tenfold.frontend.onnx import products
from tenfold.frontend.onnx.call import Call, Converter, broadcast
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import reshaped, transposed
from tenfold.frontend.onnx.packed import unpacked
from tenfold.frontend.onnx.quantization import dequantize_blocks, saturated
from tenfold.frontend.qnn.dynamic import quantize_unsigned
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, functions
from tenfold.operators.levels import centred

_Factor = tuple[int, int]
"""The numbers of two inputs: bytes, and their zero point."""


def conv_integer(call: Call) -> Tensor:
    return _conv_sums(call, (0, 2), (1, 3))


def matmul_integer(call: Call) -> Tensor:
    return _matmul_sums(call, (0, 2), (1, 3))


def qlinear_conv(call: Call) -> Tensor:
    sums = _conv_sums(call, (0, 2), (3, 5), call.optional(8, ["int32"]))
    channels = extents(sums)[1:2] + (1,) * (sums.ndim - 2)
    return _requantized(call, sums, _fitted(call, 1, ()), _fitted(call, 4, channels))


def qlinear_matmul(call: Call) -> Tensor:
    return _requantized(call, _matmul_sums(call, (0, 2), (3, 5)), *_matmul_scales(call, 0, 1, 3, 4))


def matmul_integer_to_float(call: Call) -> Tensor:
    sums, dtype = _matmul_sums(call, (0, 4), (1, 5)), call.input(2, FLOATS).dtype

    def real(total: Expr, first: Expr, second: Expr) -> Expr:
        scale = first.astype("float32") * second.astype("float32")
        return (total.astype("float32") * scale).astype(dtype)

    result = _per_sum(call, real, sums, *_matmul_scales(call, 0, 2, 1, 3))
    if (bias := call.optional(6, [dtype])) is None:
        return result
    return _per_sum(call, operator.add, result, bias)


def dynamic_quantize_matmul(call: Call) -> Tensor:
    data, scale, zero_point = quantize_unsigned(call.input(0, FLOAT), f"{call.name}.input")
    weights, weight_scale = call.input(1), call.input(2)
    others = zero_point, call.optional(3), call.optional(4)
    return matmul_integer_to_float(call.on(data, weights, scale, weight_scale, *others))


def _conv_sums(call: Call, data: _Factor, weights: _Factor, bias: Tensor | None = None) -> Tensor:
    kernel = call.shape(weights[0])
    channels = kernel[:1] + (1,) * (len(kernel) - 1)
    factors = _centred(call, *data, ()), _centred(call, *weights, channels)
    return products.conv(call.on(*factors, bias), ["int32"])


def _matmul_sums(call: Call, lhs: _Factor, rhs: _Factor) -> Tensor:
    rows, columns = _lines(call, lhs[0], rhs[0])
    return products.matmul(call.on(_centred(call, *lhs, rows), _centred(call, *rhs, columns)))


def _lines(call: Call, lhs: int, rhs: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape of one number for each row of the left factor, and each column of the right."""
    left, right = call.shape(lhs), call.shape(rhs)
    rows = (*left[:-1], 1) if len(left) > 1 else ()
    return rows, (*right[:-2], 1, right[-1]) if len(right) > 1 else ()


def _matmul_scales(call: Call, lhs: int, first: int, rhs: int, second: int) -> list[Tensor]:
    """The scales of both factors, to broadcast to the product, which lacks a vector's axis."""
    rows, columns = _lines(call, lhs, rhs)
    left, right = _fitted(call, first, rows), _fitted(call, second, columns)
    if not columns:
        left = reshaped(call, left, extents(left)[:-1])
    if not rows:
        right = reshaped(call, right, extents(right)[:-2] + extents(right)[-1:])
    return [left, right]


def _centred(call: Call, number: int, zero_point: int, most: tuple[int, ...]) -> Tensor:
    data = call.input(number, BYTES)
    if call.optional(zero_point, [data.dtype]) is None:
        return call.map(centred, data)
    return call.map(centred, data, _fitted(call, zero_point, most))


def _fitted(call: Call, number: int, most: tuple[int, ...]) -> Tensor:
    """A scale or a zero point that broadcasts to the shape `most`. A list runs along the last
    axis of that which has its length."""
    given, shape = call.input(number), call.shape(number)
    if math.prod(shape) == 1:
        return reshaped(call, given, ())
    if len(shape) == 1 and shape[0] in most:
        shape += (1,) * most[::-1].index(shape[0])
    if len(shape) > len(most) or broadcast(shape, most) != most:
        raise TenfoldValueError(
            f"its input {number} has the shape {list(call.shape(number))}; export one number "
            "there" + f", or the shape {list(most)}" * bool(most)
        )
    return reshaped(call, given, shape)


def _per_sum(call: Call, formula: Callable[..., Expr], sums: Tensor, *others: Tensor) -> Tensor:
    if extents(result := call.map(formula, sums, *others)) != extents(sums):
        raise damaged(f"its bias or a scale does not fit the shape {list(extents(sums))}")
    return result


def _requantized(call: Call, sums: Tensor, *scales: Tensor) -> Tensor:
    """To the scale and the zero point in inputs 6 and 7, with the bits of `qnn.requantize`."""
    dtype = call.input(7, BYTES).dtype
    call.input(6, FLOATS)
    for number in (1, 4):
        call.input(number, [call.input(6).dtype])
    ratio = call.map(lambda x, w, y: (x * w / y).astype("float32"), *scales, _fitted(call, 6, ()))

    def level(total: Expr, ratio: Expr, zero: Expr) -> Expr:
        return saturated(functions.nearbyint(total.astype("float32") * ratio), zero, dtype)

    return _per_sum(call, level, sums, ratio, _fitted(call, 7, ()))


def matmul_n_bits(call: Call) -> Tensor:
    """A float product with weights that are quantised in blocks along K, and packed into bytes."""
    data = call.input(0, FLOATS)
    depth, units, block = (call.integer(name) for name in ("K", "N", "block_size"))
    call.attributes.ignore("accuracy_level")  # It is the least accuracy that will do.
    if (bits := call.integer("bits", 4)) not in (2, 4, 8):
        raise TenfoldValueError(f"its weights have {bits} bits; quantise them to 2, 4 or 8")
    if min(depth, units, block) < 1:
        raise damaged("its K, N or block_size is not positive")
    blocks = -(-depth // block)
    levels = unpacked(call.array(1, "weight", ["uint8"]), "uint8", bits, (units, blocks * block))
    if not call.has(3):
        zero_points = call.tensor(np.full((units, blocks), 1 << bits - 1, np.uint8))
    elif call.input(3, ["uint8", data.dtype]).dtype == "uint8":
        zero_points = call.tensor(
            unpacked(call.array(3, "zero point"), "uint8", bits, (units, blocks))
        )
    else:
        zero_points = reshaped(call, call.input(3), (units, blocks))
    grid = [reshaped(call, call.input(2, [data.dtype]), (units, blocks)), zero_points]
    weights = dequantize_blocks(call, call.tensor(levels[:, :depth]), grid, 1, block)
    weights = products.converted(call, weights, data.dtype)
    result = products.matmul(call.on(data, transposed(call, weights, (1, 0))))
    if (bias := call.optional(5, [data.dtype])) is None:
        return result
    return _per_sum(call, operator.add, result, bias)


CONVERTERS: dict[str, Converter] = {
    "ConvInteger": conv_integer,
    "MatMulInteger": matmul_integer,
    "com.microsoft.DynamicQuantizeMatMul": dynamic_quantize_matmul,
    "com.microsoft.MatMulIntegerToFloat": matmul_integer_to_float,
    "com.microsoft.MatMulNBits": matmul_n_bits,
}

LIMITS = {"com.microsoft.MatMulNBits": "`g_idx`; weights that are computed at run time"}
