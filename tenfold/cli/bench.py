"""`tenfold bench`: times a compiled model, as a whole and layer by layer."""

from __future__ import annotations

import argparse
import time
from functools import partial
from typing import TYPE_CHECKING, Any

from tenfold.cli import DONE
from tenfold.cli.models import (
    add_model_arguments,
    add_tuning_argument,
    compile_request,
    load_model,
    positive,
    print_report,
    printable,
    random_words,
    refuse_options,
    short_name,
    table,
)

if TYPE_CHECKING:
    from tenfold.driver.model.model import Model

_NETWORK_IMAGES = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_tuning_argument(parser)
    parser.add_argument("--layers", action="store_true", help="also time each layer")
    parser.add_argument(
        "--seconds", type=positive(float), default=1.0, help="how long to measure (default: 1)"
    )


def run(args: argparse.Namespace) -> int:
    from tenfold.backend.threads import get_num_threads
    from tenfold.driver.model.model import compile_model
    from tenfold.driver.model.samples import random_samples
    from tenfold.driver.model.timing import time_calls, time_layers
    from tenfold.driver.network import Network

    model, request, began = load_model(args), compile_request(args), time.perf_counter()
    report: dict[str, Any] = {"target": str(request.target), "threads": get_num_threads()}
    if isinstance(model, Network):
        refuse_options(args, "a binarised network", "tuning", "layers")
        compiled, inputs = model.compile(request.target), [random_words(model, _NETWORK_IMAGES, 0)]
        report["images"] = _NETWORK_IMAGES
    else:
        compiled, (inputs,) = compile_model(model, request), random_samples(model.inputs, 1).inputs
    report["compile_seconds"] = time.perf_counter() - began
    result = time_calls(partial(compiled, *inputs), args.seconds)
    report |= {"seconds": result.median, "best_seconds": result.min, "worst_seconds": result.max}
    if args.layers and not isinstance(model, Network):
        report["layers"] = _layer_rows(model, time_layers(model, request, inputs, args.seconds))
    print_report(args, report, _as_text)
    return DONE


def _layer_rows(model: Model, timings: list[tuple[str, float]]) -> list[dict[str, Any]]:
    """A row for each layer. One with no seconds was fused, folded or made a view."""
    rows = {
        name: {"name": name, "operator": model.layer(name).operator, "seconds": None}
        for name in model.layers
    }
    for name, seconds in timings:
        row: dict[str, Any] = rows.setdefault(name, {"name": name, "operator": "", "seconds": None})
        row["seconds"] = (row["seconds"] or 0) + seconds
    return list(rows.values())


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:,.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:,.3f} ms"


def _as_text(report: dict[str, Any]) -> str:
    lines: list[str] = []
    if layers := report.get("layers"):
        total = sum(layer["seconds"] or 0 for layer in layers)
        rows = [["layer", "operator", "time", "share"]]
        for layer in layers:
            seconds = layer["seconds"]
            cost = [_duration(seconds), f"{seconds / total:.1%}"] if seconds else ["fused", ""]
            rows.append([short_name(layer["name"]), printable(layer["operator"]), *cost])
        lines += [*table(rows, left=2), ""]
    work = f"{report['images']} images" if "images" in report else "a call"
    threads = f"{report['threads']} thread{'s' * (report['threads'] != 1)}"
    lines += [
        f"{_duration(report['seconds'])} for {work} on {report['target']} with {threads} "
        f"(median; best {_duration(report['best_seconds'])}, "
        f"worst {_duration(report['worst_seconds'])})",
        f"compiled in {report['compile_seconds']:.2f} s",
    ]
    return "\n".join(lines)
