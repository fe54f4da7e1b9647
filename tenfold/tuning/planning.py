"""From choices to a scheduled module. The search and its workers both come this way."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from tenfold.analysis.fingerprint import function_fingerprint
from tenfold.analysis.layers import model_function
from tenfold.driver.passes import few_collections
from tenfold.passes.qnn.to_te import lower_and_plan
from tenfold.passes.sched.auto import Choices, Knob
from tenfold.target.cpu import Target


@dataclass(frozen=True)
class Candidate:
    schedule: str
    """The fingerprint of the scheduled program. Different choices may give the same."""
    knobs: Mapping[str, Knob]

    @property
    def choices(self) -> dict[str, int]:
        return {key: knob.value for key, knob in self.knobs.items() if knob.value != knob.default}


def scheduled(
    module: ModuleOp, target: Target, choices: Mapping[str, int]
) -> tuple[ModuleOp, Candidate]:
    """A copy of the module with the schedule that these choices give."""
    with few_collections():
        copy, asked = module.clone(), Choices(choices)
        function = model_function(copy)
        lower_and_plan(function, target, asked)
        return copy, Candidate(function_fingerprint(function), dict(asked.asked))
