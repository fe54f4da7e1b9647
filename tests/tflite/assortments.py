"""Files with many operators each, for comparing with LiteRT and for the fuzzer to change."""

import struct

import numpy as np
from flatbuffers import flexbuffers

from tests.tflite.support import RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Net, schema


def words(text):
    return text.split()


def inner(net, kind, inputs, dtype="float32", **options):
    """An operator whose output has no declared shape, and is not one of the model's."""
    return net.op(kind, inputs, net.tensor([], dtype), **options)


def below(net, limit, shape, dtype="int32"):
    """Numbers from 0 to `limit - 1` that are not known while compiling."""
    return inner(
        net, "FLOOR_MOD", [net.input(shape, dtype), net.constant(np.array(limit, dtype))], dtype
    )


def float_math():
    net = Net()
    x, y = net.input([2, 3, 5], "float32"), net.input([3, 1], "float32")
    size = inner(net, "ABS", [x])
    for kind in words("CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC ROUND SIN TANH NEG SIGN SQUARE"):
        net.result(kind, [x])
    for kind in words("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 GELU"):
        net.result(kind, [x])
    net.result("ADD", [x, inner(net, "ZEROS_LIKE", [x])])
    for kind in words("LOG SQRT RSQRT"):
        net.result(kind, [size])
    for kind in words("FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE PRELU"):
        net.result(kind, [x, y])
    for kind, activation in zip(words("ADD SUB MUL DIV"), range(4), strict=True):
        net.result(kind, [y, x], fusedActivationFunction=activation)
    net.result("POW", [size, y])
    net.result("ATAN2", [x, size])
    net.result("GELU", [x], approximate=True)
    net.result("LEAKY_RELU", [x], alpha=1.7)
    net.result("ADD_N", [x, size, x])
    net.result("BUCKETIZE", [x], "int32", boundaries=[-1.0, 0.0, 2.5])
    return net


def integers_and_bools():
    net = Net()
    for dtype in ("int32", "int64"):
        x, y = (
            net.input([3, 7], dtype),
            net.constant(np.array([3, -3, 1, 2, -7, 100, 2**30], dtype)),
        )
        for kind in words("ADD SUB MUL FLOOR_MOD MAXIMUM MINIMUM"):
            net.result(kind, [x, y], dtype)
        net.result("CAST", [x], "float32")
        net.result("CAST", [x], "int16")
        net.result("NEG", [x], dtype)
    x, y = net.graph.inputs[0], net.constant([3, -3, 1, 2, -7, 100, 2**30])
    small = below(net, 5, [3, 7])
    for kind in words("DIV FLOOR_DIV BITWISE_XOR"):
        net.result(kind, [x, y], "int32")
    net.result("POW", [small, small], "int32")
    net.result("RIGHT_SHIFT", [x, small], "int32")
    net.result("SUB", [small, net.constant(2)], "int32", fusedActivationFunction=RELU_N1_TO_1)
    net.result("BITCAST", [x], "uint32")
    net.result("CAST", [small], "bool")
    for kind in words("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"):
        net.result(kind, [small, net.constant(2)], "bool")
    p, q, real = net.input([3, 7], "bool"), net.input([3, 7], "bool"), net.input([3, 7], "float32")
    for kind in words("LOGICAL_AND LOGICAL_OR EQUAL"):
        net.result(kind, [p, q], "bool")
    net.result("LOGICAL_NOT", [p], "bool")
    net.result("CAST", [p], "float32")
    net.result("CAST", [real], "int32")
    net.result("SELECT", [net.input([3], "bool"), x, small], "int32")
    net.result("SELECT_V2", [net.input([7], "bool"), real, net.random([3, 1], "float32")])
    return net


def float_products():
    net = Net()
    x, volume = net.input([2, 7, 6, 4], "float32"), net.input([1, 4, 5, 3, 2], "float32")

    def weights(shape, channels=0):
        return [net.random(shape, "float32"), net.random([channels], "float32") if channels else -1]

    steps = {"strideH": 2, "strideW": 1}
    net.result("CONV_2D", [x, *weights([5, 3, 2, 4], 5)], fusedActivationFunction=RELU6, **steps)
    options = {"padding": VALID, "dilationWFactor": 2, **steps}
    net.result("CONV_2D", [x, *weights([6, 1, 2, 2], 6)], **options)
    net.result("DEPTHWISE_CONV_2D", [x, *weights([1, 2, 3, 8], 8)], depthMultiplier=2, **options)
    net.result("FULLY_CONNECTED", [x, *weights([3, 8], 3)], fusedActivationFunction=RELU)
    net.result("FULLY_CONNECTED", [x, *weights([3, 4])], keepNumDims=True)
    net.result("FULLY_CONNECTED", [x, net.input([3, 4], "float32"), -1])
    net.result("BATCH_MATMUL", [x, net.random([4, 3], "float32")])
    net.result("BATCH_MATMUL", [x, net.input([2, 1, 5, 6], "float32")], adjX=True, adjY=True)
    for padding, shape in ((SAME, [2, 13, 18, 3]), (VALID, [2, 16, 17, 3])):
        kernel, bias = weights([3, 3, 2, 4], 3)
        inputs = [net.constant(shape), kernel, x, bias]
        net.result("TRANSPOSE_CONV", inputs, padding=padding, strideH=2, strideW=3)
    steps = {"strideD": 2, "dilationWFactor": 2, **steps}
    net.result("CONV_3D", [volume, *weights([2, 3, 2, 2, 3], 3)], **steps)
    kernel, bias = weights([2, 3, 2, 3, 2], 3)
    net.result("CONV_3D_TRANSPOSE", [net.constant([1, 8, 9, 3, 3]), kernel, volume, bias], **steps)
    return net


