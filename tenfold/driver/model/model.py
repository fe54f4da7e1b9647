"""`Model`: what `tenfold.load` gives for a .tflite, .onnx or .mlir file."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Collection, Generator, Iterable, Mapping
from contextlib import contextmanager
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr

from tenfold.analysis.layers import marked_layers, model_function
from tenfold.backend.compiled_model import CompiledModel
from tenfold.dialects.model_attributes import MATCH
from tenfold.driver.model import description
from tenfold.driver.model.description import LayerInfo
from tenfold.driver.model.lowering import LoweredModel, Request, lower_model, prepare_model
from tenfold.driver.model.schedules import LayerSchedule
from tenfold.driver.model.tuning import Piece, find_pieces, from_log
from tenfold.driver.passes import Dump, run_passes
from tenfold.driver.progress import Progress
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath, checked_path
from tenfold.frontend.mlir import write_module
from tenfold.frontend.mlir_printer import ir_text
from tenfold.lazy import cached_property
from tenfold.passes.pipelines import simplify_graph
from tenfold.target.cpu import Target, parse_target

_QUIET_SECONDS = 1.0
"""A compile shows its progress once it has taken this long."""


class Model:
    """A graph of tensors with fixed shapes. It never changes; `str` gives it as MLIR."""

    def __init__(self, module: ModuleOp) -> None:
        self._module, function = module, model_function(module)
        description.check_model(function)
        description.check_layouts(function)
        description.mark_layers(function)
        run_passes(module, simplify_graph())
        self.inputs = description.input_infos(function)
        self.outputs = description.output_infos(function)
        self.layers = tuple(marked_layers(function))
        """The names of the layers, in the order that they run."""

    @property
    def match(self) -> str | None:
        """The runtime whose arithmetic the model reproduces, if its file's format has one."""
        match = self._module.attributes.get(MATCH)
        return match.data if isinstance(match, StringAttr) else None

    def layer(self, name: str) -> LayerInfo:
        """A layer's operator, inputs, output, multiply-adds and bytes of constants."""
        return self._layer_infos[_checked_name(name, self._layer_infos)]

    @cached_property
    def _layer_infos(self) -> dict[str, LayerInfo]:
        return description.layer_infos(model_function(self._module))

    def compile(
        self,
        target: str | Target = "llvm",
        *,
        outputs: Iterable[str] | None = None,
        schedules: Mapping[str, LayerSchedule] | None = None,
        tuning: StrPath | None = None,
        check_bounds: bool = True,
        dump_ir: Dump = False,
    ) -> CompiledModel:
        """The whole model as one native function. See docs/models.md.

        `outputs` names the layers to return, in place of the model's outputs. `schedules` maps a
        layer to a `function(schedule, output)` that schedules it. `tuning` is a log that `tune`
        wrote. None of them changes a result. `check_bounds` and `dump_ir` are as for `build`.
        """
        request = Request(
            target,
            self._checked_outputs(outputs),
            self._checked_schedules(schedules),
            None if tuning is None else from_log(tuning),
            check_bounds,
            dump_ir,
        )
        return compile_model(self, request)

    def _checked_outputs(self, outputs: Iterable[str] | None) -> list[str] | None:
        if outputs is None:
            return None
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise TenfoldTypeError(f"outputs must be a list of names, as in outputs=[{outputs!r}]")
        known = dict.fromkeys([*self.layers, *(info.name for info in self.outputs)])
        if not (names := [_checked_name(name, known) for name in outputs]):
            raise TenfoldValueError("outputs must name at least one layer")
        return names

    def _checked_schedules(
        self, schedules: Mapping[str, LayerSchedule] | None
    ) -> Mapping[str, LayerSchedule]:
        schedules = {} if schedules is None else schedules
        if not isinstance(schedules, Mapping) or not all(map(_is_schedule, schedules.values())):
            raise TenfoldTypeError(
                "schedules must map names of layers to functions that take (schedule, output)"
            )
        return {_checked_name(name, self.layers): write for name, write in schedules.items()}

    def save(self, path: StrPath) -> None:
        """Writes the model as a .mlir file, which `tenfold.load` reads."""
        if not checked_path(path).lower().endswith(".mlir"):
            raise TenfoldValueError(f"a model is saved as MLIR, so '{path}' must end in .mlir")
        write_module(path, self._module)

    def __str__(self) -> str:
        return ir_text(self._module)

    def __repr__(self) -> str:
        inputs, outputs = ("; ".join(map(str, each)) for each in (self.inputs, self.outputs))
        return f"<model of {len(self.layers)} layers ({inputs}) -> ({outputs})>"


@contextmanager
def lowering(model: Model, request: Request) -> Generator[LoweredModel]:
    """The model at the loop level. The progress line stays up while the caller finishes it."""
    progress = Progress("compiling", _QUIET_SECONDS)
    try:
        yield lower_model(model._module, request, progress)
        progress.show(1, "done")
    finally:
        progress.close()


def compile_model(model: Model, request: Request) -> CompiledModel:
    with lowering(model, request) as lowered:
        function = lowered.compile()
    return CompiledModel(function, lowered.inputs, lowered.outputs, lowered.plan)


def pieces_of(model: Model, request: Request) -> list[Piece]:
    """What there is to tune."""
    function = model_function(prepare_model(model._module, request))
    return find_pieces(function, parse_target(request.target))


def _is_schedule(write: Any) -> bool:
    try:
        inspect.signature(write).bind("schedule", "output")
    except TypeError:
        return False
    except ValueError:  # A built-in may have no signature to read.
        pass
    return True


def _checked_name(name: object, known: Collection[str]) -> str:
    if not isinstance(name, str):
        raise TenfoldTypeError(f"a layer is named by a string from model.layers, not by {name!r}")
    if name not in known:
        close = difflib.get_close_matches(name, known, 1)
        way = f"did you mean {close[0]!r}?" if close else "model.layers lists them"
        raise TenfoldValueError(f"the model has no layer {name!r}; {way}")
    return name
