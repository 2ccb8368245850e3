"""When a server is fuzzed with exchanges."""

from linehound.state import State
from linehound.tasks import Dispatch, FindTests, VaryExchanges

_SECONDS = 3.0
_MOST_SEEDS = 24


def vary_exchanges(state: State) -> Dispatch | None:
    past, corpus = state.exchanges, state.corpus
    if past.is_spent or not (corpus.with_server and state.settings.uses("servers")):
        return None
    if state.is_running(VaryExchanges | FindTests):
        return None
    # The fuzzer knows its own finds, and a server that never answered is nothing to start from.
    usable = (
        input_id
        for input_id in corpus.with_server
        if corpus.inputs[input_id].origin not in ("exchange", "minimiser")
        and (trial := corpus.trials.get(input_id))
        and not all(run.trouble for run in trial.sides.values())
    )
    if not (seeds := sorted(usable, key=corpus.rank)[:_MOST_SEEDS]):
        return None
    task = VaryExchanges(round=past.rounds, seconds=_SECONDS, seeds=tuple(seeds))
    return Dispatch(task, "send the server other messages, and in other orders")
