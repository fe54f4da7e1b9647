"""`mmio` programs: what the optimisations preserve, and what they compile to."""

import random
import re
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import StringAttr

import tenfold
from tenfold import TenfoldError
from tenfold.backend.device.python_emitter import translate
from tenfold.backend.device.simulator import Simulator
from tenfold.backend.jit import compile_module
from tenfold.dialects.conventions import TARGET
from tenfold.frontend.mlir import read_module
from tenfold.passes.bnn import to_mmio
from tenfold.passes.bnn.pipelines import FEWER_WRITES
from tests.bnn.models import Spec, random_model

MAJORITY = Path(__file__).with_name("majority.mlir")
REGISTERS = (4, 8, 12)
WINDOW = ": memref<4xi32>"


def random_block(rng, values, depth, names):
    lines, values = [], list(values)
    for _ in range(rng.randint(1, 5)):
        kind, n, value = rng.random(), next(names), rng.choice(values)
        if kind < 0.45:
            lines.append(f"mmio.write %r[{rng.choice(REGISTERS)}], {value} {WINDOW}")
        elif kind < 0.65 or depth == 2:
            uses = sorted(rng.sample(REGISTERS, rng.randint(1, 3)))
            lines.append(f"%id{n} = arith.constant {sum(1 << u for u in uses)} : i32")
            lines.append(f"mmio.start %r[0], %id{n} uses {uses} {WINDOW}")
        elif kind < 0.7:
            lines.append(f"%v{n} = mmio.read %r[{rng.choice(REGISTERS)}] {WINDOW}")
            values.append(f"%v{n}")
        elif kind < 0.9:
            lines.append(f"affine.for %i{n} = 0 to {rng.choice([0, 1, 3, 4])} {{")
            lines.append(f"%w{n} = arith.index_cast %i{n} : index to i32")
            lines.append(f"%v{n} = arith.shrui %w{n}, %one : i32")
            lines += [*random_block(rng, [*values, f"%v{n}"], depth + 1, names), "}"]
        else:
            lines += [f"%b{n} = arith.cmpi eq, {value}, %one : i32", f"scf.if %b{n} {{"]
            lines += random_block(rng, values, depth + 1, names)
            if rng.random() < 0.5:
                lines += ["} else {", *random_block(rng, values, depth + 1, names)]
            lines.append("}")
    return lines


def random_function(rng, name):
    constants = {"%zero": 0, "%one": 1, "%ones": -1}
    lines = [f"func.func @{name}(%r: memref<4xi32>, %x: i32) {{"]
    lines += [f"{value} = arith.constant {n} : i32" for value, n in constants.items()]
    lines += random_block(rng, [*constants, "%x"], 0, count())
    return "\n".join([*lines, "func.return", "}", ""])


class Observer:
    """Notes all that a device could tell. A start's value says which registers it uses."""

    def __init__(self):
        self.registers, self.seen, self.writes = dict.fromkeys(REGISTERS, 77), [], 0

    def write(self, offset, value):
        self.writes += 1
        if offset:
            self.registers[offset] = value
        else:
            self.seen.append({r: held for r, held in self.registers.items() if value >> r & 1})

    def read(self, offset):
        self.seen.append(self.registers[offset])
        return self.registers[offset]


def observe(module):
    device, functions = Observer(), {name: translate(module, name) for name in "fg"}
    for name, x in zip("ffggfg", (0, 1, 1, 2**32 - 1, 1, 0), strict=True):
        functions[name](device, x)
    return device


def test_no_start_can_tell_that_writes_were_dropped(tmp_path):
    saved = 0
    for seed in range(80):
        rng = random.Random(seed)
        (path := tmp_path / "p.mlir").write_text("".join(random_function(rng, f) for f in "fg"))
        module = read_module(path)
        before = observe(module)
        for step in FEWER_WRITES:
            step.apply(Context(), module)
            after = observe(module)
            assert after.seen == before.seen, (seed, step.name)
            assert after.writes <= before.writes
            saved, before = saved + before.writes - after.writes, after
        module.verify()
    assert saved > 500


def test_reordering_nears_two_writes_a_word():
    model = random_model((1021,), "bit", [Spec(4, None)])
    network, writes = model.network(), []
    trace = type("Trace", (), {"write": staticmethod(writes.append)})
    images = model.images(5)
    scores = network.compile("sim", trace=trace).scores(images)
    np.testing.assert_array_equal(scores, model.scores(images))
    assert sum(line[0] == "W" for line in writes) < 2.01 * 4 * 1021


def test_python_refuses_by_name_what_it_cannot_run(tmp_path):
    (path := tmp_path / "p.mlir").write_text(
        "func.func @f(%r: memref<4xi32>, %x: i32) { %y = arith.divsi %x, %x : i32\n func.return }"
    )
    with pytest.raises(TenfoldError, match=r"cannot use arith\.divsi"):
        translate(read_module(path), "f")


@pytest.mark.parametrize("driver", ["upstream", "minimal"])
def test_the_native_driver_runs_the_simulator_through_shared_memory(driver, monkeypatch):
    monkeypatch.setattr(to_mmio, "_PATIENCE_US", 10**8)
    network = tenfold.load(MAJORITY)
    native = compile_module(network.register_program(driver), "load")
    device, window = Simulator(network.chain.overlay), np.zeros(64, np.uint32)
    input, output = device.allocate(8), device.allocate(8)
    device.memory[input][:] = range(8)

    def drive():
        native["load"](window, input, output)
        native["run"](window, input, output, 8)

    with ThreadPoolExecutor(1) as pool:
        host = pool.submit(drive)
        while not wait([host], 0.001).done:
            if window[0x80 // 4] == 1:
                for offset in (0x10, 0x14, 0x1C, 0x20, 0x28, 0x30, 0x38, 0x40, 0x48, 0x50, 0x5C, 0):
                    device.write(offset, int(window[(0x80 + offset) // 4]))
                window[0x80 // 4] = device.read(0)
        host.result()
    assert device.memory[output].tolist() == [1, 1, 1, 2, 1, 2, 2, 2]


@pytest.mark.parametrize("patience", [0, 1000])
def test_the_native_driver_gives_up_on_a_silent_device(patience, monkeypatch):
    monkeypatch.setattr(to_mmio, "_PATIENCE_US", patience)
    load = compile_module(tenfold.load(MAJORITY).register_program("minimal"), "load")
    with pytest.raises(TenfoldError, match="timed out in storing a parameter"):
        load(np.zeros(64, np.uint32), 0, 0)


@pytest.mark.parametrize("cpu", ["cortex-a9", "cortex-a53", "cortex-m4"])
def test_arm_code_has_its_barriers(cpu):
    program = tenfold.load(MAJORITY).register_program("upstream")
    program.attributes[TARGET] = StringAttr(cpu)
    run = compile_module(program, "run").get_source("asm").partition("kernel.run:")[2]
    assert re.findall(r"\b(d[ms]b)\s+sy", run) == ["dsb", "dmb", "dmb", "dsb"]
