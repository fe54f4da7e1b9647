"""Finds the `qnn.quantize` with which onnxruntime would fuse a float operator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.analysis.chains import Chain, Step, is_rewritable
from tenfold.analysis.constants import Constants, Value, evaluate, scale_and_zero_point
from tenfold.analysis.interpreter import Floats
from tenfold.analysis.ranges import Range
from tenfold.dialects import qnn
from tenfold.dialects.model_attributes import IN_LISTS, LAYER, UNGROUPED
from tenfold.dialects.nn.base import BYTES
from tenfold.language.te import Expr, functions
from tenfold.lazy import cached_property
from tenfold.operators.formula import clamped
from tenfold.passes.nn.editor import Editor

ZERO = np.zeros((), np.int32)


def is_onnx_quantize(op: Any) -> bool:
    """Whether it quantises by one scale and zero point, and asks for onnxruntime's rounding."""
    if not isinstance(op, qnn.QuantizeOp) or op.rounding.data != qnn.Rounding.ONNX:
        return False
    return is_rewritable(op) and not any(each.ndim for each in scale_and_zero_point(op))


@dataclass(frozen=True)
class Quantizer:
    """The only readers of a float tensor: any number of clips, then equal `qnn.quantize` ops."""

    clips: list[Step]
    ops: list[qnn.QuantizeOp]

    @staticmethod
    def after(value: Value, constants: Constants) -> Quantizer | None:
        """The quantiser of `value`. There is none if the floats have any other use, since
        onnxruntime then runs the nodes as they are written."""
        clips: list[Step] = []
        while LAYER not in getattr(value.owner, "attributes", ()):
            users: list[Any] = list(dict.fromkeys(use.operation for use in value.uses))
            if users and all(map(is_onnx_quantize, users)):
                kinds = {(op.output_scale, op.output_zero_point, op.output.type) for op in users}
                return Quantizer(clips, users) if len(kinds) == 1 else None
            step = Step.of(users[0], constants) if len(users) == 1 else None
            if step is None or not step.is_clip or not is_rewritable(step.op):
                break
            clips.append(step)
            value = step.op.output
        return None

    @property
    def dtype(self) -> str:
        return self.ops[0].result.dtype

    @property
    def gives_bytes(self) -> bool:
        return self.dtype in BYTES

    @property
    def in_lists(self) -> bool:
        return IN_LISTS in self.ops[0].attributes

    @property
    def is_ungrouped(self) -> bool:
        return UNGROUPED in self.ops[0].attributes

    @property
    def scale(self) -> float:
        return self.ops[0].options["output_scale"].item()

    @property
    def zero_point(self) -> int:
        return self.ops[0].options["output_zero_point"].item()

    @cached_property
    def limits(self) -> Range:
        """The range of the results. Rounding is monotonic, so the clips may come after it."""
        ends = Chain(self.ops[0].inputs[0], self.clips).at([-np.inf, np.inf], Floats.COMPILED)
        return Range.around(evaluate(self.ops[0], [ends.astype(np.float32)], Floats.COMPILED))

    @property
    def clip(self) -> tuple[int, int] | None:
        """The limits, if they are narrower than the dtype's."""
        return None if (limits := self.limits) == Range.of(self.dtype) else limits

    @property
    def options(self) -> dict[str, Any]:
        """The properties of a `qnn` op that gives these results."""
        given = self.ops[0].options
        return {name: given[name] for name in ("output_scale", "output_zero_point", "rounding")}

    def nearest(self, level: Expr) -> Expr:
        """Rounds and clips a float that is in steps of the scale, with the zero point added."""
        return clamped(functions.nearbyint(level), *self.limits).astype(self.dtype)

    def requantized(
        self, edit: Editor, sums: Value, scale: Any, name: str, **options: Any
    ) -> Value:
        """A `qnn.requantize` of int32 sums. Their scale is one number, or follows the last axis."""
        options = self.options | {"clip": self.clip} | options
        options |= {"input_scale": np.asarray(scale, np.float32), "input_zero_point": ZERO}
        return edit.call(qnn.RequantizeOp, [sums], name, self.dtype, **options)

    def replace(self, edit: Editor, make: Callable[[Editor, str], Value]) -> None:
        """Replaces each `qnn.quantize` by what `make` writes in its place, under its name."""
        results = [(there := edit.at(op), make(there, op.label.data)) for op in self.ops]
        for there, value in results:
            there.replace(value)
