"""Directed fuzzing: when a lane goes on, and when it starts a new round."""

from linehound.policies.families import has_had_its_turn
from linehound.policies.fuzzing import fit_for, idle_lanes, next_slice
from linehound.policies.rounds import new_round, promising
from linehound.state import Lane, State
from linehound.tasks import Dispatch

# Seconds. The Mutator carries the finds of a round over to the next, so little is lost by a change.
PATIENCE, LONGEST_ROUND = 5.0, 25.0
# With no focus, most finds are beside the point.
LONGEST_ROUND_ASIDE = 7.0
_MAX_FAILED_ROUNDS = 4


def steer_fuzzers(state: State) -> Dispatch | None:
    if not state.settings.uses("fuzzer"):
        return None
    for number in idle_lanes(state):
        lane = state.lanes.get(number)
        if not lane:
            turn, why = 0, "start fuzzing"
        elif lane.problem:
            if lane.task.round >= _MAX_FAILED_ROUNDS and not state.usage.executions:
                continue
            turn, why = lane.task.round + 1, lane.problem
        elif _has_stalled(state, lane):
            turn = lane.task.round + 1
            why = "the round has stalled, so try another kind"
        elif has_had_its_turn(state, lane, promising(state)):
            turn, why = lane.task.round + 1, "another test or file is to have a round"
        else:
            return next_slice(lane, _news_for(state, lane))
        if task := new_round(state, number, turn):
            return Dispatch(task, why)
    return None


def _has_stalled(state: State, lane: Lane) -> bool:
    idle, age = state.seconds - lane.progress_at, state.seconds - lane.round_started
    is_broad = not lane.task.focus and lane.task.tokens != "only" and state.settings.uses("focus")
    longest = LONGEST_ROUND_ASIDE if is_broad else LONGEST_ROUND
    # A round that was dear to start is to repay that.
    more = 2 * lane.starting_seconds
    return idle > PATIENCE + more or age > longest + more


def _news_for(state: State, lane: Lane) -> list[str]:
    """What the model and the other lanes have found since this lane's round began."""
    recent = [i for attempt in list(state.attempts.values())[-2:] for i in attempt.inputs[:32]]
    news = (
        i
        for i in (*state.corpus.pioneers[-8:], *recent)
        if i not in lane.seeds and i not in lane.finds
    )
    return fit_for(state, lane, news)
