"""How every search ends, whatever its policy: last inputs, minimising, and the judge's opinions."""

from collections.abc import Container

from msgspec.structs import replace

from linehound import tasks
from linehound.policies import judging
from linehound.policies.base import Policy
from linehound.policies.suite import confirming, rerun_seconds
from linehound.state import Lane, State
from linehound.summary import Summary, summarise
from linehound.tasks import Decision, Dispatch, Stop, Wait

# Replies that were paid for are still run for this long, and fuzzers are waited for.
GRACE_SECONDS = 10.0
# Confirming a hang takes a time-out for the first run and two doubled ones.
_TIMEOUTS_TO_CONFIRM = 6
# A review's last reply is waited for, as is the judge, and its programs have yet to be compiled.
THINKING_SECONDS, _REVIEW_GRACE_SECONDS = 600.0, 60.0
# A project's test is stopped at the end of the budget, and the lines that it ran are then read.
_LAST_CASE_SECONDS, _RERUNS_OF_A_PROOF = 3.0, 4
_BATCH = 16
MAX_MINIMISED = 5


class Closing(Policy):
    def decide(self, state: State) -> Decision:
        for task_id, task in state.running.items():
            is_moot = _has_enough(state) and isinstance(
                task, tasks.Fuzz | tasks.RunScript | tasks.SuiteTask | tasks.Generate
            )
            if _since_stop(state) >= _patience(state, task) or is_moot:
                return tasks.Cancel(task_id, "the search is over")

        if decision := _collect(state) or _last_inputs(state) or _last_proof(state):
            return decision
        if any(
            not isinstance(task, tasks.Minimise | tasks.Assess | tasks.Generate)
            for task in state.running.values()
        ):
            return Wait("the last inputs are being judged")

        summary = summarise(state)
        sent = state.minimising
        if decision := next_to_minimise(state, summary, sent) or judging.at_the_end(state, summary):
            return decision
        return Wait("the findings are being finished") if state.running else Stop("all is done")


def deadline_of(state: State, task: tasks.Task) -> float:
    """The search time at which the runs of a task that is started now are ended."""
    if state.stopped_at is not None:
        return state.stopped_at + _patience(state, task)
    # An input that is cut short can be run again, but neither of these can.
    goes_over = isinstance(task, tasks.ConfirmCase | tasks.RunScript)
    return state.settings.budget + (_patience(state, task) if goes_over else 0.0)


def _patience(state: State, task: tasks.Task) -> float:
    """For how long after the stop it is waited for."""
    return {
        tasks.Minimise: float("inf"),
        tasks.Assess: _last_moment(state) + state.settings.minimise_for + THINKING_SECONDS,
        tasks.Generate: THINKING_SECONDS if _is_review(state) else 0.0,
        tasks.Execute: _last_moment(state),
        tasks.RunScript: _grace(state),
        tasks.Fuzz: GRACE_SECONDS,
        tasks.RunCases: _LAST_CASE_SECONDS,
        tasks.ConfirmCase: _RERUNS_OF_A_PROOF * rerun_seconds(state),
    }.get(type(task), 0.0)


def lanes_to_collect(state: State) -> list[Lane]:
    """The lanes whose fuzzer may hold crashes that no slice has handed over."""
    if _has_enough(state) or _since_stop(state) >= GRACE_SECONDS:
        return []
    return [lane for lane in state.lanes.values() if not (lane.is_closed or lane.problem)]


def _since_stop(state: State) -> float:
    return state.seconds - (state.stopped_at or 0.0)


def _last_moment(state: State) -> float:
    return _grace(state) + _TIMEOUTS_TO_CONFIRM * state.settings.timeout


def _is_review(state: State) -> bool:
    last = state.last_attempt
    is_hound = last and isinstance(last.task, tasks.Generate) and last.task.style == "hound"
    return bool(is_hound) and state.subject.is_reviewed(state.settings.goal)


def _grace(state: State) -> float:
    """For how long after the stop the model's tests are run."""
    if not _is_review(state):
        return GRACE_SECONDS
    return _REVIEW_GRACE_SECONDS + max(0.0, state.replied_at - (state.stopped_at or 0.0))


def _has_enough(state: State) -> bool:
    return state.has_its_bug and not state.settings.keep_going


def _collect(state: State) -> Dispatch | None:
    for lane in lanes_to_collect(state):
        if not lane.running and state.has_room("mutator"):
            return Dispatch(replace(lane.task, seeds=(), seconds=0.0), "collect the last crashes")
    return None


def _last_proof(state: State) -> Dispatch | None:
    """Only the proof of a failure that is already found goes beyond the budget."""
    is_late = _has_enough(state) or _since_stop(state) >= rerun_seconds(state)
    return None if is_late or not state.has_room("executor") else confirming(state)


def _last_inputs(state: State) -> Dispatch | None:
    corpus, since = state.corpus, _since_stop(state)
    if _has_enough(state) or since >= _last_moment(state) or not state.has_room("executor"):
        return None
    if since < _grace(state):
        for task in state.chores:
            if isinstance(task, tasks.RunScript):
                return Dispatch(task, "the reply is paid for")
        is_in_time = state.seconds < state.settings.budget
        if due := [i for i in corpus.urgent if is_in_time or corpus.inputs[i].is_written]:
            return Dispatch(tasks.Execute(inputs=tuple(due[:_BATCH])), "last inputs")
    # A crash that an Executor has handed back unrun waits among the routine inputs.
    if crashes := [i for i in corpus.crashes if corpus.is_waiting(i)]:
        return Dispatch(tasks.Execute(inputs=tuple(crashes[:_BATCH])), "last crashes")
    return None


def next_to_minimise(state: State, summary: Summary, sent: Container[str]) -> Dispatch | None:
    seconds = state.settings.minimise_for
    if not seconds or not state.has_room("executor"):
        return None
    steady = (finding.trial for finding in summary.findings if finding.kind != "flaky")
    trials = filter(None, (summary.best, *steady))
    wanted = list(dict.fromkeys(trial.input for trial in trials))[:MAX_MINIMISED]
    for place, input_id in enumerate(wanted):
        info = state.corpus.inputs[input_id]
        # A sequence is short already, and to drop a statement could make it misuse the library.
        can_shrink = (info.size > 1 or info.files is not None) and info.origin != "sequence"
        if input_id not in sent and can_shrink:
            share = seconds / MAX_MINIMISED if place else seconds
            return Dispatch(tasks.Minimise(input=input_id, seconds=share), "make the input small")
    return None
