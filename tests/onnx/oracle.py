"""What a file means: by onnxruntime's exact kernels, or for QONNX by running it as written."""

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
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


class Trunc(OpRun):
    op_domain = QONNX

    def _run(self, x, scale, zero, given, *rest, rounding_mode, signed=1, narrow=0):
        whole, rounding = np.rint(x / scale + zero), ROUNDINGS[rounding_mode]
        if len(rest) == 1:
            return ((rounding(whole / 2 ** (given - rest[0])) - zero) * scale,)
        step, count = 2 ** np.rint(np.log2(rest[0] / scale)), 2 ** int(rest[1])
        ends = (narrow - count // 2, count // 2 - 1) if signed else (0, count - 1 - narrow)
        return ((rounding(np.clip(whole / step, *map(int, ends))) - zero / step) * rest[0],)


class XnorPopcountMatMul(OpRun):
    op_domain = QONNX

    def _run(self, a, b):
        return ((a[..., None] == b).sum(-2).astype(a.dtype),)


class Im2Col(OpRun):
    op_domain = QONNX

    def _run(self, x, kernel_size, stride, pad_amount, pad_value, dilations):
        widths = [(0, 0), pad_amount[::2], pad_amount[1::2], (0, 0)]
        spans = (np.array(kernel_size) - 1) * dilations + 1
        windows = sliding_window_view(np.pad(x, widths, constant_values=pad_value), spans, (1, 2))
        cells = windows[:, :: stride[0], :: stride[1], :, :: dilations[0], :: dilations[1]]
        return (np.moveaxis(cells, 3, 5).reshape(*cells.shape[:3], -1),)


class BatchNormalization(OpRun):
    op_domain = ""

    def _run(self, x, *tables, epsilon, **_):
        gamma, beta, mean, variance = (t.reshape(-1, *[1] * (x.ndim - 2)) for t in tables)
        return (gamma * (x - mean) / np.sqrt(variance + np.float32(epsilon)) + beta,)


def as_written(model, feeds):
    """Node by node in NumPy, on float32 tensors."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    operators = [BipolarQuant, Quant, MultiThreshold, BatchNormalization]
    operators += [Trunc, XnorPopcountMatMul, Im2Col]
    evaluator = ReferenceEvaluator(copy, new_ops=operators)
    return [evaluator.run(None, feed) for feed in feeds]
