"""The operators that QONNX's and FINN's transformations put in the place of standard ones.

Each is imported as what it means on floats. The graph passes find its integers again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tenfold.analysis.limits import check_table
from tenfold.dialects import nn
from tenfold.dialects.windows import Window
from tenfold.frontend.models import checks
from tenfold.frontend.models.dtypes import FLOAT
from tenfold.frontend.models.fields import Fields
from tenfold.frontend.onnx import norms, pooling, products
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import reshaped, transposed
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, functions


def channels_last(convert: Callable[[Call], Any], images: int, call: Call) -> Tensor:
    """A standard operator whose result and first so many inputs have their channels last."""
    operands = [call.optional(number) for number in range(len(call.inputs))]
    if (rank := call.input(0).ndim) < 2 or any(call.input(n).ndim != rank for n in range(images)):
        raise damaged("its inputs are not images of one rank")
    first = (0, rank - 1, *range(1, rank - 1))
    operands[:images] = (transposed(call, call.input(n), first) for n in range(images))
    result = convert(call.on(*operands))
    return transposed(
        call, result if isinstance(result, Tensor) else result[0], (0, *range(2, rank), 1)
    )


def xnor_popcount_matmul(call: Call) -> Tensor:
    """The number of places at which a row and a column of 0 and 1 agree."""
    signs = [call.map(lambda x: x * 2 - 1, call.input(number, FLOAT)) for number in (0, 1)]
    total = products.matmul(call.on(*signs))
    return call.map(lambda x: (x + call.shape(0)[-1]) * 0.5, total)


def im2col(call: Call) -> Tensor:
    """The cells of each window of an NHWC image, as the channels of one pixel."""
    data, padding = call.input(0, FLOAT), call.integers("pad_amount") or (0,) * 4
    call.attributes.ignore("input_shape", "depthwise")  # They only describe the graph.
    lists = [call.integers(name) or (1, 1) for name in ("kernel_size", "stride", "dilations")]
    if (data.ndim, len(padding), *map(len, lists)) != (4, 4, 2, 2, 2):
        raise damaged("its input or its window does not have two spatial axes")
    (images, *sizes, channels), fill = extents(data), np.float32(call.real("pad_value", 0))
    rows, columns = map(checks.checked_window, map(Window, sizes, *lists, padding[:2], padding[2:]))
    shape = (images, rows.positions, columns.positions, rows.taps * columns.taps * channels)
    checks.checked_shape(shape, call.name)
    if any(padding):
        widths = {"before": (0, *padding[:2], 0), "after": (0, *padding[2:], 0)}
        data = call.emit(nn.PadOp, data, np.asarray(fill), **widths)
    for axis, window in (2, columns), (1, rows):
        check_table((window.positions, window.taps), "positions")
        starts = np.arange(window.positions)[:, None] * window.stride
        data = call.emit(
            nn.GatherOp, data, starts + np.arange(window.taps) * window.dilation, axis=axis
        )
    return reshaped(call, transposed(call, data, (0, 1, 3, 2, 4, 5)), shape)


def quant_avg_pool(call: Call) -> Tensor:
    """The sum of each window of whole numbers, without the low bits that exceed `obits`."""
    kernel, stride, given, kept = map(call.integer, ("kernel", "stride", "ibits", "obits"))
    call.attributes.ignore("signed")  # It only describes the results.
    if not (0 < given <= 64 and kept > 0 and 0 < kernel < 2**16):
        raise damaged("its kernel or a number of bits is out of range")
    dropped = max((((1 << given) - 1) * kernel**2).bit_length() - kept, 0)
    window = Fields("", {"kernel_shape": (kernel,) * 2, "strides": (stride,) * 2})
    pool = replace(call, attributes=window)
    is_last = call.choice("data_layout", ("NCHW", "NHWC")) == "NHWC"
    means = channels_last(pooling.average_pool, 1, pool) if is_last else pooling.average_pool(pool)
    return call.map(
        lambda x: functions.floor(functions.nearbyint(x * kernel**2) * 0.5**dropped), means
    )


def debug_marker(call: Call) -> Tensor:
    call.attributes.ignore("export_debug_name")
    return call.input(0)


CONVERTERS: dict[str, Converter] = {
    "qonnx.DebugMarker": debug_marker,
    "qonnx.Im2Col": im2col,
    "qonnx.MaxPoolNHWC": partial(channels_last, pooling.max_pool, 1),
    "qonnx.QuantAvgPool2d": quant_avg_pool,
    "qonnx.XnorPopcountMatMul": xnor_popcount_matmul,
    "qonnx.custom_op.channels_last.BatchNormalization": partial(
        channels_last, norms.batch_normalization, 1
    ),
    "qonnx.custom_op.channels_last.Conv": partial(channels_last, products.conv, 2),
    "qonnx.custom_op.channels_last.MaxPool": partial(channels_last, pooling.max_pool, 1),
}
