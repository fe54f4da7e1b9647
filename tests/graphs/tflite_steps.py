"""The steps of a random .tflite graph. Each takes a `TfliteGrower` and a tensor of any type."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.graphs.growth import Steps, need

step = Steps()


@step(28)
def conv(g, x):
    kernel, options = g.window(x)
    options |= g.activation() | {f"dilation{letter}Factor": g.pick(1, 1, 1, 2) for letter in "HW"}
    if g.chance(0.4):
        times = g.pick(1, 1, 2)
        weights = g.weights(x, [1, *kernel, x.shape[3] * times], 3, np.prod(kernel))
        return g.op("DEPTHWISE_CONV_2D", x, *weights, depthMultiplier=times, **options)
    groups = g.pick(1, 1, 1, *(n for n in (2, 3) if x.shape[3] % n == 0))
    depth = x.shape[3] // groups
    weights = g.weights(x, [g.size() * groups, *kernel, depth], 0, np.prod(kernel) * depth)
    return g.op("CONV_2D", x, *weights, **options)


@step(5)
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


@step(7)
def pool(g, x):
    (rows, columns), options = g.window(x)
    kind = g.pick(*("MAX_POOL_2D", "AVERAGE_POOL_2D") * 3, "L2_POOL_2D")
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


@step(2)
def of_positives(g, x):
    need(x.array.dtype == np.float32 and x.rank <= 4)
    positive = g.op("ADD", g.op("ABS", x), np.float32(0.5))
    if g.chance(0.5):
        return g.op("DIV", x, positive, **g.activation())
    return g.op(g.pick("SQRT", "RSQRT", "LOG"), positive)


@step(1)
def integers(g, x):
    need(x.array.dtype == np.float32 and x.rank <= 4 and not g.depth)
    whole = g.run("CAST", [g.op("MUL", x, np.float32(9))], "int32", ())
    kind = g.pick("ADD", "MUL", "FLOOR_DIV", "FLOOR_MOD")
    return g.run("CAST", [g.move(kind, whole, np.int32(g.pick(-3, 2, 7)))], "float32", ())


@step(14)
def binary(g, x):
    kind = g.pick("ADD", "ADD", "ADD", "MUL", "MUL", "SUB", "SQUARED_DIFFERENCE", "PRELU")
    if kind == "PRELU" and x.array.dtype == np.int16:
        # LiteRT reads the slopes as int8, whatever type they have.
        return g.op(kind, x, g.net.random(g.broadcastable(x), "int8", 0.01))
    options = g.activation() if len(kind) == 3 else {}
    options |= {"potScaleInt16": False} if kind in ("ADD", "SUB") else {}
    return g.op(kind, x, g.other(x), **options)


@step(5)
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


@step(1)
def running_sum(g, x):
    need(x.array.dtype == np.float32)
    return g.op("CUMSUM", x, np.int32(g.axis(x)), exclusive=g.chance(0.5), reverse=g.chance(0.5))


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
    match g.number(0, 8):
        case 0 | 1:
            return g.move("RESHAPE", x, [-1, *g.new_shape(x)[1:]])
        case 2:
            return g.move(g.pick("SPACE_TO_DEPTH", "DEPTH_TO_SPACE"), x, blockSize=g.pick(2, 3))
        case 3:
            return g.move("REVERSE_V2", x, [g.axis(x) % x.rank])
        case 4:
            if 1 in x.shape:
                return g.move("SQUEEZE", x, squeezeDims=[x.shape.index(1)])
            return g.move("EXPAND_DIMS", x, np.int32(g.number(0, x.rank)))
        case 5:
            need(x.rank == 4)
            block = g.numbers(1, 2, 2)
            if x.shape[0] % np.prod(block) == 0:
                return g.move("BATCH_TO_SPACE_ND", x, block, [[0, g.number(0, 1)], [0, 0]])
            borders = [[by - 1, (1 - n) % by] for n, by in zip(x.shape[1:3], block, strict=True)]
            return g.move("SPACE_TO_BATCH_ND", x, block, borders)
    return g.move("TRANSPOSE", x, g.rng.permutation(x.rank).tolist())


@step(7)
def cut(g, x):
    size = x.shape[axis := g.axis(x)]
    starts = [g.number(0, n // 2) for n in x.shape]
    match g.number(0, 6):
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
        case 4:
            places = [[g.number(0, n - 1) for n in x.shape[:2]] for _ in range(g.number(1, 4))]
            return g.move("GATHER_ND", x, places)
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
            counts = [g.size(), g.size()]
            if kind == "RESIZE_BILINEAR" and not options:  # The runtimes can read past the end.
                pairs = zip(x.shape[1:], counts, strict=False)
                need(all((m - 1) * ((1024 * n + m // 2) // m) < 1024 * n for n, m in pairs))
            return g.move(kind, x, counts, **options)
    return g.move("PAD", x, borders)


@step(6)
def recur(g, x):
    need(x.rank == 3 and x.array.dtype == np.float32 and not g.depth)
    units = g.size()
    weights = [g.floats(units, n, spread=n**-0.5) for n in (x.shape[2], units) for _ in range(4)]
    state = [g.net.tensor([x.shape[0], units], "float32", variable=True) for _ in range(2)]
    operands = *weights, -1, -1, -1, *g.floats(4, units), -1, -1, *state, -1, -1, -1, -1
    tanh = schema.ActivationFunctionType.TANH
    return g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, fusedActivationFunction=tanh)


@step(4)
def filter_in_time(g, x):
    need(x.rank == 2 and x.array.dtype == np.float32 and not g.depth)
    units, rank, memory = g.size(), g.number(1, 2), g.number(1, 5)
    weights = (g.floats(units * rank, n, spread=n**-0.5) for n in (x.shape[1], memory))
    state = g.net.tensor([x.shape[0], units * rank * memory], "float32", variable=True)
    return g.op("SVDF", x, *weights, g.floats(units), state, rank=rank)


@step(2)
def remember(g, x):
    """Joins `x` to what it was in the call before. CALL_ONCE must precede any other state."""
    need(x.rank and x.array.dtype in (np.float32, np.int8) and len(g.net.model.subgraphs) == 1)
    need(not g.depth and not any(each.isVariable for each in g.net.graph.tensors))
    net, first, like_x = g.net, g.net.subgraph(), (x.array.dtype.name, *g.grid_of(x))
    handles = [
        n.op("VAR_HANDLE", [], n.tensor([], "resource"), sharedName="v") for n in (first, net)
    ]
    value = first.constant(g.array(x.shape, x.array.dtype), *g.grid_of(x))
    first.op("ASSIGN_VARIABLE", [handles[0], value], [])
    net.op("CALL_ONCE", [], [], initSubgraphIndex=first.index)
    past = net.op("READ_VARIABLE", handles[1:], net.tensor(x.shape, *like_x))
    net.op("ASSIGN_VARIABLE", [handles[1], x.key], [])
    return g.move("CONCATENATION", x, past, axis=g.axis(x))


@step(2)
def branch(g, x):
    """One side is a step, and the other is that step and a reversal."""
    need(not g.depth and x.rank)
    flat = g.move("RESHAPE", g.pick(*g.values), [-1])
    condition = g.run("GREATER", [g.move("SLICE", flat, [n], [1]) for n in (0, 1)], "bool", ())
    operators, start = g.net.graph.operators, len(g.net.graph.operators)
    need((y := g.inner_step(x)).rank)
    read = {key for operator in operators[start:] for key in operator.inputs}
    inputs = [each.key for each in g.values if each.key in read]
    sides = {"thenSubgraphIndex": g.body(start, inputs, y)}
    sides["elseSubgraphIndex"] = g.body(start, inputs, g.move("REVERSE_V2", y, [y.rank - 1]))
    del operators[start:]
    return g.run("IF", [condition, *inputs], y.array.dtype.name, g.grid_of(y), **sides)
