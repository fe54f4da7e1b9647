"""Lowers each kind of thing that can be exported, and says what its C interface is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

from tenfold.backend.arguments import prepare
from tenfold.backend.export.header import string
from tenfold.backend.export.interface import Constant, Entry, Interface
from tenfold.backend.export.self_test import Trial
from tenfold.backend.jit import compile_module
from tenfold.backend.pixel_packing import checked_words
from tenfold.backend.tensors import TensorInfo
from tenfold.dialects.arena import MemoryPlan
from tenfold.driver.build import set_target
from tenfold.driver.lowered import LoweredModule
from tenfold.driver.model.lowering import Request
from tenfold.driver.model.model import Model, lowering
from tenfold.driver.network import Network
from tenfold.driver.passes import run_passes
from tenfold.errors import TenfoldValueError
from tenfold.passes.model.calls import entries
from tenfold.passes.pipelines import loops_to_native
from tenfold.target.cpu import Target
from tenfold.target.layers import Values
from tenfold.target.overlays import overlay_of, shape_text

Sample = Sequence[Any] | None
"""The arguments for a self-test, or `None` for random ones."""


@dataclass(frozen=True)
class Subject:
    module: ModuleOp
    interface: Interface
    trial: Callable[[Sample], Trial] | None = None
    """Compiles the same thing for the host, and runs it there."""
    arena_bytes: int = 0


def model_subject(model: Model, name: str, request: Request) -> Subject:
    with lowering(model, request) as lowered:
        entry = Entry("run", lowered.entry.sym_name.data, "Runs the model.")
    constants = [
        constant
        for role, infos in (("INPUT", lowered.inputs), ("OUTPUT", lowered.outputs))
        for number, info in enumerate(infos)
        for constant in _tensor_constants(f"{role}{number}", info)
    ]

    def trial(sample: Sample) -> Trial:
        if sample is None:
            sample = _random([(info.shape, info.dtype) for info in model.inputs])
        results = model.compile()(*sample)
        results = results if isinstance(results, tuple) else (results,)
        inputs = list(map(np.asarray, sample))
        return Trial([*inputs, *(None for _ in results)], [*inputs, *results])

    summary = f"A model of {len(model.layers)} layers."
    return _with_arena(lowered.module, Interface(name, summary, (entry,), (*constants,)), trial)


def kernel_subject(kernel: LoweredModule, name: str, target: Target) -> Subject:
    def native(target: str | Target, arena: bool, audit: bool) -> ModuleOp:
        module = kernel.module.clone()
        set_target(module, target)
        run_passes(module, loops_to_native(arena=arena, audit=audit))
        return module

    def trial(sample: Sample) -> Trial:
        # A random input may be an index, so the host's run is checked.
        function = compile_module(native("llvm", False, not kernel.check_bounds), kernel.name)
        if sample is None:
            parameters = function.signature.parameters
            if open_ := [p.name for p in parameters if p.shape is None or None in p.shape]:
                raise TenfoldValueError(
                    f"a self-test cannot choose {open_[0]!r}, which is a scalar or has an open "
                    "size; give the arguments of a call, as in self_test=[a, b]"
                )
            sample = _random([(each.shape, each.dtype) for each in parameters])
        before = prepare(function.signature, tuple(sample))
        after = [each.copy() if isinstance(each, np.ndarray) else each for each in before]
        function(*after)
        return Trial(before, after)

    entry = Entry("run", kernel.name, "Runs the kernel.")
    module = native(target, True, False)
    return _with_arena(module, Interface(name, f"The kernel '{kernel.name}'.", (entry,)), trial)


def network_subject(network: Network, name: str, target: Target) -> Subject:
    module, main = network.cpu_program(target, arena=True)
    functions = [
        Entry("run", main, "Computes the output words of one image from its input words.", "one"),
        Entry("run_batch", main, "Does the same for `count` images.", "count"),
    ]
    if any(each.sym_name.data == f"{main}_classify" for each in entries(module)):
        summary = "Gives the class of each of `count` images, from their pixels."
        functions.append(Entry("classify", f"{main}_classify", summary, "count"))

    def trial(sample: Sample) -> Trial:
        if sample is None and len(functions) > 2:
            sample = [network.pack(*_random([((1, *network.image_shape), "uint8")]))]
        chain = network.chain
        given = [checked_words(chain, x, "input") for x in sample or ()]
        if list(map(len, given)) != [1]:
            raise TenfoldValueError("give the words of one image, as in self_test=[words[:1]]")
        (words,) = given
        return Trial([words, None], [words, network.compile()(words)])

    summary = (
        f"A binarised network for the overlay '{overlay_label(network)}', computed on the CPU."
    )
    interface = Interface(name, summary, tuple(functions), network_constants(network))
    return _with_arena(module, interface, trial)


def overlay_label(network: Network) -> str:
    """A user's overlay goes by the path of its header, on which no output may depend."""
    overlay = network.chain.overlay
    return overlay_of(overlay.generation, overlay.layers).name


