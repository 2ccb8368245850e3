"""The state of a search, and the questions that policies and reports ask of it.

A live run, a resumed one and a replay all come by their state through `State.apply`.
"""

from collections import Counter
from collections.abc import Iterable
from types import UnionType

from linehound import events
from linehound.corpus import Corpus
from linehound.events import Record, RunStarted
from linehound.state.conversation import Attempt
from linehound.state.discovery import Rounds, Starts, Suite
from linehound.state.fuzzers import Lane
from linehound.state.mutants import Fate, Mutants, Standing
from linehound.state.reducer import CANCELLED, Reducer
from linehound.state.shares import Shares
from linehound.state.tally import Tally
from linehound.state.times import Times
from linehound.state.usage import Usage
from linehound.state.variations import Variations
from linehound.tasks import Role, Task
from linehound.verdicts import Trial

__all__ = ["CANCELLED", "Attempt", "Lane", "State", "Usage"]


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
        self.shares = Shares()

        self.corpus = Corpus()
        self.tally = Tally(self.subject)
        self.starts = Starts()
        self.varied = Variations()
        self.sequences, self.exchanges = Rounds(), Rounds()
        self.test_scripts = Rounds(is_spent=True)
        self.suite = Suite(
            seeks_fixes=self.settings.goal != "find",
            has_targets=bool(self.subject.executable_targets()),
            has_parent="before" in self.subject.sides,
        )
        self.mutants = Mutants()
        self.usage = Usage()
        self.attempts: dict[int, Attempt] = {}
        self.scripts: dict[str, events.ScriptAdded] = {}
        self.script_errors: dict[str, str] = {}
        # Tasks that follow from the model's replies, as an ordered set, for the policy to dispatch.
        self.chores: dict[Task, None] = {}
        self.lanes: dict[int, Lane] = {}
        # The first seed and the mutated file of every round of fuzzing so far.
        self.rounds: list[tuple[str, str | None]] = []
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
        self.has_regression = False
        # The first reason to stop. From then on the search is closing.
        self.stopped: str | None = None
        self.stopped_at: float | None = None
        self.finished: events.RunFinished | None = None
        # The notices are an ordered set.
        self.notices: dict[str, None] = {}
        self._reducer = Reducer(self)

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
        return is_found and (self.settings.goal != "auto" or self.has_regression)

    @property
    def has_searched(self) -> bool:
        """Whether anything has made up tests, beyond running those that there were."""
        has_varied = self.sequences.has_run or self.exchanges.has_run or self.test_scripts.has_run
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
        self._reducer.apply(record)
