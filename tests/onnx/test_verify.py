"""`tenfold verify` for QONNX, against a stand-in for the `qonnx` package that runs our oracle."""

import pytest

from tenfold.cli import main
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
