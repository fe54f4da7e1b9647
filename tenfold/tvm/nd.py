"""`tvm.nd`: arrays to call compiled functions with. NumPy arrays work as well."""

from tenfold.tvm.runtime.devices import cpu, device
from tenfold.tvm.runtime.ndarray import NDArray, array, empty

__all__ = ["NDArray", "array", "cpu", "device", "empty"]
