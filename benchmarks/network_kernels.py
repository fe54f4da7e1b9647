"""Kernels of neural networks as people write them in `te`, each with its peer from PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness import Array, Setting, Side
from benchmarks.numpy_peers import Peers
from benchmarks.workloads import EPSILON, Problem, Tensor, Workload
from tenfold import te

Kernel = tuple[Workload, Peers]


def pytorch(bind: Callable[..., Callable[[], Any]], order: str = "") -> Peers:
    """`bind(torch, *inputs)` gives the call. With an `order` such as "NHWC", its result is NCHW."""

    def peers(problem: Problem, setting: Setting) -> list[Side]:
        import torch

        torch.set_num_threads(setting.threads)
        torch.set_grad_enabled(False)
        call = bind(torch, *map(torch.from_numpy, problem.inputs))

        def check() -> None:
            result = call().numpy()
            problem.check(result.transpose(_axes("NCHW", order)) if order else result)

        return [Side("PyTorch", call, check)]

    return peers


def _axes(old: str, new: str) -> list[int]:
    return [old.index(letter) for letter in new]


def _at(tensor: Tensor, order: str, **index: Any) -> Any:
    return tensor(*(index[letter] for letter in order))


def _stage(order: str, sizes: dict[str, int], element: Callable[..., Any], name: str) -> Tensor:
    def by_letter(*index: Any) -> Any:
        return element(**dict(zip(order, index, strict=True)))

    return te.compute([sizes[letter] for letter in order], by_letter, name=name)


def _spread(x: Tensor, order: str, border: int, gap: int) -> Tensor:
    """The image inside a border of zeros, with `gap - 1` more between its cells."""
    sizes = dict(zip(order, map(int, x.shape), strict=True))
    span = (sizes["H"] - 1) * gap + 1

    def element(**at: Any) -> Any:
        h, w = at.pop("H") - border, at.pop("W") - border
        tests = [h >= 0, h < span, w >= 0, w < span, *[h % gap == 0, w % gap == 0] * (gap > 1)]
        return te.if_then_else(te.all(*tests), _at(x, order, H=h // gap, W=w // gap, **at), 0.0)

    wide = dict.fromkeys("HW", span + 2 * border)
    return _stage(order, sizes | wide, element, "spread") if border or gap > 1 else x


def convolution(
    order: str, size: int, inputs: int, outputs: int, taps: int, stride: int = 1, kind: str = "conv"
) -> Kernel:
    """`kind` may also be "depthwise" or "transposed". PyTorch always has the channels last."""
    is_depthwise, is_transposed = kind == "depthwise", kind == "transposed"
    padding, kernel = (taps - 1) // 2, "OIHW" if order == "NCHW" else "HWIO"
    border, gap, step = (taps - 1 - padding, stride, 1) if is_transposed else (padding, 1, stride)
    result = ((size - 1) * gap + 1 + 2 * border - taps) // step + 1
    depth = 1 if is_depthwise else inputs

    def compute(x: Tensor, weights: Tensor) -> Tensor:
        spread = _spread(x, order, border, gap)
        axes = {"I": te.reduce_axis((0, depth), "rc")}
        axes |= {letter: te.reduce_axis((0, taps), f"r{letter.lower()}") for letter in "HW"}

        def element(**at: Any) -> Any:
            place = {letter: at[letter] * step + axes[letter] for letter in "HW"}
            cell = _at(spread, order, N=at["N"], C=at["C"] if is_depthwise else axes["I"], **place)
            terms = [axes[letter] for letter in kernel if letter != "O"]
            return te.sum(cell * _at(weights, kernel, O=at["C"], **axes), axis=terms)

        return _stage(order, {"N": 1, "C": outputs, "H": result, "W": result}, element, kind)

    def reference(x: Array, weights: Array) -> Array:
        spread = np.zeros((1, inputs, *[(size - 1) * gap + 1] * 2))
        spread[..., ::gap, ::gap] = x.transpose(_axes(order, "NCHW"))
        padded = np.pad(spread, [(0, 0), (0, 0), *[(border, border)] * 2])
        windows = sliding_window_view(padded, (taps, taps), (2, 3))[:, :, ::step, ::step]
        terms = f"N{'O' if is_depthwise else 'I'}yxHW,{kernel}->NOyx"
        return np.einsum(terms, windows, weights, optimize=True).transpose(_axes("NCHW", order))

    def bind(torch: Any, x: Any, weights: Any) -> Callable[[], Any]:
        x, weights = x.permute(_axes(order, "NCHW")), weights.permute(_axes(kernel, "OIHW"))
        weights = weights.flip(2, 3).transpose(0, 1) if is_transposed else weights
        factors = (each.contiguous(memory_format=torch.channels_last) for each in (x, weights))
        function = torch.conv_transpose2d if is_transposed else torch.conv2d
        return partial(function, *factors, stride=stride, padding=padding, groups=inputs // depth)

    sizes = {"N": 1, "C": inputs, "H": size, "W": size}
    shape = {"O": outputs, "I": depth, "H": taps, "W": taps}
    shapes = [tuple(sizes[c] for c in order), tuple(shape[c] for c in kernel)]
    name = f"{kind}-{order.lower()}-{taps}x{taps}-{size}x{inputs}"
    return Workload(name, shapes, compute, reference), pytorch(bind, order)


def argmax(rows: int, columns: int) -> Kernel:
    """The index of the first maximum of each row, by TVM's tutorial."""

    def combine(best: Any, term: Any) -> Any:
        keeps = best[1] >= term[1]
        return te.if_then_else(keeps, best[0], term[0]), te.if_then_else(keeps, best[1], term[1])

    def compute(a: Tensor) -> Tensor:
        reducer = te.comm_reducer(combine, lambda i, v: (te.const(-1, i), te.min_value(v)))
        k = te.reduce_axis((0, columns), name="k")
        where, _ = te.compute((rows,), lambda i: reducer((k.var, a[i, k]), axis=k), name="best")
        return te.compute((rows,), lambda i: where[i].astype("float32"), name="argmax")

    def peers(problem: Problem, setting: Setting) -> list[Side]:
        found = np.empty(rows, np.intp)
        call = partial(np.argmax, *problem.inputs, 1, found)
        return [Side("NumPy", call, partial(problem.check, found))]

    name = f"argmax-{rows}x{columns}"
    return Workload(name, [(rows, columns)], compute, partial(np.argmax, axis=1)), peers


