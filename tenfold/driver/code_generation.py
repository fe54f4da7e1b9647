"""Has LLVM compile a large module in parts, on all cores, while the emitter still writes the rest.

llvmlite runs one call at a time in a process, so each further core gets a process of its own.
"""

from __future__ import annotations

import gc
import pickle
import queue
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from tenfold.backend.artifact import Artifact, Part
from tenfold.backend.llvm import machine
from tenfold.backend.llvm.large_constants import filled_object
from tenfold.driver.child_process import ChildProcess, connect_to_parent
from tenfold.target.cpu_host import usable_cpus

if TYPE_CHECKING:  # A worker needs no xDSL.
    from xdsl.dialects.builtin import ModuleOp

_MOST_WORKERS = 7


def generate_code(module: ModuleOp) -> Artifact:
    """The module with its object code. The parts do not depend on the number of cores."""
    from tenfold.backend.llvm.module import emit_module
    from tenfold.backend.llvm.parts import plan_parts

    if len(groups := plan_parts(module)) < 2:
        return emit_module(module).compiled()
    parts, objects, waiting = list[Part](), dict[int, bytes](), queue.SimpleQueue[int | None]()

    def hand_out(part: Part) -> None:
        parts.append(part)
        waiting.put(len(parts) - 1)

    def work(child: ChildProcess) -> None:
        with suppress(ChildProcessError):  # What it leaves undone is done here, which tells why.
            while (number := waiting.get()) is not None:
                objects[number] = child.ask(pickle.dumps(parts[number][:-1]))

    with ExitStack() as stack:
        threads: list[threading.Thread] = []
        with suppress(OSError, RuntimeError):
            for _ in range(min(usable_cpus(), len(groups), _MOST_WORKERS + 1) - 1):
                code = f"from {__name__} import serve; serve()"
                child = stack.enter_context(closing(ChildProcess(code)))
                stack.callback(waiting.put, None)
                (thread := threading.Thread(target=work, args=[child], daemon=True)).start()
                threads.append(thread)
        artifact = emit_module(module, groups=groups, on_part=hand_out)
        gc.collect(0)  # The passes' garbage, while the others have work.
        with suppress(queue.Empty):
            while (number := waiting.get_nowait()) is not None:
                objects[number] = machine.object_code(*parts[number][:-1])
        for _ in threads:
            waiting.put(None)
        for thread in threads:
            thread.join()
    first, *others = (
        filled_object(objects.pop(n, b"") or machine.object_code(*part[:-1]), part.large_constants)
        for n, part in enumerate(parts)
    )
    return replace(artifact, object_code=first, more_objects=tuple(others))


def serve() -> None:
    parent = connect_to_parent()
    with suppress(EOFError):
        while True:
            parent.send(machine.object_code(*pickle.loads(parent.recv_bytes())))
