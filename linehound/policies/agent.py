"""What is done for a coding agent's calls, and the search with no model that runs beside them."""

import copy
from typing import NamedTuple

from msgspec.structs import replace

from linehound.policies.base import goal_met, judging, pressing
from linehound.policies.closing import GRACE_SECONDS, next_to_minimise
from linehound.policies.discovery import decide_beside
from linehound.policies.families import TURN_SECONDS, can_seed
from linehound.policies.fuzzing import fuzzable, idle_lanes, next_slice
from linehound.policies.hound import Hound
from linehound.policies.rounds import new_round
from linehound.policies.suite import confirming
from linehound.state import Attempt, Lane, State
from linehound.summary import summarise
from linehound.tasks import (
    BUDGET_SPENT,
    Cancel,
    Decision,
    Dispatch,
    FindTests,
    Fuzz,
    Minimise,
    MutantTask,
    Role,
    Stop,
    SuiteTask,
    Wait,
)

# The search can hold all of its own Executors for minutes, so the agent's calls have these too.
SPARE_EXECUTORS = 2


def follow_up(state: State, attempt: Attempt) -> Decision:
    """Run all that one call has asked for."""
    if state.is_settled(attempt):
        return Stop("all has run")
    state, corpus = _with_spares(state), state.corpus
    for task in state.chores:
        if state.has_room(task.role):
            return Dispatch(task, "the agent asks for it")
    due = [i for i in dict.fromkeys(attempt.inputs) if corpus.is_waiting(i)]
    return judging(state, due) or Wait("the agent's tests are running")


def minimise(state: State) -> Decision:
    """One test at a time, so that a spare Executor is left for other calls."""
    if state.is_running(Minimise):
        return Wait("a test is being minimised")
    roomy = _with_slots(state, "executor", state.busy["executor"] + 1)
    return next_to_minimise(roomy, summarise(state), state.shrunk) or Stop("all is small")


def search_unaided(state: State, may_fuzz: bool) -> Decision:
    """Decides as `hound` does with no model, but its end leaves the run open."""
    if stop := goal_met(state):
        for task_id, task in state.running.items():
            if isinstance(task, FindTests | SuiteTask | MutantTask):
                return Cancel(task_id, stop.reason)
        return stop
    if state.seconds < state.settings.budget:
        return decide_beside(Hound(), state if may_fuzz else _with_slots(state, "mutator", 0))
    proof = confirming(state) if state.has_room("executor") else None
    return proof or pressing(state) or BUDGET_SPENT


class AgentFuzzing(NamedTuple):
    """The rounds of `hound`, held to one test and those that differ from it only in `file`."""

    input: str
    file: str
    ends_at: float
    first_round: int
    known: frozenset[str]

    @classmethod
    def begin(cls, state: State, input_id: str, file: str, seconds: float) -> "AgentFuzzing":
        last = max((lane.task.round for lane in state.lanes.values()), default=-1)
        known = frozenset(state.corpus.findings)
        return cls(input_id, file, state.seconds + seconds, last + 1, known)

    def decide(self, state: State) -> Decision:
        corpus, lanes = state.corpus, self.lanes(state)
        new = (trial for key, trial in corpus.findings.items() if key not in self.known)
        if any(trial.outcome == "bug" for trial in new):
            return Stop("a new bug is confirmed")
        if state.seconds >= self.ends_at + GRACE_SECONDS:
            return Stop("the time for the last finds is over")
        spared = _with_spares(state)
        if decision := pressing(spared) or judging(spared, corpus.waiting_finds):
            return decision
        failed = [number for number, lane in lanes.items() if lane.problem]
        if state.seconds >= self.ends_at or len(failed) == state.slots["mutator"]:
            is_due = any(map(corpus.is_pending, corpus.crashes))
            return Wait("crashes are being judged") if is_due else Stop("the fuzzing is over")
        for number in (number for number in idle_lanes(state) if number not in failed):
            lane = lanes.get(number)
            if lane and state.seconds - lane.round_started < TURN_SECONDS:
                return next_slice(lane)
            turn = lane.task.round + 1 if lane else self.first_round
            return Dispatch(self._round(state, number, turn), "the agent asks for fuzzing")
        return Wait("AFL++ is running")

    def lanes(self, state: State) -> dict[int, Lane]:
        lanes = state.lanes.items()
        return {number: lane for number, lane in lanes if lane.task.round >= self.first_round}

    def _round(self, state: State, lane: int, turn: int) -> Fuzz:
        task = new_round(state, lane, turn) or Fuzz(lane, state.suspect, (), turn)
        side = task.side
        if not can_seed(state, side, self.input):
            side = next(s for s in state.subject.sides if can_seed(state, s, self.input))
        wanted = [self.input, *task.seeds, *state.corpus.closest[:8]]
        seeds = fuzzable(state, side, wanted, self.file)
        return replace(task, side=side, seeds=tuple(seeds), file=self.file)


def _with_spares(state: State) -> State:
    return _with_slots(state, "executor", state.slots["executor"] + SPARE_EXECUTORS)


def _with_slots(state: State, role: Role, slots: int) -> State:
    """A view for one decision."""
    view = copy.copy(state)
    view.slots = state.slots | {role: slots}
    return view
