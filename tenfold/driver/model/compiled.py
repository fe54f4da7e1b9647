"""The name by which pickles from the first release know `CompiledModel`."""

from tenfold.backend.compiled_model import CompiledModel as CompiledModel
