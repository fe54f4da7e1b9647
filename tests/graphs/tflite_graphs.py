"""Random .tflite graphs: of floats, with float16 or int8 weights, of integers, and mixed."""

import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator

from tests.graphs import tflite_steps
from tests.graphs.growth import Graph, Grower, Unsuitable, Value, need
from tests.tflite.support import Net, litert, litert_runner, random_array

_FIXED_RANGES = {
    "LOGISTIC": (0, 1),
    "SOFTMAX": (0, 1),
    "TANH": (-1, 1),
    "L2_NORMALIZATION": (-1, 1),
}


class TfliteGrower(Grower):
    steps = tflite_steps.step

    def __init__(self, rng):
        super().__init__(rng)
        self.net, self.inputs = Net(rng), []
        self.integer = self.pick("int8", "int8", "int8", "uint8", "int16")
        self.weight_type = self.pick("float32", "float32", "float16", "int8")
        dtype, shape = self.pick("float32", self.integer), self.input_shape()
        for _ in range(self.pick(1, 1, 2)):
            key = self.net.input(shape, dtype, *self.grid(dtype, -self.rng.uniform(1, 4), 3))
            self.inputs.append(self.array(shape, dtype))
            self.values.append(Value(key, self.inputs[-1]))

    def array(self, shape, dtype):
        if dtype == "float32":
            return self.floats(*shape)
        return np.asarray(random_array(self.rng, shape, dtype))

    def snapshot(self):
        graph, model = self.net.graph, self.net.model
        lists = graph.tensors, graph.operators, model.buffers, model.operatorCodes, model.subgraphs
        lengths = list(map(len, lists))

        def restore():
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]

        return restore

    def grid(self, dtype, low, high):
        """The scale and the zero point that cover a range."""
        if dtype not in ("int8", "uint8", "int16"):
            return ()
        if dtype == "int16":
            return max(-low, high, 1e-3) / 32768, 0
        scale = (max(high, 1e-3) - min(low, 0)) / 256
        return scale, min(round(-min(low, 0) / scale), 255) + int(np.iinfo(dtype).min)

    def grid_of(self, x):
        given = self.net.graph.tensors[x.key].quantization
        return () if given is None else (float(given.scale[0]), int(given.zeroPoint[0]))

    def real(self, x):
        scale, zero_point = self.grid_of(x) or (1, 0)
        return (x.array.astype(float) - zero_point) * scale

    def run(self, kind, operands, dtype, grid, results=1, **options):
        """Adds an operator, and returns one of its results."""
        net = self.net
        inputs = [
            x.key if isinstance(x, Value) else x if isinstance(x, int) else net.constant(x)
            for x in operands
        ]
        net.graph.outputs = keys = [net.tensor([], dtype, *grid) for _ in range(results)]
        net.op(kind, inputs, list(keys), **options)
        try:
            arrays = litert(net, self.inputs)
        except (RuntimeError, ValueError) as error:
            raise Unsuitable from error
        for key, array in zip(keys, arrays, strict=True):
            need(array.size and array.ndim <= 5)
            net.graph.tensors[key].shape = list(array.shape)
        return self.pick(*map(Value, keys, arrays))

    def move(self, kind, x, *operands, **options):
        """An operator whose result has the quantisation of `x`."""
        return self.run(kind, [x, *operands], x.array.dtype.name, self.grid_of(x), **options)

    def op(self, kind, x, *operands, before=(), **options):
        """An operator whose result has a range of its own, which a first try finds."""
        dtype, operands = x.array.dtype.name, [*before, x, *operands]
        if dtype == "float32" or kind in _FIXED_RANGES:
            grid = self.grid(dtype, *_FIXED_RANGES.get(kind, (0, 0)))
            return self.run(kind, operands, dtype, grid, **options)
        restore, most = self.snapshot(), 4 * np.abs(self.real(x)).max() + 4
        real = self.real(self.run(kind, operands, dtype, self.grid(dtype, -most, most), **options))
        restore()
        low, high = (self.rng.uniform(0.8, 1.2) * end for end in (real.min(), real.max()))
        need(high - low > most / 100)
        return self.run(kind, operands, dtype, self.grid(dtype, low, high), **options)

    def constant_like(self, x, shape):
        dtype = x.array.dtype.name
        return self.net.constant(self.array(shape, dtype), *self.grid(dtype, -1, 1.5))

    def body(self, first, inputs, output):
        """Copies the operators from number `first` on into a subgraph, and returns its number."""
        body, graph = self.net.subgraph(), self.net.graph
        body.graph.tensors, body.graph.operators = list(graph.tensors), graph.operators[first:]
        body.graph.inputs, body.graph.outputs = inputs, [output.key]
        return body.index

    def weights(self, x, shape, axis, terms):
        """The weights and the bias of a product of `x`."""
        net, dtype, count = self.net, x.array.dtype.name, shape[axis]
        scale = self.rng.uniform(0.7, 1.4, 1 if dtype == "uint8" else self.pick(1, count))
        scale = np.float32(scale * terms**-0.5 / 70)
        levels = self.rng.integers(-127, 128, shape, np.int8)
        if dtype != "float32":
            scales = scale * self.grid_of(x)[0]
            bias = np.asarray(
                self.floats(count) / scales, np.int64 if dtype == "int16" else np.int32
            )
            levels = levels.view(np.uint8) if dtype == "uint8" else levels
            weights = net.constant(levels, scale, 125 * (dtype == "uint8"), axis=axis)
            return weights, net.constant(bias, scales)
        values = self.floats(*shape, spread=terms**-0.5)
        if self.weight_type == "int8":
            return net.constant(levels, scale, axis=axis), self.floats(count)
        if self.weight_type == "float16":
            half = net.constant(values.astype(np.float16))
            return net.op("DEQUANTIZE", [half], net.tensor(shape, "float32")), self.floats(count)
        return values, self.floats(count)

    def window(self, x):
        need(x.rank == 4)
        strides = {f"stride{letter}": self.pick(1, 1, 2, 3) for letter in "HW"}
        return [self.pick(1, 2, 3, 3, 5) for _ in "HW"], {"padding": self.number(0, 1), **strides}

    def activation(self):
        return {"fusedActivationFunction": self.pick(0, 0, 1, 1, 2, 3)}

    def alike(self, x, fits, same_grid=False):
        def suits(y):
            is_alike = y.array.dtype == x.array.dtype and y.rank == x.rank
            return is_alike and fits(y) and not (same_grid and self.grid_of(x) != self.grid_of(y))

        return self.partner(suits)

    def other(self, x):
        need(0 < x.rank <= 4)
        if self.chance(0.4):
            return self.constant_like(x, self.broadcastable(x))
        return self.alike(
            x, lambda y: all(1 in (a, b) or a == b for a, b in zip(x.shape, y.shape, strict=True))
        )


def random_graph(rng, folder):
    g = TfliteGrower(rng)
    g.net.graph.outputs = [each.key for each in g.grow(g.number(3, 12))]
    calls = [g.inputs, [g.array(x.shape, x.dtype) for x in g.inputs]]
    path, expected = g.net.save(folder), list(map(litert_runner(g.net), calls))
    # TFLM reads memory that it never set: for this padding, and for the scales of that comparison.
    kinds, dtype = {code.builtinCode for code in g.net.model.operatorCodes}, g.inputs[0].dtype
    unset = {BuiltinOperator.SPACE_TO_BATCH_ND, *[BuiltinOperator.GREATER] * (dtype == np.int16)}
    suits_tflm = dtype.kind == "i" and kinds.isdisjoint(unset)
    return Graph(path, calls, expected, path, suits_tflm)
