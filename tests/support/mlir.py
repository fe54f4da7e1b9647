"""Real MLIR as an independent check of our IR. As a program, this is lit's MLIR_VERIFY.

Each `vec` op is spelled like the upstream op that it stands for, so only its name changes.
"""

import re
import subprocess
import sys

from tenfold.dialects.vec import UPSTREAM_NAMES
from tests.support.environment import MLIR_OPT


def to_upstream(text):
    """`text` with our `vec` ops under their upstream names."""
    return re.sub(r"(?<![\w.%@$])vec\.\w+", lambda op: UPSTREAM_NAMES.get(op[0], op[0]), text)


def mlir_opt(text, *options):
    """Has MLIR parse and verify `text`. Returns the finished process."""
    command = [MLIR_OPT, "--split-input-file", *options]
    return subprocess.run(command, input=to_upstream(text), text=True, capture_output=True)


def main():
    text = sys.stdin.read()
    if not text.strip():
        return "there is no IR to verify"
    result = mlir_opt(text, *sys.argv[1:])
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())
