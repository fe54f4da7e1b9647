"""`tenfold bench`: times a compiled program, as a whole and layer by layer."""

from __future__ import annotations

import argparse
import time
from typing import Any

from tenfold.backend.threads import get_num_threads
from tenfold.cli.options import apply_options
from tenfold.programs.loading import load_program
from tenfold.programs.reports import Report, counted, printable, short_names, table
from tenfold.programs.timing import time_calls


def run(args: argparse.Namespace) -> Report:
    program = load_program(apply_options(args))
    images, threads = program.images_per_call, get_num_threads()
    (inputs,) = program.random_samples(images or 1, seed=0).inputs
    began = time.perf_counter()
    with program.compile() as compiled:
        compile_seconds = time.perf_counter() - began
        layers = program.time_layers(inputs, args.seconds) if args.layers else []
        result = time_calls(compiled, inputs, args.seconds)
    facts = {
        "target": program.target,
        "threads": threads,
        **({"images": images} if images else {}),
        "compile_seconds": compile_seconds,
        "seconds": result.median,
        "best_seconds": result.min,
        "worst_seconds": result.max,
        **({"layers": layers} if args.layers else {}),
    }
    lines = [
        *(_layer_table(layers) if layers else []),
        f"{_duration(result.median)} for {f'{images} images' if images else 'a call'} "
        f"on {program.target} with {counted(threads, 'thread')} "
        f"(median; best {_duration(result.min)}, worst {_duration(result.max)})",
        f"compiled in {compile_seconds:.2f} s",
    ]
    return Report(facts, lines)


def _layer_table(layers: list[dict[str, Any]]) -> list[str]:
    total = sum(layer["seconds"] or 0 for layer in layers)
    rows = [["layer", "operator", "time", "share"]]
    for name, layer in zip(short_names(each["name"] for each in layers), layers, strict=True):
        seconds = layer["seconds"]
        cost = [_duration(seconds), f"{seconds / total:.1%}"] if seconds else ["fused", ""]
        rows.append([name, printable(layer["operator"]), *cost])
    return [*table(rows, left=2), ""]


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:,.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:,.3f} ms"
