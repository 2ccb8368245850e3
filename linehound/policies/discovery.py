"""Beside any policy: finds the first tests, and runs the project's own."""

import functools
import math
from collections.abc import Iterable
from itertools import islice

from linehound import tasks
from linehound.policies.base import Policy, goal_met, is_finding_tests, is_idle, routine
from linehound.state import State
from linehound.state.discovery import guards_code
from linehound.targets import AS_MADE, BOTH_AS_MADE, ON_OLD_CODE
from linehound.tasks import Decision, Dispatch, Stop, Wait

# The time for trying commands: a share of the budget, within these bounds.
_CHOOSING_SHARE, _CHOOSING_LEAST, _CHOOSING_MOST = 0.2, 2.0, 30.0
# Of the Executors' time, and of an only one's. A test runs on both sides at once, on two cores.
_SUITE_SHARE, _SUITE_SHARE_OF_ONE = 0.8, 0.5
# Of a last Executor, once the seeds have had it for so many seconds.
_LEAST_SHARE, _HEAD_START = 1 / 3, 6.0
_BATCH, _SHORTEST_SECONDS = 512, 0.3
# A helping Executor must soon be free for crashes, so a test gets only the larger of these two.
_HELP_SHARE, _HELP_SECONDS = 0.05, 4.0
# A last test gets at most this share, since the project's own build may still finish it.
_LAST_SHARE = 0.6
# More regressions than this say nothing new, and each costs its reruns.
_ENOUGH_REGRESSIONS = 3
# A rerun gets the whole budget, and at least this.
_RERUN_SECONDS = 60.0


def decide_beside(policy: Policy, state: State) -> Decision:
    """A task of discovery if one is due, and else what `policy` decides."""
    if not state.started.discovers or goal_met(state):
        return policy.decide(state)
    fed: tasks.Fed = "given"
    if policy.wants_repository_seeds:
        fed = "all"
    elif policy.needs_fuzzer and not (state.settings.command and state.corpus.seeds):
        fed = "plain"
    finding, has_room = _finding(state, fed), state.has_room("executor")
    since = state.seconds - state.starts.found_at - _HEAD_START
    # Such a task may hold an Executor for long, so the last one goes to new seeds first.
    is_last = state.slots.get("executor", 0) - _discovery_tasks(state) <= 1
    is_seeds_turn = is_last and since < 0 and state.corpus.backlog and state.starts.asked
    if has_room and (due := confirming(state) or (None if is_seeds_turn else finding)):
        return due
    is_finding = finding or is_finding_tests(state)
    suite = _suite(state, fed) if has_room else None
    if suite and (not is_last or state.suite.seconds < since * _LEAST_SHARE):
        return suite
    if is_finding and policy.waits_for_seeds:
        return routine(state) or suite or Wait("the first tests are being found")
    decision = policy.decide(state)
    if not isinstance(decision, Stop):
        is_spare = has_room and isinstance(decision, Wait)
        return (is_spare and (finding or suite or _help(state, fed))) or decision
    if is_finding or _suite_tasks(state):
        spare = _help(state, fed) if has_room else None
        return suite or spare or Wait("tests are still being found or run")
    # With nothing else to do, the project's tests have the rest of the budget.
    return (has_room and _suite(state, fed, is_alone=True)) or decision


def has_suite_work(state: State) -> bool:
    """Whether some of the project's tests run, or would be started."""
    is_due = state.seeks_suite and _suite(state, "given", is_alone=is_idle(state))
    return bool(is_due or _suite_tasks(state))


def rerun_seconds(state: State) -> float:
    return max(state.settings.budget, _RERUN_SECONDS)


def confirming(state: State) -> Dispatch | None:
    """One test at a time, since the first regression mostly ends the search."""
    suite = state.suite
    is_busy = any(isinstance(task, tasks.ConfirmCase) for task in state.running.values())
    is_enough = len(suite.regressions) >= _ENOUGH_REGRESSIONS
    if is_busy or is_enough or not suite.suspects or "before" not in state.subject.sides:
        return None
    task = tasks.ConfirmCase(case=next(iter(suite.suspects)), seconds=rerun_seconds(state))
    return Dispatch(task, "a test of the project's has failed on the commit")


def _finding(state: State, fed: tasks.Fed) -> Dispatch | None:
    settings, starts = state.settings, state.starts
    if fed == "given" and not starts.samples:
        return None
    sources: list[tasks.Source] = ["samples"] if settings.command else ["commands", "harnesses"]
    for source in (s for s in sources if s != "harnesses" or settings.uses("harnesses")):
        if not starts.asked[source]:
            reason = f"find {source} to start from"
        elif _deserves_another_try(state, source):
            reason = f"try {source} on the files that the project's tests have made"
        else:
            continue
        share = min(_CHOOSING_MOST, max(_CHOOSING_LEAST, _CHOOSING_SHARE * settings.budget))
        task = tasks.FindTests(source=source, fed=fed, samples=tuple(starts.samples), seconds=share)
        return Dispatch(task, reason)
    return None