def attention(heads: int, tokens: int, depth: int) -> Kernel:
    def compute(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        d, j = te.reduce_axis((0, depth), name="d"), te.reduce_axis((0, tokens), name="j")
        square, lines = (heads, tokens, tokens), (heads, tokens)
        scores = te.compute(square, lambda h, i, n: te.sum(q[h, i, d] * k[h, n, d], d), "scores")
        scaled = te.compute(square, lambda *i: scores(*i) * depth**-0.5, "scaled")
        top = te.compute(lines, lambda h, i: te.max(scaled[h, i, j], j), "top")
        powers = te.compute(square, lambda h, i, n: te.exp(scaled[h, i, n] - top[h, i]), "powers")
        total = te.compute(lines, lambda h, i: te.sum(powers[h, i, j], j), "total")
        shares = te.compute(square, lambda h, i, n: powers[h, i, n] / total[h, i], "shares")
        return te.compute(q.shape, lambda h, i, n: te.sum(shares[h, i, j] * v[h, j, n], j), "out")

    def reference(q: Array, k: Array, v: Array) -> Array:
        powers = (np.exp(a @ b.T * depth**-0.5) for a, b in zip(q, k, strict=True))
        return np.stack([p / p.sum(1, keepdims=True) @ c for p, c in zip(powers, v, strict=True)])

    def bind(torch: Any, *factors: Any) -> Callable[[], Any]:
        batches = [each[None] for each in factors]  # Only these take its fused kernel.
        return lambda: torch.nn.functional.scaled_dot_product_attention(*batches)[0]

    shapes = [(heads, tokens, depth)] * 3
    return Workload(f"attention-{heads}x{tokens}", shapes, compute, reference), pytorch(bind)


softmax_peer = pytorch(lambda torch, a: partial(torch.softmax, a, 1, out=torch.empty_like(a)))
layer_norm_peer = pytorch(
    lambda torch, a, *rest: partial(torch.layer_norm, a, a.shape[1:], *rest, EPSILON)
)
