"""`relay.nn`, which is also `relay.op.nn`."""

from tenfold.tvm.relay.op.nn import *  # noqa: F403
from tenfold.tvm.relay.op.nn import __all__ as __all__
from tenfold.tvm.relay.op.nn import __getattr__ as __getattr__
