"""A case is a program, a schedule and the options of a build. This draws one, and checks it."""

import os
from dataclasses import dataclass, replace
from functools import partial
from unittest import mock

import numpy as np
from hypothesis import strategies as st
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

import tenfold
from tenfold.driver.model.model import Model
from tenfold.errors import ScheduleError
from tenfold.target.cpu import parse_target
from tenfold.universe import UNIVERSE
from tests.fuzz import library, reference
from tests.fuzz.indices import RUNS
from tests.fuzz.permutations import random_permutations
from tests.fuzz.programs import Program, random_program
from tests.fuzz.rules import Step
from tests.fuzz.schedules import random_steps, replay
from tests.fuzz.verdict import Verdict

TARGETS = [t for t in ("llvm", "llvm", "x86-64-v3", "x86-64") if parse_target(t).runs_on_host]
GUARD_BYTES = 512
FILLER = 0xA5


@dataclass(frozen=True)
class Case:
    program: Program
    steps: tuple[Step, ...]
    automatic: bool
    """Whether `auto_schedule` stands in for the steps."""
    target: str
    check_bounds: bool
    audits: bool
    """Whether the finished code also tests every access, whatever was proved of it."""
    lists_sizes: bool
    """Whether even the variables that could be inferred are arguments."""
    round_trips: bool
    """Whether to go through text as well, and to verify the IR after each pass."""
    as_model: bool = False
    """Whether to compile it as a model too, layer by layer, if its shapes are fixed."""

    def statements(self):
        """The model, and the schedule's lines, each with the rule that must refuse it."""
        outputs = f"[{', '.join(f'{tensor.name}.op' for tensor in self.program.outputs)}]"
        model, lines = replay(self.program, self.steps)
        if self.automatic:
            return model, [(f"s = tenfold.auto_schedule({outputs}, {self.target!r})", None)]
        opening = [f"s = te.create_schedule({outputs})", *model.preamble]
        return model, [(line, None) for line in opening] + lines

    def arguments(self, model):
        """The names of the built function's arguments."""
        program = self.program
        tensors = [*program.inputs, *program.outputs]
        moved = {name for stage in model.stages if stage.layouts for name in stage.tensors}
        inferred = {size for tensor in tensors if tensor.name not in moved for size in tensor.shape}
        sizes = [size for size in program.sizes if self.lists_sizes or size not in inferred]
        return [tensor.name for tensor in tensors] + [size.text for size in sizes]

    def __repr__(self):
        model, statements = self.statements()
        lines = [line + f"  # refused: {rule}" * bool(rule) for line, rule in statements]
        options = f"{self.target!r}, check_bounds={self.check_bounds}"
        build = f"f = tenfold.build(s, [{', '.join(self.arguments(model))}], {options})"
        build += "  # with TENFOLD_CHECK_ACCESSES=1" * self.audits
        build += "  # and as a model" * self.as_model
        sizes = [f"# {size.text} takes the values {size.values}" for size in self.program.sizes]
        return "\n".join([*self.program.lines, *lines, build, *sizes])


def random_case(random):
    program = (random_permutations if random.random() > 0.94 else random_program)(random)
    automatic = random.random() > (0.7 if program.long else 0.94)
    return Case(
        program,
        () if automatic else tuple(random_steps(random, program)),
        automatic,
        random.choice(TARGETS),
        check_bounds=random.random() > 0.2,
        audits=random.random() > 0.6,
        lists_sizes=random.random() > 0.8,
        round_trips=random.random() > 0.96,
        as_model=random.random() > 0.6,
    )


cases = st.randoms(use_true_random=True).map(random_case)
"""The Hypothesis strategy. `shrink` reduces a failure, since it knows what a step depends on."""


def check(case):
    """Raises if anything is wrong. Returns the rule that rightly refused the build, if one did."""
    names = {"tenfold": tenfold, **library.NAMES}
    exec("\n".join(case.program.lines), names)
    model, statements = case.statements()
    for line, rule in statements:
        if rule is None:
            exec(line, names)
        else:
            _check_refusal(line, rule, names)
    schedule, arguments = names["s"], [names[name] for name in case.arguments(model)]
    if case.round_trips:
        _check_round_trips(schedule, arguments, names)
    verdict = Verdict(model)
    switches = {"TENFOLD_VERIFY_IR": case.round_trips, "TENFOLD_CHECK_ACCESSES": case.audits}
    try:
        with mock.patch.dict(os.environ, {name: str(int(on)) for name, on in switches.items()}):
            function = tenfold.build(
                schedule, arguments, case.target, check_bounds=case.check_bounds
            )
    except ScheduleError as error:
        if error.rule not in verdict.must | verdict.may:
            raise
        return error.rule
    assert not verdict.must, f"the build should have been refused for {sorted(verdict.must)}"
    for run in range(RUNS if case.program.sizes else 1):
        _check_values(case, model, function, {s.text: s.values[run] for s in case.program.sizes})
    ports = {tensor.name for tensor in (*case.program.inputs, *case.program.outputs)}
    is_moved = any(stage.layouts and ports.intersection(stage.tensors) for stage in model.stages)
    if (
        case.as_model
        and not (case.program.sizes or is_moved)
        and "?" not in str(module := schedule.to_module(arguments))
    ):
        with mock.patch.dict(os.environ, {name: str(int(on)) for name, on in switches.items()}):
            run = Model(module).compile(case.target)
        _check_values(case, model, partial(_call_model, run), {})
    return None