def _deserves_another_try(state: State, source: tasks.Source) -> bool:
    starts = state.starts
    if starts.asked[source] > 1 or starts.fed[source] == len(starts.samples):
        return False
    is_needed = source == "harnesses" or not (state.corpus.witnesses or state.corpus.backlog)
    is_early = _suite_tasks(state) or is_finding_tests(state) or _suite(state, "all")
    return is_needed and not is_early


def _suite(state: State, fed: tasks.Fed, is_alone: bool = False) -> Dispatch | None:
    settings, suite = state.settings, state.suite
    if not settings.runs_project_tests:
        return None
    lanes = max(1, state.slots.get("executor", 0) // 2)
    is_only = state.slots.get("executor") == 1
    share = 1 if is_alone else _SUITE_SHARE_OF_ONE if is_only else _SUITE_SHARE
    allowed = share * settings.budget
    # An only Executor must come back for what the fuzzer has found meanwhile.
    rest = (settings.budget - state.seconds) * (share if is_only else 1)
    left = round(min(rest, allowed - suite.seconds / lanes), 2)
    # Tests that were not built in their share of the time get another try with all of it.
    is_unbuilt = suite.listed and suite.listed.result.problem and not suite.listed.cases
    if not suite.listings or (is_unbuilt and suite.listings == 1 and is_alone):
        return Dispatch(tasks.ListCases(seconds=left), "look for the project's own tests")
    if suite.problem or left < _SHORTEST_SECONDS or _suite_tasks(state, with_help=False) >= lanes:
        return None

    batch = functools.partial(_batch, state)
    is_guarded = any(map(guards_code, suite.on_old_code.values()))
    guards = batch(name for name in suite.guards if name in suite.changed or not is_guarded)
    if guards and (not suite.waiting or left < allowed / 2):
        task = tasks.RunCases(cases=guards, seconds=left, pair=ON_OLD_CODE)
        return Dispatch(task, "would the commit's tests notice if its code were taken back?")
    records = _records(state, fed)
    # Two more builds are to leave time for a run.
    has_parent = "before" in state.subject.sides
    fallback_seconds = 3 * suite.listed.plain_seconds if suite.listed and has_parent else math.inf
    if cases := _share_of_waiting(state):
        # While others wait, one test gets no more than half of the time that is left.
        last = round(min(_LAST_SHARE * left, rest - fallback_seconds), 2)
        seconds = left / 2 if len(suite.waiting) > 1 else last if last > left / 3 else left
        task = tasks.RunCases(cases=cases, seconds=seconds, records=records)
        return Dispatch(task, "run the project's own tests, the nearest first")
    if cases := batch((name for name, had in suite.stopped.items() if left > 1.5 * had), 1):
        task = tasks.RunCases(cases=cases, seconds=left, records=records)
        return Dispatch(task, "a test that was stopped gets the time that is left")
    if rest > fallback_seconds / 2 and (cases := batch(suite.too_slow, 1)):
        task = tasks.RunCases(cases=cases, seconds=round(rest, 2), pair=BOTH_AS_MADE)
        return Dispatch(task, "a test that was stopped may finish in the project's own build")
    is_affordable = suite.listed and left > 1.5 * suite.listed.plain_seconds
    if is_affordable and has_parent and (cases := batch(suite.to_run_plainly)):
        task = tasks.RunCases(cases=cases, seconds=left, pair=AS_MADE)
        return Dispatch(task, "do they pass in the project's own build too?")
    return None


def _help(state: State, fed: tasks.Fed) -> Dispatch | None:
    """Many tests sleep, or need only one side, and so leave a core free."""
    suite, budget = state.suite, state.settings.budget
    seconds = max(_HELP_SHARE * budget, _HELP_SECONDS)
    is_under_way = suite.trials and suite.in_flight and not (suite.problem or suite.refuses_help)
    if not is_under_way or state.seconds + seconds > budget:
        return None
    if not (cases := _share_of_waiting(state)):
        return None
    task = tasks.RunCases(cases, seconds, records=_records(state, fed), is_help=True)
    return Dispatch(task, "an Executor has time to help with the project's tests")


def _records(state: State, fed: tasks.Fed) -> bool:
    return fed == "all" and not state.settings.command


def _batch(state: State, names: Iterable[str], most: int = _BATCH) -> tuple[str, ...]:
    return tuple(islice((name for name in names if name not in state.suite.in_flight), most))


def _share_of_waiting(state: State) -> tuple[str, ...]:
    waiting = state.suite.waiting
    share = math.ceil(len(waiting) / max(1, state.slots.get("executor", 1)))
    return _batch(state, waiting, min(_BATCH, share))


def _discovery_tasks(state: State) -> int:
    finding = sum(isinstance(task, tasks.FindTests) for task in state.running.values())
    return finding + _suite_tasks(state, with_help=False)


def _suite_tasks(state: State, with_help: bool = True) -> int:
    own = [task for task in state.running.values() if isinstance(task, tasks.SuiteTask)]
    return sum(with_help or not (isinstance(t, tasks.RunCases) and t.is_help) for t in own)
