"""`tenfold verify`: compares a compiled model with the runtime that defines its results."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenfold.cli import DONE, REFUSED
from tenfold.cli.models import (
    add_input_arguments,
    add_model_arguments,
    add_tuning_argument,
    compile_request,
    given_samples,
    load_model,
    positive,
    print_report,
    printable,
    random_words,
    refuse_options,
)
from tenfold.cli.run_network import read_inputs

if TYPE_CHECKING:
    from tenfold.driver.model.verification import Verdict
    from tenfold.driver.network import Network

_DEFAULT_SAMPLES = 16
_LISTED_LAYERS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_input_arguments(parser, required=False)
    add_tuning_argument(parser)
    parser.add_argument(
        "--samples",
        type=positive(int),
        metavar="N",
        default=_DEFAULT_SAMPLES,
        help=f"how many random samples, without INPUT (default: {_DEFAULT_SAMPLES})",
    )
    parser.add_argument("--seed", type=int, default=0, help="of the random samples (default: 0)")


def run(args: argparse.Namespace) -> int:
    from tenfold.driver.model.samples import random_samples
    from tenfold.driver.model.verification import verify
    from tenfold.driver.network import Network

    model, seed = load_model(args), args.seed % 2**64
    if isinstance(model, Network):
        refuse_options(args, "a binarised network", "tuning", "pixel_range")
        verdict = _verify_network(model, args, seed)
    else:
        if args.inputs:
            samples = given_samples(model, args)
        else:
            samples = random_samples(model.inputs, args.samples, seed)
        verdict = verify(model, Path(args.model), compile_request(args), samples)
    print_report(args, {"equal": verdict.first is None, **asdict(verdict)}, _as_text)
    return DONE if verdict.first is None else REFUSED


def _verify_network(network: Network, args: argparse.Namespace, seed: int) -> Verdict:
    """The hardware shows only its output words, so those are what is compared."""
    from tenfold.driver.model.verification import Verdict, difference

    if args.inputs:
        sources, words = read_inputs(network, args.inputs)
    else:
        words = random_words(network, args.samples, seed)
        sources = [f"random sample {number}" for number in range(len(words))]
    with network.compile(compile_request(args).target) as cpu, network.compile("sim") as simulator:
        rows = zip(sources, cpu(words), simulator(words), strict=True)
        found = [difference(name, network.layers[-1], "output", a, b) for name, a, b in rows]
    differences = [each for each in found if each is not None]
    return Verdict(
        "the simulator", len(words), 0, 0, len(differences), next(iter(differences), None)
    )


def _as_text(report: dict[str, Any]) -> str:
    count, first = report["samples"], report["first"]
    if first is None:
        layers = f" and {report['layers']} layers" if report["layers"] else ""
        compared = f"the outputs{layers}, on {count} samples"
        if not (inexact := report["inexact"]):
            return f"equal to {report['reference']}, bit for bit: {compared}"
        names = ", ".join(map(repr, inexact[:_LISTED_LAYERS]))
        rest = f" and {more} more" if (more := len(inexact[_LISTED_LAYERS:])) else ""
        return (
            f"equal to {report['reference']}, floats within {report['tolerance']:g}: {compared}\n"
            + printable(f"as the file defines them, but not bit for bit: {names}{rest}")
        )
    lines = [
        f"differs from {report['reference']} on {report['differing_samples']} of {count} samples",
        f"first in layer {first['layer']!r} ({first['operator']}), on {first['sample']}: "
        f"{first['elements']:,} elements differ, and {first['index']} is {first['ours']} here but "
        f"{first['theirs']} there",
    ]
    return "\n".join(map(printable, lines))
