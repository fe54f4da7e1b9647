"""NumPy at its best: every step writes into memory that was allocated beforehand."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness import Array, Setting, Side
from benchmarks.workloads import EPSILON, Problem

Call = Callable[[], object]
Peers = Callable[[Problem, Setting], list[Side]]


def _peer(name: str) -> Callable[[Callable[..., Call]], Peers]:
    return lambda bind: lambda problem, setting: [problem.side(name, bind)]


def ufunc(function: np.ufunc) -> Peers:
    return lambda problem, setting: [problem.compiled_side(f"NumPy {function.__name__}", function)]


@_peer("OpenBLAS")
def matmul(a: Array, b: Array, out: Array) -> Call:
    return partial(np.matmul, a, b, out)


@_peer("OpenBLAS")
def matmul_transposed(a: Array, b: Array, out: Array) -> Call:
    return partial(np.matmul, a, b.T, out)


@_peer("NumPy")
def dense(x: Array, weights: Array, bias: Array, out: Array) -> Call:
    def run() -> None:
        np.matmul(x, weights.T, out=out)
        np.add(out, bias, out=out)
        np.maximum(out, 0, out=out)

    return run


@_peer("NumPy")
def softmax(a: Array, out: Array) -> Call:
    column = np.empty((len(a), 1), a.dtype)

    def run() -> None:
        np.max(a, axis=1, keepdims=True, out=column)
        np.subtract(a, column, out=out)
        np.exp(out, out=out)
        np.sum(out, axis=1, keepdims=True, out=column)
        np.divide(out, column, out=out)

    return run


@_peer("NumPy")
def layer_norm(a: Array, gain: Array, bias: Array, out: Array) -> Call:
    column = np.empty((len(a), 1), a.dtype)

    def run() -> None:
        np.mean(a, axis=1, keepdims=True, out=column)
        np.subtract(a, column, out=out)
        np.vecdot(out, out, out=column[:, 0])
        np.multiply(out, 1 / np.sqrt(column / a.shape[1] + EPSILON), out=out)
        np.multiply(out, gain, out=out)
        np.add(out, bias, out=out)

    return run


@_peer("NumPy")
def five_stages(a: Array, b: Array, out: Array) -> Call:
    def run() -> None:
        np.multiply(a, 1.5, out=out)
        np.add(out, b, out=out)
        np.maximum(out, 0, out=out)
        np.square(out, out=out)
        np.subtract(out, a, out=out)

    return run
