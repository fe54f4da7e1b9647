"""An int8 dense layer in LiteRT, whose default delegate is XNNPACK."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated
from ai_edge_litert.interpreter import Interpreter

from benchmarks.c_code import held_to
from benchmarks.harness import Setting, Side
from benchmarks.suites.fixed_point import Case

schema: Any = schema_py_generated


def _made(kind: Any, **fields: Any) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


def _model(case: Case) -> bytes:
    def tensor(shape: Sequence[int], buffer: int, scales: Sequence[float], zero: int) -> Any:
        parameters = {"scale": list(scales), "zeroPoint": [zero] * len(scales)}
        quantization = _made(schema.QuantizationParametersT, **parameters)
        kind = schema.TensorType.INT8
        return _made(
            schema.TensorT, shape=shape, type=kind, buffer=buffer, quantization=quantization
        )

    tensors = [
        tensor(case.data.shape, 0, [1.0], case.zero_point),
        tensor(case.weights.shape, 1, case.scales.tolist(), 0),
        tensor(case.expected.shape, 0, [1.0], case.zero_point),
    ]
    code = schema.BuiltinOperator.FULLY_CONNECTED
    operator = _made(
        schema.OperatorT,
        inputs=[0, 1, -1],
        outputs=[2],
        builtinOptionsType=schema.BuiltinOptions.FullyConnectedOptions,
        builtinOptions=schema.FullyConnectedOptionsT(),
    )
    graph = _made(schema.SubGraphT, tensors=tensors, inputs=[0], outputs=[2], operators=[operator])
    model = _made(
        schema.ModelT,
        version=3,
        operatorCodes=[_made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[graph],
        buffers=[schema.BufferT(), _made(schema.BufferT, data=case.weights.view(np.uint8).ravel())],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def dense(case: Case, setting: Setting) -> list[Side]:
    with held_to(setting.target) as is_held:
        interpreter = Interpreter(model_content=_model(case), num_threads=setting.threads)
        interpreter.allocate_tensors()
    interpreter.set_tensor(0, case.data)

    def check() -> None:  # It requantizes in float32, and so may be one off.
        np.testing.assert_allclose(interpreter.get_tensor(2).astype(int), case.expected, atol=1)

    return [Side("LiteRT" if is_held else "LiteRT, not held to AVX2", interpreter.invoke, check)]
