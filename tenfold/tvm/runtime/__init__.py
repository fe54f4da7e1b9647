"""`tvm.runtime`."""

from tenfold.backend.jit import CompiledFunction as Module
from tenfold.backend.threads import get_num_threads as num_threads
from tenfold.tvm.runtime.devices import Device, cpu, device, enabled
from tenfold.tvm.runtime.module import load_module
from tenfold.tvm.runtime.ndarray import NDArray

__all__ = ["Device", "Module", "NDArray", "cpu", "device", "enabled", "load_module", "num_threads"]
