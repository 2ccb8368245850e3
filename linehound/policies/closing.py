"""How every search ends, whatever its policy: last inputs, minimising, and the judge's opinions."""

from linehound.policies.base import Policy
from linehound.state import State
from linehound.summary import Summary, summarise
from linehound.tasks import (
    Assess,
    Cancel,
    Decision,
    Dispatch,
    Execute,
    Fuzz,
    Minimise,
    RunScript,
    Stop,
    Wait,
)

# Replies that were paid for, and crashes that were found, are still run for this long.
GRACE_SECONDS = 10.0
# Confirming a hang takes a time-out for the first run and two doubled ones.
_TIMEOUTS_TO_CONFIRM = 6
_JUDGE_SECONDS = 180.0
MAX_MINIMISED, MAX_ASSESSED = 5, 20


class Closing(Policy):
    def decide(self, state: State) -> Decision:
        since = state.seconds - (state.lifecycle.stopped_at or 0.0)
        last_moment = GRACE_SECONDS + _TIMEOUTS_TO_CONFIRM * state.settings.timeout
        for task_id, task in state.work.running.items():
            patience = {
                Minimise: float("inf"),
                Assess: last_moment + state.settings.minimise_for + _JUDGE_SECONDS,
                Execute: last_moment,
                RunScript: GRACE_SECONDS,
                Fuzz: GRACE_SECONDS,
            }.get(type(task), 0.0)
            is_moot = state.milestones.first_clean_bug_at is not None and isinstance(
                task, Fuzz | RunScript
            )
            if since >= patience or is_moot:
                return Cancel(task_id, "the search is over")

        is_open = since < GRACE_SECONDS and state.milestones.first_clean_bug_at is None
        if is_open and state.has_room("executor"):
            for task in state.conversation.chores:
                if isinstance(task, RunScript):
                    return Dispatch(task, "the reply is paid for")
            if state.corpus.urgent:
                return Dispatch(Execute(inputs=state.corpus.next_batch(16, 0)), "last inputs")
        if any(not isinstance(task, Minimise | Assess) for task in state.work.running.values()):
            return Wait("the last inputs are being judged")

        summary = summarise(state)
        if decision := _minimise(state, summary) or _assess(state, summary):
            return decision
        return (
            Wait("the findings are being finished") if state.work.running else Stop("all is done")
        )


def _minimise(state: State, summary: Summary) -> Dispatch | None:
    seconds = state.settings.minimise_for
    if not seconds or not state.has_room("executor"):
        return None
    trials = [
        *filter(None, [summary.best]),
        *(f.trial for f in summary.findings if f.kind != "flaky"),
    ]
    wanted = list(dict.fromkeys(trial.input for trial in trials))[:MAX_MINIMISED]
    for place, input_id in enumerate(wanted):
        if input_id not in state.reductions.minimising and state.corpus.inputs[input_id].size > 1:
            share = seconds / MAX_MINIMISED if place else seconds
            return Dispatch(Minimise(input=input_id, seconds=share), "make the input small")
    return None


def _assess(state: State, summary: Summary) -> Dispatch | None:
    settings = state.settings
    # Beside a bug, differences are of little interest unless the user has asked about them.
    if summary.outcome == "bug" and not (settings.judge_model or settings.fail_on):
        return None
    if state.work.busy["executor"] or state.calls_left < 1 or not state.has_room("judge"):
        return None
    differences = [finding for finding in summary.findings if finding.kind == "difference"]
    for finding in differences[:MAX_ASSESSED]:
        if not finding.opinion and finding.trial.input not in state.assessments.asked:
            return Dispatch(Assess(input=finding.trial.input), "does the message intend this?")
    return None
