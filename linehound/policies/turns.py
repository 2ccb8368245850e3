"""How the searches that run on an Executor share it with each other and the project's tests."""

from linehound.policies.base import is_finding_tests, is_idle
from linehound.state import State
from linehound.tasks import Task

# The project's tests know what is right, so the searches pause longer while some of them wait.
_WHILE_TESTS_WAIT = 3


def has_turn(state: State, kind: type[Task], pause: float) -> bool:
    """Tasks of a kind run one at a time, and `pause` seconds apart unless all else is idle."""
    if state.is_running(kind) or not state.has_room("executor") or is_finding_tests(state):
        return False
    if kind not in state.ended_at:
        return True
    since = state.seconds - state.ended_at[kind]
    if state.suite.waiting and state.suite.in_flight:
        return since >= _WHILE_TESTS_WAIT * pause
    return since >= pause or is_idle(state)
