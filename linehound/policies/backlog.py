"""Which waiting inputs `hound` judges next. A large project's samples could take all its time."""

from linehound.policies.base import judging
from linehound.state import State
from linehound.tasks import Dispatch

# A batch takes up to a second, so samples get a third of each Executor's time.
PAUSE = 3.0


def judge_backlog(state: State) -> Dispatch | None:
    """The fuzzers' finds first, since the next round is chosen by them."""
    corpus = state.corpus
    if corpus.waiting_finds or not corpus.routine:
        return judging(state, corpus.waiting_finds)
    is_given = corpus.inputs[next(iter(corpus.routine))].origin == "given"
    due = corpus.seeds_taken_at + PAUSE / state.executors
    is_early = state.is_fuzzing and not is_given and state.seconds < due
    return None if is_early else judging(state, corpus.routine)
