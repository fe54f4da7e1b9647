"""`tvm.error`. Every refusal is a `TVMError`, and also the built-in class that TVM raises there."""

from tenfold.errors import TenfoldError as InternalError
from tenfold.errors import TenfoldError as TVMError

__all__ = ["InternalError", "TVMError"]
