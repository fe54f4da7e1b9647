"""The name by which stored pickles of version 0.1 know `TensorInfo`."""

from tenfold.backend.tensors import TensorInfo as TensorInfo
