"""The compile cache of `tenfold run` and of `Model.compile`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenfold
from tenfold.cli import main
from tenfold.driver.cache import Cache
from tenfold.driver.model.model import compile_model
from tenfold.driver.network import Network
from tenfold.programs import model as model_module
from tests.bnn.models import small_dense
from tests.deployment.programs import (
    IMAGE,
    assert_two_stages,
    small_model,
    small_model_file,
    two_stages,
)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return small_model(tmp_path_factory.mktemp("model")).compile()


class Runner:
    """Runs the command, with a compiler that only counts its calls."""

    def __init__(self, folder, compiled):
        self.folder, self.compiled, self.compiles = folder, compiled, 0
        self.model, self.cache = small_model_file(folder), folder / "cache"
        np.save(folder / "x.npy", IMAGE)
        self.command = ["run", str(self.model), str(folder / "x.npy"), "-o", str(folder / "y.npy")]

    def compile(self, model, request):
        self.compiles += 1
        return self.compiled

    def compiled_again(self, *options):
        before = self.compiles
        assert main([*self.command, *options]) == 0
        np.testing.assert_array_equal(np.load(self.folder / "y.npy"), self.compiled(IMAGE))
        return self.compiles > before


@pytest.fixture
def runner(tmp_path, compiled, monkeypatch):
    runner = Runner(tmp_path, compiled)
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(runner.cache))
    monkeypatch.delenv("TENFOLD_CACHE_MB")
    monkeypatch.setattr(model_module, "compile_model", runner.compile)
    monkeypatch.setattr("tenfold.driver.cache._compiler", lambda: "1")
    return runner


def test_the_key(runner, monkeypatch):
    assert runner.compiled_again()
    assert not runner.compiled_again()
    for options in (["--match", "tflm"], ["--target", "llvm -num-cores=77"]):
        assert runner.compiled_again(*options)
        assert not runner.compiled_again(*options)
    runner.model.write_bytes(runner.model.read_bytes().replace(b"conv", b"cone"))
    assert runner.compiled_again()
    monkeypatch.setattr("tenfold.driver.cache._compiler", lambda: "2")
    assert runner.compiled_again()


def test_a_binarised_network(runner, monkeypatch):
    targets, compile_, model = [], Network.cpu_function, small_dense()

    def counted(network, target, form="auto"):
        targets.append(target)
        return compile_(network, target, "portable")

    monkeypatch.setattr(Network, "cpu_function", counted)
    np.save(runner.folder / "x.npy", images := model.images(9))
    command = ["run", str(runner.folder / "params"), *runner.command[2:]]
    for names, options, compiles in [
        ("abcd", [], 1),
        ("abcd", [], 1),
        ("abcd", ["--no-cache"], 2),
        ("ab", [], 3),
    ]:
        (network := model.network(names)).save(command[1])
        assert main([*command, *options]) == 0
        expected = network.compile("sim").classify(images)
        np.testing.assert_array_equal(np.load(runner.folder / "y.npy"), expected)
        assert len(targets) == compiles


def test_a_damaged_entry_is_rebuilt(runner):
    runner.compiled_again()
    (entry,) = runner.cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert runner.compiled_again()
    assert not runner.compiled_again()


def test_it_can_be_turned_off(runner, monkeypatch, capsys):
    runner.compiled_again("--no-cache")
    monkeypatch.setenv("TENFOLD_CACHE_MB", "0")
    runner.compiled_again()
    assert not runner.cache.exists()
    monkeypatch.setenv("TENFOLD_CACHE_MB", "lots")
    assert main(runner.command) == 1
    assert "TENFOLD_CACHE_MB must be" in capsys.readouterr().err


def test_a_folder_that_is_shared_or_unusable_is_left_alone(runner, monkeypatch):
    runner.compiled_again()
    runner.cache.chmod(0o777)
    assert runner.compiled_again()
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(runner.model / "inside"))
    assert runner.compiled_again()


def test_a_second_run_imports_no_compiler(tmp_path, compiled, monkeypatch):
    runner = Runner(tmp_path, compiled)
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(runner.cache))
    monkeypatch.delenv("TENFOLD_CACHE_MB")
    monkeypatch.setattr(model_module, "compile_model", runner.compile)
    runner.compiled_again()
    script = "import sys; from tenfold.cli import main; sys.exit(main() or 'xdsl' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, *runner.command], check=True)


def test_the_least_recently_used_go_first(tmp_path):
    function = tenfold.build(*two_stages())
    function.save(other := tmp_path / "mine.tenfold")
    cache, (a, b, c) = Cache(tmp_path, 2 * other.stat().st_size), (x * 64 for x in "abc")
    (draft := tmp_path / ".tenfold-00ff.tmp").write_bytes(b"of a run that was killed")
    os.utime(draft, (0, 0))
    for age, key in enumerate((a, b)):
        cache.store(key, function)
        os.utime(tmp_path / f"{key}.tenfold", (age, age))
    assert_two_stages(cache.load(a))
    cache.store(c, function)
    assert sorted(path.stem for path in tmp_path.iterdir()) == [a, c, "mine"]

    def use(number):
        cache.store(key := f"{number % 4:064}", function)
        assert_two_stages(cache.load(key) or function)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, range(16)))
    assert len(list(tmp_path.iterdir())) <= 3


def test_compile_uses_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TENFOLD_CACHE_MB")
    path, requests = small_model_file(tmp_path), []

    def counted(model, request):
        requests.append(request)
        return compile_model(model, request)

    def compiles(model, **options):
        before = len(requests)
        return model.compile(**options), len(requests) > before

    monkeypatch.setattr("tenfold.driver.model.model.compile_model", counted)
    (first, was_new), (second, is_new) = (compiles(tenfold.load(path)) for _ in range(2))
    assert (was_new, is_new) == (True, False)
    np.testing.assert_array_equal(second(IMAGE), first(IMAGE))
    assert second.get_source("ll") == first.get_source("ll")
    for options in ({"cache": False}, {"outputs": ["conv"]}, {"check_bounds": False}):
        assert compiles(tenfold.load(path), **options)[1]
    assert compiles(tenfold.load(path), schedules={"scores": lambda schedule, output: None})[1]
    data = bytearray(path.read_bytes())
    data[data.rindex(np.float32(0.2).tobytes())] ^= 1  # The last bit of one scale.
    path.write_bytes(data)
    assert compiles(tenfold.load(path))[1]