def network_constants(network: Network) -> tuple[Constant, ...]:
    overlay = network.chain.overlay
    first, last = overlay.layers[0].input, overlay.layers[-1].output
    packed = "The 64-bit words of an image's {}: values of kind {}, from the lowest bit up."
    names = ", ".join(map(string, network.classes))
    inputs = packed.format("input", first.name.lower()) + _pixel_coding(network)
    return (
        Constant("INPUT_WORDS", overlay.input_words, inputs),
        Constant("OUTPUT_WORDS", overlay.output_words, packed.format("result", last.name.lower())),
        Constant(
            "CLASSES", len(network.classes), "The classes, and an initialiser of their names."
        ),
        Constant("CLASS_NAMES", f"{{{names}}}"),
    )


def _pixel_coding(network: Network) -> str:
    overlay = network.chain.overlay
    rounding = ", plus 1 from 128 to 254" if overlay.generation.rounds_pixels else ""
    values = {Values.BIT: "1 from 128 up, and else 0", Values.INT8: f"p - 128{rounding}"}
    if (value := values.get(overlay.layers[0].input)) is None:
        return ""
    shape = shape_text(network.image_shape)
    return f" Each of the {shape} pixels p, row-major, becomes {value}. Further bits are 0."


def _with_arena(
    module: ModuleOp, interface: Interface, trial: Callable[[Sample], Trial]
) -> Subject:
    plans = [plan for entry in entries(module) if (plan := MemoryPlan.of(entry))]
    # C has no empty arrays, and malloc(0) may give NULL.
    size = max(max(plan.arena_bytes, 1) for plan in plans)
    remark = "The working memory of a call. It holds nothing from one call to the next."
    arena = (
        Constant("ARENA_BYTES", size, remark),
        Constant("ARENA_ALIGNMENT", max(plan.arena_alignment for plan in plans)),
    )
    return Subject(module, replace(interface, constants=arena + interface.constants), trial, size)


def _tensor_constants(stem: str, info: TensorInfo) -> list[Constant]:
    count, remark = prod(info.shape), f"'{info.name}': {info.dtype}{list(info.shape)}."
    if info.scale is not None:
        remark += " An element q stands for SCALE x (q - ZERO_POINT)."
    constants = [
        Constant(f"{stem}_ELEMENTS", count, remark),
        Constant(f"{stem}_BYTES", count * np.dtype(info.dtype).itemsize),
    ]
    if info.scale is not None:
        constants.append(Constant(f"{stem}_SCALE", f"{np.float32(info.scale)!s}f"))
        constants.append(Constant(f"{stem}_ZERO_POINT", info.zero_point or 0))
    return constants


def _random(arrays: Sequence[tuple[Any, str]]) -> list[NDArray[Any]]:
    """The same values every time: `RandomState` keeps its stream from one NumPy to the next."""
    random = np.random.RandomState(0)

    def values(shape: Any, dtype: np.dtype[Any]) -> Any:
        if dtype.kind == "f":
            return random.uniform(-1, 1, shape)
        return random.randint(0, 2 if dtype.kind == "b" else 2**64, shape, np.uint64)

    return [np.asarray(values(shape, np.dtype(dtype))).astype(dtype) for shape, dtype in arrays]
