"""The state of a search, and the one reducer that folds events into it.

A live run, a resumed one and a replay all come by their state through `State.apply`.
"""

from collections import Counter
from collections.abc import Iterable
from types import UnionType

from msgspec.structs import replace

from linehound import events
from linehound.corpus import Corpus
from linehound.events import Record, RunStarted
from linehound.state.conversation import Attempt, Conversation
from linehound.state.discovery import Rounds, Starts, Suite
from linehound.state.fuzzers import Fuzzers, Lane
from linehound.state.mutants import Fate, Mutants, Standing
from linehound.state.tally import Tally
from linehound.state.times import Times
from linehound.state.usage import Usage
from linehound.state.variations import Variations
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
    Role,
    RunCases,
    Stop,
    SuiteTask,
    Task,
    TryMutant,
    Vary,
    VaryExchanges,
    VarySequences,
)
from linehound.verdicts import Trial

__all__ = ["CANCELLED", "Attempt", "Lane", "State", "Usage"]

CANCELLED = "cancelled"


class State:
    def __init__(self, started: RunStarted) -> None:
        self.started = started
        self.settings, self.subject = started.settings, started.subject
        self.suspect = self.subject.suspect(self.settings.goal)
        self.seconds = 0.0
        self.times = Times(self.settings.budget)

        self.slots: dict[Role, int] = {}
        self.running: dict[int, Task] = {}
        self.busy: Counter[Role] = Counter()
        self.next_task_id = 1
        # When a task of each kind last ended.
        self.ended_at: dict[type[Task], float] = {}

        self.corpus = Corpus()
        self.tally = Tally(self.subject)
        self.starts = Starts()
        self.varied = Variations()
        self.sequences, self.exchanges = Rounds(), Rounds()
        self.suite = Suite(self.settings.goal != "find", bool(self.subject.executable_targets()))
        self.mutants = Mutants()
        self.usage = Usage()
        self.attempts: dict[int, Attempt] = {}
        self.scripts: dict[str, events.ScriptAdded] = {}
        self.script_errors: dict[str, str] = {}
        # Tasks that follow from the model's replies, as an ordered set, for the policy to dispatch.
        self.chores: dict[Task, None] = {}
        self._conversation = Conversation(
            self.attempts, self.scripts, self.chores, self.settings.model_guard
        )
        self.lanes: dict[int, Lane] = {}
        # The first seed and the mutated file of every round of fuzzing so far.
        self.rounds: list[tuple[str, str | None]] = []
        self._fuzzers = Fuzzers(self.lanes, self.rounds)

        # Inputs that were sent to the judge, and its opinions by the signature of the difference.
        self.assessing: set[str] = set()
        self.opinions: dict[str, events.Assessed] = {}
        # Inputs that were sent to the minimiser while the search closed, and what it made of them.
        self.minimising: set[str] = set()
        # Inputs that were made small during the search, each with what now stands for it.
        self.shrunk: dict[str, str] = {}

        self.progress_at = 0.0
        # When the Generator's last reply came.
        self.replied_at = 0.0
        self.first_bug_at: float | None = None
        self.first_clean_bug_at: float | None = None
        self._has_regression = False
        # The first reason to stop. From then on the search is closing.
        self.stopped: str | None = None
        self.stopped_at: float | None = None
        self.finished: events.RunFinished | None = None
        # The notices are an ordered set.
        self.notices: dict[str, None] = {}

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
        if self.suite.regressions and self.settings.goal != "reproduce":
            return True
        is_found = self.first_clean_bug_at is not None
        return is_found and (self.settings.goal != "auto" or self._has_regression)

    @property
    def has_searched(self) -> bool:
        """Whether anything has made up tests, beyond running those that there were."""
        has_varied = self.sequences.has_run or self.exchanges.has_run
        return bool(self.usage.executions or self.tally.by_model or has_varied)

    @property
    def seeks_suite(self) -> bool:
        return self.started.discovers and self.settings.runs_project_tests

    def mutant_standings(self) -> dict[Standing, list[Fate]]:
        return self.mutants.standings(self.suite, self.seeks_suite)

    def is_running(self, kind: type[Task] | UnionType) -> bool:
        return any(isinstance(task, kind) for task in self.running.values())

    @property
    def is_fuzzing(self) -> bool:
        return any(not lane.problem for lane in self.lanes.values())

    @property
    def executors(self) -> int:
        """How many Executors share the work. It is at least 1, so that one can divide by it."""
        return max(1, self.slots.get("executor", 1))

    @property
    def last_attempt(self) -> Attempt | None:
        return next(reversed(self.attempts.values()), None)

    def opinion_of(self, trial: Trial) -> events.Assessed | None:
        return self.opinions.get(trial.signature or "")

    def has_room(self, role: Role) -> bool:
        return role not in self.usage.dismissed and self.busy[role] < self.slots.get(role, 0)

    @property
    def model_spent(self) -> str | None:
        """Why the Generator can make no further call."""
        return self.usage.all_spent or self.usage.dismissed.get("generator")

    @property
    def calls_left(self) -> float:
        """How many more model calls may be started. It is 0 once the Generator is dismissed."""
        return 0 if self.model_spent else self.calls_under_cap

    @property
    def calls_under_cap(self) -> float:
        """How many calls the cap has left. The judge may use them after the Generator's end."""
        if self.usage.all_spent:
            return 0
        cap = float("inf") if self.settings.max_calls is None else self.settings.max_calls
        return cap - self.usage.billed_calls - self.busy["generator"] - self.busy["judge"]

    def is_settled(self, attempt: Attempt) -> bool:
        """Whether all that the attempt proposed has been run."""
        pending = any(map(self.corpus.is_pending, attempt.inputs))
        return attempt.finished and not attempt.follow_ups and not pending

    def script_of(self, input_id: str) -> str | None:
        """The source of the script that wrote a test."""
        script = self.corpus.inputs[input_id].script
        return self.scripts[script].source if script else None

    def thread(self, last: int | None) -> list[Attempt]:
        """The conversation that ends with this task, from its beginning."""
        found = []
        while (attempt := self.attempts.get(last or 0)) and attempt.call:
            found.append(attempt)
            last = attempt.call.follows
        return found[::-1]

    def apply(self, record: Record) -> None:
        if self.stopped:
            self.times.closed(self.seconds, record.seconds, self.running.values(), self.corpus)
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
                self._task_ended(event.task_id, event)
            case events.Fuzzed():
                self.usage.executions += event.executions
                self._fuzzers.fuzzed(event, self.seconds)
            case events.Tick():
                pass
            case events.WorkersReady():
                self.times.waiting += event.waited
            case events.SlotsChanged():
                self.slots = event.slots
            case events.ModelCalled():
                self.usage.model_called(event)
                self.replied_at = (
                    self.seconds if event.task_id in self.attempts else self.replied_at
                )
                self._conversation.model_called(event)
            case events.ModelSpent():
                self.usage.spent(event)
            case events.Screened():
                for input_id in self._conversation.screened(event):
                    self.corpus.enqueue(input_id, urgent=True)
            case events.Assessed():
                self.opinions[event.signature] = event
            case events.Minimised():
                self._minimised(event)
            case events.SuiteListed():
                self.suite.found(event)
                self._aim_past_the_suite()
            case events.CaseTried() if isinstance(task := self.running[event.task_id], SuiteTask):
                self.suite.tried(event.trial, task)
                if isinstance(task, RunCases) and event.trial.pair == SIDES:
                    self.mutants.case_ran(event.trial)
                self._aim_past_the_suite()
            case events.MutantsMade():
                self.mutants.made(event, self.suite)
            case events.MutantTried() if isinstance(task := self.running[event.task_id], TryMutant):
                self.mutants.tried(event, task)
                self._aim_past_the_suite()
            case events.Varied():
                self.varied.went_on(event)
            case events.TestsFound():
                self._tests_found(event)
            case events.ScriptRan(error=str(error)):
                self.script_errors[event.id] = error
            case events.Notice():
                self.notices[event.text] = None
            case events.Resumed():
                self.finished = None
            case events.RunFinished():
                self.finished = event
            case _:
                self._conversation.apply(event)

    def _trial_finished(self, event: events.TrialFinished) -> None:
        trial = event.trial
        is_progress = self.corpus.record(trial)
        self.times.judged(trial)
        self.tally.add(trial, self.corpus.inputs[trial.input])
        self.mutants.input_ran(trial, self.corpus.inputs[trial.input])
        self._conversation.input_ran(trial.input, is_progress)
        self._fuzzers.input_ran(trial.input, is_progress, self.seconds)
        if is_progress:
            self.progress_at = self.seconds
        if trial.outcome == "bug" and trial.confirmed:
            self._has_regression |= trial.finding == "regression"
            if self.first_bug_at is None:
                self.first_bug_at = self.seconds
            if trial.is_clean_bug and self.first_clean_bug_at is None:
                self.first_clean_bug_at = self.seconds
        if self.settings.goal == "auto" and self.first_clean_bug_at is not None:
            self.suspect = "after"

    def _input_added(self, event: events.InputAdded) -> None:
        if event.command is None and not self.settings.command:
            self.starts.samples[event.id] = event
            return
        self.corpus.add(event)
        if event.origin == "minimiser":
            return
        if isinstance(task := self.running.get(event.task_id or 0), Fuzz):
            self._fuzzers.found(task.lane, event.id)
        elif isinstance(task, Vary):
            self.varied.made.append(event.id)
        elif attempt := self._conversation.author_of(event):
            claim = self.scripts[event.script].claim if event.script else event.claim
            if claim and event.id not in self.corpus.claims:
                self.corpus.claims[event.id] = claim
                self.assessing.discard(event.id)
            if self._conversation.proposed(attempt, event):
                self.corpus.enqueue(event.id, urgent=True)
            return
        self.corpus.enqueue(
            event.id,
            event.id in self.corpus.crashes
            or event.origin in ("allocation", "variation", "sequence", "exchange"),
        )

    def _tests_found(self, event: events.TestsFound) -> None:
        self.starts.readers += event.readers
        if max(self.starts.asked.values()) == 1:
            self.starts.found_at = self.seconds
        self.corpus.let_commands_take_turns()
        words = tuple(dict.fromkeys((*self.subject.dictionary, *event.words)))
        usages = event.usages or self.subject.usages
        self.subject = replace(self.subject, dictionary=words, usages=usages)

    def _aim_past_the_suite(self) -> None:
        """A line with a surviving mutant is sought too. If none is left, all are sought."""
        unchecked = (line for mutant in self.mutants.survivors for line in mutant.reached_by)
        ran = frozenset(self.suite.reached).difference(unchecked)
        is_all = ran.issuperset(self.subject.executable_targets())
        self.corpus.pass_over(frozenset() if is_all else ran)

    def _minimised(self, event: events.Minimised) -> None:
        self.corpus.replace(event.original, event.trial)
        smaller = event.trial.input
        if event.original in self.minimising:
            self.minimising.add(smaller)
        else:
            self.shrunk[event.original] = self.shrunk[smaller] = smaller

    def _decided(self, event: events.Decided) -> None:
        match decision := event.decision:
            case Dispatch() if event.task_id is not None:
                self._dispatched(event.task_id, decision.task)
            case Cancel():
                self.usage.abandoned_calls += self.running[decision.task_id].role in MODEL_ROLES
                self._task_ended(decision.task_id, None)
            case Stop() if not self.stopped:
                self.stopped, self.stopped_at = decision.reason, self.seconds

    def _dispatched(self, task_id: int, task: Task) -> None:
        self.running[task_id] = task
        self.busy[task.role] += 1
        self.next_task_id = task_id + 1
        match task:
            case Execute():
                self.corpus.take(task.inputs, self.seconds)
            case FindTests():
                self.starts.dispatched(task)
            case ListCases() | RunCases() | ConfirmCase():
                self.suite.dispatched(task)
            case MakeMutants() | TryMutant():
                self.mutants.dispatched(task)
            case Fuzz():
                self._fuzzers.dispatched(task, self.seconds, bool(self.stopped))
            case Minimise() if self.stopped:
                self.minimising.add(task.input)
            case Minimise():
                self.shrunk[task.input] = task.input
            case VarySequences():
                self.sequences.rounds += 1
            case VaryExchanges():
                self.exchanges.rounds += 1
            case FailAllocations():
                self.corpus.allocations_failed_at[task.input] = self.seconds
            case Vary():
                self.varied.dispatched(task.input)
            case Assess():
                self.assessing.update(task.inputs)
            case _:
                self._conversation.dispatched(task_id, task, self.seconds)

    def _task_ended(self, task_id: int, finished: events.TaskFinished | None) -> None:
        task = self.running.pop(task_id)
        self.busy[task.role] -= 1
        self.ended_at[type(task)] = self.seconds
        match task:
            case Execute():
                self.corpus.put_back(task.inputs)
            case Fuzz():
                self.lanes[task.lane].running = False
            case VarySequences():
                self.sequences.ended(finished)
            case VaryExchanges():
                self.exchanges.ended(finished)
            case ListCases() | RunCases() | ConfirmCase():
                self.suite.ended(task, finished)
            case MakeMutants() | TryMutant():
                self.mutants.ended(task, finished)
            case _:
                self._conversation.ended(task_id, task, finished.problem if finished else CANCELLED)
