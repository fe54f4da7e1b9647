"""Runs a model file in the runtime that defines its results.

That happens in a process of its own, since a runtime may abort on a file that it dislikes.
"""

from __future__ import annotations

import pickle
import textwrap
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tenfold.driver.child_process import ChildProcess, connect_to_parent
from tenfold.errors import TenfoldError
from tenfold.programs.references.answers import Run, Source
from tenfold.programs.references.onnx import open_onnxruntime
from tenfold.programs.references.qonnx import open_qonnx
from tenfold.programs.references.tflite import open_litert, open_tflm


class Runtime(NamedTuple):
    title: str
    module: str
    package: str
    open: Callable[[Path, Sequence[Source] | None], Run]
    in_floats: bool = False
    """Whether it holds a quantised layer as the real numbers that the levels stand for."""


RUNTIMES = {
    "litert": Runtime(
        "LiteRT's reference kernels", "ai_edge_litert", "ai-edge-litert", open_litert
    ),
    "tflm": Runtime("TensorFlow Lite Micro", "tflite_micro", "tflite-micro", open_tflm),
    "onnxruntime": Runtime(
        "onnxruntime's exact kernels", "onnxruntime", "onnxruntime", open_onnxruntime
    ),
    "qonnx": Runtime("the QONNX executor", "qonnx", "qonnx", open_qonnx, True),
}
"""By `Model.match`."""


@contextmanager
def reference(match: str, path: Path, outputs: Sequence[Source] | None = None) -> Generator[Run]:
    """Starts the runtime on a file, and yields a function that runs one sample through it.

    `outputs` are the tensors to cut the file at, in place of its own outputs.
    """
    runtime = RUNTIMES[match]
    if find_spec(runtime.module) is None:
        raise TenfoldError(
            f"this model is checked against {runtime.title}; "
            f"install that with: pip install {runtime.package}"
        )
    with closing(ChildProcess(f"from {__name__} import serve; serve()")) as process:

        def ask(*request: object) -> Any:
            try:
                reply = process.ask(pickle.dumps(request))
            except ChildProcessError as error:
                reply = str(error)
            if isinstance(reply, ImportError):
                raise TenfoldError(f"cannot import {runtime.package} ({reply}); install it again")
            if isinstance(reply, str):
                raise TenfoldError(
                    f"the reference runtime ({runtime.title}) refuses '{path}', so there is "
                    f"nothing to compare with; tenfold itself can run it. The cause: {reply}"
                )
            return reply

        ask(match, path, outputs)
        yield ask


def serve() -> None:
    """Opens a runtime at the first request, and runs each later one. An error is sent as text."""
    pipe, run = connect_to_parent(), None
    while True:
        request, reply = pipe.recv(), None
        try:
            if run is None:
                run = RUNTIMES[request[0]].open(*request[1:])
            else:
                reply = run(*request)
        except ImportError as error:
            reply = ImportError(str(error))
        except Exception as error:
            reply = textwrap.shorten(str(error), 200, placeholder=" ...") or type(error).__name__
        pipe.send(reply)
