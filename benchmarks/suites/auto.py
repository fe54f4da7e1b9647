"""`auto_schedule`, with no hand schedule and no tuning."""

from benchmarks import numpy_peers, workloads
from benchmarks.contests import automatically, halide, running
from benchmarks.harness import speed_at_least

CASES = [
    (workloads.GEMM, numpy_peers.matmul, 0.9),
    (workloads.GEMM_RAGGED, numpy_peers.matmul, 0.9),
    (workloads.GEMM_WIDE, numpy_peers.matmul, 0.9),
    (workloads.GEMM_TRANSPOSED, numpy_peers.matmul_transposed, 0.9),
    (workloads.GEMM_BATCHED, numpy_peers.matmul, 0.9),
    (workloads.MATVEC, numpy_peers.matmul, 0.9),
    (workloads.DENSE, numpy_peers.dense, 1.0),
    (workloads.ROW_SUM, halide("row_sum"), 0.9),
    (workloads.BLUR, halide("blur"), 0.9),
    (workloads.CONV, halide("conv"), 0.9),
    (workloads.SOFTMAX, numpy_peers.softmax, 3.0),
    (workloads.LAYER_NORM, numpy_peers.layer_norm, 3.0),
    (workloads.FIVE_STAGES, numpy_peers.five_stages, 3.0),
]

BENCHMARKS = [
    running(workload, automatically, peers, speed_at_least(goal)) for workload, peers, goal in CASES
]
