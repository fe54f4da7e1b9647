"""From a model's graph to the module that the LLVM emitter takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    ModuleOp,
    StringAttr,
)
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.layers import (
    Value,
    drop_steps,
    marked_layers,
    model_function,
    return_op,
    returned,
)
from tenfold.backend.jit import CompiledFunction, compile_module
from tenfold.backend.tensors import TensorInfo
from tenfold.dialects import sched, te
from tenfold.dialects.arena import MemoryPlan
from tenfold.dialects.conventions import NAME, dtype_of
from tenfold.dialects.model_attributes import Quantization
from tenfold.driver.build import set_target
from tenfold.driver.model.description import check_layouts, file_layout, input_infos, output_infos
from tenfold.driver.model.folding import fold_constants
from tenfold.driver.model.schedules import LayerSchedule, schedule_layer
from tenfold.driver.model.tuning import Tuning, apply_tuning
from tenfold.driver.nesting import room_to_nest
from tenfold.driver.passes import Dump, few_collections, run_passes
from tenfold.driver.progress import Progress
from tenfold.language.te import Graph, placeholder
from tenfold.operators import reshape, transpose
from tenfold.passes.model.calls import entries
from tenfold.passes.model.prepare import PreparePass
from tenfold.passes.pipelines import model_to_native
from tenfold.target.cpu import Target, parse_target

_PASSES_SHARE = 0.6
"""Of the progress bar. The rest stands for LLVM."""


@dataclass(frozen=True)
class Request:
    """What to compile a model for, and how. The names in it have been checked."""

    target: str | Target = "llvm"
    outputs: Sequence[str] | None = None
    schedules: Mapping[str, LayerSchedule] = field(default_factory=dict[str, LayerSchedule])
    tuning: Tuning | None = None
    check_bounds: bool = True
    dump_ir: Dump = False
    timed: bool = False
    """Whether to add the argument of `model-repeat-layers`."""


@dataclass(frozen=True)
class LoweredModel:
    module: ModuleOp
    entry: func.FuncOp
    """The module's one public function, which takes the inputs, the outputs and then the arena."""
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    plan: MemoryPlan

    def compile(self) -> CompiledFunction:
        return compile_module(self.module, self.entry.sym_name.data)


def prepare_model(source: ModuleOp, request: Request) -> ModuleOp:
    """A copy with the outputs and the hand schedules of the request, and its constants folded."""
    with few_collections():
        module = source.clone()
        set_target(module, request.target)
        function = model_function(module)
        for other in (op for op in module.ops if isinstance(op, func.FuncOp)):
            other.sym_visibility = None if other is function else StringAttr("private")
        function.attributes.pop(te.CALL_ORDER, None)
        if request.outputs is not None:
            _select_outputs(function, request.outputs)
        function.res_attrs = ArrayAttr(
            _port(o.name, _quantization(o)) for o in output_infos(function)
        )
        layers = marked_layers(function)
        for name, write in request.schedules.items():
            schedule_layer(function, layers[name], write)
        check_layouts(function)
        fold_constants(function)
        run_passes(module, [PreparePass()], request.dump_ir)
    return module


def lower_model(source: ModuleOp, request: Request, progress: Progress) -> LoweredModel:
    module = prepare_model(source, request)
    function = model_function(module)
    inputs, outputs = input_infos(function), output_infos(function)
    if request.tuning is not None:
        apply_tuning(function, parse_target(request.target), request.tuning)
        run_passes(module, [PreparePass()], request.dump_ir)
    with few_collections(), room_to_nest():
        passes = model_to_native(request.check_bounds, request.timed)
        run_passes(module, _shown(passes, progress), request.dump_ir)
    progress.show(_PASSES_SHARE, "generating code")
    (entry,) = entries(module)
    plan = MemoryPlan.of(entry)
    assert plan is not None
    return LoweredModel(module, entry, inputs, outputs, plan)


def _shown(passes: Sequence[ModulePass], progress: Progress) -> Iterator[ModulePass]:
    for number, step in enumerate(passes):
        progress.show(_PASSES_SHARE * number / len(passes), step.name)
        yield step


def _select_outputs(function: func.FuncOp, names: Sequence[str]) -> None:
    """Makes the function return these of its outputs and layers."""
    known: dict[str, tuple[Value, Quantization | None]] = {}
    for info, value in zip(output_infos(function), returned(function), strict=True):
        known[info.name] = value, _quantization(info)
    layers = marked_layers(function)
    for name in names:
        if name not in known:
            known[name] = _as_in_file(layers[name]), Quantization.of(layers[name].attributes)
    values = [known[name][0] for name in names]
    return_op(function).operands = values
    function.function_type = FunctionType.from_lists(
        function.body.block.arg_types, [value.type for value in values]
    )
    function.res_attrs = ArrayAttr(_port(name, known[name][1]) for name in names)
    # An output is stored whole and row-major, whatever the file's schedule did with it.
    placing = sched.ComputeAtOp | sched.ComputeInlineOp | sched.RollingBufferOp
    whole = set(values)
    drop_steps(function, lambda step: isinstance(step, placing) and step.stage in whole)


def _as_in_file(layer: Operation) -> Value:
    """The layer's output, in the layout that the model's file gives it."""
    value, layout = layer.results[0], file_layout(layer)
    if layout is None:
        return value
    type_, graph = te.tensor_type(value), Graph()
    stored = placeholder(type_.get_shape(), dtype_of(type_.element_type), "stored")
    result = graph.value(reshape(transpose(stored, layout.order), layout.shape, allowzero=True))
    copies: dict[Value, Value] = {graph.inputs[stored]: value}
    Rewriter.insert_op([op.clone(copies) for op in graph.block.ops], InsertPoint.after(layer))
    return copies[result]


def _quantization(info: TensorInfo) -> Quantization | None:
    return None if info.scale is None else Quantization(info.scale, info.zero_point or 0)


def _port(name: str, quantization: Quantization | None) -> DictionaryAttr:
    return DictionaryAttr(
        {NAME: StringAttr(name), **(quantization.attributes() if quantization else {})}
    )
