"""The discrete Fourier transform, as a few small matrix products in float64.

A complex line of length n has the shape [..., n, 2].
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.limits import check_shape, check_table
from tenfold.frontend.nn.elementwise import elementwise
from tenfold.frontend.nn.movement import pad, reshape, strided_slice, transpose
from tenfold.frontend.nn.products import matmul
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

_LONGEST_MATRIX = 64
"""A longer transform is split, so that its time grows as `n * log(n)`."""


def fitted(lines: Tensor, length: int, name: str) -> Tensor:
    """Cuts real or complex lines, or fills them up with zeros, to the shape [..., length, 2]."""
    *others, size, parts = extents(lines)
    check_shape(name, (*others, length, 2))
    check_table((length, 2), "sines and cosines")
    lines = strided_slice(lines, 0, length, axes=-2, name=name) if size > length else lines
    after = (*[0] * len(others), max(length - size, 0), 2 - parts)
    if not any(after):
        return lines
    return pad(lines, [(0, cells) for cells in after], name=name)


def _roots(steps: NDArray[Any], count: int, sign: int) -> NDArray[np.complex128]:
    """`exp(sign * 2j * pi * steps / count)`, which is exact at each quarter turn."""
    quarters, rest = np.divmod(4 * (sign * steps % count), count)
    return np.array([1, 1j, -1, -1j])[quarters] * np.exp(0.5j * np.pi * rest / count)


def _times(lines: Tensor, factors: NDArray[np.complex128], name: str) -> Tensor:
    swapped = strided_slice(lines, 1, -3, -1, -1, name)
    parts = factors.real[..., None], factors.imag[..., None] * [-1, 1]
    return elementwise(
        lambda x, y, real, imaginary: x * real + y * imaginary, lines, swapped, *parts, name=name
    )


def transform(lines: Tensor, sign: int, name: str) -> Tensor:
    """The DFT of each line, by Cooley and Tukey's method. `sign` is that of the exponent."""
    shape = extents(lines)
    rows, n = math.prod(shape[:-2]), shape[-2]
    if n <= _LONGEST_MATRIX:
        roots = _roots(np.outer(np.arange(n), np.arange(n)), n, sign)
        matrix = np.kron(roots.real, np.eye(2)) + np.kron(roots.imag, [[0, 1], [-1, 0]])
        flat = reshape(lines, (rows, 2 * n), name)
        return reshape(matmul(flat, matrix, name=name), shape, name)
    if (a := next(a for a in range(math.isqrt(n), 0, -1) if n % a == 0)) == 1:
        return _prime_transform(lines, sign, name)

    def crossed(blocks: Tensor) -> Tensor:
        return transpose(blocks, (0, 2, 1, 3), name)

    first = transform(crossed(reshape(lines, (rows, a, n // a, 2), name)), sign, name)
    turned = _times(first, _roots(np.outer(np.arange(n // a), np.arange(a)), n, sign), name)
    return reshape(crossed(transform(crossed(turned), sign, name)), shape, name)


def _prime_transform(lines: Tensor, sign: int, name: str) -> Tensor:
    """Bluestein's method: a convolution with a chirp, by transforms of a power of two."""
    n = extents(lines)[-2]
    chirp, size = _roots(np.arange(n) ** 2, 2 * n, sign), 1 << (2 * n - 1).bit_length()
    spectrum = transform(fitted(_times(lines, chirp, name), size, name), -1, name)
    kernel = np.concatenate([chirp, np.zeros(size - 2 * n + 1), chirp[:0:-1]]).conj()
    convolved = transform(_times(spectrum, np.fft.fft(kernel) / size, name), 1, name)
    return _times(fitted(convolved, n, name), chirp, name)
