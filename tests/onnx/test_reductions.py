"""Reductions, norms, Einsum, spectra and sampling, against onnxruntime or NumPy."""

import itertools

import numpy as np
import pytest

import tenfold
from tests.onnx import oracle
from tests.onnx.support import MICROSOFT, Net, assert_matches, results

KINDS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def test_reductions(tmp_path):
    net = Net(18)
    x = net.input(3, 19, 2)

    def reduced(kind, x, axes, **options):
        return net.op(f"Reduce{kind}", x, axes, **options)

    for kind, axes in zip(KINDS, itertools.cycle([[1], [-1, 0]])):
        net.output(reduced(kind, x, axes, keepdims=len(kind) % 2))
    net.output(reduced("LogSum", net.op("Mul", x, x), [1]), net.op("ReduceMin", x))
    net.output(reduced("LogSumExp", net.op("Mul", x, 50.0), [1]))
    net.output(net.op("CumSum", x, 1, exclusive=1, reverse=1), net.op("ArgMin", x, axis=1))
    net.output(net.op("Hardmax", x, axis=1), net.op("LogSoftmax", x, axis=1))
    assert_matches(net, tmp_path, oracle.unfused, atol=2e-5)


def test_axes_as_attributes_and_integers(tmp_path):
    net = Net(11)
    x = net.op("Cast", net.input(3, 4, 2, dtype="int8"), to=6)
    net.output(*(net.op(f"Reduce{kind}", x, axes=[1]) for kind in ("Sum", "Mean", "L1", "L2")))
    assert_matches(net, tmp_path, oracle.unfused)


def test_norms(tmp_path):
    net = Net(21)
    x, skip, normal = net.input(2, 6, 5), net.input(2, 6, 5), net.random.normal
    row, column = normal(size=(2, 5)), normal(size=(2, 6))
    net.output(*net.op("LayerNormalization", x, *normal(size=(2, 6, 5)), axis=1, results=3))
    net.output(net.op("InstanceNormalization", x, *column, epsilon=0.1))
    net.output(net.op("GroupNormalization", x, *column, num_groups=2))
    net.output(net.op("LpNormalization", x, p=1, axis=1), net.op("LpNormalization", x))
    net.output(net.op("MeanVarianceNormalization", x, axes=[0, 2]))
    net.output(net.op("SimplifiedLayerNormalization", x, row[0]))
    net.output(net.op("SkipLayerNormalization", x, skip, *row, row[0], domain=MICROSOFT))
    net.output(net.op("SkipSimplifiedLayerNormalization", x, skip, *row, domain=MICROSOFT))
    given = net.input(6), column[0], net.input(6), column[1] ** 2 + 1
    net.output(net.op("BatchNormalization", x, *given))
    net.output(*net.op("BatchNormalization", x, *given, training_mode=1, results=3))
    assert_matches(net, tmp_path, oracle.unfused, atol=1e-5)


EQUATIONS = {
    "...ij, ...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "iiji->ji": [(3, 3, 2, 3)],
    "ab,cd,bc,d->a": [(2, 3), (4, 5), (3, 4), (5,)],
    "bhqd,bkhd->bqhk": [(2, 3, 4, 5), (2, 6, 3, 5)],
    "aB,c": [(2, 3), (4,)],
    "ij,ij->": [(1, 3), (4, 3)],
}


def test_einsum(tmp_path):
    net = Net()
    for equation, shapes in EQUATIONS.items():
        net.output(net.op("Einsum", *(net.input(*each) for each in shapes), equation=equation))

    def reference(model, feeds):
        nodes = list(zip(EQUATIONS, model.graph.node, strict=True))
        return [[np.einsum(text, *map(feed.get, x.input)) for text, x in nodes] for feed in feeds]

    assert_matches(net, tmp_path, reference, atol=2e-5)


