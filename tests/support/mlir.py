"""Real MLIR as an independent check of our IR. As a program, this is lit's MLIR_VERIFY.

Each `vec` op is spelled like the upstream op that it stands for, so only its name changes.
"""

import re
import subprocess
import sys

from tests.support.environment import MLIR_OPT

_ARITH = re.compile(r"cmp[if]|select|(ext|trunc)\w+|[su]itofp|fpto[su]i|index_cast(ui)?")


def _upstream_name(match):
    name = match[1]
    return f"arith.{name}" if _ARITH.fullmatch(name) else f"vector.{name}"


def to_upstream(text):
    """`text` with our `vec` ops under their upstream names."""
    return re.sub(r"(?<![\w.%@$])vec\.(\w+)", _upstream_name, text)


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
