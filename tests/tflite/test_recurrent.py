"""RNN and LSTM against the runtimes, over several calls so that the state counts."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError
from tests.tflite.profiles import assert_matches
from tests.tflite.support import RELU6, Net, assert_matches_litert

TANH = 4
DEPTH, CELLS = 7, 19
SEQUENCE_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


class Recurrent(Net):
    """`precision` is float32, hybrid, int8 or int16."""

    def __init__(self, precision):
        super().__init__()
        self.precision, self.is_integer = precision, precision.startswith("int")
        self.dtype = precision if self.is_integer else "float32"
        self.fine = 1 / 256 if precision == "int16" else 1

    def data(self, *shape):
        grid = (0.021 * self.fine, 5 * (self.fine == 1)) if self.is_integer else ()
        return self.input(shape, self.dtype, *grid)

    def floats(self, *shape):
        return self.constant(self.rng.normal(0, 0.3, shape).astype(np.float32))

    def matrix(self, *shape):
        if self.precision == "float32":
            return self.floats(*shape)
        values = self.rng.integers(-127, 128, shape, np.int8)
        return self.constant(values, self.rng.uniform(0.002, 0.005))

    def vector(self, size, role):
        if not self.is_integer:
            return self.matrix(size) if role == "peephole" else self.floats(size)
        if role == "bias":
            values = self.rng.integers(-5000, 5000, size) / self.fine
            return self.constant(values.astype(np.int32 if self.fine == 1 else np.int64), 1e-4)
        return self.random([size], "int16", self.rng.uniform(2e-5, 4e-5))

    def lstm_weights(self, features, outputs):
        """Operands 1 to 17. Features: coupled, peepholes, projection, norms, diagonal."""

        def each(make, gates=4, wanted=True):
            skipped = gates if not wanted else "coupled" in features
            return [-1] * skipped + [make() for _ in range(gates - skipped)]

        projects = "projection" in features
        return [
            *each(lambda: self.matrix(CELLS, DEPTH)),
            *each(
                lambda: (
                    self.floats(CELLS) if "diagonal" in features else self.matrix(CELLS, outputs)
                )
            ),
            *each(lambda: self.vector(CELLS, "peephole"), 3, "peepholes" in features),
            *each(lambda: self.vector(CELLS, "bias")),
            *(
                [self.matrix(outputs, CELLS), self.vector(outputs, "bias")]
                if projects
                else [-1, -1]
            ),
        ], each(lambda: self.vector(CELLS, "norm"), 4, "norms" in features)

    def lstm(self, x, features="", kind=SEQUENCE_LSTM, power=-11, **options):
        shape = self.graph.tensors[x].shape
        batch = shape[1] if options.get("timeMajor") else shape[0]
        outputs = 6 if "projection" in features else CELLS
        weights, norms = self.lstm_weights(features, outputs)
        grid, cell, steps = (), ("float32",), None
        if self.is_integer:
            grid, cell = (0.0071 * self.fine, -3 * (self.fine == 1)), ("int16", 2.0**power)
            steps = [self.tensor([0], "int16", self.rng.uniform(2e-4, 4e-4)) for _ in range(4)]
            steps.append(self.tensor([0], self.dtype, *grid))
        states = [
            self.tensor([batch, outputs], self.dtype, *grid, variable=True),
            self.tensor([batch, CELLS], *cell, variable=True),
        ]
        result = self.output([*shape[:-1], outputs], self.dtype, *grid)
        options = {"fusedActivationFunction": TANH, "intermediates": steps} | options
        self.op(kind, [x, *weights, *states, *norms], result, **options)

    def rnn_operands(self, batch):
        state = self.tensor([batch, CELLS], "float32", variable=True)
        return [self.matrix(CELLS, DEPTH), self.matrix(CELLS, CELLS), self.floats(CELLS), state]


@pytest.mark.parametrize("precision", ["float32", "hybrid", "int8"])
def test_lstm(precision, tmp_path):
    net = Recurrent(precision)
    # A wrong rounding shows in about one of 100,000 integers.
    x = net.data(*((150, 100) if net.is_integer else (3, 2)), DEPTH)
    net.lstm(x, "peepholes", cellClip=0.7, asymmetricQuantizeInputs=precision == "hybrid")
    net.lstm(x, "coupled peepholes projection", timeMajor=True, projClip=0.5, power=-13)
    net.lstm(net.data(2, DEPTH), "peepholes norms projection", "LSTM", power=-9)
    if precision == "float32":
        net.lstm(x, "diagonal", fusedActivationFunction=RELU6, diagonalRecurrentTensors=True)
    assert_matches_litert(net, tmp_path, tolerance=1e-4)


@pytest.mark.parametrize("precision", ["int8", "int16"])
def test_lstm_as_tflm_rounds_it(precision, tmp_path):
    net = Recurrent(precision)
    x = net.data(70, 60, DEPTH)
    net.lstm(x, cellClip=0.7)
    net.lstm(x, timeMajor=True, power=-15)
    assert_matches(net, tmp_path, "tflm")


@pytest.mark.parametrize("precision", ["float32", "hybrid"])
def test_rnn(precision, tmp_path):
    net, tanh = Recurrent(precision), {"fusedActivationFunction": TANH}
    x, second = net.data(2, 3, DEPTH), net.data(2, 3, DEPTH)
    net.result("RNN", [net.data(2, DEPTH), *net.rnn_operands(2)], fusedActivationFunction=RELU6)
    net.result("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *net.rnn_operands(3)], timeMajor=True, **tanh)
    auxiliary = [second, net.matrix(CELLS, DEPTH), net.matrix(CELLS, DEPTH)]
    operands = [x, *net.rnn_operands(2), *net.rnn_operands(2), *auxiliary]
    net.result("BIDIRECTIONAL_SEQUENCE_RNN", operands, mergeOutputs=True, **tanh)
    assert_matches_litert(net, tmp_path, tolerance=1e-4)


@pytest.mark.parametrize("has_weights", [False, True])
def test_bidirectional_lstm_with_a_second_input(has_weights, tmp_path):
    net = Recurrent("float32")
    x, second = net.data(3, 2, DEPTH), net.data(3, 2, DEPTH)
    weights = [
        *net.lstm_weights("peepholes projection", 5)[0],
        *net.lstm_weights("projection", 5)[0],
    ]
    states = [net.tensor([2, n], "float32", variable=True) for n in (5, CELLS, 5, CELLS)]
    auxiliary = [net.matrix(CELLS, DEPTH) if has_weights else -1 for _ in range(8)]
    outputs = [net.output([3, 2, 5], "float32") for _ in range(2)]
    operands = [x, *weights, *states, second, *auxiliary]
    net.op("BIDIRECTIONAL_SEQUENCE_LSTM", operands, outputs, fusedActivationFunction=TANH)
    assert_matches_litert(net, tmp_path, tolerance=1e-5)


@pytest.mark.parametrize(
    ("precision", "options", "cause"),
    [
        ("int16", {"features": "coupled"}, "must have all four gates"),
        ("int8", {"power": -5}, "needs a power of two"),
        ("int8", {"intermediates": []}, "0 intermediate tensors"),
        ("float32", {"fusedActivationFunction": 5}, "activation 5 is not"),
        ("float32", {"kind": "LSTM", "kernelType": 1}, "the basic kernel"),
    ],
)
def test_refusals(precision, options, cause, tmp_path):
    net = Recurrent(precision)
    net.lstm(net.data(*[2] * (1 if "kind" in options else 2), DEPTH), **options)
    with pytest.raises(TenfoldError, match=cause):
        tenfold.load(net.save(tmp_path))
