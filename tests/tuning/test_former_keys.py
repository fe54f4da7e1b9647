"""The first logs still apply to a layer that ends in element-wise steps."""

import json
from pathlib import Path

import numpy as np
import pytest

import tenfold
from tenfold.analysis.tuning_log import read_log
from tenfold.driver.model.model import layers_to_tune
from tests.onnx.support import Net

SAMPLE = Path(__file__).with_name("version1.jsonl")
GRID = np.float32(0.5), np.int8(0)
ENDINGS = {
    "9d5d75bc78a55bdf6f0ddebb": lambda net, x: net.op("Relu", x),
    "755805327c05161ea700ec70": lambda net, x: net.op("Clip", x, None, 6.0),
    "71617aa15ef40846092f0884": lambda net, x: net.quantize(net.op("HardSwish", x), GRID),
    "31b15f24a37ae01bed887ec1": lambda net, x: net.quant(x, 0.5, 12),
    "23014cfe5f8c426ea4fe6061": lambda net, x: net.op(
        "Add", x, np.float32([1, 2, 3, 4]).reshape(4, 1, 1)
    ),
    "656d524545c8417b6ca9c416": lambda net, x: net.quantize(
        net.op("Sigmoid", net.qdq(x, GRID)), GRID
    ),
    "061a5a1672d7d42e56823bc8": lambda net, x: net.quantize(
        net.op("LeakyRelu", x), (np.float32([0.5]), np.int8([0]))
    ),
}
"""By the key that commit 814cc46 gave each."""


@pytest.mark.parametrize("stored", ENDINGS)
def test_a_stored_record_is_found(tmp_path, stored):
    net = Net()
    x = net.dequantize(net.input(1, 3, 8, 8, dtype="int8"), GRID)
    net.output(ENDINGS[stored](net, net.op("Conv", x, net.weights((4, 3, 3, 3), np.float32(0.25)))))
    (layer,) = layers_to_tune(tenfold.load(net.save(tmp_path)), "llvm")
    record = json.loads(SAMPLE.read_text().splitlines()[0]) | layer.key._asdict()
    (log := tmp_path / "old.jsonl").write_text(json.dumps(record | {"program": stored}) + "\n")
    assert len(layer.records(read_log(log))) == 1
