"""Every writer, on a disk that is full or read-only. Permission bits would not stop root."""

import builtins
import errno
import os
import resource
import sys
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError
from tenfold.analysis.tuning_log import append_record, read_log
from tenfold.cli import main
from tenfold.programs.cache import Cache
from tenfold.tvm.runtime import load_module
from tests.bnn.models import small_dense
from tests.deployment.programs import assert_two_stages, two_stages
from tests.stress.process_scenarios import load_model
from tests.support.environment import ROOT, require_tool

RECORD = read_log(ROOT / "tests/tuning/version1.jsonl")[0]


@contextmanager
def full_disk(room):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)  # Python would keep half a .pyc.
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        try:
            yield os.strerror(errno.EFBIG)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only_disk(_room):
    real, reason = open, os.strerror(errno.EROFS)

    def refusing(path, mode="r", *arguments, **options):
        if set(mode) & set("wxa+"):
            raise OSError(errno.EROFS, reason)
        return real(path, mode, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtins, "open", refusing)
        yield reason


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    require_tool("cc")
    folder, kernel = tmp_path_factory.mktemp("given"), tenfold.build(*two_stages())
    kernel.export_library(folder / "kernel.so")
    (network := small_dense().network()).save(folder / "params")
    np.save(folder / "images.npy", small_dense().images(3))
    np.save(folder / "a.npy", np.arange(64, dtype="int32"))
    return SimpleNamespace(
        kernel=kernel,
        library=load_module(folder / "kernel.so"),
        model=load_model(folder),
        network=network,
        compile=["compile", str(folder / "model.mlir"), "--self-test"],
        run=["run", str(folder / "model.mlir"), str(folder / "a.npy")],
        classify=["run", str(folder / "params"), str(folder / "images.npy"), "--target", "sim"],
    )


WRITERS = {
    "compile": lambda given: main([*given.compile, "-o", "out"]),
    "save a kernel": lambda given: given.kernel.save("out"),
    "save a model": lambda given: given.model.save("out.mlir"),
    "export_library": lambda given: given.library.export_library("out.so"),
    "outputs": lambda given: main([*given.run, "-o", "out.npy"]),
    "classes": lambda given: main([*given.classify, "-o", "out.npy"]),
    "trace": lambda given: main([*given.classify, "--trace", "out.txt"]),
    "parameters": lambda given: given.network.save("out"),
}


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("writer", WRITERS)
def test_earlier_outputs_stay_whole(writer, given, tmp_path, monkeypatch, capsys):
    def assert_refused(disk, room):
        before = tree(tmp_path)
        with disk(room) as reason:
            try:
                assert WRITERS[writer](given) == 1
                message = capsys.readouterr().err
            except TenfoldError as error:
                message = str(error)
        assert "cannot write 'out" in message
        assert reason in message
        assert tree(tmp_path) == before

    monkeypatch.chdir(tmp_path)
    assert_refused(full_disk, 1)
    assert not WRITERS[writer](given)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    room = max(path.stat().st_size for path in files) - 1  # All of a set fit but the largest.
    for path in files:
        path.write_bytes(path.read_bytes() + b"earlier")
    assert_refused(full_disk, room)
    assert_refused(read_only_disk, room)


@pytest.mark.parametrize("disk", [full_disk, read_only_disk])
def test_a_tuning_log_keeps_its_records_and_gains_no_half_line(disk, tmp_path):
    append_record(log := tmp_path / "log", RECORD)
    before = log.read_bytes()
    with disk(len(before) + 50) as reason, pytest.raises(TenfoldError, match=f"log': {reason}"):
        append_record(log, RECORD)
    assert tree(tmp_path) == {log: before}


@pytest.mark.parametrize("disk", [full_disk, read_only_disk])
def test_the_cache_keeps_its_entries_and_says_nothing(disk, given, tmp_path):
    cache, old, new = Cache(tmp_path, 1 << 20), "a" * 64, "b" * 64
    cache.store(old, given.kernel)
    before = tree(tmp_path)
    with disk(100):
        cache.store(old, given.kernel)
        cache.store(new, given.kernel)
    assert tree(tmp_path) == before
    assert_two_stages(cache.load(old))


@pytest.mark.parametrize("known", [True, False])
def test_a_full_temporary_folder_is_named(known, given, tmp_path, monkeypatch):
    """Python fails in another way if it has yet to choose that folder."""
    given.library.export_library(path := tmp_path / "out.so")
    before = tree(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path) if known else None)
    for action in (given.kernel.export_library, load_module):
        with full_disk(0), pytest.raises(TenfoldError, match=r"temporary folder.*TMPDIR"):
            action(path)
    assert tree(tmp_path) == before
