"""Builds small .onnx models, and compares what tenfold makes of them with an oracle."""

import numpy as np
from onnx import ValueInfoProto, helper, numpy_helper

import tenfold
from tests.onnx import oracle

MICROSOFT = "com.microsoft"


class Net:
    """Tensors are names. An operand may also be an array or a list of integers, or None."""

    def __init__(self, opset=19):
        self.random = np.random.default_rng(8)
        self.opset, self.nodes, self.initializers, self.inputs, self.outputs = opset, [], [], {}, []
        self.datatypes = {}

    def input(self, *shape, dtype="float32"):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (shape, np.dtype(dtype))
        return name

    def constant(self, value, dtype=None):
        array = np.asarray(value, dtype)
        array = array.astype(np.float32) if array.dtype == np.float64 and not dtype else array
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def op(self, kind, *operands, domain="", results=1, **attributes):
        inputs = [
            "" if each is None else each if isinstance(each, str) else self.constant(each)
            for each in operands
        ]
        name = f"{kind.lower()}{len(self.nodes)}"
        outputs = [f"{name}_{n}" for n in range(results)]
        self.nodes.append(
            helper.make_node(kind, inputs, outputs, name, domain=domain, **attributes)
        )
        return outputs[0] if results == 1 else outputs

    def output(self, *names):
        self.outputs += names
        return self

    def integers(self, shape, dtype="int8"):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def scales(self, typical, count=None):
        return np.float32(typical * self.random.uniform(0.7, 1.4, count))

    def grid(self, typical, dtype="int8"):
        """A scale and a zero point."""
        middle = 128 * (dtype == "uint8")
        return self.scales(typical), np.array(middle + self.random.integers(-20, 20), dtype)

    def quantize(self, real, grid):
        return self.op("QuantizeLinear", real, *grid)

    def dequantize(self, integers, grid, **attributes):
        return self.op("DequantizeLinear", integers, *grid, **attributes)

    def qdq(self, real, grid):
        return self.dequantize(self.quantize(real, grid), grid)

    def weights(self, shape, scale, axis=0):
        grid = scale, np.zeros(np.shape(scale), np.int8)
        return self.dequantize(self.integers(shape), grid, axis=axis)

    def bias(self, count, scale):
        values = self.random.integers(-3000, 3000, count, np.int32)
        return self.dequantize(values, (scale, np.zeros(np.shape(scale), np.int32)), axis=0)

    def bipolar(self, x, scale=1.0):
        return self.op("BipolarQuant", x, scale, domain=oracle.QONNX)

    def quant(self, x, scale, bits, zero=0.0, signed=1, narrow=0, rounding_mode="ROUND"):
        options = {"signed": signed, "narrow": narrow, "rounding_mode": rounding_mode}
        return self.op("Quant", x, scale, zero, float(bits), domain=oracle.QONNX, **options)

    def thresholds(self, x, table, scale=1.0, bias=0.0, layout="NCHW"):
        options = {"out_scale": scale, "out_bias": bias, "data_layout": layout}
        return self.op("MultiThreshold", x, table, domain=oracle.QONNX, **options)

    def normalize(self, x, channels, spread):
        """Some channels fall, and the first is constant."""
        gamma, beta, mean = self.random.normal(size=(3, channels))
        gamma[0] = 0
        variance = self.random.uniform(0.5, 2, channels) * spread**2
        return self.op("BatchNormalization", x, gamma, beta / 3, mean * spread / 3, variance)

    def model(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
            for name, (shape, dtype) in self.inputs.items()
        ]
        outputs = [ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "net", inputs, outputs, self.initializers)
        for name, datatype in self.datatypes.items():
            annotation = graph.quantization_annotation.add(tensor_name=name)
            annotation.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*each) for each in domains.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, folder):
        (path := folder / "net.onnx").write_bytes(self.model().SerializeToString())
        return path

    def feeds(self, count=4, batch=1):
        def sample(shape, dtype):
            shape = [size if isinstance(size, int) else batch for size in shape]
            if dtype.kind == "f":
                return self.random.normal(size=shape).astype(dtype)
            return self.integers(shape, dtype)

        return [{name: sample(*kind) for name, kind in self.inputs.items()} for _ in range(count)]


def results(run, feed):
    found = run(*feed.values())
    return list(found) if isinstance(found, tuple) else [found]


def assert_matches(
    net, folder, reference=oracle.runtime, *, atol=0, feeds=None, batch=None, target="llvm"
):
    """Every output of the net, within `atol`. Gives the model."""
    model = tenfold.load(net.save(folder), batch=batch)
    run, feeds = model.compile(target), feeds or net.feeds(batch=batch or 1)
    expected = reference(net.model(), feeds)
    for number, name in enumerate(net.outputs):
        wanted = np.stack([each[number] for each in expected])
        found = np.stack([results(run, feed)[number] for feed in feeds])
        assert len(np.unique(wanted)) > 1, f"{name} is constant, so it shows nothing"
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), name
        np.testing.assert_allclose(found, wanted.astype(np.float64), 0, atol, err_msg=name)
    return model


def classifier(dtype="int8", batch=1):
    """A small QDQ network: a residual block, pools, a flatten and a Gemm."""
    net = Net()
    grid = net.grid(0.03, dtype)
    x = net.qdq(net.input(batch, 3, 8, 6), grid)
    for shape, scale in (((5, 3, 3, 3), 0.004), ((5, 5, 3, 3), 0.002)):
        skip, scales = x, net.scales(scale, 5)
        x = net.op(
            "Conv", x, net.weights(shape, scales), net.bias(5, grid[0] * scales), pads=[1] * 4
        )
        x = net.qdq(x, grid := net.grid(0.04, dtype))
    x = net.qdq(net.op("Add", x, skip), grid := net.grid(0.07, dtype))
    x = net.qdq(net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), grid)
    x = net.qdq(net.op("Flatten", x), grid)
    scales = net.scales(0.002, 7)
    x = net.op("Gemm", x, net.weights((7, 60), scales), net.bias(7, grid[0] * scales), transB=1)
    return net.output(net.qdq(x, net.grid(0.1, dtype)))


def binarised(bits=1):
    """A small QONNX network: convolutions with and without padding, a pool, and two MatMuls."""
    net = Net(opset=13)

    def quantised(x):
        if isinstance(x, tuple):
            x = net.random.normal(size=x)
        return net.bipolar(x, 0.5) if bits == 1 else net.quant(x, 2.0 ** (2 - bits), bits, narrow=1)

    x = net.quant(net.op("Mul", net.input(2, 3, 9, 8), 0.5), 1 / 64, 8)
    x = quantised(net.normalize(net.op("Conv", x, quantised((6, 3, 3, 3))), 6, 1.5))
    x = net.op("Conv", x, quantised((9, 6, 3, 3)), pads=[1, 1, 1, 1])
    x = net.op("MaxPool", quantised(net.normalize(x, 9, 3)), kernel_shape=[2, 2], strides=[2, 2])
    x = net.op("Reshape", x, [2, -1])
    x = net.op("MatMul", x, net.op("Transpose", quantised((20, 81))))
    x = net.op("MatMul", quantised(net.normalize(x, 20, 4)), quantised((20, 5)))
    return net.output(net.op("Add", net.op("Div", x, net.op("Pow", 2.0, 0.5)), 0.25))
