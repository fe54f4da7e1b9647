"""What the model passes need of their input. Each refuses anything else before it rewrites."""

from __future__ import annotations

from collections import Counter

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from tenfold.analysis.dominance import check_dominance
from tenfold.analysis.layers import (
    Scope,
    changed_stages,
    is_computed,
    is_stage,
    layer_name,
    model_function,
    returned,
    scopes,
)
from tenfold.analysis.limits import check_shape
from tenfold.analysis.samples import is_sample, sample_count
from tenfold.analysis.schedule.definition import is_tensor
from tenfold.analysis.schedule.program import argument_name
from tenfold.analysis.state import check_state
from tenfold.dialects import nn, sched, te
from tenfold.dialects.conventions import source_location
from tenfold.dialects.model_attributes import LAYER, SAMPLES
from tenfold.dialects.sizes import extents_of, is_bounded, open_axes_in
from tenfold.errors import TenfoldValueError
from tenfold.symbolic.sizes import axes_of


def checked_model(module: ModuleOp) -> func.FuncOp:
    """The module's one function of tensors, if it can be called with arrays of known shapes."""
    function = model_function(module)
    if not returned(function):
        raise TenfoldValueError("a model must return at least one tensor")
    for value in (*function.args, *returned(function)):
        if not is_tensor(value):
            raise TenfoldValueError(
                f"a model takes and returns only tensors, but %{value.name_hint} is {value.type}; "
                "make it a tensor of rank 0"
            )
    check_state(function)
    check_dominance(function.body.block)
    ops = [op for scope in scopes(function) for op in scope.body.ops]
    defined = [*function.args, *(result for op in ops for result in op.results)]
    for value in filter(is_tensor, defined):
        type_ = te.tensor_type(value)
        if not is_bounded(extents_of(type_)):
            raise TenfoldValueError(
                f"a model has fixed or bounded shapes, but %{value.name_hint} is a {type_}; "
                "write the sizes out, or state their limits with #te.sizes"
            )
        check_shape(f"%{value.name_hint}", extents_of(type_))
    _check_open_axes(function)
    marks = [name for op in function.body.ops if (name := layer_name(op))]
    for kind, names in (("layers", marks), ("inputs", list(map(argument_name, function.args)))):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise TenfoldValueError(f"two {kind} are named {twice[0]!r}; rename one")
    for op in function.body.ops:
        if LAYER in op.attributes and not (layer_name(op) and is_computed(op)):
            message = f"{LAYER} must be a name, on an op that computes a tensor"
            raise TenfoldValueError(message, source_location(op))
    outside = {*function.args, *returned(function)}
    for op in function.body.ops:
        if isinstance(op, sched.TransformLayoutOp) and op.stage in outside:
            raise TenfoldValueError(
                "a schedule cannot transform the layout of a model's input or output; "
                "transform a cache_read or cache_write of it instead",
                source_location(op),
            )
    for op in (op for op in ops if isinstance(op, sched.Primitive)):
        if any(isinstance(value.owner, nn.ControlOp) for value in changed_stages(op)):
            raise TenfoldValueError(
                "a loop or a branch takes no schedule; schedule the ops in its region instead",
                source_location(op),
            )
    return function


def _check_open_axes(function: func.FuncOp) -> None:
    """A call tells the size of each open axis by the shape of an input."""
    axes, count = open_axes_in(function.body.block), sample_count(function)
    if count is not None and not any(map(is_sample, function.args)):
        raise TenfoldValueError(f"a model with {SAMPLES} needs an input whose first axis is 1")
    names = Counter(axis.name for axis in (*axes, *axes_of([count])))
    if twice := [name for name, count in names.items() if count > 1]:
        raise TenfoldValueError(f"two open axes are named {twice[0]!r}; rename one")
    shown = {size for argument in function.args for size in extents_of(argument.type)}
    for axis in (axis for axis in axes if axis.size not in shown):
        raise TenfoldValueError(
            f"the open axis {axis.name!r} is not an axis of any input, so a call cannot tell its "
            "size; give it a fixed one"
        )


def formed_layers(function: Scope) -> list[nn.LayerOp]:
    """The function's `nn.layer` ops, which must hold all that it computes outside its bodies."""
    for op in filter(is_stage, function.body.ops):
        if not isinstance(op, nn.LayerOp | nn.ControlOp):
            message = f"{op.name} is in no nn.layer; run model-form-layers first"
            raise TenfoldValueError(message, source_location(op))
    return [op for op in function.body.ops if isinstance(op, nn.LayerOp)]
