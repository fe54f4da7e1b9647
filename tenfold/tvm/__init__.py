"""Classic TVM's names. `import tenfold.tvm as tvm` is the only change that a script needs."""

from tenfold.backend.packed import get_global_func
from tenfold.tvm import (
    contrib,
    driver,
    error,
    ir,
    nd,
    relay,
    runtime,
    target,
    te,
    testing,
    tir,
    topi,
    transform,
)
from tenfold.tvm.absent import refuse_others
from tenfold.tvm.driver import build, lower
from tenfold.tvm.error import TVMError
from tenfold.tvm.ir import IRModule
from tenfold.tvm.runtime import cpu, device
from tenfold.tvm.runtime.packed_func import register_func

__all__ = [
    "IRModule",
    "TVMError",
    "build",
    "contrib",
    "cpu",
    "device",
    "driver",
    "error",
    "get_global_func",
    "ir",
    "lower",
    "nd",
    "register_func",
    "relay",
    "runtime",
    "target",
    "te",
    "testing",
    "tir",
    "topi",
    "transform",
]

__getattr__ = refuse_others(
    __name__,
    "docs/moving-from-tvm.md lists what to use instead",
    dict.fromkeys(("cuda", "gpu", "opencl", "rocm", "metal", "vulkan"), "use tvm.cpu()")
    | dict.fromkeys(
        ("autotvm", "auto_scheduler", "meta_schedule"), "use tenfold.auto_schedule or tenfold.tune"
    )
    | {"script": "write the program with te.compute, or as a .mlir file"},
)
