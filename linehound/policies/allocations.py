"""When allocations are made to fail. Many fixes mend an error path that no input reaches."""

from linehound.state import State
from linehound.tasks import Dispatch, FailAllocations

_SECONDS = 2.5
# With this pause, they take at most a quarter of one Executor's time after the first few.
_AT_ONCE, _PAUSE = 3, 4 * _SECONDS


def fail_allocations(state: State) -> Dispatch | None:
    """It picks the closest of the tests that were the first to run a line near the change."""
    corpus = state.corpus
    if not (state.subject.allocating and state.settings.uses("allocations")):
        return None
    tried = corpus.allocations_failed_at
    is_early = len(tried) >= _AT_ONCE and state.seconds < max(tried.values()) + _PAUSE
    if is_early or not state.has_room("executor"):
        return None
    fitting = (
        input_id
        for input_id in corpus.pioneers
        if input_id not in tried
        and not corpus.inputs[input_id].fails_an_allocation
        and not corpus.inputs[input_id].has_server
        and (runs := corpus.trials[input_id].sides.values())
        and any(run.nearby for run in runs)
        and not any(run.fails_or_is_stopped for run in runs)
    )
    if closest := min(fitting, key=corpus.rank, default=None):
        return Dispatch(FailAllocations(input=closest, seconds=_SECONDS), "try its error paths")
    return None
