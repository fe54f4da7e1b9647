"""What a file means: by onnxruntime's exact kernels, or for QONNX by running it as written."""

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from tenfold.programs.references.onnx import exact_kernel_switch

QONNX = "qonnx.custom_op.general"


def unfused(model, feeds):
    """Each node by its own kernel."""
    return runtime(model, feeds, fuses=False)


def runtime(model, feeds, fuses=True):
    options = onnxruntime.SessionOptions()
    if not fuses:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.add_session_config_entry(exact_kernel_switch(model), "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [session.run(None, feed) for feed in feeds]


class BipolarQuant(OpRun):
    op_domain = QONNX

    def _run(self, x, scale):
        return (np.where(x >= 0, scale, -scale),)


ROUNDINGS = {
    "ROUND": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "UP": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "DOWN": np.trunc,
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
}


class Quant(OpRun):
    op_domain = QONNX

    def _run(self, x, scale, zero, bits, signed, narrow, rounding_mode):
        x, count = x / scale + zero, 2 ** int(bits)
        if signed and count == 2:
            level = np.where(x >= 0, 1, -1).astype(x.dtype)
        else:
            ends = (narrow - count // 2, count // 2 - 1) if signed else (0, count - 1 - narrow)
            level = ROUNDINGS[rounding_mode](np.clip(x, *map(int, ends)))
        return ((level - zero) * scale,)


class MultiThreshold(OpRun):
    op_domain = QONNX

    def _run(self, x, table, out_scale, out_bias, data_layout):
        axis = -1 if data_layout == "NHWC" else 1
        count = (np.moveaxis(x, axis, -1)[..., None] >= table).sum(-1)
        return (np.moveaxis(count, -1, axis).astype(x.dtype) * out_scale + out_bias,)


class BatchNormalization(OpRun):
    op_domain = ""

    def _run(self, x, *tables, epsilon, **_):
        gamma, beta, mean, variance = (t.reshape(-1, *[1] * (x.ndim - 2)) for t in tables)
        return (gamma * (x - mean) / np.sqrt(variance + np.float32(epsilon)) + beta,)


def as_written(model, feeds):
    """Node by node in NumPy, on float32 tensors."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    operators = [BipolarQuant, Quant, MultiThreshold, BatchNormalization]
    evaluator = ReferenceEvaluator(copy, new_ops=operators)
    return [evaluator.run(None, feed) for feed in feeds]
