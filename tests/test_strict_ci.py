"""In CI, a test that does not run has failed."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.environment import ROOT


def run(folder, ci, *arguments):
    environment = {**os.environ, "CI": ci, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("ci", "summary"), [("", "2 skipped"), ("true", "1 failed, 1 error")])
def test_a_pytest_skip(tmp_path, ci, summary):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text("import pytest\ndef test_a(): pytest.skip('no tool')")
    (tmp_path / "test_b.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    assert summary in run(tmp_path, ci, "-m", "pytest", "--continue-on-collection-errors").stdout


@pytest.mark.parametrize(("ci", "verdict"), [("", "UNSUPPORTED:"), ("true", "FAIL:")])
def test_an_unsupported_lit_test(tmp_path, ci, verdict):
    suite = tmp_path / "tests" / "filecheck"
    shutil.copytree(ROOT / "tests/support", tmp_path / "tests/support")
    suite.mkdir()
    shutil.copy(ROOT / "tests/filecheck/lit.cfg.py", suite)
    (suite / "a.mlir").write_text("// REQUIRES: no-such-feature\n// RUN: true\n")
    result = run(tmp_path, ci, "-c", "from lit.main import main; main()", "-a", str(suite))
    assert verdict in result.stdout
