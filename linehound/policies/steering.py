"""Directed fuzzing: when a lane goes on, and when it starts a new round."""

from linehound.policies.families import has_had_its_turn, stage
from linehound.policies.fuzzing import fit_for, fuzzable, idle_lanes, next_slice
from linehound.policies.rounds import CYCLE, SMALL_BYTES, new_round, promising
from linehound.state import Lane, State
from linehound.tasks import Dispatch, Minimise

# A broad lane keeps its queue as long as it can. A focused one starts again from the best seeds.
BROAD_PATIENCE, FOCUSED_PATIENCE = 30.0, 12.0
FOCUSED_ROUND = 20.0
_MAX_FAILED_ROUNDS = 4
_SHRINK_SECONDS = 1.5


def steer_fuzzers(state: State) -> Dispatch | None:
    if not state.settings.uses("fuzzer"):
        return None
    for number in idle_lanes(state):
        lane = state.fuzzers.lanes.get(number)
        if not lane:
            turn, why = 0, "start fuzzing"
        elif lane.problem:
            if lane.task.round >= _MAX_FAILED_ROUNDS and not state.usage.executions:
                continue
            turn, why = lane.task.round + 1, lane.problem
        elif _is_overtaken(state, lane):
            turn = (lane.task.round // CYCLE + 1) * CYCLE
            why = "an input has come a stage closer, so start from it"
        elif _has_stalled(state, lane):
            turn = lane.task.round + 1
            why = "the round has stalled, so start from the closest inputs"
        elif has_had_its_turn(state, lane, promising(state)):
            turn, why = lane.task.round + 1, "another test or file is to have a round"
        else:
            return next_slice(lane, _news_for(state, lane))
        if any(isinstance(task, Minimise) for task in state.work.running.values()):
            continue
        if shrinking := _shrink(state):
            return shrinking
        if task := new_round(state, number, turn):
            return Dispatch(task, why)
    return None


def _shrink(state: State) -> Dispatch | None:
    """Before a round, the closest input is made small, if it runs a target line."""
    if not state.settings.uses("shrinking") or not state.has_room("executor"):
        return None
    corpus = state.corpus
    for best in fuzzable(state, state.suspect, corpus.closest[:8])[:1]:
        is_large = corpus.inputs[best].size > SMALL_BYTES
        if is_large and corpus.trials[best].reached and best not in state.reductions.shrunk:
            task = Minimise(input=best, seconds=_SHRINK_SECONDS)
            return Dispatch(task, "a small seed is quicker to fuzz")
    return None


def _is_overtaken(state: State, lane: Lane) -> bool:
    """AFL++ would take its time to get to a newcomer in a long queue."""
    if not state.settings.uses("ranking") or state.seconds - lane.round_started < 2:
        return False
    closest = state.corpus.closest[:8]
    # Another family being closer is no reason to cut this one's turn short.
    if state.corpus.has_whole_tests:
        closest = fit_for(state, lane, closest)
    best = fuzzable(state, lane.task.side, closest)[:1]
    return bool(best) and stage(state, best[0]) > max(stage(state, s) for s in lane.seeds)


def _has_stalled(state: State, lane: Lane) -> bool:
    if not state.settings.uses("ranking"):
        return False
    idle, age = state.seconds - lane.progress_at, state.seconds - lane.round_started
    # A single lane owes the focused rounds their turn.
    if lane.task.focus or (state.work.slots["mutator"] == 1 and state.corpus.lines_run):
        return idle > FOCUSED_PATIENCE or age > FOCUSED_ROUND
    return idle > BROAD_PATIENCE


def _news_for(state: State, lane: Lane) -> list[str]:
    """What the model and the other lanes have found since this lane's round began."""
    recent = [
        i
        for attempt in list(state.conversation.attempts.values())[-2:]
        for i in attempt.inputs[:32]
    ]
    news = (
        i
        for i in (*state.corpus.pioneers[-8:], *recent)
        if i not in lane.seeds and i not in lane.finds
    )
    return fit_for(state, lane, news)