def reductions():
    net = Net()
    x, small = net.input([2, 5, 3, 7], "float32"), below(net, 4, [5, 7])
    window = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
    for kind, padding in (("AVERAGE", SAME), ("MAX", VALID), ("L2", SAME)):
        net.result(f"{kind}_POOL_2D", [x], padding=padding, fusedActivationFunction=RELU6, **window)
    for n, kind in enumerate(words("MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN")):
        net.result(kind, [x, net.constant([2, 0, -2])], keepDims=n % 2)
    for kind in words("MEAN SUM"):
        net.result(kind, [small, net.constant(-1)], "int32")
    for kind in words("REDUCE_ANY REDUCE_ALL"):
        net.result(kind, [net.input([40, 2], "bool"), net.constant([1])], "bool")
    net.result("SOFTMAX", [x], beta=0.7)
    net.result("LOG_SOFTMAX", [x])
    net.result("L2_NORMALIZATION", [x])
    net.result("CUMSUM", [x, net.constant(1)], exclusive=True, reverse=True)
    net.result("ARG_MAX", [x, net.constant([-1])], "int64", outputType=schema.TensorType.INT64)
    net.result("ARG_MIN", [small, net.constant(0)], "int32", outputType=schema.TensorType.INT32)
    net.op("TOPK_V2", [small, net.constant(3)], [net.output([5, 3], "int32") for _ in range(2)])
    return net


def movement(dtype="int8"):
    net = Net()
    like = (dtype, 0.1, 3) if dtype == "int8" else (dtype,)
    x, c = net.input([2, 4, 6, 4], *like), net.constant

    def result(kind, *inputs, **options):
        return net.result(kind, inputs, *like, **options)

    def results(count, kind, *inputs, **options):
        net.op(kind, inputs, [net.output([], *like) for _ in range(count)], **options)

    result("SLICE", x, c([0, 1, 2, 0]), c([-1, 2, 3, -1]))
    for begin, end, strides, masks in (
        ([1, -1, 9], [2, -9, 0], [1, -2, -1], {}),
        ([1, 3, 1], [0, 0, 5], [1, 1, 3], {"shrinkAxisMask": 1, "beginMask": 2, "endMask": 2}),
        (
            [0, 0, -2],
            [0, 0, 0],
            [1, 1, 1],
            {"newAxisMask": 1, "ellipsisMask": 2, "shrinkAxisMask": 4},
        ),
        ([0, 1, 2, 1], [2, 2, 3, 2], [1, 1, 2, 1], {"offset": True}),
    ):
        result("STRIDED_SLICE", x, c(begin), c(end), c(strides), **masks)
    results(3, "SPLIT", c(-2), x, numSplits=3)
    results(3, "SPLIT_V", x, c([1, -1, 2]), c(2), numSplits=3)
    results(4, "UNPACK", x, num=4, axis=1)
    result("PACK", x, result("REVERSE_V2", x, c([1])), valuesCount=2, axis=-2)
    result("TILE", x, c([1, 2, 1, 3]))
    for mode in (0, 1):
        result("MIRROR_PAD", x, c([[0, 0], [3, 1], [0, 2], [1, 0]]), mode=mode)
    result("SPACE_TO_DEPTH", x, blockSize=2)
    result("DEPTH_TO_SPACE", x, blockSize=2)
    batches = result("SPACE_TO_BATCH_ND", x, c([3, 2]), c([[2, 0], [1, 1]]))
    result("BATCH_TO_SPACE_ND", batches, c([2, 3]), c([[1, 0], [2, 1]]))
    result("BROADCAST_TO", x, c([3, 2, 4, 6, 4]))
    result("GATHER", x, below(net, 6, [3, 2]), axis=2)
    result("GATHER", x, below(net, 6, [2, 3, 5], "int64"), axis=2, batchDims=1)
    result("GATHER_ND", x, below(net, 2, [5, 3]))
    return net


