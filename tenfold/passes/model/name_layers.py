"""model-name-layers: where a file names no layers, each op is one."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from tenfold.analysis.layers import is_computed, marked_layers, scan_cells
from tenfold.analysis.schedule.program import argument_name
from tenfold.dialects import te
from tenfold.dialects.model_attributes import LAYER
from tenfold.passes.model.grouping import flat_model


@dataclass(frozen=True)
class NameLayersPass(ModulePass):
    """Gives each op that computes a tensor a `tenfold.layer`, unless some op has one already.

    The name is the op's own, with a number if it is taken. The steps of a scan get none.
    Any `nn.layer` is opened first, so that IR from later in the pipeline loads as a model too.
    Like the passes after it, it refuses a function with scalar arguments or unbounded sizes.
    """

    name = "model-name-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = flat_model(op)
        if marked_layers(function):
            return
        taken, numbers = set(map(argument_name, function.args)), Counter[str]()
        cells = scan_cells(function.body.block)
        for stage in function.body.ops:
            if is_computed(stage) and stage not in cells:
                label = stage.label.data if isinstance(stage, te.TensorOp) else ""
                name = stem = label or stage.name
                while name in taken:
                    numbers[stem] += 1
                    name = f"{stem}_{numbers[stem]}"
                taken.add(name)
                stage.attributes[LAYER] = StringAttr(name)
