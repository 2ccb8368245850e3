"""Keeping fuzzers going, for the policies that have any."""

from collections.abc import Iterable

from msgspec.structs import replace

from linehound.policies.base import is_idle
from linehound.state import Lane, State
from linehound.targets import Side
from linehound.tasks import Decision, Dispatch, Fuzz, Stop, Wait

# With more inputs waiting than this, the fuzzers' finds are left where they are for a while.
MAX_BACKLOG = 2000


def idle_lanes(state: State) -> list[int]:
    if state.corpus.backlog > MAX_BACKLOG:
        return []
    numbers = range(state.work.slots.get("mutator", 0))
    return [
        n for n in numbers if n not in state.fuzzers.lanes or not state.fuzzers.lanes[n].running
    ]


def fuzzable(state: State, side: Side, input_ids: Iterable[str]) -> list[str]:
    """AFL++ cannot start from an input that crashes or hangs; that one is a finding already.

    All that are returned go with the command line of the first.
    """
    corpus = state.corpus
    usable = [
        input_id
        for input_id in dict.fromkeys(input_ids)
        if (trial := corpus.trials.get(input_id))
        and corpus.inputs[input_id].size
        and not (trial.sides[side].failure or trial.sides[side].cut_short)
    ]
    return [i for i in usable if corpus.inputs[i].command == corpus.inputs[usable[0]].command]


def next_slice(lane: Lane, new_seeds: Iterable[str] = ()) -> Dispatch:
    return Dispatch(replace(lane.task, seeds=tuple(new_seeds)), "the fuzzer goes on")


def stock_fuzzing(state: State, candidates: Iterable[str], reason: str) -> Decision:
    """Undirected AFL++ on every lane, until the budget ends."""
    side = state.suspect
    for number in idle_lanes(state):
        lane = state.fuzzers.lanes.get(number)
        if lane and not lane.problem:
            return next_slice(lane)
        if not lane and (seeds := fuzzable(state, side, candidates)):
            return Dispatch(Fuzz(lane=number, side=side, seeds=tuple(seeds)), reason)
    if is_idle(state):
        problems = (lane.problem for lane in state.fuzzers.lanes.values() if lane.problem)
        return Stop(next(problems, "every seed crashes or hangs, so there is nothing to fuzz"))
    return Wait("AFL++ is running")
