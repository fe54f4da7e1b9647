"""Runs each layer of an ONNX file in onnxruntime, on the inputs that tenfold gave that layer.

onnxruntime has two answers for a layer. Its fused integer kernels give the bits that tenfold
reproduces, but it does not fuse every pattern, and a few of its rewrites change the result. The
nodes as they are written say what the file means, but only up to the order of a float sum.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.dialects.windows import Window
from tenfold.programs.references.answers import (
    SMALLEST_SCALE,
    TOLERANCE,
    Array,
    Results,
    Run,
    margin,
)

_NEAR_A_HALF = 0.01
"""In steps of a quantiser."""
_FLOAT32 = np.dtype(np.float32)


def exact_kernel_switch(model: Any) -> str:
    """The session option that keeps onnxruntime from multiplying uint8 by int8 in an ONNX model.

    Without VNNI, that product saturates in 16 bits. One option makes the weights unsigned, and the
    other leaves int8 activations signed. With both, it finds no kernel for int8 activations.
    """
    onnx = import_module("onnx")
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info)}
    types |= {tensor.data_type for tensor in graph.initializer}
    is_unsigned = onnx.TensorProto.UINT8 in types
    return "session.x64quantprecision" if is_unsigned else "session.qdqisint8allowed"


def open_onnxruntime(path: Path, outputs: Sequence[Any] | None) -> Run:
    onnx = import_module("onnx")
    import_module("onnxruntime")
    model = onnx.load(path)
    if outputs is not None:
        _cut_off(model.graph, outputs)
    switch = exact_kernel_switch(model)
    prepared: dict[object, LayerByLayer] = {}

    def run(inputs: Sequence[Array], layers: Mapping[str, Array]) -> Results:
        if (shapes := tuple(array.shape for array in inputs)) not in prepared:
            prepared.clear()
            prepared[shapes] = LayerByLayer(copy.deepcopy(model), shapes, layers, switch)
        answers = (cut := prepared[shapes]).run(inputs, layers)
        return [answers[name] for name in cut.outputs], {name: answers[name] for name in layers}

    return run


def _cut_off(graph: Any, outputs: Sequence[str]) -> None:
    """Gives the graph these outputs, and drops the nodes that they do not need."""
    del graph.output[:]
    for name in outputs:
        graph.output.add().name = name
    wanted, needed = set(outputs), list[Any]()
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            needed.append(node)
            wanted.update(_reads(node))
    del graph.node[:]
    graph.node.extend(reversed(needed))


def _reads(node: Any) -> Iterator[str]:
    """The names that it reads, those in its subgraphs included."""
    yield from node.input
    for graph in (attribute.g for attribute in node.attribute):
        yield from (each.name for each in graph.output)
        yield from (name for inner in graph.node for name in _reads(inner))


def _rename_reads(node: Any, names: Mapping[str, str]) -> None:
    """In its subgraphs too, unless a name there is their own."""
    node.input[:] = [names.get(name, name) for name in node.input]
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        outer = {name: alias for name, alias in names.items() if name not in own}
        for inner in graph.node:
            _rename_reads(inner, outer)


class LayerByLayer:
    """Runs a model with each layer fed tenfold's own inputs, both fused and as written.

    `shapes` are those of the inputs, and `layers` has an example of each tensor to cut at. `switch`
    selects the exact kernels.
    """

    def __init__(
        self, model: Any, shapes: Sequence[Sequence[int]], layers: Mapping[str, Array], switch: str
    ) -> None:
        self._onnx, self._runtime = import_module("onnx"), import_module("onnxruntime")
        graph, self._switch = model.graph, switch
        constants = {tensor.name for tensor in graph.initializer}
        ports = [each for each in graph.input if each.name not in constants]
        for port, shape in zip(ports, shapes, strict=True):
            for declared, size in zip(port.type.tensor_type.shape.dim, shape, strict=False):
                declared.dim_value = size if declared.dim_value <= 0 else declared.dim_value
        self._inputs = [each.name for each in ports]
        self.outputs: list[str] = [each.name for each in graph.output]
        self._taken = {*constants, *self._inputs, *(n for each in graph.node for n in each.output)}
        # A cut after a DequantizeLinear, which is exact, would take its readers' integer kernels.
        exact = {n for op in graph.node if op.op_type == "DequantizeLinear" for n in op.output}
        self._given = {name: self._fresh(name) for name in layers if name not in exact}
        for name, alias in self._given.items():
            code = self._onnx.helper.np_dtype_to_tensor_dtype(layers[name].dtype)
            port = self._onnx.helper.make_tensor_value_info(alias, code, layers[name].shape)
            graph.input.append(port)
        for node in graph.node:
            _rename_reads(node, self._given)
            for attribute in node.attribute:
                if (node.op_type, attribute.name) == ("TopK", "sorted"):
                    attribute.i = 1  # Any order is right, and tenfold's is this one.
        self._names = list(dict.fromkeys([*self.outputs, *layers]))
        self._sessions = [self._session(model, self._names, fuses=True)]

        nodes = [each for node in graph.node for each in self._in_floats(node)]
        del graph.node[:]
        graph.node.extend(nodes)
        self._spell_out_padding(model)
        self._writers = {name: node for node in nodes for name in node.output if name in layers}
        rounders = [n for n in self._writers.values() if n.op_type in _ROUNDERS]
        operands = [name for node in rounders for name in _operands(node)]
        self._sessions.append(self._session(model, [*self._names, *operands], fuses=False))

    def run(
        self, inputs: Sequence[Array], ours: Mapping[str, Array]
    ) -> dict[str, tuple[Array, Array]]:
        """For each tensor: the fused result, and what the nodes allow that is nearest to ours."""
        feed = dict(zip(self._inputs, inputs, strict=True))
        feed |= {alias: ours[name] for name, alias in self._given.items()}
        fused, written = (_results(session, feed) for session in self._sessions)
        if isinstance(written, Exception):  # Each way has files that only the other can run.
            if isinstance(fused, Exception):
                raise written
            return {name: (fused[name], fused[name]) for name in self._names}
        if isinstance(fused, Exception) or any(
            x.shape != written[n].shape for n, x in fused.items()
        ):
            fused = written
        return {name: (fused[name], self._nearest(name, ours, written)) for name in self._names}

    def _nearest(self, name: str, ours: Mapping[str, Array], written: Mapping[str, Array]) -> Array:
        node, theirs = self._writers.get(name), written[name]
        if node is None or node.op_type not in _ROUNDERS or ours[name].shape != theirs.shape:
            return theirs
        operands = [written[each] for each in _operands(node)]
        if operands[0].dtype != _FLOAT32 or theirs.dtype == _FLOAT32:
            return theirs
        with np.errstate(all="ignore"):
            allowed = _ROUNDERS[node.op_type](node, ours[name], theirs, operands)
        return np.where(allowed, ours[name], theirs)

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name

    def _session(self, model: Any, names: Sequence[str], fuses: bool) -> Any:
        """Returns an onnxruntime session that gives `names`, or the error that prevented it."""
        del model.graph.output[:]
        model.graph.output.extend(self._onnx.ValueInfoProto(name=n) for n in dict.fromkeys(names))
        options = self._runtime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry(self._switch, "1")
        if not fuses:
            options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            return self._runtime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:
            return error

    def _spell_out_padding(self, model: Any) -> None:
        """Replaces SAME padding by numbers where onnxruntime computes it wrongly: it may give a
        convolution negative padding, and it overlooks a dilation.
        """
        graph, helper = self._onnx.shape_inference.infer_shapes(model).graph, self._onnx.helper
        shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
        for each in (*graph.input, *graph.value_info, *graph.output):
            if sizes := [size.dim_value for size in each.type.tensor_type.shape.dim]:
                shapes[each.name] = sizes
        for node in model.graph.node:
            options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if not (mode := options.pop("auto_pad", b"")).startswith(b"SAME"):
                continue
            sizes, *others = (shapes.get(name, [])[2:] for name in node.input)
            kernel, ones = options.get("kernel_shape") or next(iter(others), []), [1] * len(sizes)
            strides, dilations = options.get("strides", ones), options.get("dilations", ones)
            is_affected = node.op_type.startswith("Conv") or dilations != ones
            if is_affected and sizes and all(sizes) and len(kernel) == len(sizes):
                windows = map(Window, sizes, kernel, strides, dilations)
                padded = [each.same(mode == b"SAME_LOWER") for each in windows]
                options["pads"] = [w.before for w in padded] + [w.after for w in padded]
                del node.attribute[:]
                node.attribute.extend(helper.make_attribute(*each) for each in options.items())

    def _in_floats(self, node: Any) -> Iterator[Any]:
        """A QOperator node as the QDQ nodes that it means, where its kernel can differ from those:
        a bias or a result can wrap, and QLinearAdd breaks ties by onnxruntime's layout."""
        if node.op_type not in _FLOAT_FORMS:
            yield node
            return
        helper, operator, bias_at, result_at = self._onnx.helper, *_FLOAT_FORMS[node.op_type]
        given = [*node.input, *[""] * 9]
        options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        nodes: list[Any] = []

        def add(kind: str, *operands: str, **attributes: Any) -> str:
            nodes.append(
                helper.make_node(kind, operands, [self._fresh(node.output[0])], **attributes)
            )
            return nodes[-1].output[0]

        axis = {"axis": int(operator == "Gemm" and not options.get("transB"))}
        operands = [
            add("DequantizeLinear", *given[:3]),
            add("DequantizeLinear", *given[3:6], **axis),
        ]
        if bias_at and given[bias_at]:
            scale = add("Mul", given[1], given[4])
            operands.append(add("Mul", add("Cast", given[bias_at], to=1), scale))
            options |= {"beta": options["alpha"]} if "alpha" in options else {}
        result = add(operator, *operands, **options)
        if given[result_at]:
            add("QuantizeLinear", result, *given[result_at : result_at + 2])
        nodes[-1].output[0] = node.output[0]
        yield from nodes