@pytest.mark.parametrize("equation", ["i,j", "ijk", "ij->k", "ij->ii", "i1", "ii"])
def test_an_equation_that_does_not_fit(tmp_path, equation):
    net = Net()
    net.output(net.op("Einsum", net.input(2, 3), equation=equation))
    with pytest.raises(tenfold.TenfoldError, match=r"does not fit|do not broadcast"):
        tenfold.load(net.save(tmp_path))


def test_fourier_transforms_of_small_composite_and_prime_lengths(tmp_path):
    net = Net(20)
    x, real, window = net.input(2, 67, 2), net.input(2, 200, 1), np.hanning(70).astype("float32")
    net.output(net.op("DFT", x), net.op("DFT", x, 12, inverse=1))
    net.output(net.op("DFT", real, 210, 1, onesided=1), net.op("STFT", real, 60, window))
    net.output(net.op("DFT", x, 15, inverse=1, onesided=1))

    def reference(_, feeds):
        for complex_, signal in ((feed[x] @ [1, 1j], feed[real] @ [1.0]) for feed in feeds):
            frames = np.lib.stride_tricks.sliding_window_view(signal, 70, 1)[:, ::60] * window
            spectra = np.fft.fft(complex_), np.fft.ifft(complex_, 12), np.fft.rfft(signal, 210)
            pairs = [np.stack([z.real, z.imag], -1) for z in (*spectra, np.fft.rfft(frames))]
            yield [
                each.astype("float32") for each in (*pairs, np.fft.irfft(complex_, 15)[..., None])
            ]

    assert_matches(net, tmp_path, lambda *given: list(reference(*given)), atol=4e-6)


def test_mel_weights(tmp_path):
    net = Net()
    assert_matches(
        net.output(net.op("MelWeightMatrix", 9, 64, 16000, 90.0, 7600.0)), tmp_path, atol=1e-7
    )


def test_grid_sample(tmp_path):
    net = Net(20)
    x, grid = net.input(2, 3, 5, 4), net.input(2, 3, 7, 2)
    modes = itertools.product(("nearest", "linear", "cubic"), ("zeros", "border", "reflection"))
    for number, (mode, padding) in enumerate(modes):
        options = {"mode": mode, "padding_mode": padding, "align_corners": number % 2}
        # Older versions of onnxruntime move the point to the border, and not each of its taps.
        near = net.op("Clip", grid, -1.0, 1.0) if (mode, padding) == ("cubic", "border") else grid
        net.output(net.op("GridSample", x, near, **options))
    net.output(net.op("GridSample", net.input(1, 2, 3, 4, 5), net.input(1, 2, 2, 3, 3)))
    assert_matches(net, tmp_path, atol=1e-5)


def test_roi_align(tmp_path):
    net = Net()
    inputs = net.input(2, 3, 9, 7), net.input(5, 4), net.input(5, dtype="int64")
    for mode, samples, coordinates in (
        ("avg", 0, "half_pixel"),
        ("avg", 2, "output_half_pixel"),
        ("max", 0, "output_half_pixel"),
    ):
        options = {"sampling_ratio": samples, "coordinate_transformation_mode": coordinates}
        options |= {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
        net.output(net.op("RoiAlign", *inputs, mode=mode, **options))
    boxes = [
        [1, 2, 11, 15],
        [3, 3, 3.5, 3.2],
        [-150, -90, 201, 77],
        [40, 40, 50, 50],
        [0, 0, 14, 18],
    ]
    feed = net.feeds(1)[0] | {"x1": np.float32(boxes), "x2": np.int64([0, 1, 1, 0, 1])}
    run = assert_matches(net, tmp_path, feeds=[feed], atol=1e-5).compile()

    feed["x1"][:2] = [[-1e30, -1e30, 1e30, 1e30], [np.nan, 0, np.inf, 3]]
    assert results(run, feed)[0][2:].any()  # It ends, and the other boxes are still pooled.
    feed["x2"][4] = 2
    with pytest.raises(tenfold.TenfoldError, match="out of bounds"):
        results(run, feed)
