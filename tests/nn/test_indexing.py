"""The builders that read or write at computed places, against NumPy."""

import numpy as np
import pytest

import tenfold
from tenfold import nn
from tests.nn.support import random, run


def assert_equal(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_borders_of_any_width():
    x, widths = random((1, 3, 4), "int16"), [(2, 1), (7, 8), (1, 3)]
    modes = ("reflect", "symmetric", "edge", "wrap")
    found = run(lambda x: [nn.pad(x, widths, mode=mode) for mode in modes], x)
    assert_equal(found, [np.pad(x, widths, mode) for mode in modes])


def test_blocks_and_lines():
    x, lengths = random((2, 2, 3, 8), "uint8"), np.int32([3, 0])

    def build(x, lengths):
        wide = nn.depth_to_space(x, 2, "NHWC")
        return [
            wide,
            nn.space_to_depth(wide, 2, "NHWC"),
            nn.tile(x, (2, 1, 1, 3)),
            nn.reverse_sequence(x, lengths, sequence_axis=2),
            nn.one_hot(lengths, 3),
            nn.add(nn.arange(2), nn.cast(lengths, "int64")),
        ]

    wide = x.reshape(2, 2, 3, 2, 2, 2).transpose(0, 1, 3, 2, 4, 5).reshape(2, 4, 6, 2)
    expected = [wide, x, np.tile(x, (2, 1, 1, 3)), np.stack([x[0, :, ::-1], x[1]])]
    expected += [np.float32([[0, 0, 0], [1, 0, 0]]), np.int64([3, 1])]
    assert_equal(run(build, x, lengths), expected)


def test_scatters_go_in_order():
    x, at = np.float32([[0, 0], [1, 1], [np.nan, 0]]), np.int32([[1], [-2], [1], [2]])
    updates = np.float32([[1e8, 1], [1, 2], [-1e8, 3], [5, 5]])

    def build(x, at, updates):
        flags = [nn.cast(each, "bool") for each in (x, updates)]
        return [
            nn.scatter_nd(x, at, updates),
            nn.scatter_nd(x, at, updates, "add"),
            nn.scatter_along_axis(x, at, updates, 0, "max"),
            nn.scatter_nd(flags[0], at, flags[1], "add"),
            nn.gather_nd(x, at),
        ]

    last, total = np.float32([[0, 0], [-1e8, 3], [5, 5]]), np.float32([[0, 0], [0, 7], [np.nan, 5]])
    greatest = np.float32([[0, 0], [1e8, 3], [np.nan, 5]])
    assert_equal(run(build, x, at, updates), [last, total, greatest, last != 0, x[at[:, 0]]])


@pytest.mark.parametrize(
    "build",
    [
        lambda x, at: nn.take(x, at, wraps=False),
        lambda x, at: nn.gather_nd(x, at, wraps=False),
        lambda x, at: nn.scatter_nd(x, at, 1.0, wraps=False),
        lambda x, at: nn.reverse_sequence(nn.reshape(x, (1, 4)), at),
    ],
)
def test_a_negative_index_that_must_not_wrap(build):
    with pytest.raises(tenfold.TenfoldError, match=r"out.of.bounds"):
        run(build, np.ones(4, np.float32), np.int32([-1]))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: nn.tile(x, [2]), "for each of 4 axes"),
        (lambda x: nn.depth_to_space(x, 2), "cannot take blocks of 2"),
        (lambda x: nn.space_to_depth(x, 1, "NWC"), "takes NCHW or NHWC"),
        (lambda x: nn.pad(x, [(0, 0)] * 4, mode="mean"), "mode must be reflect"),
        (lambda x: nn.reverse_sequence(x, [1, 1]), "one length for each sequence"),
        (lambda x: nn.scatter_nd(x, [[0]], x, "mean"), "reduction must be none"),
    ],
)
def test_refusals(build, cause):
    with pytest.raises(tenfold.TenfoldError, match=cause):
        build(np.ones((1, 3, 2, 2), np.float32))
