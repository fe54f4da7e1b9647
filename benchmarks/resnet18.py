"""ResNet-18 as a float ONNX file, with the weights of timm/resnet18.a1_in1k from Hugging Face.

The graph is the one that PyTorch's exporter writes: NCHW, with each batch normalisation folded into
its convolution.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.harness import Array
from benchmarks.zoo_files import ZooModel

SHAPE = (1, 3, 224, 224)
_EPSILON = 1e-5
_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"


class _ResNet18(ZooModel):
    def path(self) -> Path:
        return Path(_written().name, self.entry["name"])


RESNET18 = _ResNet18(Path(), {"name": "resnet18.onnx", "precision": "float32"})


@cache
def _written() -> TemporaryDirectory[str]:
    """A folder with the file, which lasts as long as the process."""
    import onnx
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors", revision=_REVISION)
    graph, folder = _Graph(load_file(weights)), TemporaryDirectory()
    x = graph.node("Relu", graph.conv("image", "conv1", "bn1", 2))
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        x = graph.block(x, f"layer{stage}.0", 1 if stage == 1 else 2)
        x = graph.block(x, f"layer{stage}.1", 1)
    x = graph.node("Flatten", graph.node("GlobalAveragePool", x))
    dense = (graph.constant(graph.weights[f"fc.{part}"]) for part in ("weight", "bias"))
    x = graph.node("Gemm", x, *dense, transB=1)

    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    ports = (
        [helper.make_tensor_value_info(n, real, s)] for n, s in [("image", SHAPE), (x, (1, 1000))]
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "resnet18", *ports, graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    onnx.save(model, Path(folder.name, RESNET18.entry["name"]))
    return folder


class _Graph:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights, self.nodes, self.constants = weights, list[Any](), list[Any]()

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        from onnx.helper import make_node

        name = f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, array: Array) -> str:
        from onnx.numpy_helper import from_array

        self.constants.append(from_array(array.astype(np.float32), f"w{len(self.constants)}"))
        return self.constants[-1].name

    def conv(self, x: str, conv: str, norm: str, stride: int) -> str:
        parts = ("weight", "bias", "running_mean", "running_var")
        gain, shift, mean, variance = (self.weights[f"{norm}.{part}"] for part in parts)
        scale, kernel = gain / np.sqrt(variance + _EPSILON), self.weights[f"{conv}.weight"]
        known = map(self.constant, (kernel * scale[:, None, None, None], shift - mean * scale))
        return self.node("Conv", x, *known, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.node("Relu", self.conv(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", self.node("Add", y, x))
