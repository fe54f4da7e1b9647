"""model-open-layers: puts the ops of each `nn.layer` back in the graph."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.passes.model.grouping import flat_model


@dataclass(frozen=True)
class OpenLayersPass(ModulePass):
    """Undoes `model-form-layers`, and keeps every schedule.

    A tuning log knows the layers as the file has them. Rewrites that reach across layers run once
    it has been applied, between this pass and another `model-form-layers`.
    """

    name = "model-open-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        flat_model(op)
