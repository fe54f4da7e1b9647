"""Builds many cases as one function, and says what they should give with Python's integers."""

import math
from fractions import Fraction

import numpy as np

import tenfold
from tenfold import te
from tenfold.target.cpu import parse_target
from tests.schedules.support import audited

RUNNABLE = [
    target
    for target in ("llvm", "x86-64", "x86-64-v3")
    if parse_target(target).runs_on_host
    and (target == "llvm" or parse_target(target).features != parse_target("llvm").features)
]


class Batch:
    def __init__(self):
        self.inputs, self.cases = {}, []

    def input(self, array):
        tensor = te.placeholder(array.shape, array.dtype.name, f"in{len(self.inputs)}")
        self.inputs[tensor] = np.array(array, order="C")
        return tensor

    def expect(self, tensor, expected, label="", defined=None):
        self.cases.append((tensor, np.asarray(expected), label, defined))

    def check(self, target="llvm", schedule=None, audit=False, **options):
        outputs = [case[0] for case in self.cases]
        s = te.create_schedule([tensor.op for tensor in outputs])
        for tensor in outputs if schedule else ():
            schedule(s, tensor)
        with audited(audit):
            function = tenfold.build(s, [*self.inputs, *outputs], target, **options)
        results = [np.full([int(n) for n in t.shape], 85, t.dtype) for t in outputs]
        function(*self.inputs.values(), *results)
        for result, (_, expected, label, defined) in zip(results, self.cases, strict=True):
            assert result.shape == expected.shape, label
            where = ... if defined is None else defined
            np.testing.assert_array_equal(result[where], expected[where], err_msg=str(label))


def scalar(s, tensor):
    """Naming a stage keeps the default schedule away from it."""
    s[tensor].compute_root()


def vectorised(lanes):
    return lambda s, t: s[t].vectorize(s[t].split(t.op.axis[-1], factor=lanes)[1])


def random(rng, shape, dtype):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def up(value):
    return math.floor(value + Fraction(1, 2))


def away(value):
    return -up(-value) if value < 0 else up(value)


def multiply(x, multiplier, shift, rounding="UPWARD"):
    """`x * multiplier * 2^(shift - 31)`, rounded, however large."""
    exact = int(x) * int(multiplier) * Fraction(2) ** (int(shift) - 31)
    if rounding == "TFLITE_DOUBLE":
        right = 2 ** max(-int(shift), 0)
        return away(Fraction(up(exact * right), right))
    return away(exact) if rounding == "TONEAREST" else up(exact)


def each(function, *arrays):
    return np.frompyfunc(function, len(arrays), 1)(*arrays)


def low_bits(values):
    return ((values + 2**31) % 2**32 - 2**31).astype(np.int32)


def convolve(x, w, zx, zw, strides=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1):
    """NHWC data and OHWI weights."""
    top, left, bottom, right = padding
    x = np.pad(x.astype(np.int64) - zx, ((0, 0), (top, bottom), (left, right), (0, 0)))
    w = w.astype(np.int64) - np.reshape(zw, (-1, 1, 1, 1))
    spans = [d * (k - 1) + 1 for d, k in zip(dilation, w.shape[1:3], strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (1, 2))
    windows = windows[:, :: strides[0], :: strides[1], :, :: dilation[0], :: dilation[1]]
    windows = windows.reshape(*windows.shape[:3], groups, -1, *w.shape[1:3])
    sums = np.einsum("nhwgipq,gopqi->nhwgo", windows, w.reshape(groups, -1, *w.shape[1:]))
    return sums.reshape(*sums.shape[:3], -1)
