"""When sequences of a library's calls are varied."""

from linehound.state import State
from linehound.tasks import Dispatch, FindTests, VarySequences

_SECONDS = 3.0


def vary_sequences(state: State) -> Dispatch | None:
    settings, api, past = state.settings, state.subject.api, state.sequences
    # Any public function may be called, and the sanitizer tells who owns what.
    is_possible = settings.sandbox and "address" in settings.sanitizers
    is_library = api and api.functions and "before" in state.subject.sides
    if not (settings.uses("sequences") and is_possible and is_library):
        return None
    if past.is_spent or state.is_running(VarySequences | FindTests):
        return None
    task = VarySequences(round=past.rounds, seconds=_SECONDS)
    return Dispatch(task, "call the changed code in other orders, and with other values")
