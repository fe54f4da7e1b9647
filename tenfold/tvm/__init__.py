"""Classic TVM's names. `import tenfold.tvm as tvm` is the only change that a script needs."""

from tenfold.backend.packed import get_global_func
from tenfold.driver.build import lower
from tenfold.tvm import (
    contrib,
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
from tenfold.tvm.driver import build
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
