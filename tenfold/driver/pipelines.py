"""The passes that need the whole compiler: constant folding, and the pipelines of `xdsl-opt`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.backend.jit import compile_module
from tenfold.driver.passes import run_passes
from tenfold.passes import pipelines
from tenfold.passes.model.fold_constants import FoldConstantsPass, round_like
from tenfold.target.cpu import Target


@dataclass(frozen=True)
class FoldOnHostPass(FoldConstantsPass):
    __doc__ = FoldConstantsPass.__doc__

    def run(self, module: ModuleOp, results: Sequence[NDArray[Any]], target: Target) -> None:
        to_loops = [*pipelines.operators_to_tensors(), *pipelines.tensors_to_loops()]
        run_passes(module, [*to_loops, *pipelines.loops_to_native()])
        round_like(module, target)
        compile_module(module, "main")(*results)


@dataclass(frozen=True)
class CompilePass(ModulePass):
    """The pipeline of `tenfold.build`, from operators, tensors or marked loops to what
    `-t tenfold-llvm` takes. `check_bounds` is as for `sched-to-loops`."""

    name = "tenfold-compile"

    check_bounds: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        to_loops = pipelines.program_to_loops(op, self.check_bounds)
        run_passes(op, [*to_loops, *pipelines.loops_to_native()])


@dataclass(frozen=True)
class CompileModelPass(ModulePass):
    """The pipeline of `tenfold.load` and `compile`, from a model's graph to what
    `-t tenfold-llvm` takes. The function takes its inputs, outputs, any state and an arena."""

    name = "tenfold-compile-model"

    check_bounds: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        to_layers = [*pipelines.load_model(), *pipelines.model_to_layers(FoldOnHostPass())]
        run_passes(op, [*to_layers, *pipelines.layers_to_native(self.check_bounds)])
