"""Damages valid models. `python -m tests.onnx.mutations SECONDS [SEED]` fuzzes the importer."""

import sys
import tempfile
import time
import traceback
from pathlib import Path

import numpy as np
import onnx

from tenfold import TenfoldError
from tenfold.frontend.models.onnx import read_onnx
from tenfold.frontend.models.onnx.converters import CONVERTERS, FOLDERS
from tests.onnx import oracle
from tests.onnx.support import MICROSOFT, Net, binarised, classifier

INTEGERS = [0, 1, 2, 3, 4, -1, -2, 7, 255, 65536, 2**31 - 1, 2**31, 2**62, -(2**63)]
REALS = [0.0, -1.0, 0.5, 9.0, 1e-45, 3e38, np.inf, np.nan]
ATTRIBUTES = "axis axes perm pads strides dilations kernel_shape group alpha ceil_mode to k".split()  # noqa: SIM905


def assortment():
    net = Net()
    x, grid = net.input(2, 4, 5, 6, dtype="uint8"), net.grid(0.1, "uint8")
    weights = net.integers((4, 2, 2, 2)), net.scales(0.01, 4), np.int8(0)
    x = net.op("QLinearConv", x, *grid, *weights, *grid, np.int32([1, 2, 3, 4]), group=2)
    x = net.op("QLinearAveragePool", x, *grid, *grid, domain=MICROSOFT, kernel_shape=[2, 2])
    x = net.op("Pad", net.dequantize(x, grid), [0, 0, 1, 1, 0, 0, 1, 1])
    a, b = net.op("Split", net.op("Slice", x, [1], [9], [3], [2]), [2, 2], axis=1, results=2)
    x = net.op("Concat", net.op("MatMul", a, net.op("Transpose", b, perm=[0, 1, 3, 2])), b, axis=3)
    x = net.thresholds(net.op("ReduceMean", net.op("Clip", x, 0.0, 6.0), [2]), np.ones((2, 9)))
    rows = net.op("Concat", net.op("Gather", net.op("Shape", x), [0]), [-1], axis=0)
    x = net.op("Softmax", net.op("Reshape", x, rows))
    return net.output(*net.op("TopK", x, [2], results=2), net.op("ArgMax", x, axis=1))


def samples():
    return [net.model() for net in (classifier(), binarised(), binarised(4), assortment())]


def mutated(model, random):
    """Most changes keep the protobuf well formed, so that they reach the operators."""

    def pick(items):
        return items[random.integers(len(items))]

    def integers():
        return [pick(INTEGERS) for _ in range(random.integers(1, 5))]

    data = bytearray(model.SerializeToString())
    if random.random() < 0.15:
        for _ in range(random.integers(1, 4)):
            data[random.integers(len(data))] = random.integers(256)
        return bytes(data[: pick([None, None, random.integers(len(data))])])
    model = onnx.ModelProto.FromString(bytes(data))
    graph = model.graph
    for _ in range(random.integers(1, 3)):
        node, tensor = pick(graph.node), pick(graph.initializer)
        array = onnx.numpy_helper.to_array(tensor)
        match random.integers(9):
            case 0:
                domain, _, node.op_type = pick([*CONVERTERS, *FOLDERS]).rpartition(".")
                node.domain = oracle.QONNX if domain == "qonnx" else domain
            case 1 if node.input:
                other = pick(["", tensor.name, pick(graph.node).output[0], graph.input[0].name])
                node.input[random.integers(len(node.input))] = other
            case 2:
                del node.input[random.integers(len(node.input) + 1) :]
            case 3:
                name = pick([each.name for each in node.attribute] + [pick(ATTRIBUTES)])
                value = pick([pick(INTEGERS), integers(), integers(), pick(REALS), "text"])
                node.attribute.append(onnx.helper.make_attribute(name, value))
            case 4:
                pick(graph.input[0].type.tensor_type.shape.dim).dim_value = pick(INTEGERS)
            case 5:
                array = np.resize(array, [pick([0, 1, 1, 2, 5]) for _ in range(random.integers(5))])
            case 6 if array.size:
                array = array.copy()
                value = pick(REALS if array.dtype.kind == "f" else INTEGERS)
                array.flat[random.integers(array.size)] = np.array(value).astype(array.dtype)
            case 7:
                with np.errstate(all="ignore"):
                    array = array.astype(pick(["int8", "int32", "int64", "float32", "bool"]))
            case _:
                graph.output.add(name=node.output[0])
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    return model.SerializeToString()


def main(seconds, seed=0):
    random, models, faults = np.random.default_rng(seed), samples(), set()
    tried = accepted = slowest = 0
    with tempfile.TemporaryDirectory() as folder:
        path, end = Path(folder) / "mutant.onnx", time.monotonic() + seconds
        while (start := time.monotonic()) < end:
            path.write_bytes(mutated(models[tried % len(models)], random))
            try:
                read_onnx(path).verify()
                accepted += 1
            except TenfoldError:
                pass
            except Exception as error:
                if (place := str(traceback.extract_tb(error.__traceback__)[-2:])) not in faults:
                    faults.add(place)
                    traceback.print_exc(-4)
            tried, slowest = tried + 1, max(slowest, time.monotonic() - start)
    print(f"{tried} files, {accepted} accepted, {len(faults)} faults, slowest {slowest:.1f} s")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
