"""Builds hand-written modules of the loop level."""

import os
import re
import subprocess
import sys
import textwrap

import numpy as np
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


def run_script(script, **environment):
    """Runs what could end or hang a process in one of its own, and gives its output."""
    prelude = "import numpy as np\nfrom tests.backend.support import *\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    done = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=120, env=os.environ | environment
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def elementwise(lines, dtypes, result_dtype, lanes):
    """Functions `f0`, `f1`..., one for each of `lanes`. Each of `lines` computes a row of the
    output: `%r` from `%x0`, `%x1`..., of the types `$in` and `$out`."""
    source, result = TYPES[dtypes[0]], TYPES[result_dtype]
    out = f"memref<{len(lines)}x?x{result}>"
    arguments = [
        f'%a{n}: memref<?x{source}> {{tenfold.dtype = "{dtype}"}}' for n, dtype in enumerate(dtypes)
    ]
    arguments.append(f'%out: {out} {{tenfold.dtype = "{result_dtype}"}}, %n: index')
    text = ""
    for number, count in enumerate(lanes):
        dialect = "vector" if count else "memref"
        in_, out_ = (f"vector<{count}x{t}>" if count else t for t in (source, result))
        text += f"func.func @f{number}({', '.join(arguments)}) {{\n"
        text += f"affine.for %i = 0 to %n step {count or 1} {{\n"
        for n in range(len(dtypes)):
            text += f"%x{n} = {dialect}.load %a{n}[%i] : memref<?x{source}>"
            text += f", {in_}\n" if count else "\n"
        for row, line in enumerate(lines):
            line += f"\n%row = arith.constant {row} : index"
            line += f"\n{dialect}.store %r, %out[%row, %i] : {out}" + (
                ", $out\n" if count else "\n"
            )
            line = re.sub(r"%(?!x\d|i\b|out\b)(\w+)", rf"%\1_of{row}", line)
            line = line.replace("$cast", "vec" if count else "arith")
            text += line.replace("$in", in_).replace("$out", out_)
        text += "}\nfunc.return\n}\n"
    return text


def evaluate(lines, inputs, result_dtype, target="llvm", lanes=(None, 19)):
    """The rows that `elementwise` computes, for each of `lanes`."""
    dtypes, size = [x.dtype.name for x in inputs], len(inputs[0])
    module = build(elementwise(lines, dtypes, result_dtype, lanes), target, "f0")
    results = []
    for number, count in enumerate(lanes):
        padded = size + -size % (count or 1)
        out = np.empty((len(lines), padded), result_dtype)
        module[f"f{number}"](*(np.resize(x, padded) for x in inputs), out, padded)
        results.append(out[:, :size])
    return results
