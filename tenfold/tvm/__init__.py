"""Classic TVM's names. `import tenfold.tvm as tvm` is the only change that a script needs."""

from tenfold.backend.packed import get_global_func
from tenfold.driver.build import lower
from tenfold.tvm import error, nd, runtime, target, te, testing, tir, topi
from tenfold.tvm.driver import build
from tenfold.tvm.error import TVMError
from tenfold.tvm.runtime import cpu, device
from tenfold.tvm.runtime.packed_func import register_func

__all__ = [
    "TVMError",
    "build",
    "cpu",
    "device",
    "error",
    "get_global_func",
    "lower",
    "nd",
    "register_func",
    "runtime",
    "target",
    "te",
    "testing",
    "tir",
    "topi",
]
