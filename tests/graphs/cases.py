"""Draws one graph, and judges what tenfold makes of it."""

from contextlib import contextmanager, suppress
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
from tests.graphs.growth import Graph
from tests.schedules.support import audited

TARGETS = [each for each in ("llvm", "x86-64-v3", "x86-64") if parse_target(each).runs_on_host]
NAMES_AN_AXIS = "a fixed size in shapes="
"""The way out, in a refusal of an open axis."""


class Case(NamedTuple):
    graph: Graph
    target: str
    match: str | None
    variant: str | None
    """Another way to compile it, which must give the same bits."""
    rng: np.random.Generator
    """For the choices of the variant."""

    def __str__(self):
        return f"target {self.target}, match {self.match}, variant {self.variant}"

    def load(self, path=None, **options):
        return tenfold.load(path or self.graph.path, match=self.match, **options)


class Mismatch(AssertionError):
    pass


def draw(seed, number, folder):
    """Even numbers are ONNX files, and odd ones .tflite."""
    rng = np.random.default_rng([seed, number])
    graph, match = (onnx_graphs, tflite_graphs)[number % 2].random_graph(rng, folder), None
    first, target = graph.calls[0][0], "llvm" if rng.random() < 0.6 else str(rng.choice(TARGETS))
    if graph.suits_tflm and rng.random() < 0.5:
        # It lacks many operators.
        with suppress(tenfold.TenfoldError), reference("tflm", graph.path) as theirs:
            expected = [[answer for answer, *_ in theirs(call, {})[0]] for call in graph.calls]
            graph, match = graph._replace(expected=expected), "tflm"
    variants = ["open axis", "open axis", "audit", None, None, *["batch"] * (len(first) == 1)]
    if target == "llvm" and "x86-64-v3" in TARGETS:
        variants.append("x86-64-v3")
    return Case(graph, target, match, variants[rng.integers(len(variants))], rng)


def judge(case):
    """Returns how the results agree with the runtime's and with the variant's, or raises."""
    model, calls = case.load(), case.graph.calls
    code = model.compile(case.target)
    with threads(1):
        results = run(code, calls)
    with threads(2):
        check_bits("two threads", run(code.stream(), calls), results)
    outcomes = [compare_with_runtime(case, model, results)]
    if case.variant:
        if others := VARIANTS[case.variant](case, model):
            check_bits(case.variant, others, results)
        outcomes.append(f"{case.variant} {'agrees' if others else 'is refused'}")
    return outcomes


def compare_with_runtime(case, model, results):
    """A float's last bit can move a quantiser's step or an arg-max, and later layers can make much
    of that. So outputs that differ are right only if each layer is, on tenfold's own inputs."""
    graph = case.graph
    pairs = zip(flat(results), flat(graph.expected), strict=True)
    if not any(difference("", "an output", "", *pair, tolerance=TOLERANCE) for pair in pairs):
        return "outputs agree"
    options, samples = Options(str(graph.path), match=case.match), Samples(["1", "2"], graph.calls)
    if first := verify_model(model, options, Request(case.target), samples).first:
        raise Mismatch(first)
    return "layers agree"


def with_open_axis(case, model):
    """Leaves open as many axes as the graph allows, or fewer. Returns None if it allows none."""

    def load(shape):
        return case.load(case.graph.resizable, shapes={each.name: shape for each in model.inputs})

    shape, rng, opened = list(model.inputs[0].shape), case.rng, None
    for axis in rng.permutation(len(shape)):
        size = shape[axis]
        shape[axis] = range(rng.choice([1, size, size]), size + rng.choice([2, 9, 40]))
        try:
            opened = load(shape)
        except tenfold.TenfoldError as error:
            if NAMES_AN_AXIS not in str(error):
                with suppress(tenfold.TenfoldError):
                    load([n[-1] if isinstance(n, range) else n for n in shape])
                    raise Mismatch(f"only the open {shape} is refused: {error}") from None
            shape[axis] = size
        if opened and rng.random() < 0.5:
            break
    if opened:
        extents = opened.inputs[0].extents
        if len(set(zip(extents, model.inputs[0].shape, strict=True))) > len(set(extents)):
            return None  # It broadcasts one open axis against another, which makes them one axis.
    try:
        return opened and run(opened.compile(case.target), case.graph.calls)
    except tenfold.TenfoldError as error:
        if NAMES_AN_AXIS in str(error):
            return None
        raise


def as_one_batch(case, model):
    """Returns None if the samples are not independent."""
    try:
        batched = case.load(batch=range(1, 4) if case.rng.random() < 0.5 else 2)
    except tenfold.TenfoldError as error:
        if model.state or "works along the batch axis" in str(error):
            return None
        raise
    inputs = [np.concatenate(each) for each in zip(*case.graph.calls, strict=True)]
    (outputs,) = run(batched.compile(case.target), [inputs])
    pairs = list(zip(outputs, model.outputs, strict=True))
    return [[both[n].reshape(info.shape) for both, info in pairs] for n in range(2)]


def with_audit(case, model):
    with audited():
        return run(model.compile(case.target), case.graph.calls)


VARIANTS = {
    "open axis": with_open_axis,
    "batch": as_one_batch,
    "audit": with_audit,
    "x86-64-v3": lambda case, model: run(model.compile("x86-64-v3"), case.graph.calls),
}


def run(code, calls):
    return [list(y) if isinstance(y := code(*call), tuple) else [y] for call in calls]


def flat(results):
    return [array for outputs in results for array in outputs]


def check_bits(way, found, wanted):
    for number, (a, b) in enumerate(zip(flat(found), flat(wanted), strict=True)):
        if (a.dtype, a.shape, a.tobytes()) != (b.dtype, b.shape, b.tobytes()):
            where = difference("", f"result {number}", "", a, b) or "a zero, a NaN or the shape"
            raise Mismatch(f"{way} gives other bits: {where}")


@contextmanager
def threads(count):
    before = tenfold.get_num_threads()
    tenfold.set_num_threads(count)
    try:
        yield
    finally:
        tenfold.set_num_threads(before)
