"""The default policy: seeds, model, debugger and fuzzers all at once, each led by the others."""

import itertools
import random

from linehound.policies.base import (
    Policy,
    closest_of,
    generations,
    goal_met,
    is_idle,
    routine,
)
from linehound.policies.fuzzing import fuzzable, idle_lanes, next_slice
from linehound.state import Attempt, Lane, State
from linehound.targets import Side
from linehound.tasks import (
    AskQueries,
    Assess,
    Debug,
    Decision,
    Dispatch,
    Fuzz,
    Generate,
    Stop,
    Wait,
)

CANDIDATES = 4
HISTORY, EXAMPLES, OFFERED = 3, 3, 12
# The seeds are judged first, so that the model gets an example, but not for longer than this.
SEED_SECONDS = 6.0
# After this many calls that made no progress, the model is asked for a different design.
STALL_CALLS = 3
LONGEST_PAUSE = 60.0
MAX_ASSESSED = 20

# A broad lane keeps its queue as long as it can. A focused one starts again from the best seeds.
BROAD_SEEDS, FOCUSED_SEEDS = 48, 6
BROAD_PATIENCE, FOCUSED_PATIENCE = 30.0, 6.0
FOCUSED_ROUND = 20.0
_MAX_FAILED_ROUNDS = 4


class Hound(Policy):
    wants_repository_seeds = True

    def decide(self, state: State) -> Decision:
        if decision := goal_met(state) or routine(state):
            return decision
        if state.seconds < SEED_SECONDS and any(
            map(state.corpus.is_pending, state.corpus.seeds[-200:])
        ):
            return Wait("the seeds are being judged")
        if decision := _use_model(state) or _use_fuzzers(state) or _use_judge(state):
            return decision
        if is_idle(state):
            return Stop(
                state.model_spent or "neither the model nor a fuzzer has anything left to try"
            )
        return Wait("all are at work")


def _use_model(state: State) -> Dispatch | None:
    """One conversation: each call builds on what the last one showed."""
    if not state.settings.has_model or not state.has_room("generator"):
        return None
    last = next(reversed(state.attempts.values()), None)
    if last and not state.is_settled(last):
        return None
    if last and last.queries and (missed := closest_of(state, last.inputs)):
        debug = Debug(asked_in=last.id, input=missed, side=state.suspect, queries=last.queries)
        return Dispatch(debug, "observe the values that the model asked for")
    if state.calls_left < 1:
        return None

    attempts = generations(state)
    stalled = sum(1 for _ in itertools.takewhile(lambda a: not a.progress, reversed(attempts)))
    if last and isinstance(last.task, Generate):
        if _should_pause(state, last, stalled):
            return None
        if inquiry := _inquiry(state, last, stalled):
            return inquiry
    if stalled > 4 * STALL_CALLS and not state.lanes:
        return None
    restart = stalled > 0 and stalled % STALL_CALLS == 0
    # With embeddings the Generator is offered more, and shows those that are least alike.
    shown = attempts[-(OFFERED if restart and state.settings.embeddings else HISTORY) :]
    observed = [attempt.id for attempt in state.attempts.values() if attempt.observed]
    task = Generate(
        style="hound",
        candidates=CANDIDATES,
        examples=() if restart else _examples(state, shown),
        history=tuple(attempt.id for attempt in shown),
        observations=() if restart else tuple(observed[-2:]),
        restart=restart,
    )
    if restart:
        return Dispatch(task, f"restart with another design after {stalled} calls without progress")
    return Dispatch(task, "build on the last attempt" if attempts else "first attempt")


def _should_pause(state: State, last: Attempt, stalled: int) -> bool:
    """Calls cost money and the fuzzers do not, so a stalled model waits for news, ever longer."""
    is_fuzzing = any(not lane.problem for lane in state.lanes.values())
    if not is_fuzzing or stalled < 2 or state.progress_at > last.started:
        return False
    return state.seconds < last.started + min(LONGEST_PAUSE, 2.0**stalled)


def _inquiry(state: State, last: Attempt, stalled: int) -> Dispatch | None:
    """A call for questions alone pays only when the model is stuck and has asked none itself."""
    settings = state.settings
    if (
        not (settings.uses("debugger") and settings.feedback)
        or last.observed
        or state.calls_left < 4
    ):
        return None
    if stalled % STALL_CALLS != STALL_CALLS - 1 or not state.corpus.closest:
        return None
    missed = state.corpus.closest[0]
    asked = sum(isinstance(attempt.task, AskQueries) for attempt in state.attempts.values())
    task = AskQueries(
        input=missed,
        side=state.suspect,
        question="trigger"
        if state.corpus.trials[missed].reached
        else "hypothesis"
        if asked % 2
        else "branch",
    )
    return Dispatch(task, "no progress, so ask the debugger why")


def _examples(state: State, shown: list[Attempt]) -> tuple[str, ...]:
    """The closest seed, the closest find of the fuzzer, and the model's best outside the history."""
    corpus = state.corpus
    in_history = {input_id for attempt in shown for input_id in attempt.inputs}
    best: dict[str, str] = {}
    for input_id in corpus.closest:
        origin = corpus.inputs[input_id].origin
        came_near = any(run.nearby for run in corpus.trials[input_id].sides.values())
        if input_id not in in_history and (came_near or origin in ("given", "repository")):
            kind = "model" if origin == "script" else origin
            best.setdefault(input_id if state.settings.embeddings else kind, input_id)
    return tuple(best.values())[: OFFERED if state.settings.embeddings else EXAMPLES]


def _use_fuzzers(state: State) -> Dispatch | None:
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
    if best and best[0] not in lane.seeds and age >= 2:
        # AFL++ would take its time to get to the newcomer in a long queue.
        if _stage(state, best[0]) > max(_stage(state, seed) for seed in lane.seeds):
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


def _use_judge(state: State) -> Dispatch | None:
    """Under a cap on calls the Generator comes first, and the judge gets what is left at the end."""
    settings = state.settings
    is_capped = settings.max_calls is not None or settings.max_tokens or settings.max_cost
    if is_capped or not state.has_room("judge") or len(state.assessing) >= MAX_ASSESSED:
        return None
    for trial in state.corpus.findings.values():
        if trial.finding == "difference" and trial.input not in state.assessing:
            return Dispatch(
                Assess(input=trial.input), "a suspicious difference would get more search"
            )
    return None
