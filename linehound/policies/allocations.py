"""When allocations are made to fail. Many fixes mend an error path that no input reaches."""

from linehound.state import State
from linehound.tasks import Dispatch, FailAllocations

_SECONDS = 2.5


def fail_allocations(state: State) -> Dispatch | None:
    """It picks the closest of the tests that were the first to run a line near the change.

    Before those come the programs that only make an object, since a sound side bears them.
    """
    corpus = state.corpus
    if not (state.subject.allocating and state.settings.uses("allocations")):
        return None
    fitting = (
        input_id
        for input_id in (*filter(corpus.trials.__contains__, corpus.makings), *corpus.pioneers)
        if input_id not in corpus.with_failed_allocations
        and not corpus.inputs[input_id].fails_an_allocation
        and not corpus.inputs[input_id].has_server
        and (runs := corpus.trials[input_id].sides.values())
        and any(run.nearby for run in runs)
        and not any(run.fails_or_is_stopped for run in runs)
    )
    if closest := min(
        fitting, key=lambda i: (i not in corpus.makings, corpus.rank(i)), default=None
    ):
        return Dispatch(FailAllocations(input=closest, seconds=_SECONDS), "try its error paths")
    return None
