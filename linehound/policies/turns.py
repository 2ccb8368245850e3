"""How the ways of searching share the Executors with each other, and with the fuzzers."""

import math
from collections.abc import Callable

from linehound.policies.allocations import fail_allocations
from linehound.policies.base import judging
from linehound.policies.exchanges import vary_exchanges
from linehound.policies.mutation import try_mutants
from linehound.policies.scripts import vary_scripts
from linehound.policies.sequences import vary_sequences
from linehound.policies.variations import vary
from linehound.state import State
from linehound.state.shares import Activity
from linehound.tasks import Dispatch


def _judge_seeds(state: State) -> Dispatch | None:
    corpus = state.corpus
    return judging(state, (i for i in corpus.routine if i not in corpus.waiting_finds))


def _judge_finds(state: State) -> Dispatch | None:
    return judging(state, state.corpus.waiting_finds)


# Those that have work get time in the ratio of these weights. Of equals the earlier goes first.
_WEIGHED: dict[Activity, tuple[int, Callable[[State], Dispatch | None]]] = {
    "finds": (5, _judge_finds),
    "exchanges": (15, vary_exchanges),
    "scripts": (15, vary_scripts),
    "sequences": (4, vary_sequences),
    "variations": (7, vary),
    "allocations": (1, fail_allocations),
    "seeds": (10, _judge_seeds),
    "mutants": (5, try_mutants),
}
# The weight of all else: a fuzzer, which runs while its core's Executor is idle, the project's
# tests, and the tests of a user or a model.
_REST = 10


def take_turns(state: State) -> Dispatch | None:
    """Those that have had more than the rest, for their weight, wait."""
    rest = state.executors * state.seconds - sum(state.shares.seconds.values())
    return _of_the_neediest(state, rest / _REST)


def use_spare_time(state: State) -> Dispatch | None:
    """With no fuzzer, nothing would use the time that the rest leaves."""
    return None if state.is_fuzzing else _of_the_neediest(state, math.inf)


def _of_the_neediest(state: State, most: float) -> Dispatch | None:
    if not state.has_room("executor"):
        return None
    had = {name: state.shares.seconds[name] / weight for name, (weight, _) in _WEIGHED.items()}
    due = (name for name in sorted(had, key=had.__getitem__) if had[name] <= most)
    return next(filter(None, (_WEIGHED[name][1](state) for name in due)), None)
