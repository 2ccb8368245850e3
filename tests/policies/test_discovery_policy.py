"""What is started beside any policy, and what the verdict says if that does not finish."""

from msgspec.structs import replace
from simulated_search import Simulation, added, trial

from linehound import events
from linehound.policies.discovery import decide_beside
from linehound.project_tests import SuiteResult
from linehound.summary import summarise
from linehound.targets import ON_OLD_CODE
from linehound.tasks import Execute, FindTests, ListCases, RunCases, Stop

UNLISTED = "The search ended before the project's own tests were built and listed."


def beside_hound(executors):
    settings = {"run": None, "model": "none", "budget": 100, "without": ("excerpts",)}
    search = Simulation("hound", slots={"executor": executors}, **settings)
    search.state.started = replace(search.state.started, discovers=True)
    policy = search.policy
    search.policy = type("Beside", (), {"decide": lambda _, state: decide_beside(policy, state)})()
    return search


def simulation(*seeds, executors=2):
    search, sources = beside_hound(executors), []
    while finders := search.running(FindTests):
        sources += [task.source for task in finders.values()]
        for task_id in finders:
            search.finish(task_id, *seeds, events.TestsFound(0))
        if seeds and len(sources) == 1:
            # The first seeds go before the harnesses.
            search.finish(*search.running(Execute), after=7)
    assert sources == ["commands", "harnesses"]
    return search


def test_a_search_that_ends_while_the_tests_are_built_says_so():
    search = simulation()
    assert search.running(ListCases)
    search.stop()
    search.consult()
    assert UNLISTED in summarise(search.state).conclusion.reasons


def test_a_project_with_no_tests_is_not_said_to_have_any():
    search = simulation()
    search.finish(*search.running(ListCases))
    assert isinstance(search.consult()[-1], Stop)
    assert UNLISTED not in summarise(search.state).conclusion.reasons


def test_with_nothing_else_to_do_the_tests_get_the_rest_of_the_budget():
    search = simulation()
    ((task_id, task),) = search.running(ListCases).items()
    assert task.seconds == 80
    late = events.SuiteListed(SuiteResult(command="ctest", problem="not built in time"))
    search.record(late, events.TaskFinished(task_id=task_id, seconds=80), after=80)
    ((task_id, task),) = search.running(ListCases).items()
    assert task.seconds == 20
    search.finish(task_id, events.SuiteListed(SuiteResult(command="ctest", total=1), ("one",)))
    assert [task.cases for task in search.running(RunCases).values()] == [("one",)]


def test_one_executor_takes_turns_between_the_seeds_and_the_projects_tests():
    search = simulation(added("seed", "repository", command="prog @@"), executors=1)
    search.finish(*search.running(Execute), after=1)
    search.finish(*search.running(Execute), after=9)
    ((task_id, _),) = search.running(ListCases).items()
    listed = events.SuiteListed(SuiteResult(command="ctest", total=1), ("one",))
    search.record(listed, events.TaskFinished(task_id=task_id, seconds=5), after=5)
    assert search.running(Execute)


def test_the_seeds_go_first_however_long_the_workers_take_to_start():
    search, seed = beside_hound(2), added("seed", "repository", command="prog @@")
    for task_id in search.running(FindTests):
        search.finish(task_id, seed, events.TestsFound(1))
    search.record(events.SlotsChanged({"executor": 1}))
    search.record(events.WorkersReady(0.0), after=20)
    assert search.running(Execute) and not search.running(ListCases)


def with_cases_under_way(count, changed=()):
    search, names = simulation(), tuple(f"case{n}" for n in range(count))
    listed = events.SuiteListed(SuiteResult(command="ctest", total=count), names, changed)
    search.finish(*search.running(ListCases), listed)
    ((task_id, _),) = search.running(RunCases).items()
    search.finish(task_id, events.CaseTried(task_id, trial(names[0])))
    return search


def test_an_idle_executor_takes_other_cases_and_only_for_a_short_time():
    own, helping = with_cases_under_way(9).running(RunCases).values()
    assert own.cases == ("case1", "case2", "case3", "case4") and own.seconds == 40
    assert helping.cases == ("case5", "case6", "case7", "case8") and helping.seconds == 5


def test_a_new_test_is_judged_as_soon_as_no_other_is_left_to_start():
    search = with_cases_under_way(3, changed=("case0",))
    (own, _), (_, helping) = search.running(RunCases).items()
    search.finish(own, events.CaseTried(own, trial("case1")))
    assert [task.pair for task in search.running(RunCases).values()] == [helping.pair, ON_OLD_CODE]


def test_a_helper_that_cannot_build_the_tests_does_not_end_them():
    search = with_cases_under_way(9)
    own, helping = search.running(RunCases)
    search.record(events.TaskFinished(helping, 5, "not built in time"))
    assert list(search.running(RunCases)) == [own]
    assert search.state.suite.result.problem is None