def computed_positions():
    net = Net()
    x, c = net.input([5, 6, 3], "float32"), net.constant
    at = below(net, 3, [])

    def listed(*entries):
        parts = [at if each is None else c(each) for each in entries]
        return inner(net, "PACK", parts, "int32", valuesCount=len(parts))

    net.result("SLICE", [x, listed(None, 1, 0), c([2, -1, 3])])
    net.result("SLICE", [x, below(net, 2, [3]), c([4, 2, 2])])
    net.result("STRIDED_SLICE", [x, listed(1, None), listed(4, None), c([2, 1])], shrinkAxisMask=2)
    end = inner(net, "ADD", [listed(None), c([3])], "int32")
    net.op("STRIDED_SLICE", [x, listed(None), end, c([2])], net.output([2, 6, 3], "float32"))
    update = net.input([2, 3, 3], "float32")
    net.result("DYNAMIC_UPDATE_SLICE", [x, update, below(net, 7, [3])])
    net.result("EMBEDDING_LOOKUP", [below(net, 5, [4]), x])
    net.result("SCATTER_ND", [below(net, 2, [5, 1]), x, c([3, 6, 3])])
    one, zero = c(np.float32(1)), c(np.float32(-2))
    net.result("ONE_HOT", [below(net, 5, [2, 4]), c(4), one, zero], axis=1)
    net.result("REVERSE_SEQUENCE", [x, below(net, 7, [5])], seqDim=1, batchDim=0)
    net.result("SPARSE_TO_DENSE", [below(net, 3, [2, 2]), c([3, 4]), one, zero])
    net.result("SEGMENT_SUM", [x, c([0, 0, 1, 2, 2])])
    numbers = inner(net, "SUB", [below(net, 4, [5]), c(1)], "int32")
    for kind in words("SUM PROD MAX MIN"):
        net.result(f"UNSORTED_SEGMENT_{kind}", [x, numbers, c(4)])
    net.result("MATRIX_DIAG", [x])
    net.result("MATRIX_SET_DIAG", [x, net.input([5, 3], "float32")])
    return net


def sizes():
    """Shapes that are worked out from an open batch."""
    net = Net()
    x, c = net.input([1, 4, 3], "float32", open_axes=[0]), net.constant
    shape = inner(net, "SHAPE", [x], "int32", outType=schema.TensorType.INT32)
    count = inner(net, "REDUCE_PROD", [shape, c([0])], "int32", keepDims=True)
    half = inner(net, "FLOOR_DIV", [count, c(2)], "int32")
    net.result("RESHAPE", [x, inner(net, "CONCATENATION", [c([2]), half], "int32")])
    value = inner(net, "SUM", [x, c([0, 1, 2])])
    net.result("ADD", [x, inner(net, "FILL", [shape, value])])
    rank = inner(net, "RANK", [x], "int32")
    net.result("RANGE", [c(14), rank, c(-2)], "int32")
    net.result("RANGE", [c(np.float32(each)) for each in (0.1, 1.35, 0.1)])
    net.result("BROADCAST_ARGS", [shape, c([2, 1, 1, 3])], "int32")
    nothing = inner(net, "SLICE", [x, c([0, 4, 0]), c([-1, 0, -1])])
    net.result("RANGE", [c(1), inner(net, "REDUCE_PROD", [shape, c([0])], "int32"), c(2)], "int32")
    net.result("SLICE", [x, c([0, 1, 0]), inner(net, "SUB", [shape, c([0, 2, 1])], "int32")])
    net.result("STRIDED_SLICE", [x, c([-1, 1, 0]), shape, c([1, 2, 1])], shrinkAxisMask=1)
    net.result("CONCATENATION", [nothing, x, nothing], axis=1)
    return net


def sparse(net, dense, block):
    """A matrix in blocks of that shape, of which those with only zeros are not stored."""
    rows, columns = (size // each for size, each in zip(dense.shape, block, strict=True))
    tiles = dense.reshape(rows, block[0], columns, block[1]).transpose(0, 2, 1, 3)
    kept = tiles.any(axis=(2, 3))
    tensor = net.graph.tensors[index := net.constant(tiles[kept])]
    listed = schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR)
    listed.arraySegmentsType = schema.SparseIndexVector.Int32Vector
    listed.arraySegments = schema.Int32VectorT([0, *np.cumsum(kept.sum(axis=1))])
    listed.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
    listed.arrayIndices = schema.Uint8VectorT(np.nonzero(kept)[1].tolist())
    axes = [axis for axis in (0, 1) if block[axis] > 1]
    whole = [schema.DimensionMetadataT(denseSize=n) for n in (rows, *(block[n] for n in axes))]
    levels = [whole[0], listed, *whole[1:]]
    tensor.shape = dense.shape
    tensor.sparsity = schema.SparsityParametersT(list(range(len(levels))), axes, levels)
    return index


