"""Random ONNX graphs: of floats, with QDQ pairs, or with dynamic quantisation."""

import numpy as np
import onnxruntime

from tests.graphs.growth import Grower, Unsuitable, Value, need
from tests.onnx.support import Net

FLOAT, INT32, INT64 = 1, 6, 7
STEPS = []


def step(weight):
    return lambda function: STEPS.append((weight, function)) or function


def session(model):
    """Runs the nodes as they are written."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class OnnxGrower(Grower):
    steps = STEPS

    def __init__(self, rng):
        super().__init__(rng)
        self.net, self.feed = Net(self.pick(11, 13, 17, 18, 19, 21)), {}
        self.kind = self.pick("float", "float", "float", "qdq", "dynamic")
        self.bytes = self.pick("int8", "uint8")
        if self.kind == "qdq":
            self.net.opset = max(self.net.opset, 13)
        shape = self.input_shape()
        for _ in range(self.pick(1, 1, 2)):
            self.feed[name := self.net.input(*shape)] = self.floats(*shape)
            self.values.append(self.rounded(Value(name, self.feed[name])))

    def snapshot(self):
        nodes, constants = len(self.net.nodes), len(self.net.initializers)

        def restore():
            del self.net.nodes[nodes:], self.net.initializers[constants:]

        return restore

    def node(self, kind, *operands, **attributes):
        """Adds a node, and does not run it."""
        keys = (each.key if isinstance(each, Value) else each for each in operands)
        return self.net.op(kind, *keys, **attributes)

    def value(self, name):
        self.net.outputs = [name]
        try:
            return Value(name, session(self.net.model()).run(None, self.feed)[0])
        except Exception as error:
            raise Unsuitable from error

    def op(self, kind, *operands, **attributes):
        return self.rounded(self.value(self.node(kind, *operands, **attributes)))

    def with_axes(self, kind, since, x, axes, **attributes):
        """The axes are an input from operator set `since`, and an attribute before."""
        if self.net.opset >= since:
            return self.op(kind, x, axes, **attributes)
        return self.op(kind, x, axes=axes, **attributes)

    def rounded(self, x):
        if self.kind != "qdq" or self.chance(0.15):
            return x
        need(x.array.size and np.isfinite(x.array).all())
        low, high = min(x.array.min(), 0), max(x.array.max(), 1e-3)
        scale = np.float32((high - low) / 255)
        zero = np.array(round(-low / scale) + np.iinfo(self.bytes).min, self.bytes)
        return self.value(self.net.qdq(x.key, (scale, zero)))

    def weights(self, *shape, axis, terms):
        if self.kind != "qdq":
            return self.floats(*shape, spread=terms**-0.5)
        scale = self.net.scales(terms**-0.5 / 70, self.pick(None, shape[axis]))
        return self.net.weights(shape, scale, axis % len(shape))

    def window(self, x):
        need(3 <= x.rank <= 5)
        kernel = [self.pick(1, 2, 3, 3, 5) for _ in x.shape[2:]]
        pads = [self.number(0, size - 1) for size in kernel * 2]
        strides = [self.pick(1, 1, 2, 3) for _ in kernel]
        return {"kernel_shape": kernel, "pads": pads, "strides": strides}

    def groups(self, x):
        channels = x.shape[1]
        return self.pick(1, 1, channels, *(n for n in (2, 3, 4) if channels % n == 0))

    def other(self, x):
        """A second operand: a constant, or an earlier tensor."""
        if self.chance(0.4):
            return self.floats(*self.broadcastable(x))

        def fits(y):
            return all(
                1 in (a, b) or a == b for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False)
            )

        return self.partner(lambda y: fits(y) and y.key != x.key)


@step(14)
def conv(g, x):
    window, groups = g.window(x), g.groups(x)
    kernel, depth = window["kernel_shape"], x.shape[1] // groups
    count = g.size() if groups == 1 else groups * g.pick(1, 1, 2, 3)
    weights = g.weights(count, depth, *kernel, axis=0, terms=depth * np.prod(kernel))
    dilations = [g.pick(1, 1, 1, 2) for _ in kernel]
    bias = [g.floats(count)] * g.chance(0.7)
    return g.op("Conv", x, weights, *bias, group=groups, dilations=dilations, **window)


@step(3)
def conv_transpose(g, x):
    window, groups, count = g.window(x), g.groups(x), g.pick(1, 2, 3, 8)
    weights = g.weights(x.shape[1], count, *window["kernel_shape"], axis=1, terms=x.shape[1])
    more = [g.number(0, stride - 1) for stride in window["strides"]]
    bias = [g.floats(count * groups)] * g.chance(0.5)
    return g.op("ConvTranspose", x, weights, *bias, group=groups, output_padding=more, **window)


@step(5)
def pool(g, x):
    window = g.window(x)
    need(all(n >= size for n, size in zip(x.shape[2:], window["kernel_shape"], strict=True)))
    match g.number(0, 3):
        case 0:
            return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool"), x)
        case 1:
            return g.op("AveragePool", x, count_include_pad=g.number(0, 1), **window)
    return g.op("MaxPool", x, **window)


@step(8)
def product(g, x):
    need(x.rank)
    depth, count = x.shape[-1], g.size()
    if g.kind == "dynamic":
        data, scale, zero = g.node("DynamicQuantizeLinear", x, results=3)
        sums = g.node("MatMulInteger", data, g.net.integers((depth, count)) // 2, zero)
        scales = g.node("Mul", scale, g.net.scales(depth**-0.5 / 40, g.pick(None, count)))
        return g.op("Mul", g.node("Cast", sums, to=FLOAT), scales)
    if x.rank == 2 and g.chance(0.5):
        weights = g.weights(count, depth, axis=0, terms=depth)
        return g.op("Gemm", x, weights, g.floats(count), transB=1, alpha=g.pick(1.0, 0.5))
    if x.rank >= 2 and g.chance(0.2):
        return g.op("MatMul", g.weights(count, x.shape[-2], axis=0, terms=x.shape[-2]), x)
    return g.op("MatMul", x, g.weights(depth, count, axis=-1, terms=depth))


@step(3)
def scores(g, x):
    need(x.rank >= 2)
    y = g.partner(
        lambda y: y.rank == x.rank and (y.shape[:-2], y.shape[-1]) == (x.shape[:-2], x.shape[-1])
    )
    if g.net.opset >= 12 and g.chance(0.4):
        return g.op("Einsum", x, y, equation=g.pick("...ik,...jk->...ij", "...ik,...jk->...ki"))
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    return g.op("MatMul", x, g.node("Transpose", y, perm=order))


@step(12)
def unary(g, x):
    kind = g.pick(
        *["Relu"] * 5,
        *("Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "HardSigmoid", "HardSwish", "Softplus"),
        *("Softsign", "Abs", "Neg", "Exp", "Erf", "Sin", "Cos", "Atan", "Gelu", "Mish", "Identity"),
        *("Floor", "Round", "Sign", "Asinh", "ThresholdedRelu", "Celu"),
    )
    return g.op(kind, x)


@step(4)
def bounded(g, x):
    match g.number(0, 3):
        case 0:
            return g.op("Clip", x, g.pick(0.0, -1.0, None), g.pick(6.0, 0.5))
        case 1:
            return g.op("PRelu", x, g.floats(*g.broadcastable(x)))
        case 2:
            return g.op("Pow", x, g.pick(2.0, 3.0))
    positive = g.node("Add", g.node("Abs", x), 0.5)
    return g.op(g.pick("Sqrt", "Log", "Reciprocal"), positive)


@step(14)
def binary(g, x):
    kind, y = (
        g.pick("Add", "Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "Sum"),
        g.other(x),
    )
    if kind == "Div":
        return g.op(kind, x, g.node("Add", g.node("Abs", y), 1.0))
    return g.op(kind, *g.pick((x, y), (y, x)))


@step(3)
def logic(g, x):
    chosen = g.node(g.pick("Greater", "Less"), x, g.other(x))
    if g.chance(0.4):
        chosen = g.node(g.pick("And", "Or", "Xor"), chosen, g.node("Not", g.node("Less", x, 0.5)))
    return g.op("Where", chosen, x, g.other(x)) if g.chance(0.7) else g.op("Cast", chosen, to=FLOAT)


@step(2)
def integers(g, x):
    whole = g.node("Cast", g.node("Mul", x, 9.0), to=INT32)
    whole = g.node(g.pick("Add", "Mul", "Div", "Mod"), whole, np.int32(g.pick(-3, 2, 7)))
    return g.op("Cast", whole, to=FLOAT)


@step(7)
def norm(g, x):
    need(x.rank >= 2)
    scale, bias, mean = g.floats(3, x.shape[1])
    match g.number(0, 5):
        case 0:
            need(x.array[0, 0].size > 2)
            return g.op("InstanceNormalization", x, scale, bias)
        case 1:
            axis = g.number(1, x.rank - 1)
            need(np.prod(x.shape[axis:]) > 2)
            return g.op("LayerNormalization", x, *g.floats(2, *x.shape[axis:]), axis=axis)
        case 2:
            return g.op("LpNormalization", x, axis=g.axis(x), p=g.pick(1, 2))
    return g.op("BatchNormalization", x, scale, bias, mean, np.abs(mean) + 0.5)


@step(4)
def softmax(g, x):
    return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.axis(x))


@step(5)
def reduce(g, x):
    kind = g.pick("Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp", "Prod")
    since = 13 if kind == "Sum" else 18
    return g.with_axes(f"Reduce{kind}", since, x, g.axes(x), keepdims=g.pick(0, 1, 1))


@step(3)
def along(g, x):
    axis = g.axis(x)
    match g.number(0, 2):
        case 0:
            return g.op(
                "CumSum", x, np.int32(axis), exclusive=g.number(0, 1), reverse=g.number(0, 1)
            )
        case 1:
            places = g.node(g.pick("ArgMax", "ArgMin"), x, axis=axis)
            return g.op("GatherElements", x, places, axis=axis)
    count = g.number(1, x.shape[axis])
    return g.value(g.node("TopK", x, [count], axis=axis, largest=g.number(0, 1), results=2)[0])


@step(10)
def rearrange(g, x):
    match g.number(0, 6):
        case 0 | 1:
            return g.op("Reshape", x, [-1, *g.new_shape(x)[1:]])
        case 2:
            return g.op("Flatten", x, axis=g.number(0, x.rank))
        case 3:
            need(x.rank < 5)
            return g.with_axes("Unsqueeze", 13, x, [g.number(0, x.rank)])
        case 4:
            first = g.node("Slice", g.node("Shape", x), [0], [1])
            return g.op("Reshape", x, g.node("Concat", first, [-1], axis=0))
    need(x.rank > 1)
    return g.op("Transpose", x, perm=g.rng.permutation(x.rank).tolist())


@step(6)
def cut(g, x):
    if g.chance(0.3):
        first = g.number(1, size := x.shape[axis := g.axis(x)])
        sizes = [first, size - first]
        given = ([sizes], {}) if g.net.opset >= 13 else ([], {"split": sizes})
        return g.value(g.pick(*g.node("Split", x, *given[0], axis=axis, results=2, **given[1])))
    axes = g.axes(x)
    steps = [g.pick(1, 1, 2, 3, -1, -2) for _ in axes]
    ends = ([g.number(-x.shape[n] - 1, x.shape[n] + 1) for n in axes] for _ in range(2))
    ranges = [sorted(pair)[:: np.sign(by)] for *pair, by in zip(*ends, steps, strict=True)]
    return g.op("Slice", x, *map(list, zip(*ranges, strict=True)), axes, steps)


@step(6)
def concat(g, x):
    axis = g.axis(x) % x.rank

    def fits(y):
        return y.rank == x.rank and np.array_equal(*(np.delete(z.shape, axis) for z in (x, y)))

    return g.op("Concat", x, *(g.partner(fits) for _ in range(g.number(1, 2))), axis=axis)


@step(5)
def enlarge(g, x):
    need(x.rank)
    match g.number(0, 4):
        case 0:
            return g.op("Tile", x, [g.pick(1, 1, 2, 3) for _ in x.shape])
        case 1:
            return g.op("Expand", x, [g.number(1, 3) if n == 1 else 1 for n in x.shape])
    mode = g.pick("constant", "constant", "reflect", "edge")
    pads = [g.pick(0, g.number(0, min(n - 1, 3))) for n in x.shape * 2]
    return g.op("Pad", x, pads, *[g.pick(0.0, 1.5)] * (mode == "constant"), mode=mode)


@step(3)
def resize(g, x):
    need(x.rank == 4)
    if g.chance(0.3):
        return g.op(g.pick("DepthToSpace", "SpaceToDepth"), x, blocksize=g.pick(2, 3))
    how = g.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    mode, scales = (
        g.pick("nearest", "linear", "cubic"),
        np.float32([1, 1, g.pick(2, 4), g.pick(1, 2)]),
    )
    return g.op("Resize", x, np.float32([]), scales, mode=mode, coordinate_transformation_mode=how)


@step(3)
def indexed(g, x):
    size = x.shape[axis := g.axis(x)]
    if g.chance(0.3):
        rows = g.rng.permutation(x.shape[0])[: g.number(1, 3), None]
        return g.op("ScatterND", x, rows, g.node("Neg", g.node("GatherND", x, rows[::-1])))
    return g.op(
        "Gather", x, g.rng.integers(-size, size, g.numbers(1, 3, g.number(0, 2))), axis=axis
    )


@step(4)
def recur(g, x):
    need(x.rank == 3)
    kind, gates = g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction, units = g.pick("forward", "reverse", "bidirectional"), g.size()
    sides, rows = 1 + (direction == "bidirectional"), gates * units
    weights = [g.floats(sides, rows, n, spread=n**-0.5) for n in (x.shape[2], units)]
    options = {"linear_before_reset": g.number(0, 1)} if kind == "GRU" else {}
    options |= {"direction": direction, "hidden_size": units, "results": 2}
    return g.value(g.pick(*g.node(kind, x, *weights, g.floats(sides, 2 * rows), **options)))


def random_graph(rng, folder):
    """Returns the file, its inputs, and onnxruntime's outputs."""
    g = OnnxGrower(rng)
    outputs = g.grow(g.number(3, 12))
    g.net.outputs = [each.key for each in outputs]
    return g.net.save(folder), list(g.feed.values()), [each.array for each in outputs]
