"""The default policy: seeds, model, debugger and fuzzers all at once, each led by the others."""

import itertools

from msgspec.structs import replace

from linehound.policies import base, judging
from linehound.policies.steering import steer_fuzzers
from linehound.policies.suite import is_testing
from linehound.policies.turns import take_turns, use_spare_time
from linehound.state import Attempt, State
from linehound.targets import Side
from linehound.tasks import (
    AskQueries,
    Debug,
    Decision,
    Dispatch,
    Generate,
    Stop,
    Wait,
)

CANDIDATES, CLAIMS = 4, 6
HISTORY, EXAMPLES, OFFERED = 3, 3, 12
# After this many calls that made no progress, the model is asked for a different design.
STALL_CALLS = 3
# So many calls in a row may only read code or values, before they count as making no progress.
FREE_READS = 4
# A claim that holds is no progress, but a review takes a few calls to go through its doubts.
FREE_CLAIMS = 6
# For this share of the budget, a review waits to hear what the project's own tests show.
SUITE_SHARE = 0.1
LONGEST_PAUSE = 60.0


class Hound(base.Policy):
    wants_repository_seeds = True
    waits_for_seeds = False
    revision = 12

    def decide(self, state: State) -> Decision:
        if decision := base.goal_met(state) or base.pressing(state):
            return decision
        are_seeds_new = base.since_head_start(state) < 0
        if are_seeds_new and any(map(state.corpus.is_pending, state.corpus.seeds[-200:])):
            return base.judging(state, state.corpus.routine) or Wait("the seeds are being judged")
        steps = judging.during_the_search, _use_model, take_turns, steer_fuzzers, use_spare_time
        for step in steps:
            if decision := step(state):
                return decision
        if base.is_idle(state):
            nothing_left = "neither the model nor a fuzzer has anything left to try"
            return Stop(state.model_spent or nothing_left)
        return Wait("all are at work")


def _use_model(state: State) -> Dispatch | None:
    """One conversation: each call builds on what the last one showed."""
    if not state.settings.has_model or not state.has_room("generator"):
        return None
    last = state.last_attempt
    # Its first prompt is to show the programs' options, and the closest seed.
    if not last and base.is_finding_tests(state):
        return None
    is_review, side = state.subject.is_reviewed(state.settings.goal), _listed_side(state)
    if (last and not state.is_settled(last)) or (is_review and _awaits_others(state)):
        return None
    if last and last.queries and (missed := _debugged(state, last)):
        debug = Debug(asked_in=last.id, input=missed, side=side, queries=last.queries)
        return Dispatch(debug, "observe the values that the model asked for")
    # A claim is worth nothing without a call for its judge.
    if state.calls_left < 1 + bool(state.corpus.claims and state.has_room("judge")):
        return None

    attempts = _tries(state)
    stalled = _stalled(state, attempts)
    follows = last.id if last and last.call else None
    has_tried = bool(attempts) and attempts[-1] is last
    if last and has_tried:
        if _should_pause(state, last, stalled):
            return None
        if inquiry := _inquiry(state, last, stalled):
            inquiry = replace(inquiry, follows=follows)
            return Dispatch(inquiry, "no progress, so ask the debugger why")
    if stalled > 4 * STALL_CALLS and not state.lanes:
        return None
    is_reading = last is not None and isinstance(last.task, Generate) and not has_tried
    restart = stalled > 0 and stalled % STALL_CALLS == 0 and not is_reading
    # With embeddings the Generator is offered more, and shows those that are least alike.
    shown = attempts[-(OFFERED if restart and state.settings.embeddings else HISTORY) :]
    observed = [attempt.id for attempt in state.attempts.values() if attempt.observed]
    task = Generate(
        style="hound",
        candidates=CLAIMS if is_review else CANDIDATES,
        examples=() if restart else _examples(state, shown),
        history=tuple(attempt.id for attempt in shown),
        observations=() if restart else tuple(observed[-2:]),
        restart=restart,
        follows=None if restart else follows,
    )
    if restart:
        return Dispatch(task, f"restart with another design after {stalled} calls without progress")
    return Dispatch(task, "build on the last attempt" if last else "first attempt")


def _listed_side(state: State) -> Side:
    return state.subject.listed_side(state.settings.goal)


def _awaits_others(state: State) -> bool:
    """The next prompt is to tell what the judge has said, and what the project's tests show."""
    is_early = not state.attempts and state.seconds < SUITE_SHARE * state.settings.budget
    return judging.is_judging_claims(state) or (is_early and is_testing(state))


def _stalled(state: State, attempts: list[Attempt]) -> int:
    """For how many calls there has been no progress."""
    claiming = [a.id for a in attempts if not state.corpus.claims.keys().isdisjoint(a.inputs)]
    in_vain = (not a.progress and a.id not in claiming[:FREE_CLAIMS] for a in reversed(attempts))
    return sum(itertools.takewhile(bool, in_vain))


def _tries(state: State) -> list[Attempt]:
    """The calls for tests, without those in which the model has only read, as it may."""
    tries, reads = [], 0
    for attempt in base.generations(state):
        has_read = attempt.call and (attempt.answers or attempt.observed)
        reads = reads + 1 if has_read and not (attempt.inputs or attempt.scripts) else 0
        if not 0 < reads <= FREE_READS:
            tries.append(attempt)
    return tries


def _debugged(state: State, last: Attempt) -> str | None:
    """The reply's closest test or, in a conversation, the last that the model has seen."""
    thread = state.thread(last.id)
    seen = [attempt.inputs for attempt in reversed(thread or [last])]
    seen.append(state.corpus.closest[:1] if thread else [])
    return next(filter(None, (base.closest_of(state, inputs) for inputs in seen)), None)


def _should_pause(state: State, last: Attempt, stalled: int) -> bool:
    """Calls cost money and the fuzzers do not, so a stalled model waits for news, ever longer."""
    if not state.is_fuzzing or stalled < 2 or state.progress_at > last.started:
        return False
    return state.seconds < last.started + min(LONGEST_PAUSE, 2.0**stalled)


def _inquiry(state: State, last: Attempt, stalled: int) -> AskQueries | None:
    """A call for questions alone pays only when the model is stuck and has asked none itself."""
    settings = state.settings
    may_ask = settings.uses("debugger") and settings.feedback
    if not may_ask or last.observed or state.calls_left < 4:
        return None
    if stalled % STALL_CALLS != STALL_CALLS - 1 or not state.corpus.closest:
        return None
    missed = state.corpus.closest[0]
    asked = sum(isinstance(attempt.task, AskQueries) for attempt in state.attempts.values())
    if state.corpus.trials[missed].reached:
        return AskQueries(missed, _listed_side(state), "trigger")
    return AskQueries(missed, _listed_side(state), "hypothesis" if asked % 2 else "branch")


def _examples(state: State, shown: list[Attempt]) -> tuple[str, ...]:
    """The closest seed, the fuzzer's closest find, and the model's best outside the history."""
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
