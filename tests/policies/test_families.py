"""Tests with files of their own take turns in the fuzzer."""

import pytest
from msgspec.structs import replace
from simulated_search import SLOTS, Simulation, trial

from linehound import events
from linehound.tasks import Fuzz, Stop
from linehound.tests import Command, Test


def give(search, command, outcome="none", **files):
    added = events.InputAdded.of(Test(Command.parse(command), files), None, "given")
    search.record(added)
    return added.id, outcome


def judge(search, *tests):
    search.consult()
    trials = (
        events.TrialFinished(trial(*test, lines=(1,) * (test[1] != "none"))) for test in tests
    )
    search.finish(1, *trials)


@pytest.mark.parametrize("policy", ["hound", "afl"])
def test_each_family_and_each_file_gets_rounds(policy):
    search = Simulation(policy, slots=SLOTS | {"mutator": 1}, model="none", run=None)
    tests = [
        give(search, "prog a b", "reached", a=b"large", b=b"1"),
        give(search, "prog a b", "reached", a=b"larger", b=b"1"),
        give(search, "prog -x c", c=b"1", empty=b""),
        give(search, "prog --version"),
    ]
    judge(search, *tests)
    first, second, far, _ = (input_id for input_id, _ in tests)
    rounds = {}
    for _ in range(12):
        ((task_id, task),) = search.running(Fuzz).items()
        rounds.setdefault(task.round, (task.file, set(task.seeds)))
        search.finish(task_id, events.Fuzzed(0, 100), after=4.0)
    assert list(rounds.values())[:3] == [("a", {first, second}), ("c", {far}), ("b", {first})]


@pytest.mark.parametrize("policy", ["hound", "afl"])
def test_a_test_with_no_file_is_not_fuzzed(policy):
    search = Simulation(policy, model="none", run=None, without=("mutants",))
    judge(search, give(search, "prog --version", "reached"))
    assert isinstance(search.consult()[0], Stop)


@pytest.mark.parametrize(
    ("settings", "file"),
    [({}, "command"), ({"sandbox": False}, "a"), ({"without": ("arguments",)}, "a")],
)
def test_made_up_arguments_are_fuzzed_first_while_the_change_is_far(settings, file):
    search = Simulation("hound", slots=SLOTS | {"mutator": 1}, model="none", run=None, **settings)
    chosen = Test(Command.parse("prog -v a"), {"a": b"1"}, is_generated=True)
    search.record(added := events.InputAdded.of(chosen, None, "literal"))
    judge(search, (added.id, "none"))
    assert [task.file for task in search.running(Fuzz).values()] == [file]


def test_a_test_that_the_commit_cannot_run_stays_on_the_parents_side():
    slots = SLOTS | {"mutator": 1}
    search = Simulation("hound", slots=slots, model="none", run=None, goal="reproduce")
    near, far = give(search, "prog a", a=b"1")[0], give(search, "prog -x c", c=b"1")[0]
    ran = trial(near, "reached", lines=(1,))
    ran = replace(ran, sides=ran.sides | {"after": replace(ran.sides["after"], ending="timeout")})
    search.consult()
    search.finish(1, events.TrialFinished(ran), events.TrialFinished(trial(far)))
    for _ in range(8):
        ((task_id, task),) = search.running(Fuzz).items()
        assert task.seeds == {"a": (near,), "c": (far,)}[task.file]
        search.finish(task_id, events.Fuzzed(0, 100))
        search.finish(*search.running(Fuzz), events.Fuzzed(0, 100), after=11.0)
