"""A policy of your own: fuzz first, and pay for the model only when the fuzzer has stalled.

PYTHONPATH=examples linehound bench last:5 --run 'prog @@' --model PROVIDER/NAME \
    --policy hound --policy fuzz_then_ask:FuzzThenAsk
"""

from linehound.policies.base import Policy, generations, goal_met, routine
from linehound.policies.fuzzing import fuzzable, idle_lanes, next_slice, stock_fuzzing
from linehound.state import State
from linehound.tasks import Decision, Dispatch, Generate

PATIENCE_SECONDS = 10.0


class FuzzThenAsk(Policy):
    """Like every policy it keeps nothing between calls: all that it knows is in `state`."""

    needs_fuzzer = True
    wants_repository_seeds = True

    def decide(self, state: State) -> Decision:
        return (
            goal_met(state)
            or routine(state)
            or ask_when_stalled(state)
            or hand_over_answers(state)
            or stock_fuzzing(state, state.corpus.seeds, "fuzz the seeds")
        )


def ask_when_stalled(state: State) -> Dispatch | None:
    attempts = generations(state)
    quiet_since = max(state.progress_at, attempts[-1].started if attempts else 0.0)
    is_stalled = state.seconds > quiet_since + PATIENCE_SECONDS
    if not is_stalled or not state.has_room("generator") or state.calls_left < 1:
        return None
    task = Generate(
        style="hound",
        candidates=4,
        examples=tuple(state.corpus.closest[:2]),
        history=tuple(attempt.id for attempt in attempts[-2:]),
    )
    return Dispatch(task, "the fuzzer has stalled")


def hand_over_answers(state: State) -> Dispatch | None:
    answers = [input_id for attempt in generations(state) for input_id in attempt.inputs]
    for lane in filter(None, map(state.lanes.get, idle_lanes(state))):
        if news := fuzzable(state, lane.task.side, (i for i in answers if i not in lane.seeds)):
            return next_slice(lane, news)
    return None
