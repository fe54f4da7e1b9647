"""Small programs, and ways to run a schedule and to look at its loops."""

import os
import re
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import tenfold
from tenfold import te
from tenfold.errors import ScheduleError

_MARGIN = 64


def integers(*shape, dtype="int32"):
    return np.random.default_rng(list(shape)).integers(-50, 50, shape).astype(dtype)


def call(function, inputs, expected):
    """Run it and compare, with a margin around each output that must stay as it was."""
    expected = expected if isinstance(expected, list) else [expected]
    padded = [np.full(array.size + 2 * _MARGIN, 77, array.dtype) for array in expected]
    outputs = [p[_MARGIN:-_MARGIN].reshape(e.shape) for p, e in zip(padded, expected, strict=True)]
    function(*inputs, *outputs)
    for whole, output, wanted in zip(padded, outputs, expected, strict=True):
        np.testing.assert_array_equal(output, wanted, strict=True)
        assert (whole[:_MARGIN] == 77).all()
        assert (whole[-_MARGIN:] == 77).all()


def audited(wanted=True):
    """Builds in this context test every access, whatever was proved about it."""
    return mock.patch.dict(os.environ, TENFOLD_CHECK_ACCESSES=str(int(wanted)))


def check(s, args, inputs, expected, **options):
    """Build, run and compare. Returns the loops as text.

    Where `check_bounds=True` is spelled out, every access of the finished code is tested too.
    """
    lowered = tenfold.lower(s, args, **options)
    with audited(options.get("check_bounds", False)):
        call(tenfold.build(lowered), inputs, expected)
    return str(lowered)


def loops(text):
    """The names of the loops, in the order of the text."""
    return re.findall(r"(?:affine|scf)\.for %(\w+?)(?:_\d+)? =", text)


def allocations(text):
    return dict(re.findall(r'memref\.alloc\(.*?name = "(.*?)"} : memref<(.*?)>', text))


def matmul(rows, columns, depth, dtype="int32"):
    A, B = te.placeholder((rows, depth), dtype, "A"), te.placeholder((depth, columns), dtype, "B")
    k = te.reduce_axis((0, depth), "k")
    return A, B, te.compute((rows, columns), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), "C")


@contextmanager
def refused(rule, words):
    """The refusal has that rule and those words, and points into the test that caused it."""
    with pytest.raises(ScheduleError, match=words) as caught:
        yield caught
    assert caught.value.rule == rule
    assert re.search(r"test_\w+\.py$", caught.value.location.file)
