"""`tvm.te.schedule`."""

from tenfold.te import Schedule, Stage, create_schedule

__all__ = ["Schedule", "Stage", "create_schedule"]
