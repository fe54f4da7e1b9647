"""`te.scan`: recurrences along the first axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.dialects import te
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import Value
from tenfold.language.te.axes import SCAN, IterVar, Range
from tenfold.language.te.exact import constant_value, equal_sizes
from tenfold.language.te.graph import Graph, GraphOperation
from tenfold.language.te.leaves import PlaceholderOp
from tenfold.language.te.tags import current_tag
from tenfold.language.te.tensor import Array, Tensor, as_tensors


class ScanOp(GraphOperation):
    """Each output starts with the rows of its `init`, and goes on with those of its `update`."""

    def __init__(
        self,
        name: str,
        tag: str,
        attrs: Mapping[str, Any] | None,
        init: Sequence[Tensor],
        update: Sequence[Tensor],
        state_placeholder: Sequence[Tensor],
        inputs: Sequence[Tensor] = (),
    ) -> None:
        self.init, self.update = Array(init), Array(update)
        self.state_placeholder = self.states = Array(state_placeholder)
        self.inputs = Array(inputs)
        if not len(init) == len(update) == len(set(state_placeholder)) == len(self.states) > 0:
            raise TenfoldValueError(
                f"scan '{name}' needs an init, an update and a state of its own for each output"
            )
        for parts in zip(init, update, state_placeholder, strict=True):
            _check_parts(name, *parts)
        first, total = init[0].shape[0], state_placeholder[0].shape[0]
        if not all(equal_sizes(each.shape[0], first) for each in init) or not all(
            equal_sizes(each.shape[0], total) for each in update
        ):
            raise TenfoldValueError(
                f"the states of scan '{name}' advance together, so their inits must have the same "
                "number of rows, and so must their updates"
            )
        self.scan_axis = IterVar(Range.between(first, total), f"{name}.idx", SCAN)
        if (constant_value(self.scan_axis.range.extent) or 0) < 0:
            raise TenfoldValueError(f"scan '{name}' has {total} rows, but its init has {first}")
        outputs = [(each.shape, each.dtype) for each in self.states]
        super().__init__(name, tag, attrs, outputs, (*init, *update))

    def emit(self, graph: Graph) -> Sequence[Value]:
        groups = (self.state_placeholder, self.init, self.update)
        op = te.ScanOp(self.name, *([graph.value(each) for each in group] for group in groups))
        return graph.append(op, self).results


def _check_parts(name: str, init: Tensor, update: Tensor, state: Tensor) -> None:
    if not isinstance(state.op, PlaceholderOp) or not state.ndim:
        raise TenfoldValueError(
            f"the state of scan '{name}' must be a placeholder whose first axis is time, "
            f"and '{state.name}' is not"
        )
    for role, part, start in (("init", init, 1), ("update", update, 0)):
        fits = part.ndim == state.ndim and all(
            map(equal_sizes, part.shape[start:], state.shape[start:])
        )
        if not fits or part.dtype != state.dtype:
            raise TenfoldValueError(
                f"the {role} '{part.name}' of scan '{name}' is {part.dtype}{part.shape}, which "
                f"does not match its state '{state.name}', {state.dtype}{state.shape}"
            )


def scan(
    init: Any,
    update: Any,
    state_placeholder: Any,
    inputs: Any = None,
    name: str = "scan",
    tag: str = "",
    attrs: Mapping[str, Any] | None = None,
) -> Any:
    """Defines a recurrence along axis 0.

        update = te.compute((n,), lambda t: state[t - 1] + A[t])
        sums = te.scan(te.compute((1,), lambda t: A[0]), update, state)

    Args:
        init: The first rows of the result.
        update: Row `t` of it is each later row `t` of the result.
        state_placeholder: Stands for the result in `update`, which may read its earlier rows.
        inputs: Accepted, and not needed.
        name, tag, attrs: As for `te.compute`.

    Returns:
        The tensor. Three lists give coupled recurrences, and a list of tensors.
    """
    op = ScanOp(
        name,
        current_tag(tag),
        attrs,
        as_tensors(init, f"init of scan '{name}'"),
        as_tensors(update, f"update of scan '{name}'"),
        as_tensors(state_placeholder, f"the state of scan '{name}'"),
        as_tensors([] if inputs is None else inputs, f"inputs of scan '{name}'"),
    )
    return op.output(0) if op.num_outputs == 1 else list(op.outputs)
