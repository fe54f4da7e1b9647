"""The state of a streaming model: arguments whose next values are among its results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray
from xdsl.dialects import func
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, StringAttr
from xdsl.ir import Attribute

from tenfold.analysis.layers import returned
from tenfold.analysis.schedule.program import argument_name
from tenfold.dialects.conventions import argument_attributes, dense_array, result_attributes
from tenfold.dialects.model_attributes import NEXT_STATE, STATE
from tenfold.errors import TenfoldValueError


def first_value(attributes: Mapping[str, Attribute]) -> NDArray[Any]:
    """Returns the first value of the state whose argument has these attributes."""
    value = attributes[STATE]
    assert isinstance(value, DenseIntOrFPElementsAttr)
    return dense_array(value)


def check_state(function: func.FuncOp) -> None:
    """Refuses a state that lacks a first value of its type, or one result for its next value."""
    updates = [
        (name, value.type)
        for position, value in enumerate(returned(function))
        if (name := result_attributes(function, position).get(NEXT_STATE)) is not None
    ]
    for argument in function.args:
        if (first := argument_attributes(function, argument.index).get(STATE)) is None:
            continue
        name, type_ = argument_name(argument), argument.type
        if not isinstance(first, DenseIntOrFPElementsAttr) or first.type != type_:
            raise TenfoldValueError(f"{STATE} of {name!r} must be a dense {type_}")
        if (StringAttr(name), type_) not in updates:
            raise TenfoldValueError(
                f"the state {name!r} has no next value; "
                f'return a {type_} with {NEXT_STATE} = "{name}"'
            )
        updates.remove((StringAttr(name), type_))
    for name, _ in updates:
        raise TenfoldValueError(
            f"a result has {NEXT_STATE} = {name}, which must name an argument with {STATE} "
            "that has no other next value"
        )
