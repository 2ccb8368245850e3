"""Beside any policy: finds the first tests, and gives the project's own their turns."""

from linehound import tasks
from linehound.policies.base import Policy, goal_met, is_finding_tests, routine, since_head_start
from linehound.policies.suite import busy_lanes, confirming, helping, is_testing, next_tests
from linehound.state import State
from linehound.tasks import Decision, Dispatch, Stop, Wait

# The time for trying commands is a share of the budget, within these bounds.
_CHOOSING_SHARE, _CHOOSING_LEAST, _CHOOSING_MOST = 0.2, 2.0, 30.0
# After the seeds' head start, the project's tests get this share of the last free Executor.
_LEAST_SHARE = 1 / 3


def decide_beside(policy: Policy, state: State) -> Decision:
    """A task of discovery if one is due, and else what `policy` decides."""
    if not state.started.discovers or goal_met(state):
        return policy.decide(state)
    fed, has_room = _fed(policy, state), state.has_room("executor")
    finding, records = _finding(state, fed), fed == "all" and not state.settings.command
    since = since_head_start(state)
    # A task of discovery may hold an Executor for long, so the last one goes to new seeds first.
    finders = sum(isinstance(task, tasks.FindTests) for task in state.running.values())
    is_last = state.slots.get("executor", 0) - finders - busy_lanes(state) <= 1
    is_seeds_turn = is_last and since < 0 and state.corpus.backlog and state.starts.asked
    if has_room and (due := confirming(state) or (None if is_seeds_turn else finding)):
        return due
    is_finding = finding or is_finding_tests(state)
    tests = next_tests(state, records) if has_room else None
    if tests and (not is_last or state.suite.seconds < since * _LEAST_SHARE):
        return tests
    if is_finding and policy.waits_for_seeds:
        return routine(state) or tests or Wait("the first tests are being found")
    decision = policy.decide(state)
    if isinstance(decision, Stop):
        if not (is_finding or is_testing(state)):
            return (has_room and next_tests(state, records, is_alone=True)) or decision
        decision = Wait("tests are still being found or run")
    is_spare = has_room and isinstance(decision, Wait)
    return (is_spare and (finding or tests or helping(state, records))) or decision


def _fed(policy: Policy, state: State) -> tasks.Fed:
    if policy.wants_repository_seeds:
        return "all"
    has_seeds = state.settings.command and state.corpus.seeds
    return "plain" if policy.needs_fuzzer and not has_seeds else "given"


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
    is_early = is_testing(state) or is_finding_tests(state) or next_tests(state)
    return is_needed and not is_early
