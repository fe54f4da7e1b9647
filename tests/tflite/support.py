"""Writes small .tflite files, and runs them in tenfold and on LiteRT's reference kernels."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tenfold

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)

_OPTION_TABLES = {
    "ADD": "AddOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "MUL": "MulOptions",
    "PACK": "PackOptions",
    "RESHAPE": "ReshapeOptions",
    "RESIZE_BILINEAR": "ResizeBilinearOptions",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighborOptions",
    "SHAPE": "ShapeOptions",
    "SOFTMAX": "SoftmaxOptions",
    "SQUEEZE": "SqueezeOptions",
    "STRIDED_SLICE": "StridedSliceOptions",
    "SUB": "SubOptions",
}


def middle(dtype):
    """What to add to an int8 zero point to get the same one in `dtype`."""
    return 128 if dtype == "uint8" else 0


def random_array(rng, shape, dtype):
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 3, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


class Net:
    """A model under construction. Tensors are given and returned by index."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(self, shape, dtype, scale=None, zero_point=0, *, axis=0, name=None, open_axes=()):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}" if name is None else name
        tensor.shape, tensor.type = list(shape), getattr(schema.TensorType, dtype.upper())
        if open_axes:
            tensor.shapeSignature = [-1 if n in open_axes else s for n, s in enumerate(shape)]
        if scale is not None:
            tensor.quantization = parameters = schema.QuantizationParametersT()
            parameters.scale = np.atleast_1d(scale).astype(np.float32)
            parameters.zeroPoint = np.full(len(parameters.scale), zero_point, np.int64)
            parameters.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *args, **kwargs):
        self.graph.inputs.append(self.tensor(*args, **kwargs))
        return self.graph.inputs[-1]

    def output(self, *args, **kwargs):
        self.graph.outputs.append(self.tensor(*args, **kwargs))
        return self.graph.outputs[-1]

    def constant(self, array, *args, **kwargs):
        array = array if isinstance(array, np.ndarray) else np.array(array, np.int32)
        index = self.tensor(array.shape, array.dtype.name, *args, **kwargs)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def random(self, shape, dtype, *args, **kwargs):
        return self.constant(random_array(self.rng, shape, dtype), *args, **kwargs)

    def weights(self, shape, dtype, input_scale, axis=0, per_channel=True, bias=True):
        """Weights of scale 0.01 or a little less, and their bias."""
        channels = shape[axis]
        scale = self.rng.uniform(0.005, 0.01, channels if per_channel and dtype == "int8" else 1)
        values = random_array(self.rng, shape, dtype).clip(max(-127, np.iinfo(dtype).min))
        weights = self.constant(values, scale, 0 if dtype == "int8" else 121, axis=axis)
        if not bias:
            return [weights, -1]
        biases = self.rng.integers(-5000, 5000, channels, np.int32)
        return [weights, self.constant(biases, input_scale * scale)]

    def op(self, kind, inputs, output, custom=None, **options):
        code = schema.OperatorCodeT()
        code.builtinCode, code.customCode = getattr(schema.BuiltinOperator, kind), custom
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = list(inputs), [output]
        if (table := _OPTION_TABLES.get(kind)) and (options or kind != "RESHAPE"):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")()
            for field, value in options.items():
                assert hasattr(operator.builtinOptions, field), field
                setattr(operator.builtinOptions, field, value)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return output

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        path = folder / "model.tflite"
        path.write_bytes(self.bytes())
        return path

    def random_inputs(self, batch=None):
        names = {code: name.lower() for name, code in vars(schema.TensorType).items()}
        tensors = [self.graph.tensors[index] for index in self.graph.inputs]
        return [
            random_array(self.rng, [batch, *t.shape[1:]] if batch else t.shape, names[t.type])
            for t in tensors
        ]


def litert(net, inputs):
    interpreter = Interpreter(
        model_content=net.bytes(), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    for index, array in zip(net.graph.inputs, inputs, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in zip(net.graph.inputs, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(index) for index in net.graph.outputs]


def compiled(path, outputs=None, **options):
    """A function from a list of arrays to a list of arrays."""
    function = tenfold.load(path, **options).compile("llvm", outputs=outputs)

    def run(inputs):
        results = function(*inputs)
        return list(results) if isinstance(results, tuple) else [results]

    return run


def assert_equal(actual, expected):
    for position, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_array_equal(ours, theirs, f"output {position}", strict=True)


def assert_matches_litert(net, folder, inputs=None, **options):
    run = compiled(net.save(folder), **options)
    samples = [inputs] if inputs else [net.random_inputs(options.get("batch")) for _ in range(3)]
    for sample in samples:
        expected = litert(net, sample)
        assert all(np.ptp(each.astype(float)) for each in expected if each.size > 4), "saturated"
        assert_equal(run(sample), expected)


def classifier(dtype="int8"):
    """Most kinds of operator in one small network, with float ends and an open batch."""
    net, z = Net(), middle(dtype)

    def value(shape, scale, zero_point, name):
        return net.tensor([1, *shape], dtype, scale, z + zero_point, name=name, open_axes=[0])

    window = {"strideH": 1, "strideW": 1}
    x = net.input([1, 6, 6, 3], "float32", name="image", open_axes=[0])
    x = net.op("QUANTIZE", [x], value([6, 6, 3], 0.05, -3, "quantised"))
    borders = net.constant([[0, 0], [1, 1], [1, 1], [0, 0]])
    x = net.op("PAD", [x, borders], value([8, 8, 3], 0.05, -3, "padded"))
    weights = net.weights([4, 3, 3, 3], dtype, 0.05)
    x = net.op("CONV_2D", [x, *weights], value([6, 6, 4], 0.2, 2, "conv"), padding=VALID, **window)
    weights = net.weights([1, 3, 3, 4], dtype, 0.2, axis=3)
    y = value([6, 6, 4], 0.3, 5, "depthwise")
    net.op("DEPTHWISE_CONV_2D", [x, *weights], y, depthMultiplier=1, **window)
    x = net.op("ADD", [x, y], value([6, 6, 4], 0.2, -100, "sum"), fusedActivationFunction=RELU)
    window = {"strideH": 2, "strideW": 2, "filterHeight": 3, "filterWidth": 3}
    y = net.op("MAX_POOL_2D", [x], value([3, 3, 4], 0.2, -100, "greatest"), **window)
    x = net.op("AVERAGE_POOL_2D", [x], value([3, 3, 4], 0.2, -100, "average"), **window)
    x = net.op("CONCATENATION", [x, y], value([3, 3, 8], 0.2, -100, "joined"), axis=-1)
    x = net.op("MEAN", [x, net.constant([1])], value([3, 8], 0.2, -90, "mean"))
    x = net.op("RESHAPE", [x, net.constant([-1, 24])], value([24], 0.2, -90, "flat"))
    weights = net.weights([7, 24], dtype, 0.2)
    x = net.op("FULLY_CONNECTED", [x, *weights], value([7], 1.5, 0, "logits"))
    x = net.op("SOFTMAX", [x], value([7], 1 / 256, -128, "softmax"), beta=0.03)
    net.op("DEQUANTIZE", [x], net.output([1, 7], "float32", name="scores", open_axes=[0]))
    return net
