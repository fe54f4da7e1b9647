"""Builds hand-written modules of the loop level."""

import subprocess
import sys
import textwrap

from xdsl.context import Context
from xdsl.dialects import affine, arith, builtin, cf, func, math, memref, scf, vector
from xdsl.parser import Parser

from tenfold.backend.jit import compile_module
from tenfold.dialects import native, vec
from tenfold.dialects.conventions import TARGET
from tenfold.passes.native.outline_parallel import OutlineParallelPass
from tenfold.target.cpu import parse_target
from tests.support.environment import ROOT

HOST_TARGETS = [t for t in ("llvm", "x86-64-v3", "x86-64") if parse_target(t).runs_on_host]
TYPES = {"bool": "i1", "float16": "f16", "float32": "f32", "float64": "f64"} | {
    f"{sign}int{bits}": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
DIALECTS = (
    *(builtin.Builtin, func.Func, arith.Arith, math.Math, memref.MemRef, vector.Vector),
    *(affine.Affine, scf.Scf, cf.Cf, vec.Vec, native.Native),
)


def parse(text, target="llvm"):
    context = Context()
    for dialect in DIALECTS:
        context.load_dialect(dialect)
    module = Parser(context, text).parse_module()
    module.attributes[TARGET] = builtin.StringAttr(target)
    OutlineParallelPass().apply(context, module)
    module.verify()
    return module


def build(text, target="llvm", entry="f"):
    return compile_module(parse(text, target), entry)


def run_script(script, **options):
    """Runs what could end or hang a process in one of its own, and gives its output."""
    prelude = "import numpy as np\nfrom tests.backend.support import *\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