def stored_weights():
    net = Net()
    x, dense = net.input([3, 8], "float32"), net.rng.normal(size=(6, 8)).astype(np.float32)
    dense[:2, 4:] = dense[2:4] = dense[5, 1] = 0
    halves = inner(net, "DENSIFY", [sparse(net, dense.astype(np.float16), (2, 4))], "float16")
    for tensor in (halves, wide := inner(net, "DEQUANTIZE", [halves])):
        net.graph.tensors[tensor].shape = dense.shape
    for weights in (wide, sparse(net, dense, (1, 1)), sparse(net, dense, (1, 4))):
        net.result("FULLY_CONNECTED", [x, weights, net.random([6], "float32")])
    nibbles = net.constant(np.int8([[-8, 7, 3], [-1, 0, 5], [2, -4, 6]]), stored_as="int4")
    net.result("CAST", [nibbles])
    return net


def streaming():
    """A window over the last frames, and a count of the calls."""
    net = Net()
    first = net.subgraph()

    def handle(graph, name):
        return graph.op("VAR_HANDLE", [], graph.tensor([], "resource"), sharedName=name)

    first.op("ASSIGN_VARIABLE", [handle(first, "frames"), first.random([3, 2], "float32")], [])
    first.op("ASSIGN_VARIABLE", [handle(first, "calls"), first.constant([40])], [])
    net.op("CALL_ONCE", [], [], initSubgraphIndex=first.index)
    frames, calls, c = handle(net, "frames"), handle(net, "calls"), net.constant
    past = net.op("READ_VARIABLE", [frames], net.tensor([3, 2], "float32"))
    window = net.result("CONCATENATION", [past, net.input([1, 2], "float32")])
    net.op("ASSIGN_VARIABLE", [frames, inner(net, "SLICE", [window, c([1, 0]), c([3, 2])])], [])
    net.op("READ_VARIABLE", [frames], net.output([3, 2], "float32"))
    count = net.op("READ_VARIABLE", [calls], net.output([1], "int32"))
    net.op("ASSIGN_VARIABLE", [calls, inner(net, "ADD", [count, c([1])], "int32")], [])
    return net


def spectra():
    net = Net()
    x, c = net.input([2, 3, 100], "float32"), net.constant
    for lengths in ([1, 128], [4, 16]):
        spectrum = inner(net, "RFFT2D", [x, c(lengths)], "complex64")
        rows = inner(net, "RESHAPE", [spectrum, c([2, -1])], "complex64")
        for kind in words("COMPLEX_ABS REAL IMAG"):
            net.result(kind, [rows])
    return net


def mediapipe():
    """LiteRT runs these custom operators only in its default path."""
    net = Net()
    x = net.input([1, 6, 4, 3], "float32")
    inputs = [x, net.random([2, 3, 4, 3], "float32"), net.random([2], "float32")]
    options = {
        "custom": "Convolution2DTransposeBias",
        "custom_options": struct.pack("<3i", 1, 3, 2),
    }
    net.op("CUSTOM", inputs, net.output([1, 12, 12, 2], "float32"), **options)
    window = struct.pack("<10i", 2, 2, 3, 2, 3, *[0] * 5)
    pooled = [net.output([1, 2, 2, 3], "float32"), net.tensor([1, 2, 2, 3], "float32")]
    net.op("CUSTOM", [x], pooled, "MaxPoolingWithArgmax2D", window)
    net.op("CUSTOM", pooled, net.output([1, 6, 4, 3], "float32"), "MaxUnpooling2D", window)
    return net


def composite():
    net = Net()
    body = net.subgraph()
    a, b = body.input([2, 3], "float32"), body.input([3], "float32")
    body.op(
        "MUL",
        [body.op("TANH", [a], body.tensor([2, 3], "float32")), b],
        body.output([2, 3], "float32"),
    )
    inputs = [net.input([2, 3], "float32"), net.random([3], "float32")]
    options = {"name": "gate", "decompositionSubgraphIndex": body.index, "version": 1}
    options["compositeAttributes"] = list(flexbuffers.Dumps({}))
    net.op("STABLEHLO_COMPOSITE", inputs, net.output([2, 3], "float32"), **options)
    return net


WITH_REFERENCE_KERNELS = [
    float_math,
    integers_and_bools,
    float_products,
    reductions,
    movement,
    computed_positions,
    sizes,
    stored_weights,
    streaming,
    spectra,
    composite,
]
