"""`tenfold verify` against onnxruntime, and against a stand-in for `qonnx` that runs our oracle."""

import numpy as np
import pytest

from tenfold.cli import main
from tenfold.driver.model.runtimes import exact_kernel_switch
from tests.onnx.support import Net

_STAND_IN = {
    "core/modelwrapper.py": "from onnx import load as ModelWrapper",
    "util/cleanup.py": "def cleanup_model(model): return model",
    "core/onnx_exec.py": """
from tests.onnx.oracle import as_written

def execute_onnx(model, feed):
    (results,) = as_written(model, [feed])
    return {port.name: result + ERROR for port, result in zip(model.graph.output, results)}
""",
}


@pytest.mark.parametrize(
    ("error", "status", "verdict"),
    [
        (2e-5, 0, "equal to the QONNX executor, floats within 0.0001: the outputs, on 3 samples"),
        (0.01, 1, "differs from the QONNX executor on 3 of 3 samples"),
    ],
)
def test_outputs_are_compared_within_a_tolerance(
    tmp_path, monkeypatch, capsys, error, status, verdict
):
    for name, text in {"__init__.py": "", **_STAND_IN}.items():
        (path := tmp_path / "qonnx" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("ERROR", str(error)))
    monkeypatch.syspath_prepend(tmp_path)
    net = Net()
    x = net.op("MatMul", net.bipolar(net.input(1, 9)), net.bipolar(net.random.normal(size=(9, 4))))
    model = net.output(net.op("Mul", x, 0.3)).save(tmp_path)
    assert main(["verify", str(model), "--samples", "3"]) == status
    assert capsys.readouterr().out.startswith(verdict)


def _products(form, dtypes):
    """A matrix product with full-range int8 weights for each type of activation."""
    net = Net()
    x, scale = net.input(3, 60), np.float32(0.002)
    for dtype in dtypes:
        before, after = net.grid(0.03, dtype), net.grid(0.04, dtype)
        if form == "QDQ":
            x = net.qdq(net.op("MatMul", net.qdq(x, before), net.weights((60, 60), scale)), after)
        else:
            weights = net.integers((60, 60)), scale, np.int8(0)
            x = net.op("QLinearMatMul", net.quantize(x, before), *before, *weights, *after)
            x = net.dequantize(x, after)
    return net.output(x)


@pytest.mark.parametrize(
    ("form", "dtypes", "switch"),
    [
        ("QDQ", ["int8"], "session.qdqisint8allowed"),
        ("QDQ", ["uint8"], "session.x64quantprecision"),
        ("QDQ", ["int8", "uint8"], "session.x64quantprecision"),
        ("QOperator", ["int8"], "session.qdqisint8allowed"),
        ("QOperator", ["uint8"], "session.x64quantprecision"),
    ],
)
def test_onnxruntime_is_kept_from_saturating(tmp_path, capsys, form, dtypes, switch):
    net = _products(form, dtypes)
    assert exact_kernel_switch(net.model()) == switch  # With VNNI, either would give equal results.
    assert main(["verify", str(net.save(tmp_path)), "--samples", "8"]) == 0
    assert capsys.readouterr().out.startswith("equal to onnxruntime's exact kernels")
