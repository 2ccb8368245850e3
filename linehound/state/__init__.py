"""The state of a search: small parts, and the one reducer that hands each of them its events.

A live run, a resumed one and a replay all come by their state through `State.apply`.
"""

from collections.abc import Iterable

from linehound import events
from linehound.corpus import Corpus
from linehound.events import Record, RunStarted
from linehound.state.conversation import Attempt, Conversation
from linehound.state.course import Lifecycle, Milestones
from linehound.state.flat import FlatView
from linehound.state.fuzzers import Fuzzers, Lane
from linehound.state.refinement import Assessments, Reductions
from linehound.state.usage import Usage
from linehound.state.work import Work
from linehound.tasks import (
    Assess,
    Cancel,
    Dispatch,
    Execute,
    FailAllocations,
    Fuzz,
    Minimise,
    Role,
    Stop,
    Task,
)

__all__ = ["CANCELLED", "Attempt", "Lane", "State", "Usage"]

CANCELLED = "cancelled"


class State(FlatView):
    def __init__(self, started: RunStarted) -> None:
        self.started = started
        self.settings, self.subject = started.settings, started.subject
        self.suspect = self.subject.suspect(self.settings.goal)
        self.seconds = 0.0
        # Of the budget, what choosing commands and the project's tests took before this clock ran.
        self.seconds_before = started.choosing_seconds

        self.work = Work()
        self.corpus = Corpus()
        self.conversation = Conversation(self.settings.model_guard)
        self.fuzzers = Fuzzers()
        self.assessments = Assessments()
        self.reductions = Reductions()
        self.usage = Usage()
        self.milestones = Milestones()
        self.lifecycle = Lifecycle()

    @classmethod
    def fold(cls, records: Iterable[Record]) -> "State":
        rest = iter(records)
        first = next(rest).event
        assert isinstance(first, RunStarted)
        state = cls(first)
        for record in rest:
            state.apply(record)
        return state

    @property
    def has_its_bug(self) -> bool:
        """Under the goal "auto" a fix is not enough, since the commit may add a bug as well."""
        if (suite := self.corpus.suite) and suite.regressions and self.settings.goal != "reproduce":
            return True
        is_found = self.milestones.first_clean_bug_at is not None
        return is_found and (self.settings.goal != "auto" or self.milestones.has_regression)

    def has_room(self, role: Role) -> bool:
        return role not in self.usage.dismissed and self.work.busy[role] < self.work.slots.get(
            role, 0
        )

    @property
    def calls_left(self) -> float:
        """How many more model calls may be started. None, once the Generator is dismissed."""
        return 0 if self.usage.generator_spent else self.calls_under_cap

    @property
    def calls_under_cap(self) -> float:
        """The judge may use these even then."""
        if self.usage.model_spent:
            return 0
        cap = float("inf") if self.settings.max_calls is None else self.settings.max_calls
        made = self.usage.calls + self.usage.abandoned_calls
        return cap - made - self.work.busy["generator"] - self.work.busy["judge"]

    def is_settled(self, attempt: Attempt) -> bool:
        """Whether all that the attempt proposed has been run."""
        pending = any(map(self.corpus.is_pending, attempt.inputs))
        return attempt.finished and not attempt.follow_ups and not pending

    def apply(self, record: Record) -> None:
        self.seconds = record.seconds
        # The commonest events come first.
        match event := record.event:
            case events.TrialFinished():
                self._trial_finished(event)
            case events.InputAdded():
                self._input_added(event)
            case events.Decided():
                self._decided(event)
            case events.TaskFinished():
                self._task_ended(event.task_id, event.problem)
            case events.Fuzzed():
                self.usage.fuzzed(event)
                self.fuzzers.fuzzed(event, self.seconds)
            case events.Tick():
                pass
            case events.SlotsChanged():
                self.work.slots_changed(event)
            case events.ModelCalled():
                self.usage.model_called(event)
                self.conversation.model_called(event)
            case events.ModelSpent():
                self.usage.spent(event)
            case events.Screened():
                for input_id in self.conversation.screened(event):
                    self.corpus.enqueue(input_id, urgent=True)
            case events.Assessed():
                self.assessments.assessed(event)
            case events.Minimised():
                self.corpus.replace(event.original, event.trial)
                self.reductions.minimised(event)
            case events.ProjectTestsRan():
                self.corpus.suite_ran(event.result, self.subject.executable_targets())
                self.seconds_before += event.result.budget_used
            case events.Notice() | events.Resumed() | events.RunFinished():
                self.lifecycle.apply(event)
            case _:
                self.conversation.apply(event)

    def _trial_finished(self, event: events.TrialFinished) -> None:
        trial = event.trial
        is_progress = self.corpus.record(trial)
        self.conversation.input_ran(trial.input, is_progress)
        self.fuzzers.input_ran(trial.input, is_progress, self.seconds)
        self.milestones.trial_finished(trial, is_progress, self.seconds)
        if self.settings.goal == "auto" and self.milestones.first_clean_bug_at is not None:
            self.suspect = "after"

    def _input_added(self, event: events.InputAdded) -> None:
        self.corpus.add(event)
        if event.origin == "minimiser":
            return
        if isinstance(task := self.work.running.get(event.task_id or 0), Fuzz):
            self.fuzzers.found(task.lane, event.id)
        elif attempt := self.conversation.author_of(event):
            if self.conversation.proposed(attempt, event):
                self.corpus.enqueue(event.id, urgent=True)
            return
        self.corpus.enqueue(
            event.id, event.id in self.corpus.crashes or event.origin == "allocation"
        )

    def _decided(self, event: events.Decided) -> None:
        match decision := event.decision:
            case Dispatch() if event.task_id is not None:
                self._dispatched(event.task_id, decision.task)
            case Cancel():
                self.usage.cancelled(self.work.running[decision.task_id])
                self._task_ended(decision.task_id, CANCELLED)
            case Stop():
                self.lifecycle.stop(decision.reason, self.seconds)

    def _dispatched(self, task_id: int, task: Task) -> None:
        self.work.dispatched(task_id, task)
        match task:
            case Execute():
                self.corpus.take(task.inputs, self.seconds)
            case Fuzz():
                self.fuzzers.dispatched(task, self.seconds, bool(self.lifecycle.stopped))
            case Minimise():
                self.reductions.dispatched(task, bool(self.lifecycle.stopped))
            case FailAllocations():
                self.corpus.starved[task.input] = self.seconds
            case Assess():
                self.assessments.dispatched(task)
            case _:
                self.conversation.dispatched(task_id, task, self.seconds)

    def _task_ended(self, task_id: int, problem: str | None) -> None:
        match task := self.work.ended(task_id):
            case Execute():
                self.corpus.put_back(task.inputs)
            case Fuzz():
                self.fuzzers.ended(task)
            case _:
                self.conversation.ended(task_id, task, problem)