def _call_model(run, *arrays):
    results = run(*arrays[: len(run.inputs)])
    results = results if isinstance(results, tuple) else (results,)
    for array, result in zip(arrays[len(run.inputs) :], results, strict=True):
        array[...] = result


def _check_refusal(line, rule, names):
    def state():
        stages = names["s"].stages
        return str(names["s"]), [(repr(stage), stage.scope) for stage in stages]

    before, refused = state(), None
    try:
        exec(line, names)
    except ScheduleError as error:
        refused = error.rule
    assert refused == rule, f"a call should be refused for {rule}, not for {refused}: {line}"
    assert state() == before, f"a refused call changed the schedule: {line}"


def _check_round_trips(schedule, arguments, names):
    text = str(schedule.to_module(arguments))
    context = Context()
    for name, dialect in (get_all_dialects() | UNIVERSE.all_dialects).items():
        context.register_dialect(name, dialect)
    parsed = Parser(context, text).parse_module()
    parsed.verify()
    assert str(parsed) == text, "the module changed on its way through text"
    again = dict(names)
    exec(str(schedule), again)
    assert str(again["s"].to_module(arguments)) == text, "str(schedule) builds another schedule"


class _Guarded:
    """A tensor in its layout, between two bands of bytes that nothing may write."""

    def __init__(self, data, layouts):
        places, shape = list(np.indices(data.shape)), data.shape
        for layout in layouts:
            places, shape = layout.places(places, shape)
        self.data, self.places = data, tuple(places)
        self.memory = np.full(2 * GUARD_BYTES + int(np.prod(shape)) * data.itemsize, FILLER, "u1")
        self.array = self.memory[GUARD_BYTES:-GUARD_BYTES].view(data.dtype).reshape(shape)

    def fill(self):
        self.array[self.places] = self.data

    def check(self, name, sizes):
        actual = self.array[self.places]
        if self.data.dtype == bool:
            actual = np.asarray(actual).view("u1")
        differs = actual != self.data
        if self.data.dtype.kind == "f":  # The sign of a zero counts, and that of a NaN does not.
            differs |= np.signbit(actual) != np.signbit(self.data)
            differs &= ~(np.isnan(actual) & np.isnan(self.data))
        if len(wrong := np.argwhere(differs)):
            at = tuple(wrong[0].tolist())
            raise AssertionError(
                f"wrong value: {name}{list(at)} is {actual[at]}, not {self.data[at]}; "
                f"{len(wrong)} of {self.data.size} differ at sizes {sizes}"
            )
        self.array[self.places] = np.full(self.data.itemsize, FILLER, "u1").view(self.data.dtype)[0]
        stray = self.memory != FILLER
        if self.data.dtype == bool:  # NumPy writes the filler as true.
            stray[GUARD_BYTES:-GUARD_BYTES] &= self.memory[GUARD_BYTES:-GUARD_BYTES] != 1
        assert not stray.any(), f"stray write: beside the elements of {name} at sizes {sizes}"


def _check_values(case, model, function, sizes):
    program = case.program
    expected = reference.evaluate("\n".join(program.lines), sizes, program.seed, program.special)
    layouts = {name: stage.layouts for stage in model.stages for name in stage.tensors}
    arrays = {
        tensor.name: _Guarded(np.asarray(expected[tensor.name]), layouts.get(tensor.name, ()))
        for tensor in (*program.inputs, *program.outputs)
    }
    for tensor in program.inputs:
        arrays[tensor.name].fill()
    function(*(sizes[n] if n in sizes else arrays[n].array for n in case.arguments(model)))
    for name, array in arrays.items():
        array.check(name, sizes)


def shrink(case, fails):
    """The case without those of its steps that `fails` does not need."""
    for step in reversed(case.steps):
        smaller = replace(case, steps=tuple(each for each in case.steps if each is not step))
        try:
            smaller.statements()
        except KeyError:  # A later step uses what this one made.
            continue
        case = smaller if fails(smaller) else case
    return case
