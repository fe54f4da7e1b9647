"""The name by which stored pickles of version 0.1 know `CompiledModel`."""

from tenfold.backend.compiled_model import CompiledModel as CompiledModel
