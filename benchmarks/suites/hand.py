"""Schedules that a user could write."""

import numpy as np

from benchmarks import numpy_peers, schedules, workloads
from benchmarks.contests import by_hand, halide, running
from benchmarks.harness import NO_GOAL, speed_at_least

BENCHMARKS = [
    *(
        running(workload, by_hand(schedule), peers, speed_at_least(goal))
        for workload, schedule, peers, goal in [
            (workloads.GEMM, schedules.gemm, numpy_peers.matmul, 0.9),
            (workloads.GEMM_RAGGED, schedules.gemm, numpy_peers.matmul, 0.9),
            (workloads.ROW_SUM, schedules.row_sum, halide("row_sum"), 0.95),
            (workloads.BLUR, schedules.blur, halide("blur"), 1.0),
            (workloads.CONV, schedules.conv, halide("conv"), 0.95),
            (workloads.SOFTMAX, schedules.softmax, numpy_peers.softmax, 3.0),
        ]
    ),
    *(
        running(
            workloads.function(function.__name__),
            by_hand(schedules.elementwise),
            numpy_peers.ufunc(function),
            NO_GOAL,
            threaded=False,
        )
        for function in (np.exp, np.log, np.tanh)
    ),
]
