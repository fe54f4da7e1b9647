"""The search and the play-off, on made-up knobs and made-up timings."""

import math

import pytest

from tenfold.analysis.tuning_log import Key, Record, Status
from tenfold.passes.sched.auto import Choices
from tenfold.tuning import racing
from tenfold.tuning.planning import Candidate
from tenfold.tuning.search import Search


def planner(overrides):
    """`depth` exists only when packing, and `idle` changes nothing."""
    choices = Choices(overrides)
    rows = choices.pick("rows", 4, [1, 2, 4, 8, 16])
    pack = choices.pick("pack", 0, [0, 1])
    depth = choices.pick("depth", 64, [32, 64, 128]) if pack else 0
    choices.pick("idle", 0, [0, 1])
    return Candidate(f"{rows} {pack} {depth}", choices.asked)


def speedup(candidate):
    rows, pack, depth = map(int, candidate.schedule.split())
    if rows == 1:
        return None
    return 1.2 ** (math.log2(rows) - 2) * (1.1 if pack else 1) * (1.3 if depth == 128 else 1)


def explore(search, limit=100):
    tried = []
    while len(tried) < limit and (candidate := search.propose()):
        search.report(candidate, speedup(candidate))
        tried.append(candidate)
    return tried


def records(candidates, start="start"):
    return [
        Record(Key("", "", 1), Status.OK, c.choices, c.schedule, start, 1, speedup(c))
        for c in candidates
    ]


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_the_best_without_repeats_and_then_stops(seed):
    search = Search(planner, seed)
    schedules = [candidate.schedule for candidate in explore(search)]
    assert len({search.start.schedule, *schedules}) == len(schedules) + 1 <= 20
    assert "16 1 128" in schedules[:9]
    assert search.finalists()[0].schedule == "16 1 128"


def test_the_seed_decides_the_order():
    orders = [[c.schedule for c in explore(Search(planner, seed))] for seed in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]


def test_outstanding_proposals_differ():
    search = Search(planner, 0)
    assert len({search.propose().schedule for _ in range(8)}) == 8


def test_a_program_without_knobs_has_nothing_to_try():
    search = Search(lambda choices: Candidate("only", {}), 0)
    assert search.propose() is None
    assert search.finalists() == []


def test_a_resumed_search_goes_on_from_the_best_and_repeats_nothing():
    first, second = Search(planner, 0), Search(planner, 0)
    earlier = explore(first, 4)
    second.resume(records(earlier), "start")
    assert second.best.schedule == first.best.schedule != first.start.schedule
    assert not {c.schedule for c in earlier} & {c.schedule for c in explore(second)}


def test_results_against_another_start_are_measured_again_best_first():
    earlier, search = explore(Search(planner, 0)), Search(planner, 0)
    search.resume(records(earlier, "an older release's"), "start")
    assert search.best_speedup == 1
    assert search.propose().schedule == "16 1 128"


def test_an_earlier_winner_always_reaches_the_play_off():
    search = Search(planner, 0)
    choices = {"rows": 2, "a knob that is gone": 3}
    search.resume([Record(Key("", "", 1), Status.WINNER, choices, "?", "?", 1, 9)], "start")
    explore(search)
    assert "2 0 0" in [candidate.schedule for candidate in search.finalists()]


START = [1.0, 1.0, 3.0, 1.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0]


@pytest.mark.parametrize(
    ("others", "winner"),
    [
        ([], 0),
        ([[lap * 1.1 for lap in START]], 0),
        ([[lap * 0.995 for lap in START]], 0),  # Too little to tell.
        ([[0.5] * 6 + [4.0] * 4], 0),  # Fast only now and then.
        ([[lap * 0.9 for lap in START], [lap * 0.8 for lap in START]], 2),
        ([[9.0] + [lap * 0.9 for lap in START[1:]]], 1),  # One hiccup is forgiven.
    ],
)
def test_only_a_clear_lead_beats_the_start(others, winner):
    assert racing.winner([START, *others]) == winner


@pytest.mark.parametrize(("seconds", "rounds"), [(3.0, 1), (1.2, 2), (0.9, 7)])
def test_a_hopeless_candidate_gets_few_rounds(monkeypatch, seconds, rounds):
    monkeypatch.setattr(racing, "lap", lambda run: run())
    laps = racing.race([lambda: 1.0, lambda: seconds], 7, bar=1)
    assert laps == [[1.0] * rounds, [seconds] * rounds]
