"""`tenfold inspect`: a model's layers, and the memory that it needs."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from tenfold.cli import DONE
from tenfold.cli.inspect_network import inspect_network
from tenfold.cli.models import (
    add_model_arguments,
    add_tuning_argument,
    compile_request,
    load_model,
    print_report,
    printable,
    refuse_options,
    short_name,
    table,
)

if TYPE_CHECKING:
    from tenfold.driver.model.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_tuning_argument(parser)
    parser.add_argument(
        "--cycles",
        type=int,
        metavar="N",
        help="for a binarised network: show the folding with the fewest lanes that takes at most "
        "N cycles an image",
    )


def run(args: argparse.Namespace) -> int:
    from tenfold.driver.network import Network

    model = load_model(args)
    if isinstance(model, Network):
        refuse_options(args, "a binarised network", "tuning", "target")
        return inspect_network(model, args)
    refuse_options(args, "a model for CPUs", "cycles")
    print_report(args, _describe(model, args), lambda report: _as_text(model, report))
    return DONE


def _describe(model: Model, args: argparse.Namespace) -> dict[str, Any]:
    from tenfold.driver.model.model import lowering

    request, layers = compile_request(args, to_run=False), list(map(model.layer, model.layers))
    with lowering(model, request) as lowered:
        plan = lowered.plan
    return {
        "match": model.match,
        "target": str(request.target),
        "inputs": list(map(asdict, model.inputs)),
        "outputs": list(map(asdict, model.outputs)),
        "layers": [
            asdict(layer.output)
            | {
                "operator": layer.operator,
                "inputs": layer.inputs,
                "multiply_adds": layer.multiply_adds,
                "constant_bytes": layer.constant_bytes,
            }
            for layer in layers
        ],
        "multiply_adds": sum(layer.multiply_adds for layer in layers),
        "constant_bytes": sum(layer.constant_bytes for layer in layers),
        **asdict(plan),
    }


def _as_text(model: Model, report: dict[str, Any]) -> str:
    rows = [["layer", "operator", "output", "multiply-adds", "constant bytes"]]
    rows += [
        [
            short_name(layer["name"]),
            printable(layer["operator"]),
            f"{layer['dtype']}{list(layer['shape'])}",
            *(f"{layer[key]:,}" for key in ("multiply_adds", "constant_bytes")),
        ]
        for layer in report["layers"]
    ]
    rows.append(["total", "", "", *(f"{report[k]:,}" for k in ("multiply_adds", "constant_bytes"))])
    return "\n".join(
        [
            *(f"input   {printable(str(info))}" for info in model.inputs),
            *(f"output  {printable(str(info))}" for info in model.outputs),
            *([f"matches {printable(model.match)}"] if model.match else []),
            "",
            *table(rows, left=3),
            "",
            f"arena: {report['arena_bytes']:,} bytes on {report['target']}",
            f"scratch: {report['scratch_bytes']:,} bytes of each thread's stack",
        ]
    )
