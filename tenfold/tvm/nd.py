"""`tvm.nd`: arrays to call compiled functions with. NumPy arrays work as well."""

from tenfold.tvm.runtime.devices import cpu, device
from tenfold.tvm.runtime.ndarray import NDArray, array, empty, from_dlpack

__all__ = ["NDArray", "array", "cpu", "device", "empty", "from_dlpack"]
