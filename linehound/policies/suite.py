"""Which of the project's own tests run next, on which builds, and for how long."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from linehound.policies.base import is_idle
from linehound.project_tests import guards_code
from linehound.state import State
from linehound.targets import AS_MADE, BOTH_AS_MADE, ON_OLD_CODE
from linehound.tasks import ConfirmCase, Dispatch, ListCases, RunCases, SuiteTask

# The tests' share of the budget. It is smaller if the search has only one Executor.
_SHARE, _SHARE_OF_ONE = 0.8, 0.5
_BATCH, _SHORTEST_SECONDS = 512, 0.3
# A helping Executor must soon be free for crashes, so a test gets only the larger of these two.
_HELP_SHARE, _HELP_SECONDS = 0.05, 4.0
# A last test gets at most this share, since the project's own build may still finish it.
_LAST_SHARE = 0.6
# More regressions than this say nothing new, and each costs its reruns.
_ENOUGH_REGRESSIONS = 3
# A rerun gets the whole budget, and at least this.
_RERUN_SECONDS = 60.0


class _Time(NamedTuple):
    # The tests' share of the budget, and what is left of it.
    allowed: float
    left: float
    # How long one task may go on, if it ignores that share.
    rest: float


def next_tests(state: State, records: bool = False, is_alone: bool = False) -> Dispatch | None:
    """With `is_alone` the search has nothing else to do, and the tests get all of the budget."""
    suite = state.suite
    if not state.settings.runs_project_tests:
        return None
    time = _time_for_tests(state, is_alone)
    # Tests that were not built in their share of the time get another try with all of it.
    is_unbuilt = suite.listed and suite.listed.result.problem and not suite.listed.cases
    if not suite.listings or (is_unbuilt and suite.listings == 1 and is_alone):
        return Dispatch(ListCases(time.left), "look for the project's own tests")
    if suite.problem or time.left < _SHORTEST_SECONDS or busy_lanes(state) >= _lanes(state):
        return None
    return _on_old_code(state, time) or _on_sides(state, time, records) or _as_made(state, time)


def helping(state: State, records: bool) -> Dispatch | None:
    """An Executor with time to spare runs cases too, since many sleep or need only one side."""
    suite, budget = state.suite, state.settings.budget
    seconds = max(_HELP_SHARE * budget, _HELP_SECONDS)
    is_under_way = suite.trials and suite.in_flight and not (suite.problem or suite.refuses_help)
    if is_under_way and state.seconds + seconds <= budget and (cases := _share_of_waiting(state)):
        task = RunCases(cases, seconds, records=records, is_help=True)
        return Dispatch(task, "an Executor has time to help with the project's tests")
    return None


def confirming(state: State) -> Dispatch | None:
    """One test at a time, since the first regression mostly ends the search."""
    suite = state.suite
    is_busy = state.is_running(ConfirmCase)
    is_enough = len(suite.regressions) >= _ENOUGH_REGRESSIONS
    if is_busy or is_enough or not suite.suspects or "before" not in state.subject.sides:
        return None
    task = ConfirmCase(next(iter(suite.suspects)), rerun_seconds(state))
    return Dispatch(task, "a test of the project's has failed on the commit")


def rerun_seconds(state: State) -> float:
    return max(state.settings.budget, _RERUN_SECONDS)


def is_testing(state: State) -> bool:
    return state.is_running(SuiteTask)


def has_suite_work(state: State) -> bool:
    """Whether some of the project's tests run, or would be started."""
    is_due = state.seeks_suite and next_tests(state, is_alone=is_idle(state))
    return bool(is_due) or is_testing(state)


def busy_lanes(state: State) -> int:
    """How many Executors work on the tests, without those that only help."""
    own = [task for task in state.running.values() if isinstance(task, SuiteTask)]
    return sum(not (isinstance(task, RunCases) and task.is_help) for task in own)


def _lanes(state: State) -> int:
    """A test runs on both sides at once, and so takes two cores."""
    return max(1, state.slots.get("executor", 0) // 2)


def _time_for_tests(state: State, is_alone: bool) -> _Time:
    budget, is_only = state.settings.budget, state.slots.get("executor") == 1
    share = 1 if is_alone else _SHARE_OF_ONE if is_only else _SHARE
    # An only Executor must come back for what the fuzzer has found meanwhile.
    rest = (budget - state.seconds) * (share if is_only else 1)
    left = min(rest, share * budget - state.suite.seconds / _lanes(state))
    return _Time(share * budget, round(left, 2), round(rest, 2))


def _on_old_code(state: State, time: _Time) -> Dispatch | None:
    """A regression matters more, so this waits for the other tests, or for half of the time."""
    suite = state.suite
    is_guarded = any(map(guards_code, suite.on_old_code.values()))
    cases = _batch(state, (n for n in suite.guards if n in suite.changed or not is_guarded))
    if cases and (not _batch(state, suite.waiting, 1) or time.left < time.allowed / 2):
        task = RunCases(cases, time.left, ON_OLD_CODE)
        return Dispatch(task, "would the commit's tests notice if its code were taken back?")
    return None


def _on_sides(state: State, time: _Time, records: bool) -> Dispatch | None:
    suite, left = state.suite, time.left
    if cases := _share_of_waiting(state):
        # Two more builds, and a run in them, take about three times as long as one build.
        last = round(min(_LAST_SHARE * left, time.rest - 3 * _plain_seconds(state)), 2)
        seconds = left / 2 if len(suite.waiting) > 1 else last if last > left / 2 else left
        task = RunCases(cases, seconds, records=records)
        return Dispatch(task, "run the project's own tests, the nearest first")
    if cases := _batch(state, (name for name, had in suite.stopped.items() if left > 1.5 * had), 1):
        task = RunCases(cases, left, records=records)
        return Dispatch(task, "a test that was stopped gets the time that is left")
    return None


def _as_made(state: State, time: _Time) -> Dispatch | None:
    suite, needed = state.suite, 1.5 * _plain_seconds(state)
    if time.rest > needed and (cases := _batch(state, suite.too_slow, 1)):
        task = RunCases(cases, time.rest, BOTH_AS_MADE)
        return Dispatch(task, "a test that was stopped may finish in the project's own build")
    if time.left > needed and (cases := _batch(state, suite.to_run_plainly)):
        task = RunCases(cases, time.left, AS_MADE)
        return Dispatch(task, "do they pass in the project's own build too?")
    return None


def _plain_seconds(state: State) -> float:
    """How long the project's own build takes. With no parent to compare, it is never worth that."""
    listed = state.suite.listed
    return listed.plain_seconds if listed and "before" in state.subject.sides else math.inf


def _batch(state: State, names: Iterable[str], most: int = _BATCH) -> tuple[str, ...]:
    return tuple(islice((name for name in names if name not in state.suite.in_flight), most))


def _share_of_waiting(state: State) -> tuple[str, ...]:
    waiting = state.suite.waiting
    share = math.ceil(len(waiting) / state.executors)
    return _batch(state, waiting, min(_BATCH, share))
