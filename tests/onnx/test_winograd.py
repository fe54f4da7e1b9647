"""Winograd's algorithm stays close to the exact sums, and gives the same bits everywhere."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tenfold
from tenfold.cli import main
from tenfold.target.cpu import parse_target
from tests.onnx.support import Net


def convolution(image, inputs, outputs, pads):
    net = Net()
    weights, bias = (
        np.float32(net.random.normal(size=n)) for n in ((outputs, inputs, 3, 3), outputs)
    )
    net.output(net.op("Conv", net.input(2, inputs, *image), weights, bias, pads=pads))

    def exact(x):
        padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), pads[::2], pads[1::2]])
        windows = sliding_window_view(padded, (3, 3), (2, 3))
        return np.einsum("nihwyx,oiyx->nohw", windows, weights, optimize=True) + bias[:, None, None]

    return net, exact


@pytest.mark.parametrize(
    ("image", "inputs", "outputs", "pads", "tile"),
    [
        ((13, 18), 9, 17, [1, 1, 1, 1], 4),
        ((5, 5), 8, 16, [0, 0, 0, 0], 4),
        ((1, 7), 33, 20, [2, 0, 3, 1], 4),
        ((61, 59), 24, 40, [1, 1, 1, 1], 4),
        ((5, 4), 256, 257, [1, 1, 1, 1], 2),
    ],
)
def test_it_is_close_and_the_same_everywhere(tmp_path, image, inputs, outputs, pads, tile):
    net, exact = convolution(image, inputs, outputs, pads)
    model, (x,) = tenfold.load(net.save(tmp_path)), net.feeds(1)[0].values()
    assert f"winograd = {tile}" in str(model)
    found, expected = model.compile("llvm -num-cores=3")(x), exact(x)
    np.testing.assert_allclose(found, expected, 0, 5e-6 * np.abs(expected).max())
    if parse_target("x86-64-v3").runs_on_host:
        np.testing.assert_array_equal(model.compile("x86-64-v3 -num-cores=1")(x), found)


def test_one_row_has_direct_sums(tmp_path):
    net, _ = convolution((1, 301), 32, 32, [1, 1, 1, 1])
    assert "winograd = " not in str(tenfold.load(net.save(tmp_path)))


def test_the_tiles_of_a_wide_image_are_never_stored_whole(tmp_path):
    net, exact = convolution((64, "w"), 32, 32, [1, 1, 1, 1])
    model = tenfold.load(net.save(tmp_path), shapes={"x0": (2, 32, 64, range(1, 1025))})
    run, x = model.compile("llvm -num-cores=1"), np.float32(net.random.normal(size=(2, 32, 64, 37)))
    assert run.arena_bytes < 2.5 * x.nbytes / 37 * 1024
    np.testing.assert_allclose(run(x), exact(x), 0, 5e-6 * np.abs(exact(x)).max())


def test_open_axes_give_the_bits_of_fixed_ones(tmp_path):
    net, _ = convolution(("h", "w"), 8, 16, [1, 1, 1, 1])
    path = net.save(tmp_path)
    run = tenfold.load(path, shapes={"x0": (2, 8, range(1, 12), range(1, 12))}).compile()
    for image in [(3, 3), (11, 6)]:
        x = np.float32(net.random.normal(size=(2, 8, *image)))
        fixed = tenfold.load(path, shapes={"x0": x.shape}).compile()
        np.testing.assert_array_equal(run(x), fixed(x))


def test_it_can_be_turned_off(tmp_path):
    net, exact = convolution((9, 9), 8, 16, [1, 1, 1, 1])
    path, (x,) = net.save(tmp_path), net.feeds(1)[0].values()
    x[0, 0, 4, 4] = np.inf
    model = tenfold.load(path, winograd=False)
    assert "winograd" not in str(model)
    np.testing.assert_allclose(direct := model.compile()(x), exact(x), atol=1e-4)
    np.save(tmp_path / "x.npy", x)
    files = [str(path), str(tmp_path / "x.npy"), "-o", str(tmp_path / "y.npy")]
    assert main(["run", *files, "--no-winograd"]) == 0
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy").reshape(direct.shape), direct)
