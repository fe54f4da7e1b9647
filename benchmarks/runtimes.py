"""The runtimes that whole models are timed against, each held to the target's instruction set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.c_code import held_to
from benchmarks.harness import Array, Setting


class Runtime(NamedTuple):
    name: str
    run: Callable[[], Any]
    first_output: Callable[[], Array]


def _named(name: str, is_held: bool) -> str:
    return name if is_held else f"{name}, not held to AVX2"


def litert(
    data: bytes, inputs: Sequence[Array], setting: Setting, xnnpack: bool = False
) -> Runtime:
    """It is timed on `invoke` alone. With `xnnpack`, it must hand the model to that."""
    with held_to(setting.target) as is_held:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(model_content=data, num_threads=setting.threads)
        interpreter.allocate_tensors()

        def first_output() -> Array:
            for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
                interpreter.set_tensor(port["index"], array)
            interpreter.invoke()
            return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

        first_output()
    if xnnpack and not any(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details()):
        raise RuntimeError("LiteRT did not hand the model to XNNPACK")
    return Runtime(_named("LiteRT", is_held), interpreter.invoke, first_output)


def onnxruntime(
    path: Path, inputs: Sequence[Array], setting: Setting, keep_int8: bool = False
) -> Runtime:
    """By default it makes int8 tensors unsigned on x86, which is not always the faster way."""
    with held_to(setting.target) as is_held:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = setting.threads, 3
        if keep_int8:
            options.add_session_config_entry("session.qdqisint8allowed", "1")
        session = onnxruntime.InferenceSession(path, options)
        feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
        run = partial(session.run, None, feed)
        run()
    return Runtime(
        _named("onnxruntime" + ", int8 kept" * keep_int8, is_held), run, lambda: run()[0]
    )
