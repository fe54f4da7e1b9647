"""The exported driver of an FPGA, against the simulator."""

import runpy
import subprocess
import sys
import time

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError
from tenfold.backend.device.simulator import Simulator
from tenfold.cli import main
from tenfold.target.boards import BOARDS
from tenfold.target.registers import DONE, IDLE, START
from tests.bnn.fake_pynq import FakePynq
from tests.bnn.models import Spec, random_model, small_dense
from tests.deployment.machines import HERE, call, link, symbols

WINDOW, INPUT, OUTPUT, END = 1 << 16, 1 << 16, 1 << 17, 1 << 18


def compiled_driver(network, folder, board="pynq-z1", driver=None):
    tenfold.export(network, folder, "fpga", board=board, driver=driver)
    assert symbols(folder / "fpga.o", "-u") <= {"memcpy", "memset"}
    target = "cortex-a53" if board == "ultra96" else "cortex-a9"
    (folder / "memory").write_bytes(bytes(END))
    program = link(target, folder, HERE / "driver_main.c", folder / "fpga.o")
    return [*map(str, [*program, folder / "memory", INPUT, OUTPUT])]


def run_against_simulator(network, folder, words, **options):
    """At each start the simulator is given the registers, and it answers with the done bit."""
    command, overlay = compiled_driver(network, folder, **options), network.chain.overlay
    memory = np.asarray(np.memmap(folder / "memory", np.uint64))
    alias = overlay.generation.registers.alias
    registers = memoryview(memory.view(np.uint32)[alias // 4 : WINDOW // 4])
    memory[INPUT // 8 :][: words.size] = words.ravel()
    simulator = Simulator(overlay)
    buffer = simulator.allocate(0)
    buffer.address, buffer.memory = 0, memory
    offsets = list(simulator._registers)
    with subprocess.Popen([*command, str(len(words))], stdout=subprocess.PIPE) as process:
        try:
            while process.poll() is None:
                if registers[0] != START:
                    time.sleep(1e-5)
                    continue
                for offset in offsets:
                    simulator.write(offset, registers[offset // 4])
                simulator.write(0, START)
                registers[0] = DONE | IDLE
        finally:
            process.kill()
        assert process.stdout.read() == b"success\n"
    return memory[OUTPUT // 8 :][: len(words) * overlay.output_words].reshape(len(words), -1)


@pytest.mark.parametrize(("board", "driver"), [("pynq-z1", "upstream"), ("ultra96", "minimal")])
def test_the_object_loads_and_runs(board, driver, tmp_path):
    model = small_dense()
    network, images = model.network(), model.images(7)
    words = network.pack(images)
    results = run_against_simulator(network, tmp_path, words, board=board, driver=driver)
    np.testing.assert_array_equal(network.scores(results), model.scores(images))


def test_a_device_that_never_answers(tmp_path):
    command = compiled_driver(small_dense().network(), tmp_path)
    assert "timed out" in call(*command, 1, status=1)


@pytest.mark.parametrize(
    "model",
    [
        small_dense(),
        random_model((6, 5), "bit", [Spec(12), Spec(9)]),
        random_model((4, 4, 3), "int8", [Spec(6, kernel=(3, 3)), Spec(7, "ternary")]),
    ],
)
def test_the_python_file_needs_only_pynq_and_numpy(model, tmp_path, monkeypatch):
    network, images = model.network(), model.images(9)
    network.save(tmp_path / "net.mlir")
    command = ["compile", str(tmp_path / "net.mlir"), "--board", "ultra96", "-o", str(tmp_path)]
    assert main(command) == 0
    expected = network.compile("sim").classify(images)
    for suffix in ("bit", "hwh"):
        (tmp_path / f"x.{suffix}").touch()
    pynq = FakePynq(network.chain.overlay, BOARDS["ultra96"].register_base)
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    monkeypatch.setitem(sys.modules, "tenfold", None)
    script = runpy.run_path(str(tmp_path / "net.py"))
    np.testing.assert_array_equal(script["pack"](images), network.pack(images))
    with script["Accelerator"](tmp_path / "x.bit", max_batch=4) as device:
        np.testing.assert_array_equal(device.classify(images), expected)
        with pytest.raises(ValueError, match="uint8 batch"):
            device.classify(images[0])
        pynq.answers, clock = False, iter(range(0, 10**6, 100))
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: next(clock))
            with pytest.raises(TimeoutError):
                device.classify(images)
    assert not pynq.live


def test_the_files_do_not_depend_on_where_the_parameters_are(tmp_path):
    def written(place):
        small_dense().network().save(tmp_path / place)
        exported = tenfold.export(tenfold.load(tmp_path / place), tmp_path, "n", board="pynq-z1")
        return [path.read_bytes() for path in exported.files]

    assert written("here") == written("there")


@pytest.mark.parametrize(
    ("name", "board", "cause"),
    [("fpga", "zed", "unknown board"), ("pynq", "pynq-z1", "import"), ("if", "pynq-z1", "import")],
)
def test_refusals(name, board, cause, tmp_path):
    with pytest.raises(TenfoldError, match=cause):
        tenfold.export(small_dense().network(), tmp_path, name, board=board)
