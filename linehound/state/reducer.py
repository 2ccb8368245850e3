"""Folds each event into the state. Nothing else changes a state."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from linehound import events
from linehound.events import Record
from linehound.state.conversation import Conversation
from linehound.state.fuzzers import Fuzzers
from linehound.targets import SIDES
from linehound.tasks import (
    MODEL_ROLES,
    Assess,
    Cancel,
    ConfirmCase,
    Dispatch,
    Execute,
    FailAllocations,
    FindTests,
    Fuzz,
    ListCases,
    MakeMutants,
    Minimise,
    RunCases,
    Stop,
    SuiteTask,
    Task,
    TryMutant,
    Vary,
    VaryExchanges,
    VaryScripts,
    VarySequences,
)

if TYPE_CHECKING:
    from linehound.state import State

CANCELLED = "cancelled"


class Reducer:
    def __init__(self, state: "State") -> None:
        self._state = state
        self._conversation = Conversation(
            state.attempts, state.scripts, state.chores, state.settings.model_guard
        )
        self._fuzzers = Fuzzers(state.lanes, state.rounds)

    def apply(self, record: Record) -> None:
        state = self._state
        if state.stopped:
            state.times.book(state.seconds, record.seconds, state.running.values(), state.corpus)
        state.seconds = record.seconds
        # The commonest events come first.
        match event := record.event:
            case events.TrialFinished():
                self._trial_finished(event)
            case events.InputAdded():
                self._input_added(event)
            case events.Decided():
                self._decided(event)
            case events.TaskFinished():
                self._task_ended(event.task_id, event)
            case events.Fuzzed():
                state.usage.executions += event.executions
                state.usage.compared += event.compared
                self._fuzzers.fuzzed(event, state.seconds)
            case events.Tick():
                pass
            case events.WorkersReady():
                state.times.waiting += event.waited
                # The seeds' head start must not pass while no worker can judge them.
                if state.starts.asked and not state.corpus.trials:
                    state.starts.found_at = state.seconds
            case events.SlotsChanged():
                state.slots = event.slots
            case events.ModelCalled():
                state.usage.model_called(event)
                state.replied_at = (
                    state.seconds if event.task_id in state.attempts else state.replied_at
                )
                self._conversation.model_called(event)
            case events.ModelSpent():
                state.usage.spent(event)
            case events.Screened():
                for input_id in self._conversation.screened(event):
                    state.corpus.enqueue(input_id, urgent=True)
            case events.Assessed():
                state.opinions[event.signature] = event
            case events.Minimised():
                self._minimised(event)
            case events.SuiteListed():
                state.suite.found(event)
                self._aim_past_the_suite()
            case events.CaseTried() if isinstance(task := state.running[event.task_id], SuiteTask):
                state.suite.tried(event.trial, task)
                if isinstance(task, RunCases) and event.trial.pair == SIDES:
                    state.mutants.case_ran(event.trial)
                self._aim_past_the_suite()
            case events.MutantsMade():
                state.mutants.made(event, state.suite)
            case events.MutantTried() if isinstance(
                task := state.running[event.task_id], TryMutant
            ):
                state.mutants.tried(event, task)
                self._aim_past_the_suite()
            case events.Varied():
                state.varied.went_on(event)
            case events.TestsFound():
                self._tests_found(event)
            case events.ScriptRan(error=str(error)):
                state.script_errors[event.id] = error
            case events.Notice():
                state.notices[event.text] = None
            case events.Resumed():
                state.finished = None
            case events.RunFinished():
                state.finished = event
            case _:
                self._conversation.apply(event)

    def _trial_finished(self, event: events.TrialFinished) -> None:
        state = self._state
        trial = event.trial
        is_progress = state.corpus.record(trial)
        state.times.judged(trial)
        state.tally.add(trial, state.corpus.inputs[trial.input])
        state.mutants.input_ran(trial, state.corpus.inputs[trial.input])
        self._conversation.input_ran(trial.input, is_progress)
        self._fuzzers.input_ran(trial.input, is_progress, state.seconds)
        if is_progress:
            state.progress_at = state.seconds
        if trial.outcome == "bug" and trial.confirmed:
            state.has_regression |= trial.finding == "regression"
            if state.first_bug_at is None:
                state.first_bug_at = state.seconds
            if trial.is_clean_bug and state.first_clean_bug_at is None:
                state.first_clean_bug_at = state.seconds
        if state.settings.goal == "auto" and state.first_clean_bug_at is not None:
            state.suspect = "after"

    def _input_added(self, event: events.InputAdded) -> None:
        state = self._state
        if event.command is None and not state.settings.command:
            state.starts.samples[event.id] = event
            return
        state.corpus.add(event)
        if event.origin == "minimiser":
            return
        if isinstance(task := state.running.get(event.task_id or 0), Fuzz):
            self._fuzzers.found(task.lane, event.id)
        elif isinstance(task, Vary):
            state.varied.made.append(event.id)
        elif attempt := self._conversation.author_of(event):
            claim = state.scripts[event.script].claim if event.script else event.claim
            if claim and event.id not in state.corpus.claims:
                state.corpus.claims[event.id] = claim
                state.assessing.discard(event.id)
            if self._conversation.proposed(attempt, event):
                state.corpus.enqueue(event.id, urgent=True)
            return
        # Any of the project's files may be a script, and its tests may bring one late.
        state.test_scripts.is_spent &= event.origin != "repository"
        state.corpus.enqueue(
            event.id,
            event.id in state.corpus.crashes
            or isinstance(task, VaryScripts)
            or event.origin in ("allocation", "variation", "sequence", "exchange"),
        )

    def _tests_found(self, event: events.TestsFound) -> None:
        state = self._state
        state.starts.readers += event.readers
        if max(state.starts.asked.values()) == 1:
            state.starts.found_at = state.seconds
        state.corpus.let_commands_take_turns()
        words = tuple(dict.fromkeys((*state.subject.dictionary, *event.words)))
        usages = event.usages or state.subject.usages
        state.subject = replace(state.subject, dictionary=words, usages=usages)

    def _aim_past_the_suite(self) -> None:
        """A line with a surviving mutant is sought too. If none is left, all are sought."""
        state = self._state
        unchecked = (line for mutant in state.mutants.survivors for line in mutant.reached_by)
        ran = frozenset(state.suite.reached).difference(unchecked)
        is_all = ran.issuperset(state.subject.executable_targets())
        state.corpus.pass_over(frozenset() if is_all else ran)

    def _minimised(self, event: events.Minimised) -> None:
        state = self._state
        state.corpus.replace(event.original, event.trial)
        smaller = event.trial.input
        if event.original in state.minimising:
            state.minimising.add(smaller)
        else:
            state.shrunk[event.original] = state.shrunk[smaller] = smaller

    def _decided(self, event: events.Decided) -> None:
        state = self._state
        match decision := event.decision:
            case Dispatch() if event.task_id is not None:
                self._dispatched(event.task_id, decision.task)
            case Cancel():
                state.usage.abandoned_calls += state.running[decision.task_id].role in MODEL_ROLES
                self._task_ended(decision.task_id, None)
            case Stop() if not state.stopped:
                state.stopped, state.stopped_at = decision.reason, state.seconds

    def _dispatched(self, task_id: int, task: Task) -> None:
        state = self._state
        state.running[task_id] = task
        state.busy[task.role] += 1
        state.next_task_id = task_id + 1
        match task:
            case Execute():
                state.corpus.take(task.inputs)
            case FindTests():
                state.starts.dispatched(task)
            case ListCases() | RunCases() | ConfirmCase():
                state.suite.dispatched(task)
            case MakeMutants() | TryMutant():
                state.mutants.dispatched(task)
            case Fuzz():
                self._fuzzers.dispatched(task, state.seconds, bool(state.stopped))
            case Minimise() if state.stopped:
                state.minimising.add(task.input)
            case Minimise():
                state.shrunk[task.input] = task.input
            case VarySequences():
                state.sequences.rounds += 1
            case VaryExchanges():
                state.exchanges.rounds += 1
            case VaryScripts():
                state.test_scripts.rounds += 1
            case FailAllocations():
                state.corpus.with_failed_allocations.add(task.input)
            case Vary():
                state.varied.dispatched(task.input)
            case Assess():
                state.assessing.update(task.inputs)
            case _:
                self._conversation.dispatched(task_id, task, state.seconds)

    def _task_ended(self, task_id: int, finished: events.TaskFinished | None) -> None:
        state = self._state
        task = state.running.pop(task_id)
        state.busy[task.role] -= 1
        state.shares.book(task, finished.seconds if finished else 0.0, state.corpus)
        match task:
            case Execute():
                state.corpus.put_back(task.inputs)
            case Fuzz():
                state.lanes[task.lane].running = False
            case VarySequences():
                state.sequences.ended(finished)
            case VaryExchanges():
                state.exchanges.ended(finished)
            case VaryScripts():
                state.test_scripts.ended(finished)
            case ListCases() | RunCases() | ConfirmCase():
                state.suite.ended(task, finished)
            case MakeMutants() | TryMutant():
                state.mutants.ended(task, finished)
            case _:
                self._conversation.ended(task_id, task, finished.problem if finished else CANCELLED)
