"""What the tests need from the machine that they run on."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
"""The checkout."""

IN_CI = os.environ.get("CI", "").lower() == "true"
"""CI installs everything that a test can ask for, so a test that is skipped there has failed."""

MLIR_OPT = "mlir-opt-22"


def require_tool(name):
    """The path of the program `name`. Skips the calling test if it is not installed."""
    import pytest  # lit's configuration reads this module too, and is quicker without.

    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not installed")
    return path
