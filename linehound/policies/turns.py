"""How the searches that run on an Executor share it with each other and the project's tests."""

from linehound.policies.base import is_finding_tests, is_idle
from linehound.state import State
from linehound.tasks import Task

# The project's tests know what is right, so the searches pause longer while some of them wait.
_WHILE_TESTS_WAIT = 3
# So many seeds go before a search's first turn, unless they take this share of the budget.
_FIRST_SEEDS, _SEEDS_SHARE = 40, 0.1


def has_turn(state: State, kind: type[Task], pause: float) -> bool:
    """Tasks of a kind run one at a time, and `pause` seconds apart unless all else is idle."""
    if state.is_running(kind) or not state.has_room("executor") or is_finding_tests(state):
        return False
    if kind not in state.ended_at:
        return not _are_seeds_due(state)
    since = state.seconds - state.ended_at[kind]
    if state.suite.waiting and state.suite.in_flight:
        return since >= _WHILE_TESTS_WAIT * pause
    return since >= pause or is_idle(state)


def _are_seeds_due(state: State) -> bool:
    """On a large project, setting a search up can hold its Executor for a minute."""
    until = state.starts.found_at + _SEEDS_SHARE * state.settings.budget
    is_early = state.corpus.judged < _FIRST_SEEDS and state.seconds < until
    return is_early and bool(state.corpus.routine)
