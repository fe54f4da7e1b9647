"""Draws one graph, and judges what tenfold makes of it."""

from typing import NamedTuple

import numpy as np

import tenfold
from tenfold.driver.model.lowering import Request
from tenfold.programs.protocol import Options
from tenfold.programs.references.answers import TOLERANCE
from tenfold.programs.references.runtimes import reference
from tenfold.programs.samples import Samples
from tenfold.programs.verification import difference, verify_model
from tenfold.target.cpu import parse_target
from tests.graphs import onnx_graphs, tflite_graphs

TARGETS = [each for each in ("llvm", "x86-64-v3", "x86-64") if parse_target(each).runs_on_host]


class Case(NamedTuple):
    path: object
    inputs: list
    expected: list
    target: str
    match: str | None


def draw(seed, number, folder):
    """Even numbers are ONNX files, and odd ones .tflite."""
    rng = np.random.default_rng([seed, number])
    path, inputs, expected = (onnx_graphs, tflite_graphs)[number % 2].random_graph(rng, folder)
    target = "llvm" if rng.random() < 0.6 else str(rng.choice(TARGETS))
    if number % 2 and inputs[0].dtype.kind == "i" and rng.random() < 0.5:
        try:
            with reference("tflm", path) as theirs:
                expected = [answer for answer, *_ in theirs(inputs, {})[0]]
            return Case(path, inputs, expected, target, "tflm")
        except tenfold.TenfoldError:  # It lacks many operators.
            pass
    return Case(path, inputs, expected, target, None)


def judge(case):
    """Returns how the results agree, or raises.

    A float's last bit can move a quantiser's step or an arg-max, and later layers can make much of
    that. So outputs that differ are right only if each layer is, on tenfold's own inputs.
    """
    model = tenfold.load(case.path, match=case.match)
    results = model.compile(case.target)(*case.inputs)
    pairs = zip(results if isinstance(results, tuple) else [results], case.expected, strict=True)
    if not any(difference("", "an output", "", *pair, tolerance=TOLERANCE) for pair in pairs):
        return "outputs agree"
    options, samples = Options(str(case.path), match=case.match), Samples([""], [case.inputs])
    verdict = verify_model(model, options, Request(case.target), samples)
    assert verdict.first is None, f"{verdict.first.operator} differs: {verdict.first}"
    return "layers agree"
