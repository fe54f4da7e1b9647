import os
import subprocess
import sys

import pytest

from tenfold.cli import demo, main
from tenfold.cli.parser import COMMANDS
from tenfold.errors import TenfoldValueError


def test_help_does_not_import_the_compiler():
    script = f"""
import sys
from tenfold.cli import main
assert main(["--help"]) == main(["--version"]) == 0
for command in {list(COMMANDS)}:
    assert main([command, "--help"]) == 0
sys.exit(" ".join(sorted({{"xdsl", "numpy", "llvmlite"}} & set(sys.modules))) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert all(f"usage: tenfold {command}" in result.stdout for command in COMMANDS)


@pytest.mark.parametrize("argv", [[], ["fly"], ["demo", "--fast"], ["--fast", "demo"]])
def test_wrong_usage_is_status_2(argv, capsys):
    assert main(argv) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("usage: tenfold")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (TenfoldValueError("no such layer"), 1, "tenfold: error: no such layer\n"),
        (MemoryError(), 1, "tenfold: error: out of memory\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_command_that_stops_shows_no_traceback(error, status, message, monkeypatch, capsys):
    def run(args):
        raise error

    monkeypatch.setattr(demo, "run", run)
    assert main(["demo"]) == status
    assert capsys.readouterr() == ("", message)


def test_a_broken_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tenfold", "--version"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
