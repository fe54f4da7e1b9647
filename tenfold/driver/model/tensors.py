"""The name by which pickles from the first release know `TensorInfo`."""

from tenfold.backend.tensors import TensorInfo as TensorInfo
