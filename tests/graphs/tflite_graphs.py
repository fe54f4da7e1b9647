"""Random .tflite graphs: of floats, with float16 or int8 weights, of integers, and mixed."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.graphs.growth import Grower, Unsuitable, Value, need
from tests.tflite.support import Net, litert, random_array

STEPS = []
_FIXED_RANGES = {
    "LOGISTIC": (0, 1),
    "SOFTMAX": (0, 1),
    "TANH": (-1, 1),
    "L2_NORMALIZATION": (-1, 1),
}


def step(weight):
    return lambda function: STEPS.append((weight, function)) or function


class TfliteGrower(Grower):
    steps = STEPS

    def __init__(self, rng):
        super().__init__(rng)
        self.net, self.inputs = Net(rng), []
        self.integer = self.pick("int8", "int8", "int8", "uint8", "int16")
        self.weight_type = self.pick("float32", "float32", "float16", "int8")
        dtype, shape = self.pick("float32", self.integer), self.input_shape()
        for _ in range(self.pick(1, 1, 2)):
            key = self.net.input(shape, dtype, *self.grid(dtype, -self.rng.uniform(1, 4), 3))
            self.inputs.append(
                self.floats(*shape) if dtype == "float32" else random_array(rng, shape, dtype)
            )
            self.values.append(Value(key, self.inputs[-1]))

    def snapshot(self):
        graph, model = self.net.graph, self.net.model
        lists = graph.tensors, graph.operators, model.buffers, model.operatorCodes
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
        if dtype == "float32":
            return self.net.constant(self.floats(*shape))
        return self.net.constant(
            np.asarray(random_array(self.rng, shape, dtype)), *self.grid(dtype, -1, 1.5)
        )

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


@step(16)
def conv(g, x):
    kernel, options = g.window(x)
    options |= g.activation() | {f"dilation{letter}Factor": g.pick(1, 1, 1, 2) for letter in "HW"}
    if g.chance(0.4):
        times = g.pick(1, 1, 2)
        weights = g.weights(x, [1, *kernel, x.shape[3] * times], 3, np.prod(kernel))
        return g.op("DEPTHWISE_CONV_2D", x, *weights, depthMultiplier=times, **options)
    weights = g.weights(x, [g.size(), *kernel, x.shape[3]], 0, np.prod(kernel) * x.shape[3])
    return g.op("CONV_2D", x, *weights, **options)


@step(3)
def transpose_conv(g, x):
    (kernel, options), count = g.window(x), g.size()
    strides = options["strideH"], options["strideW"]
    sizes = (
        n * by + options["padding"] * max(taps - by, 0)
        for n, by, taps in zip(x.shape[1:3], strides, kernel, strict=True)
    )
    need(x.array.dtype != np.float32 or g.weight_type != "int8")
    weights, bias = g.weights(x, [count, *kernel, x.shape[3]], 0, x.shape[3])
    return g.op("TRANSPOSE_CONV", x, bias, before=[[x.shape[0], *sizes, count], weights], **options)


@step(5)
def pool(g, x):
    (rows, columns), options = g.window(x)
    kind = g.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
    return g.move(kind, x, filterHeight=rows, filterWidth=columns, **options, **g.activation())


@step(7)
def dense(g, x):
    need(x.rank)
    weights = g.weights(x, [g.size(), x.shape[-1]], 0, x.shape[-1])
    options = {"keepNumDims": g.chance(0.6), "asymmetricQuantizeInputs": g.chance(0.5)}
    return g.op("FULLY_CONNECTED", x, *weights, **options, **g.activation())


@step(2)
def batch_matmul(g, x):
    need(x.rank >= 2)
    y = g.alike(x, lambda y: (y.shape[:-2], y.shape[-1]) == (x.shape[:-2], x.shape[-1]))
    return g.op("BATCH_MATMUL", x, y, adjY=True)


@step(12)
def unary(g, x):
    kind = g.pick(
        "RELU", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH", "ELU", "GELU", "ABS", "EXP", "LEAKY_RELU"
    )
    if x.array.dtype == np.float32 and g.chance(0.2):
        kind = g.pick("NEG", "SIN", "COS", "SQUARE", "FLOOR", "ROUND")
    return g.op(kind, x, **{"alpha": 0.2} if kind == "LEAKY_RELU" else {})


@step(14)
def binary(g, x):
    kind = g.pick("ADD", "ADD", "ADD", "MUL", "MUL", "SUB", "SQUARED_DIFFERENCE", "PRELU")
    options = g.activation() if len(kind) == 3 else {}
    return g.op(
        kind, x, g.other(x), **options, **{"potScaleInt16": False} if kind in ("ADD", "SUB") else {}
    )


@step(3)
def choose(g, x):
    y = g.alike(x, lambda y: y.shape == x.shape and y.key != x.key, same_grid=True)
    if g.chance(0.5):
        return g.move(g.pick("MAXIMUM", "MINIMUM"), x, y)
    chosen = g.run(g.pick("GREATER", "LESS_EQUAL"), [x, g.other(x)], "bool", ())
    return g.run("SELECT_V2", [chosen, x, y], x.array.dtype.name, g.grid_of(x))


@step(4)
def scores(g, x):
    need(x.rank)
    if g.chance(0.6):
        return g.op("SOFTMAX", x, beta=g.pick(1.0, 0.5))
    need(x.array.dtype == np.float32)
    return g.op(g.pick("LOG_SOFTMAX", "L2_NORMALIZATION"), x)


@step(5)
def reduce(g, x):
    kind = g.pick("MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
    return (g.move if "_" in kind else g.op)(kind, x, g.axes(x), keepDims=g.chance(0.6))


@step(2)
def best(g, x):
    axis, kind = g.axis(x), g.pick("ARG_MAX", "ARG_MIN")
    places = g.run(kind, [x, [axis]], "int32", (), outputType=schema.TensorType.INT32)
    return g.move("GATHER", x, places, axis=axis)


@step(4)
def convert(g, x):
    if x.array.dtype != np.float32 and g.chance(0.6):
        return g.run("DEQUANTIZE", [x], "float32", ())
    real = g.real(x)
    return g.run("QUANTIZE", [x], g.integer, g.grid(g.integer, real.min(), real.max()))


@step(8)
def rearrange(g, x):
    need(x.rank)
    match g.number(0, 5):
        case 0 | 1:
            return g.move("RESHAPE", x, g.new_shape(x))
        case 2:
            return g.move(g.pick("SPACE_TO_DEPTH", "DEPTH_TO_SPACE"), x, blockSize=g.pick(2, 3))
        case 3:
            return g.move("REVERSE_V2", x, [g.axis(x) % x.rank])
    return g.move("TRANSPOSE", x, g.rng.permutation(x.rank).tolist())


@step(7)
def cut(g, x):
    size = x.shape[axis := g.axis(x)]
    starts = [g.number(0, n // 2) for n in x.shape]
    match g.number(0, 4):
        case 0:
            need(size <= 4)
            return g.move("UNPACK", x, results=size, num=size, axis=axis)
        case 1:
            return g.move(
                "SPLIT_V", x, [g.number(1, size), -1], np.int32(axis), results=2, numSplits=2
            )
        case 2:
            return g.move(
                "SLICE", x, starts, [g.pick(-1, g.number(1, -(-n // 2))) for n in x.shape]
            )
        case 3:
            return g.move("GATHER", x, g.numbers(0, size - 1, g.number(1, 5)), axis=axis)
    steps, everything = [g.pick(1, 1, 2, -1) for _ in x.shape], 2**x.rank - 1
    masks = {
        "beginMask": g.number(0, everything),
        "endMask": g.pick(everything, g.number(0, everything)),
    }
    return g.move("STRIDED_SLICE", x, starts, [-1] * x.rank, steps, **masks)


@step(6)
def join(g, x):
    axis = g.axis(x) % x.rank
    if g.chance(0.2):
        y = g.alike(x, lambda y: y.shape == x.shape, same_grid=True)
        return g.move("PACK", x, y, valuesCount=2, axis=axis)
    rest = np.delete(x.shape, axis).tolist()
    y = g.alike(x, lambda y: np.delete(y.shape, axis).tolist() == rest, x.array.dtype != np.uint8)
    return g.move("CONCATENATION", x, y, axis=axis)


@step(6)
def enlarge(g, x):
    need(0 < x.rank <= 4)
    borders = [[g.pick(0, g.number(0, min(n - 1, 3))) for _ in range(2)] for n in x.shape]
    match g.number(0, 4):
        case 0:
            return g.move("TILE", x, [g.pick(1, 1, 2, 3) for _ in x.shape])
        case 1:
            return g.move("MIRROR_PAD", x, borders, mode=g.number(0, 1))
        case 2:
            options = g.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
            kind = g.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
            return g.move(kind, x, [g.size(), g.size()], **options)
    return g.move("PAD", x, borders)


@step(3)
def recur(g, x):
    need(x.rank == 3 and x.array.dtype == np.float32)
    units = g.size()
    weights = [g.floats(units, n, spread=n**-0.5) for n in (x.shape[2], units) for _ in range(4)]
    state = [g.net.tensor([x.shape[0], units], "float32", variable=True) for _ in range(2)]
    operands = *weights, -1, -1, -1, *g.floats(4, units), -1, -1, *state, -1, -1, -1, -1
    tanh = schema.ActivationFunctionType.TANH
    return g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, fusedActivationFunction=tanh)


def random_graph(rng, folder):
    """Returns the file, its inputs, and LiteRT's outputs."""
    g = TfliteGrower(rng)
    outputs = g.grow(g.number(3, 12))
    g.net.graph.outputs = [each.key for each in outputs]
    return g.net.save(folder), g.inputs, [each.array for each in outputs]
