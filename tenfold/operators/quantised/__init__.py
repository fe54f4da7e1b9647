"""The formulas of the `qnn` ops.

Those that rescale are written op by op through `computes`, and not in the `te` language, since they
choose among lane-wise `qnn` ops by the ranges of their constants and by the target.
"""