_FLOAT_FORMS = {
    "QGemm": ("Gemm", 6, 7),
    "QLinearAdd": ("Add", 0, 6),
    "QLinearConv": ("Conv", 8, 6),
    "QLinearMul": ("Mul", 0, 6),
}
"""The float operator, and the numbers of the inputs that are the bias and the result's scale."""


def _results(session: Any, feed: Mapping[str, Array]) -> dict[str, Array] | Exception:
    if isinstance(session, Exception):
        return session
    try:
        names = [each.name for each in session.get_outputs()]
        return dict(zip(names, session.run(None, feed), strict=True))
    except Exception as error:
        return error


def _operands(node: Any) -> list[str]:
    """A DynamicQuantizeLinear gives the scale and the zero point that the other kind takes."""
    own = node.output[1:] if node.op_type == "DynamicQuantizeLinear" else ()
    return [name for name in (*node.input, *own) if name]


def _axis(node: Any, default: int) -> int:
    return next((each.i for each in node.attribute if each.name == "axis"), default)


def _is_near_a_half(node: Any, ours: Array, _: Array, operands: Sequence[Array]) -> Array:
    real = operands[0]
    later = real.ndim - 1 - _axis(node, 1) % max(real.ndim, 1)
    scale, zero_point, *__ = (
        each.reshape((-1, *[1] * later) if each.size > 1 else ()).astype(np.float64)
        for each in (*operands[1:], np.zeros(()))
    )
    slack = _NEAR_A_HALF + TOLERANCE * SMALLEST_SCALE / abs(scale)
    return np.abs(ours - zero_point - real / scale) <= 0.5 + slack


def _is_near_a_step(_: Any, ours: Array, __: Array, operands: Sequence[Array]) -> Array:
    (real,) = operands
    low, high = ((real + sign * margin(real, TOLERANCE)).astype(ours.dtype) for sign in (-1, 1))
    return (low <= ours) & (ours <= high)


def _is_a_near_tie(node: Any, ours: Array, theirs: Array, operands: Sequence[Array]) -> Array:
    scores, axis = operands[0], _axis(node, -1 if node.op_type == "TopK" else 0)
    places = (x if x.ndim == scores.ndim else np.expand_dims(x, axis) for x in (ours, theirs))
    a, b = (np.take_along_axis(scores, x.clip(0, scores.shape[axis] - 1), axis) for x in places)
    return (np.abs(a - b) <= margin(scores, TOLERANCE)).reshape(ours.shape)


_ROUNDERS = {
    "ArgMax": _is_a_near_tie,
    "ArgMin": _is_a_near_tie,
    "DynamicQuantizeLinear": _is_near_a_half,
    "Cast": _is_near_a_step,
    "QuantizeLinear": _is_near_a_half,
    "TopK": _is_a_near_tie,
}
"""The operators at which a float's last bits can change the result by more than those. Each says
where our result would follow from a float that is within the tolerance."""
