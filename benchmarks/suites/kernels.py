"""`auto_schedule` on kernels of neural networks, against PyTorch's fused ones or NumPy.

The suite runs only when it is named, as it needs the extra `torch`.
"""

from dataclasses import replace

from benchmarks import workloads
from benchmarks.contests import automatically, running
from benchmarks.harness import speed_at_least
from benchmarks.network_kernels import argmax, attention, convolution, layer_norm_peer, softmax_peer

CASES = [
    (workloads.SOFTMAX, softmax_peer),
    (workloads.LAYER_NORM, layer_norm_peer),
    argmax(1024, 1000),
    argmax(16, 32000),
    convolution("NCHW", 56, 64, 64, 3),
    convolution("NCHW", 28, 128, 128, 3),
    convolution("NCHW", 14, 256, 256, 3),
    convolution("NCHW", 56, 64, 256, 1),
    convolution("NCHW", 224, 3, 64, 7, 2),
    convolution("NCHW", 56, 128, 128, 3, kind="depthwise"),
    convolution("NHWC", 56, 128, 128, 3, kind="depthwise"),
    convolution("NHWC", 112, 32, 32, 3, kind="depthwise"),
    convolution("NCHW", 32, 128, 64, 4, 2, "transposed"),
    convolution("NHWC", 28, 64, 64, 3, 2, "transposed"),
    attention(8, 512, 64),
    attention(8, 4096, 64),
]

BENCHMARKS = [
    replace(running(workload, automatically, peers, speed_at_least(0.95)), slow=True)
    for workload, peers in CASES
]
