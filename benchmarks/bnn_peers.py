"""What the binarised networks are measured against: plain C, and onnxruntime's int8 products."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from benchmarks.c_code import compiled
from benchmarks.harness import Array, aligned_copy
from tenfold.analysis.bnn_chain import Chain, Parameters
from tenfold.dialects.bnn import threshold_limits
from tenfold.target.cpu import parse_target
from tenfold.target.fpga.layers import Layer, Mac, Values


@cache
def _library(target: str) -> ctypes.CDLL:
    cpu = "native" if target == "llvm" else parse_target(target).cpu
    return compiled("bnn_baselines.c", "-O3", f"-march={cpu}")


def _c_layer(layer: Layer, parameters: Parameters) -> list[Array]:
    """The fields of the C file's `layer`."""
    weights = parameters.weights
    positive, nonzero = (np.packbits(b, 1, bitorder="little") for b in (weights > 0, weights != 0))
    limits = np.zeros((layer.rows, 1), np.int64)
    if layer.threshold_type:
        limits = np.sort(threshold_limits(parameters.thresholds, layer.threshold_type))
    if layer.input is Values.INT8:
        positive = weights.T.astype(np.int16)
    elif layer.input is Values.BIT:
        limits = (limits - layer.columns) // (1 if layer.mac is Mac.XNOR_POPCOUNT else 2)
    fields = (positive, nonzero, limits[:, 0].astype(np.int32), limits[:, -1].astype(np.int32))
    return [aligned_copy(field) for field in fields]


class PlainC:
    """A stock overlay in C, called as `function(layers, input address, output address, images)`."""

    def __init__(self, chain: Chain, target: str) -> None:
        layers = zip(chain.overlay.layers, chain.parameters, strict=True)
        self._fields = [field for layer in layers for field in _c_layer(*layer)]
        self._table = np.array([field.ctypes.data for field in self._fields], np.uintp)
        self.layers: int = self._table.ctypes.data
        self.function: Any = _library(target)[chain.overlay.name]
        self.function.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_long]
        self.function.restype = None


def onnxruntime_lfc(chain: Chain) -> Callable[[Array], Array]:
    """lfcW1A1 on one thread, from and to a byte for each bit. It uses all the host's features."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], []
    for n, (layer, p) in enumerate(zip(chain.overlay.layers, chain.parameters, strict=True)):
        assert layer.threshold_type
        # The bits that agree are the product with the 0s and 1s, plus the negative weights.
        limits = threshold_limits(p.thresholds, layer.threshold_type)[:, 0] - (p.weights < 0).sum(1)
        constants += [
            numpy_helper.from_array(p.weights.T.copy(), f"weights{n}"),
            numpy_helper.from_array(limits.astype(np.int32), f"limits{n}"),
        ]
        nodes += [
            helper.make_node("MatMulInteger", [f"bits{n}", f"weights{n}"], [f"sums{n}"]),
            helper.make_node("Greater", [f"sums{n}", f"limits{n}"], [f"fires{n}"]),
            helper.make_node("Cast", [f"fires{n}"], [f"bits{n + 1}"], to=TensorProto.UINT8),
        ]
    first, last = (
        helper.make_tensor_value_info(f"bits{n}", TensorProto.UINT8, [None, None])
        for n in (0, len(chain.parameters))
    )
    graph = helper.make_graph(nodes, "lfc", [first], [last], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session: Any = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda bits: session.run(None, {"bits0": bits})[0]
