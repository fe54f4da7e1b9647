"""The steps of a random ONNX graph. Each takes an `OnnxGrower` and a tensor of floats."""

import numpy as np

from tests.graphs.growth import Steps, need

FLOAT, INT32, INT64, BOOL, DOUBLE = 1, 6, 7, 9, 11
step = Steps()


@step(14)
def conv(g, x):
    window, groups = g.window(x), g.groups(x)
    kernel, depth = window["kernel_shape"], x.shape[1] // groups
    count = g.size() if groups == 1 else groups * g.pick(1, 1, 2, 3)
    weights = g.weights(count, depth, *kernel, axis=0, terms=depth * np.prod(kernel))
    dilations = [g.pick(1, 1, 1, 2) for _ in kernel]
    bias = [g.bias(x, weights, count)] if g.chance(0.7) else []
    if g.chance(0.15) and max(window["strides"]) == 1:
        window = {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return g.op("Conv", x, weights, *bias, group=groups, dilations=dilations, **window)


@step(6)
def integer_conv(g, x):
    need(g.kind != "float" and not g.depth)
    window, groups = g.window(x), g.groups(x)
    shape = groups * g.pick(1, 2, 5), x.shape[1] // groups, *window["kernel_shape"]
    weights, typical = g.net.integers(shape) // 2, np.prod(shape[1:]) ** -0.5 / 40
    if g.kind == "dynamic":
        data, scale, zero = g.node("DynamicQuantizeLinear", x, results=3)
        sums = g.node("ConvInteger", data, weights, zero, group=groups, **window)
        return g.op("Mul", g.node("Cast", sums, to=FLOAT), g.node("Mul", scale, typical))
    grid, scales = g.grid(x), g.net.scales(typical, g.pick(None, shape[0]))
    operands = *grid, weights, scales, np.zeros(scales.shape, np.int8), *grid
    bias = g.rng.integers(-999, 999, shape[0], np.int32)
    data = g.node("QuantizeLinear", x, *grid)
    levels = g.node("QLinearConv", data, *operands, bias, group=groups, **window)
    return g.op("DequantizeLinear", levels, *grid)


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
    match g.number(0, 6):
        case 0:
            return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool"), x)
        case 1 | 2:
            return g.op("AveragePool", x, count_include_pad=g.number(0, 1), **window)
        case 3:
            return g.op("LpPool", x, p=g.pick(1, 2), **window)
        case 4:
            return g.op("MaxPool", x, ceil_mode=1, **window | {"pads": [0] * 2 * (x.rank - 2)})
    return g.op("MaxPool", x, **window)


@step(8)
def product(g, x):
    need(x.rank)
    depth, count = x.shape[-1], g.size()
    if g.kind == "dynamic" and not g.depth:
        data, scale, zero = g.node("DynamicQuantizeLinear", x, results=3)
        sums = g.node("MatMulInteger", data, g.net.integers((depth, count)) // 2, zero)
        scales = g.node("Mul", scale, g.net.scales(depth**-0.5 / 40, g.pick(None, count)))
        return g.op("Mul", g.node("Cast", sums, to=FLOAT), scales)
    if x.rank == 2 and g.chance(0.5):
        weights = g.weights(count, depth, axis=0, terms=depth)
        return g.op("Gemm", x, weights, g.bias(x, weights, count), transB=1, alpha=g.pick(1.0, 0.5))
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


@step(8)
def attention(g, x):
    need(x.rank == 4)
    keys, values = (g.partner(lambda y: y.shape == x.shape) for _ in range(2))
    return g.op("Attention", x, keys, values, is_causal=g.number(0, 1))


def has_a_sine(x):
    """The last bit of a large sum is most of the tolerance for its sine."""
    return np.abs(x.array).max(initial=0) < 30


@step(12)
def unary(g, x):
    kind = g.pick(
        *["Relu"] * 5,
        *("Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "HardSigmoid", "HardSwish", "Softplus"),
        *("Softsign", "Abs", "Neg", "Exp", "Erf", "Sin", "Cos", "Atan", "Gelu", "Mish", "Identity"),
        *("Floor", "Round", "Sign", "Asinh", "ThresholdedRelu", "Celu"),
    )
    need(kind not in ("Sin", "Cos") or has_a_sine(x))
    # What is left of a sum that cancels may have either sign.
    need(kind not in ("Floor", "Sign") or (np.abs(x.array[x.array != 0]) > 1e-5).all())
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
    need(not g.depth)
    code, kind = g.pick((INT32, np.int32), (INT64, np.int64))
    whole = g.node("Cast", g.node("Mul", x, 9.0), to=code)
    whole = g.node(g.pick("Add", "Mul", "Div", "Mod"), whole, kind(g.pick(-3, 2, 7)))
    return g.op("Cast", whole, to=FLOAT)


@step(1)
def doubles(g, x):
    wide = g.node("Cast", x, to=DOUBLE)
    wide = g.node(g.pick("Add", "Mul"), wide, g.node(g.pick("Sin", "Tanh", "Softmax"), wide))
    return g.op("Cast", wide, to=FLOAT)


@step(7)
def norm(g, x):
    need(x.rank >= 2)
    scale, bias, mean = g.floats(3, x.shape[1])
    match g.number(0, 7):
        case 0:
            need(x.array[0, 0].size > 2)
            return g.op("InstanceNormalization", x, scale, bias)
        case 1:
            axis = g.number(1, x.rank - 1)
            need(np.prod(x.shape[axis:]) > 2)
            return g.op("LayerNormalization", x, *g.floats(2, *x.shape[axis:]), axis=axis)
        case 2:
            return g.op("LpNormalization", x, axis=g.axis(x), p=g.pick(1, 2))
        case 3:
            return g.op("RMSNormalization", x, g.floats(x.shape[-1]))
        case 4:
            groups = g.groups(x)
            need(g.net.opset >= 21 and x.array[0].size > 2 * groups)
            return g.op("GroupNormalization", x, scale, bias, num_groups=groups)
        case 5:
            return g.op("LRN", x, size=g.pick(3, 5), alpha=0.1)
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
    match g.number(0, 8):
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
        case 5:
            need(1 in x.shape)
            return g.with_axes("Squeeze", 13, x, [x.shape.index(1)])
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
    mode = g.pick("constant", "constant", "reflect", "edge", "wrap")
    pads = [g.pick(0, g.number(0, min(n - 1, 3))) for n in x.shape * 2]
    return g.op("Pad", x, pads, *[g.pick(0.0, 1.5)] * (mode == "constant"), mode=mode)


@step(6)
def resize(g, x):
    need(x.rank == 4)
    if g.chance(0.3):
        return g.op(g.pick("DepthToSpace", "SpaceToDepth"), x, blocksize=g.pick(2, 3))
    how = g.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    mode, scales = (
        g.pick("nearest", "linear", "cubic"),
        np.float32([1, 1, g.pick(2, 4, 0.5), g.pick(1, 2, 1.5)]),
    )
    return g.op("Resize", x, np.float32([]), scales, mode=mode, coordinate_transformation_mode=how)


@step(3)
def indexed(g, x):
    size = x.shape[axis := g.axis(x)]
    if g.chance(0.15):
        return g.op("Trilu", x, np.int64(g.number(-2, 2)), upper=g.number(0, 1))
    if g.chance(0.15):
        places = g.rng.integers(-size, size, x.shape)
        return g.op("ScatterElements", x, places, x, axis=axis, reduction=g.pick("add", "max"))
    if g.chance(0.3):
        rows = g.rng.permutation(x.shape[0])[: g.number(1, 3), None]
        return g.op("ScatterND", x, rows, g.node("Neg", g.node("GatherND", x, rows[::-1])))
    return g.op(
        "Gather", x, g.rng.integers(-size, size, g.numbers(1, 3, g.number(0, 2))), axis=axis
    )


@step(6)
def recur(g, x):
    need(x.rank == 3)
    kind, gates = g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction, units = g.pick("forward", "reverse", "bidirectional"), g.size()
    sides, rows = 1 + (direction == "bidirectional"), gates * units
    weights = [g.floats(sides, rows, n, spread=n**-0.5) for n in (x.shape[2], units)]
    options = {"linear_before_reset": g.number(0, 1)} if kind == "GRU" else {}
    options |= {"direction": direction, "hidden_size": units, "results": 2}
    return g.value(g.pick(*g.node(kind, x, *weights, g.floats(sides, 2 * rows), **options)))


@step(2)
def branch(g, x):
    need(not g.depth)
    first = g.node("Gather", g.node("Reshape", g.pick(*g.values), [-1]), np.int64(0))
    condition, start = g.node("Greater", first, 0.1), len(g.net.nodes)
    then = g.body(start, {}, [(y := g.inner_step(x)).key])
    if y.shape == x.shape:
        other = g.inner_step(x, lambda z: z.shape == y.shape).key
    else:
        other = g.node("Mul", first, g.floats(*y.shape))
    return g.op("If", condition, then_branch=then, else_branch=g.body(start, {}, [other]))


@step(2)
def loop(g, x):
    """The body reads its carried tensor wherever it names `x`."""
    need(not g.depth and x.rank < 5)
    start = len(g.net.nodes)
    y = g.node("Sin", g.inner_step(x, lambda y: y.shape == x.shape and has_a_sine(y)))
    inputs = {"step": (INT64, []), "go": (BOOL, []), x.key: (FLOAT, None)}
    body = g.body(start, inputs, [g.node("Identity", "go"), y, g.node("Neg", y)])
    steps = np.int64(g.number(1, 3))
    return g.value(g.pick(*g.node("Loop", steps, np.True_, x, body=body, results=2)))
