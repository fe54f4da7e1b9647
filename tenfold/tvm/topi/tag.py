"""The customary tags of operations. A tag never changes a value."""

ELEMWISE = "elemwise"
BROADCAST = "broadcast"
INJECTIVE = "injective"
COMM_REDUCE = "comm_reduce"

__all__ = ["BROADCAST", "COMM_REDUCE", "ELEMWISE", "INJECTIVE"]
