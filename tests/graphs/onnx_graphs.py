"""Random ONNX graphs: of floats, with QDQ pairs, or with dynamic quantisation."""

import numpy as np
import onnx
import onnxruntime

from tests.graphs import onnx_steps
from tests.graphs.growth import Graph, Grower, Unsuitable, Value, need
from tests.onnx.support import Net

OPSETS = [n for n in (11, 13, 17, 18, 19, 21, 23) if n <= onnx.defs.onnx_opset_version()]


def session(model):
    """Runs the nodes as they are written."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class OnnxGrower(Grower):
    steps = onnx_steps.step

    def __init__(self, rng):
        super().__init__(rng)
        self.net, self.feed = Net(self.pick(*OPSETS)), {}
        self.kind = self.pick("float", "float", "float", "qdq", "dynamic")
        self.bytes = self.pick("int8", "uint8")
        if self.kind == "qdq":
            self.net.opset = max(self.net.opset, 13)
        shape = self.input_shape()
        self.net.random, self.scales = rng, {}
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

    def grid(self, x):
        """The scale and the zero point that cover a tensor."""
        need(x.array.size and np.isfinite(x.array).all())
        low, high = min(x.array.min(), 0), max(x.array.max(), 1e-3)
        scale = np.float32((high - low) / 255)
        return scale, np.array(round(-low / scale) + np.iinfo(self.bytes).min, self.bytes)

    def rounded(self, x):
        # `verify` cannot look into a body, to see that a rounding there was a near tie.
        if self.kind != "qdq" or self.depth or self.chance(0.15):
            return x
        y = self.value(self.net.qdq(x.key, grid := self.grid(x)))
        self.scales[y.key] = grid[0]
        return y

    def body(self, first, inputs, outputs):
        """Moves the nodes from number `first` on into a graph. `inputs` are names and types."""
        nodes, prefix = self.net.nodes[first:], f"b{self.number(0, 10**9)}_"
        del self.net.nodes[first:]
        own = {*inputs, *(name for node in nodes for name in node.output)}
        for names in (each for node in nodes for each in (node.input, node.output)):
            names[:] = [prefix * (name in own) + name for name in names]
        ports = [onnx.helper.make_tensor_value_info(prefix + n, *to) for n, to in inputs.items()]
        results = [onnx.ValueInfoProto(name=prefix + name) for name in outputs]
        return onnx.helper.make_graph(nodes, prefix, ports, results)

    def weights(self, *shape, axis, terms):
        # onnxruntime's optimiser fails on a body that dequantises weights of the outer graph.
        if self.kind != "qdq" or self.depth:
            return self.floats(*shape, spread=terms**-0.5)
        scale = self.net.scales(terms**-0.5 / 70, self.pick(None, shape[axis]))
        self.scales[name := self.net.weights(shape, scale, axis % len(shape))] = scale
        return name

    def bias(self, x, weights, count):
        """Quantisers store it as int32, in the steps of the sum."""
        if isinstance(weights, str) and x.key in self.scales and self.chance(0.8):
            return self.net.bias(count, self.scales[x.key] * self.scales[weights])
        return self.floats(count)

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


def random_graph(rng, folder):
    g = OnnxGrower(rng)
    net = g.net
    net.outputs = [each.key for each in g.grow(g.number(3, 12))]
    feeds = g.feed, {name: g.floats(*x.shape) for name, x in g.feed.items()}
    runtime, resizable = session(model := net.model()), folder / "resizable.onnx"
    for port in model.graph.input:
        for axis, size in enumerate(port.type.tensor_type.shape.dim):
            size.dim_param = f"axis{axis}"
    resizable.write_bytes(model.SerializeToString())
    calls, expected = [[*feed.values()] for feed in feeds], [runtime.run(None, x) for x in feeds]
    return Graph(net.save(folder), calls, expected, resizable)
