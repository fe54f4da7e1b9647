"""`tvm.runtime`."""

from tenfold.backend.jit import CompiledFunction as Module
from tenfold.backend.threads import get_num_threads as num_threads
from tenfold.tvm.runtime.devices import Device, cpu, device
from tenfold.tvm.runtime.ndarray import NDArray

__all__ = ["Device", "Module", "NDArray", "cpu", "device", "num_threads"]
