"""Makes a model for one sample take a batch, by running it once for each."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import ModuleOp

from tenfold.analysis.layers import layer_name, model_function, returned
from tenfold.analysis.samples import batch_axes, batched, is_sample
from tenfold.analysis.schedule.program import argument_name
from tenfold.dialects import nn
from tenfold.dialects.conventions import argument_attributes
from tenfold.dialects.model_attributes import SAMPLES, STATE
from tenfold.dialects.operator import OperatorOp
from tenfold.dialects.sizes import extents_of, integers_attribute, open_axes_in
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_size
from tenfold.symbolic.sizes import open_axis

_ALONG_AXES = (nn.ReduceOp, nn.SoftmaxOp, nn.LogSoftmaxOp, nn.NormOp, nn.CumulateOp, nn.TopKOp)


def mark_samples(module: ModuleOp, batch: int | range) -> ModuleOp:
    """Gives the model the attribute `tenfold.samples`, unless its samples are not independent."""
    function, refusal = model_function(module), f"batch={batch} cannot apply"
    for argument in function.args:
        if STATE in argument_attributes(function, argument.index):
            raise TenfoldValueError(
                f"{refusal}: the model carries the state {argument_name(argument)!r} from one "
                "sample to the next; leave batch out, and give each stream its own stream()"
            )
    if not any(map(is_sample, function.args)):
        raise TenfoldValueError(
            f"{refusal}: no input has a first axis that is open or of size 1; leave batch out, or "
            "export the model with a batch axis"
        )
    axes = batch_axes(function)
    for op in function.body.ops:
        if isinstance(op, _ALONG_AXES) and _mixes(op, axes.get(op.inputs[0])):
            raise TenfoldValueError(
                f"{refusal}: layer {layer_name(op) or op.label.data!r} works along the batch axis, "
                "so the samples are not independent; leave batch out, or export the model with "
                "an open batch axis"
            )
    count: Any = batch
    if isinstance(batch, range):
        is_taken = any(axis.name == "batch" for axis in open_axes_in(function.body.block))
        count = open_axis("samples" if is_taken else "batch", batch).size
    for is_output, values in ((False, function.args), (True, returned(function))):
        for value in values:
            checked_size(batched(extents_of(value.type), count, is_output), "the batch")
    function.attributes[SAMPLES] = integers_attribute([count])
    return module


def _mixes(op: OperatorOp, batch_axis: int | None) -> bool:
    """Whether the op works along the batch. One over a whole tensor is meant for one sample."""
    options, shape = op.options, extents_of(op.inputs[0].type)
    axes = options["axes"] if "axes" in options else (options["axis"],)
    return batch_axis in axes and any(n != 1 for axis, n in enumerate(shape) if axis not in axes)
