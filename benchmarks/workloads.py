"""What is computed: each workload as tensor expressions, and its exact result from NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Array, Side, aligned, aligned_copy
from tenfold import te

Tensor = Any
Shape = tuple[int, ...]

EPSILON = 1e-5
"""What layer normalisation adds to the variance."""


@dataclass(frozen=True)
class Workload:
    name: str
    shapes: Sequence[Shape]
    compute: Callable[..., Tensor]
    """From a placeholder for each of `shapes` to the output."""
    reference: Callable[..., Array]
    """The same on arrays, which are float64 where the workload is float32."""
    dtype: str = "float32"
    positive: bool = False
    """Whether float inputs must be above zero."""

    def tensors(self) -> list[Tensor]:
        """A new copy of the program: its inputs, then its output."""
        inputs = [
            te.placeholder(shape, self.dtype, name="ABC"[position])
            for position, shape in enumerate(self.shapes)
        ]
        return [*inputs, self.compute(*inputs)]


class Problem:
    """A workload's random inputs, which all sides share, and the result that they must give."""

    def __init__(self, workload: Workload) -> None:
        random = np.random.default_rng(0)
        self.dtype = workload.dtype
        if self.dtype == "float32":
            drawn = [random.standard_normal(shape, np.float32) for shape in workload.shapes]
            drawn = [np.exp(array) if workload.positive else array for array in drawn]
            self.expected = workload.reference(*(array.astype(np.float64) for array in drawn))
        else:
            drawn = [random.integers(1 << 14, size=s).astype(self.dtype) for s in workload.shapes]
            self.expected = workload.reference(*drawn)
        self.inputs = [aligned_copy(array) for array in drawn]

    def side(self, name: str, bind: Callable[..., Callable[[], object]]) -> Side:
        """`bind(*inputs, output)` allocates what it needs, and returns the call to time."""
        output = aligned(self.expected.shape, self.dtype)
        return Side(name, bind(*self.inputs, output), partial(self.check, output))

    def compiled_side(self, name: str, function: Callable[..., object]) -> Side:
        """A side that calls `function(*inputs, output)`."""
        return self.side(name, lambda *arrays: partial(function, *arrays))

    def check(self, output: Array) -> None:
        if self.dtype != "float32":
            np.testing.assert_array_equal(output, self.expected)
            return
        # A sum's error follows the size of its terms, and not of a result that they cancel to.
        typical = np.sqrt(np.mean(np.square(self.expected)))
        np.testing.assert_allclose(output, self.expected, rtol=1e-5, atol=2e-5 * typical)


def _row_sum(a: Tensor, name: str = "sum") -> Tensor:
    k = te.reduce_axis((0, a.shape[1]), name="k")
    return te.compute((a.shape[0],), lambda i: te.sum(a[i, k], axis=k), name=name)


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    k = te.reduce_axis((0, a.shape[1]), name="k")
    shape = (a.shape[0], b.shape[1])
    return te.compute(shape, lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="product")


def _matmul_transposed(a: Tensor, b: Tensor) -> Tensor:
    k = te.reduce_axis((0, a.shape[1]), name="k")
    shape = (a.shape[0], b.shape[0])
    return te.compute(shape, lambda i, j: te.sum(a[i, k] * b[j, k], axis=k), name="product")


def _matmul_batched(a: Tensor, b: Tensor) -> Tensor:
    k = te.reduce_axis((0, a.shape[2]), name="k")
    return te.compute(
        (a.shape[0], a.shape[1], b.shape[2]),
        lambda n, i, j: te.sum(a[n, i, k] * b[n, k, j], axis=k),
        name="product",
    )


def _matvec(a: Tensor, x: Tensor) -> Tensor:
    k = te.reduce_axis((0, a.shape[1]), name="k")
    return te.compute((a.shape[0],), lambda i: te.sum(a[i, k] * x[k], axis=k), name="product")


