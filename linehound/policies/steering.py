"""Directed fuzzing: which inputs each lane starts from, how it mutates, and when it starts anew."""

import random

from linehound.policies.fuzzing import fuzzable, idle_lanes, next_slice
from linehound.state import Lane, State
from linehound.targets import Side
from linehound.tasks import Dispatch, Fuzz

# A broad lane keeps its queue as long as it can. A focused one starts again from the best seeds.
BROAD_SEEDS, FOCUSED_SEEDS = 48, 6
BROAD_PATIENCE, FOCUSED_PATIENCE = 30.0, 6.0
FOCUSED_ROUND = 20.0
_MAX_FAILED_ROUNDS = 4


def steer_fuzzers(state: State) -> Dispatch | None:
    if not state.settings.uses("fuzzer"):
        return None
    for number in idle_lanes(state):
        lane = state.lanes.get(number)
        if (
            lane
            and lane.problem
            and lane.task.round >= _MAX_FAILED_ROUNDS
            and not state.usage.executions
        ):
            continue
        why = _why_restart(state, lane) if lane else "start fuzzing"
        if lane and not why:
            return next_slice(lane, _news_for(state, lane))
        if task := _new_round(state, number, lane.task.round + 1 if lane else 0):
            return Dispatch(task, why)
    return None


def _why_restart(state: State, lane: Lane) -> str:
    if lane.problem:
        return lane.problem
    if not state.settings.uses("ranking"):
        return ""
    corpus, age = state.corpus, state.seconds - lane.round_started
    best = fuzzable(state, lane.task.side, corpus.closest[:8])[:1]
    # AFL++ would take its time to get to a newcomer in a long queue.
    if best and age >= 2 and _stage(state, best[0]) > max(_stage(state, s) for s in lane.seeds):
        return "an input has come a stage closer, so start from it"
    patience = FOCUSED_PATIENCE if lane.task.focus else BROAD_PATIENCE
    if state.seconds - lane.progress_at > patience or (lane.task.focus and age > FOCUSED_ROUND):
        return "the round has stalled, so start from the closest inputs"
    return ""


def _stage(state: State, input_id: str) -> int:
    """0: far away. 1: in a target function. 2: on a target line. 3: the sides differ."""
    trial = state.corpus.trials.get(input_id)
    if trial is None:
        return 0
    near = any(run.nearby for run in trial.sides.values())
    return 3 if trial.differences else 2 if trial.reached else int(near)


def _new_round(state: State, number: int, turn: int) -> Fuzz | None:
    settings, corpus = state.settings, state.corpus
    # Odd lanes are focused. A single lane takes turns.
    is_focused = (number if state.slots["mutator"] > 1 else turn + 1) % 2 == 1
    side: Side = state.suspect
    # A fix's new branch marks the inputs that break the old code, and only the new side has it.
    if (
        is_focused
        and settings.uses("other-side")
        and (turn // (1 if state.slots["mutator"] > 1 else 2)) % 2 == 0
    ):
        side = "after"

    if not settings.uses("ranking"):
        seeds = fuzzable(state, side, [*corpus.seeds, *corpus.pioneers])
    elif is_focused:
        seeds = _varied(state, side, random.Random(f"{settings.seed}-{number}-{turn}"))
    else:
        pool = sorted(
            {*corpus.closest[: BROAD_SEEDS // 2], *corpus.pioneers[-BROAD_SEEDS // 2 :]},
            key=lambda i: (corpus.rank(i), i),
        )
        seeds = fuzzable(state, side, pool)
    seeds = seeds or fuzzable(state, side, corpus.seeds)[:BROAD_SEEDS]
    if not seeds:
        return None
    return Fuzz(
        lane=number,
        side=side,
        seeds=tuple(seeds),
        round=turn,
        dictionary=settings.uses("dictionary"),
        tokens="also" if settings.uses("tokens") else None,
        trim=False,
        comparisons=settings.uses("comparisons") and not (is_focused and turn % 2),
        focus=is_focused and settings.uses("focus") and bool(corpus.lines_run),
    )


def _varied(state: State, side: Side, chance: random.Random) -> list[str]:
    """The best input, the suspicious ones, and a draw from those that were first at some line."""
    corpus = state.corpus
    suspicious = [
        corpus.findings[s].input for s, o in state.opinions.items() if o.intent == "suspicious"
    ]
    near = [i for i in corpus.pioneers if _stage(state, i)] or corpus.closest[:16]
    drawn = chance.sample(near, min(len(near), FOCUSED_SEEDS))
    smallest = sorted(corpus.closest[:16], key=lambda i: corpus.inputs[i].size)[:1]
    return fuzzable(state, side, [*corpus.closest[:2], *suspicious[:2], *smallest, *drawn])[
        :FOCUSED_SEEDS
    ]


def _news_for(state: State, lane: Lane) -> list[str]:
    """What the model and the other lanes have found since this lane's round began."""
    recent = [i for attempt in list(state.attempts.values())[-2:] for i in attempt.inputs[:32]]
    news = (
        i
        for i in (*state.corpus.pioneers[-8:], *recent)
        if i not in lane.seeds and i not in lane.finds
    )
    first = next(iter(lane.seeds))
    command = state.corpus.inputs[first].command
    return fuzzable(
        state, lane.task.side, (i for i in news if state.corpus.inputs[i].command == command)
    )
