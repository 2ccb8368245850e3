"""Keeping fuzzers going, for the policies that have any."""

from collections.abc import Iterable

from msgspec.structs import replace

from linehound.policies.base import is_idle
from linehound.policies.families import can_seed, has_had_its_turn, next_turn
from linehound.state import Lane, State
from linehound.targets import Side
from linehound.tasks import Decision, Dispatch, Fuzz, Stop, Wait
from linehound.tests import COMMAND_FILE

# With more inputs waiting than this, the fuzzers' finds are left where they are for a while.
MAX_BACKLOG = 2000


def idle_lanes(state: State) -> list[int]:
    if state.corpus.backlog > MAX_BACKLOG:
        return []
    numbers = range(state.slots.get("mutator", 0))
    return [n for n in numbers if n not in state.lanes or not state.lanes[n].running]


def fuzzable(
    state: State, side: Side, input_ids: Iterable[str], file: str | None = None
) -> list[str]:
    """The inputs that AFL++ can start from, and that differ from the first only in one file.

    That is `file`, or else the likeliest of the first.
    """
    inputs = state.corpus.inputs
    usable = [i for i in dict.fromkeys(input_ids) if can_seed(state, side, i)]
    if not usable:
        return []
    first = inputs[usable[0]]
    name = file or first.likeliest_file
    alike = (i for i in usable if inputs[i].varies_only(name, first))
    return [i for i in alike if name == COMMAND_FILE or inputs[i].sizes[name]]


def fit_for(state: State, lane: Lane, input_ids: Iterable[str]) -> list[str]:
    """The inputs that can join the lane's round."""
    inputs = state.corpus.inputs
    first = inputs[next(iter(lane.seeds))]
    name = lane.task.file or first.likeliest_file
    alike = (i for i in input_ids if inputs[i].varies_only(name, first))
    return fuzzable(state, lane.task.side, alike, name)


def next_slice(lane: Lane, new_seeds: Iterable[str] = ()) -> Dispatch:
    return Dispatch(replace(lane.task, seeds=tuple(new_seeds)), "the fuzzer goes on")


def stock_fuzzing(state: State, candidates: Iterable[str], reason: str) -> Decision:
    """Undirected AFL++ on every lane, until the budget ends."""
    side, corpus, candidates = state.suspect, state.corpus, list(candidates)
    for number in idle_lanes(state):
        lane = state.lanes.get(number)
        if lane and not lane.problem and not has_had_its_turn(state, lane, candidates):
            return next_slice(lane)
        if corpus.has_whole_tests:
            if task := _stock_round(state, number, candidates):
                return Dispatch(task, reason)
        elif not lane and (seeds := fuzzable(state, side, candidates)):
            return Dispatch(Fuzz(lane=number, side=side, seeds=tuple(seeds)), reason)
    if is_idle(state):
        problems = (lane.problem for lane in state.lanes.values() if lane.problem)
        faults = "crashes, hangs or has no file" if corpus.has_whole_tests else "crashes or hangs"
        return Stop(next(problems, f"every seed {faults}, so there is nothing to fuzz"))
    return Wait("AFL++ is running")


def _stock_round(state: State, number: int, candidates: list[str]) -> Fuzz | None:
    """Families take turns, and each goes on from what its earlier rounds have found."""
    lane, side = state.lanes.get(number), state.suspect
    if lane and lane.problem and lane.task.round >= len(candidates) and not state.usage.executions:
        return None
    if not (turn := next_turn(state, side, [*candidates, *state.corpus.pioneers])):
        return None
    seeds = tuple(fuzzable(state, side, turn.members, turn.file))
    return Fuzz(number, side, seeds, round=lane.task.round + 1 if lane else 0, file=turn.file)
