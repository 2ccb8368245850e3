"""When the project's test scripts are cut up and recombined."""

from linehound.policies.base import is_finding_tests
from linehound.state import State
from linehound.tasks import Dispatch, VaryScripts

_SECONDS = 3.0
# At most one in so many Executors does this at a time.
_ONE_IN = 3


def vary_scripts(state: State) -> Dispatch | None:
    settings, past = state.settings, state.test_scripts
    # With no sandbox, a made-up script could remove any of the user's files.
    if not (settings.uses("excerpts") and settings.sandbox and state.started.discovers):
        return None
    running = sum(isinstance(task, VaryScripts) for task in state.running.values())
    if past.is_spent or is_finding_tests(state) or running >= max(1, state.executors // _ONE_IN):
        return None
    task = VaryScripts(round=past.rounds, seconds=_SECONDS)
    return Dispatch(task, "run parts of the test scripts, alone and inside each other")
