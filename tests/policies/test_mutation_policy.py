"""When mutants get time, and when one counts as missed."""

import pytest
from msgspec.structs import replace
from simulated_search import TARGET, Simulation, added, trial

from linehound import events
from linehound.conclusion import ChangedLine, conclude
from linehound.mutants import Mutant
from linehound.project_tests import SuiteResult
from linehound.report.mutants import mutants_result
from linehound.tasks import Dispatch, Fuzz, MakeMutants, RunCases, TryMutant

MUTANT = Mutant(
    number=1,
    line=TARGET,
    start=0,
    end=1,
    replacement="1",
    form="value",
    edit="0 → 1",
    reached_by=(("after", TARGET),),
)


def searched(outcome="reached", **settings):
    search, seed = Simulation("hound", model="none", **settings), added("seed", "given")
    search.record(seed)
    search.execute(seed.id, outcome)
    return search, seed.id


def with_a_mutant(*cases):
    """The first of the project's cases has run, and reaches it."""
    search, seed = searched()
    if cases:
        search.record(events.SuiteListed(SuiteResult(command="check", total=len(cases)), cases))
        search.record(events.Decided(Dispatch(RunCases(cases[:1], 9.0), ""), task_id=90))
        search.finish(90, events.CaseTried(90, trial(cases[0], "reached")))
    (task_id,) = search.running(MakeMutants)
    search.finish(task_id, events.MutantsMade((MUTANT,), (1,)))
    return search, seed


def miss(search):
    ((task_id, task),) = search.running(TryMutant).items()
    search.finish(task_id, events.MutantTried(task_id, task.tests, ()))
    return task.tests


def counts(search):
    result = mutants_result(search.state)
    return result.total, len(result.missed), result.untried


@pytest.mark.parametrize(
    ("outcome", "settings"),
    [("none", {}), ("bug", {"keep_going": True}), ("reached", {"without": ("mutants",)})],
)
def test_none_is_made_before_the_change_has_run_after_a_regression_or_if_unwanted(
    outcome, settings
):
    assert not searched(outcome, **settings)[0].running(MakeMutants)


def test_a_mutant_is_missed_only_once_the_tests_that_reach_it_have_been_tried():
    search, seed = with_a_mutant("near")
    assert counts(search) == (0, 0, 1)
    assert miss(search) == ("near",)
    assert counts(search) == (0, 0, 1)
    assert miss(search) == (seed,)
    assert counts(search) == (1, 1, 0)
    assert search.state.mutants.survivors == [MUTANT]


def test_it_is_not_missed_while_a_test_of_the_project_has_not_started():
    search, _ = with_a_mutant("near", "unstarted")
    miss(search), miss(search)
    assert counts(search) == (0, 0, 1)


def test_they_stop_at_a_third_of_the_budget_while_the_fuzzers_go_on():
    search, _ = with_a_mutant()
    (task_id,) = search.running(TryMutant)
    search.record(events.TaskFinished(task_id, seconds=search.state.settings.budget / 3))
    assert search.running(Fuzz) and not search.running(TryMutant)


@pytest.mark.parametrize(("is_caught", "evidence"), [(True, "moderate"), (False, "weak")])
def test_mutants_give_no_sign_its_strength(is_caught, evidence):
    search, _ = with_a_mutant("near")
    if is_caught:
        (task_id,) = search.running(TryMutant)
        caught = replace(trial("near", "bug"), pair=("after", "mutants"))
        search.finish(task_id, events.MutantTried(task_id, (), (), caught))
    else:
        miss(search), miss(search)
    search.state.suite.to_run_plainly.clear()
    search.state.tally.runs_of_line["after", TARGET] = search.state.usage.executions = 100
    line = ChangedLine("after", TARGET, "reached", None, by_project_tests=True)
    conclusion = conclude(search.state, [], [line], events.RunFinished("reached", None))
    assert (conclusion.verdict, conclusion.evidence) == ("no-sign", evidence)