def _dense(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    product = _matmul_transposed(x, weights)
    biased = te.compute(product.shape, lambda i, j: product[i, j] + bias[j], name="biased")
    return te.compute(product.shape, lambda i, j: te.max(biased[i, j], 0.0), name="relu")


def _blur(a: Tensor) -> Tensor:
    height, width = (int(extent) - 2 for extent in a.shape)
    three = te.const(3, a.dtype)
    across = te.compute(
        (height + 2, width),
        lambda y, x: (a[y, x] + a[y, x + 1] + a[y, x + 2]) // three,
        name="across",
    )
    return te.compute(
        (height, width),
        lambda y, x: (across[y, x] + across[y + 1, x] + across[y + 2, x]) // three,
        name="blur",
    )


def _blur_reference(a: Array) -> Array:
    across = (a[:, :-2] + a[:, 1:-1] + a[:, 2:]) // 3
    return (across[:-2] + across[1:-1] + across[2:]) // 3


def _conv(image: Tensor, weights: Tensor) -> Tensor:
    """The image is height, width, channel; the weights are height, width, input, output."""
    height, width, channels = (int(extent) for extent in image.shape)
    padded = te.compute(
        (height + 2, width + 2, channels),
        lambda y, x, c: te.if_then_else(
            te.all(y >= 1, y <= height, x >= 1, x <= width), image[y - 1, x - 1, c], 0.0
        ),
        name="padded",
    )
    ry, rx = te.reduce_axis((0, 3), name="ry"), te.reduce_axis((0, 3), name="rx")
    rc = te.reduce_axis((0, channels), name="rc")
    return te.compute(
        (height, width, weights.shape[3]),
        lambda y, x, c: te.sum(
            padded[y + ry, x + rx, rc] * weights[ry, rx, rc, c], axis=[ry, rx, rc]
        ),
        name="conv",
    )


def _conv_reference(image: Array, weights: Array) -> Array:
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
    return np.tensordot(windows, weights, axes=((3, 4, 2), (0, 1, 2)))


def _softmax(a: Tensor) -> Tensor:
    k = te.reduce_axis((0, a.shape[1]), name="k")
    top = te.compute((a.shape[0],), lambda i: te.max(a[i, k], axis=k), name="top")
    powers = te.compute(a.shape, lambda i, j: te.exp(a[i, j] - top[i]), name="powers")
    total = _row_sum(powers, "total")
    return te.compute(a.shape, lambda i, j: powers[i, j] / total[i], name="softmax")


def _softmax_reference(a: Array) -> Array:
    return np.exp(a) / np.exp(a).sum(axis=1, keepdims=True)


def _layer_norm(a: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    rows, columns = (int(extent) for extent in a.shape)
    total = _row_sum(a, "total")
    mean = te.compute((rows,), lambda i: total[i] / columns, name="mean")
    centred = te.compute(a.shape, lambda i, j: a[i, j] - mean[i], name="centred")
    squared = te.compute(a.shape, lambda i, j: centred[i, j] * centred[i, j], name="squared")
    squares = _row_sum(squared, "squares")
    scale = te.compute((rows,), lambda i: te.rsqrt(squares[i] / columns + EPSILON), name="scale")
    return te.compute(
        a.shape, lambda i, j: centred[i, j] * scale[i] * gain[j] + bias[j], name="norm"
    )


def _layer_norm_reference(a: Array, gain: Array, bias: Array) -> Array:
    deviation = np.sqrt(a.var(axis=1, keepdims=True) + EPSILON)
    return (a - a.mean(axis=1, keepdims=True)) / deviation * gain + bias


def _five_stages(a: Tensor, b: Tensor) -> Tensor:
    scaled = te.compute(a.shape, lambda i, j: a[i, j] * 1.5, name="scaled")
    shifted = te.compute(a.shape, lambda i, j: scaled[i, j] + b[i, j], name="shifted")
    clipped = te.compute(a.shape, lambda i, j: te.max(shifted[i, j], 0.0), name="clipped")
    squared = te.compute(a.shape, lambda i, j: clipped[i, j] * clipped[i, j], name="squared")
    return te.compute(a.shape, lambda i, j: squared[i, j] - a[i, j], name="residual")


def _add(a: Tensor, b: Tensor) -> Tensor:
    return te.compute(a.shape, lambda i: a[i] + b[i], name="sum")


def gemm(m: int, n: int, k: int) -> Workload:
    name = f"gemm-{m}" if m == n == k else f"gemm-{m}x{n}x{k}"
    return Workload(name, [(m, k), (k, n)], _matmul, np.matmul)


def function(name: str) -> Workload:
    """One math function, on an array that fits in the second-level cache."""

    def compute(a: Tensor) -> Tensor:
        return te.compute(a.shape, lambda i: getattr(te, name)(a[i]), name=name)

    return Workload(name, [(32768,)], compute, getattr(np, name), positive=name == "log")


def chain(stages: int) -> Workload:
    """Each stage adds an element to its neighbour, so that it needs bounds of its own."""

    def stage(a: Tensor, name: str) -> Tensor:
        return te.compute((int(a.shape[0]) - 1,), lambda i: (a[i] + a[i + 1]) * 0.5, name=name)

    def compute(a: Tensor) -> Tensor:
        for number in range(stages):
            a = stage(a, f"stage{number}")
        return a

    def reference(a: Array) -> Array:
        for _ in range(stages):
            a = (a[:-1] + a[1:]) * 0.5
        return a

    return Workload(f"chain-{stages}", [(1024,)], compute, reference)


_SQUARE = (1024, 1024)

GEMM = gemm(1024, 1024, 1024)
GEMM_RAGGED = gemm(1000, 997, 1003)
GEMM_WIDE = gemm(64, 4096, 256)
GEMM_TRANSPOSED = Workload(
    "gemm-transposed", [_SQUARE, _SQUARE], _matmul_transposed, lambda a, b: a @ b.T
)
GEMM_BATCHED = Workload("gemm-batched", [(32, 128, 128)] * 2, _matmul_batched, np.matmul)
MATVEC = Workload("matvec", [_SQUARE, (1024,)], _matvec, np.matmul)
DENSE = Workload(
    "dense", [(256, 1024), _SQUARE, (1024,)], _dense, lambda x, w, b: np.maximum(x @ w.T + b, 0)
)
ROW_SUM = Workload("row-sum", [_SQUARE], _row_sum, lambda a: a.sum(axis=1))
BLUR = Workload("blur", [(2050, 2050)], _blur, _blur_reference, "uint16")
CONV = Workload("conv", [(56, 56, 64), (3, 3, 64, 64)], _conv, _conv_reference)
SOFTMAX = Workload("softmax", [_SQUARE], _softmax, _softmax_reference)
LAYER_NORM = Workload("layer-norm", [_SQUARE, (1024,), (1024,)], _layer_norm, _layer_norm_reference)
FIVE_STAGES = Workload(
    "five-stages", [_SQUARE] * 2, _five_stages, lambda a, b: np.maximum(a * 1.5 + b, 0) ** 2 - a
)
TINY = Workload("tiny-call", [(8,), (8,)], _add, np.add)
