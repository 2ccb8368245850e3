"""The state of a search, and the one reducer that folds events into it.

A live run, a resumed one and a replay all come by their state through `State.apply`.
"""

from collections import Counter
from collections.abc import Iterable

from linehound import events
from linehound.corpus import Corpus
from linehound.events import Record, RunStarted, content_id
from linehound.tallies import Attempt, Lane, Usage
from linehound.tasks import (
    MODEL_ROLES,
    AskQueries,
    Assess,
    Cancel,
    Debug,
    Dispatch,
    Execute,
    Fuzz,
    Generate,
    LookUp,
    Minimise,
    Role,
    RunScript,
    Screen,
    Stop,
    Task,
)

__all__ = ["CANCELLED", "Attempt", "Lane", "State", "Usage"]

CANCELLED = "cancelled"


class State:
    def __init__(self, started: RunStarted) -> None:
        self.started = started
        self.settings, self.subject = started.settings, started.subject
        self.suspect = self.subject.suspect(self.settings.goal)
        self.seconds = 0.0
        self.slots: dict[Role, int] = {}
        self.running: dict[int, Task] = {}
        self.busy: Counter[Role] = Counter()
        self.next_task_id = 1
        # Tasks that follow from what has happened, as an ordered set, for the policy to dispatch.
        self.chores: dict[Task, None] = {}

        self.corpus = Corpus()
        self.attempts: dict[int, Attempt] = {}
        self.scripts: dict[str, events.ScriptAdded] = {}
        self.script_errors: dict[str, str] = {}
        self.lanes: dict[int, Lane] = {}
        self.opinions: dict[str, events.Assessed] = {}
        # Inputs that were sent to the judge or the minimiser.
        self.assessing: set[str] = set()
        self.minimising: set[str] = set()
        # Inputs that were made small during the search, each with what now stands for it.
        self.shrunk: dict[str, str] = {}
        self.notices: dict[str, None] = {}

        self.usage = Usage()
        self.model_spent: str | None = None
        self.progress_at = 0.0
        self.first_bug_at: float | None = None
        self.first_clean_bug_at: float | None = None
        self.stopped: str | None = None
        self.stopped_at: float | None = None
        self.finished: events.RunFinished | None = None

        # What waits for the model's screening, by the screened subject: tasks and inputs.
        self._held: dict[str, list[Task | str]] = {}
        # For each input that waits to be judged: the task that made it.
        self._made_in: dict[str, int] = {}
        self._lane_of: dict[str, int] = {}

    @classmethod
    def fold(cls, records: Iterable[Record]) -> "State":
        rest = iter(records)
        first = next(rest).event
        assert isinstance(first, RunStarted)
        state = cls(first)
        for record in rest:
            state.apply(record)
        return state

    def has_room(self, role: Role) -> bool:
        return self.busy[role] < self.slots.get(role, 0)

    @property
    def calls_left(self) -> float:
        """How many more model calls may be started."""
        if self.model_spent:
            return 0
        cap = float("inf") if self.settings.max_calls is None else self.settings.max_calls
        made = self.usage.calls + self.usage.abandoned_calls
        return cap - made - self.busy["generator"] - self.busy["judge"]

    def is_settled(self, attempt: Attempt) -> bool:
        """Whether all that the attempt proposed has been run."""
        pending = any(map(self.corpus.is_pending, attempt.inputs))
        return attempt.finished and not attempt.follow_ups and not pending

    def apply(self, record: Record) -> None:
        self.seconds = record.seconds
        match event := record.event:
            case events.TrialFinished():
                self._trial_finished(event)
            case events.InputAdded():
                self._input_added(event)
            case events.Decided(decision=Dispatch(task=task), task_id=int(task_id)):
                self._dispatched(task_id, task)
            case events.Decided(decision=Cancel(task_id=task_id)):
                self.usage.abandoned_calls += self.running[task_id].role in MODEL_ROLES
                self._task_ended(task_id, CANCELLED)
            case events.Decided(decision=Stop(reason=reason)):
                if not self.stopped:
                    self.stopped, self.stopped_at = reason, self.seconds
            case events.TaskFinished():
                self._task_ended(event.task_id, event.problem)
            case events.SlotsChanged():
                self.slots = event.slots
            case events.ModelCalled():
                self._model_called(event)
            case events.ModelSpent():
                self.model_spent = event.reason
            case events.ScriptAdded():
                self._script_added(event)
            case events.ScriptRan(error=str(error)):
                self.script_errors[event.id] = error
            case events.QuestionsAsked():
                self._follow_up(LookUp(asked_in=event.task_id, questions=event.questions))
            case events.LookedUp():
                self.attempts[event.asked_in].answers = event.answers
            case events.QueriesProposed():
                self._queries_proposed(event)
            case events.ValuesObserved():
                self.attempts[event.asked_in].observed = event
            case events.Screened():
                self._screened(event)
            case events.Fuzzed():
                self.usage.executions += event.executions
                self.lanes[event.lane].problem = event.problem
            case events.Assessed():
                self.opinions[event.signature] = event
            case events.Minimised():
                self.corpus.replace(event.original, event.trial)
                if event.original in self.minimising:
                    self.minimising.add(event.trial.input)
                else:
                    self.shrunk[event.original] = self.shrunk[event.trial.input] = event.trial.input
            case events.Notice():
                self.notices[event.text] = None
            case events.Resumed():
                self.finished = None
            case events.RunFinished():
                self.finished = event

    def _dispatched(self, task_id: int, task: Task) -> None:
        self.running[task_id] = task
        self.busy[task.role] += 1
        self.next_task_id = task_id + 1
        self.chores.pop(task, None)
        match task:
            case Execute():
                self.corpus.take(task.inputs)
            case Generate() | AskQueries():
                self.attempts[task_id] = Attempt(task_id, task, self.seconds)
            case Fuzz():
                lane = self.lanes.get(task.lane)
                if lane is None or lane.task.round != task.round:
                    self.lanes[task.lane] = Lane(task, self.seconds, self.seconds)
                else:
                    lane.task, lane.running = task, True
                self.lanes[task.lane].seeds.update(dict.fromkeys(task.seeds))
            case Debug() if self.attempts[task.asked_in].queries:
                self.attempts[task.asked_in].queries = ()
                self.attempts[task.asked_in].follow_ups += 1
            case Assess():
                self.assessing.add(task.input)
            case Minimise() if self.stopped:
                self.minimising.add(task.input)
            case Minimise():
                self.shrunk[task.input] = task.input

    def _task_ended(self, task_id: int, problem: str | None) -> None:
        task = self.running.pop(task_id)
        self.busy[task.role] -= 1
        match task:
            case Execute():
                self.corpus.put_back(task.inputs)
            case Generate() | AskQueries():
                attempt = self.attempts[task_id]
                attempt.finished, attempt.problem = True, attempt.problem or problem
            case Fuzz():
                self.lanes[task.lane].running = False
            case RunScript() | LookUp() | Debug() | Screen():
                self._origin_of(task).follow_ups -= 1

    def _input_added(self, event: events.InputAdded) -> None:
        self.corpus.add(event)
        if event.origin == "minimiser":
            return
        if event.script:
            attempt = self.attempts.get(self.scripts[event.script].task_id)
        else:
            attempt = self.attempts.get(event.task_id or 0)
        if attempt:
            attempt.inputs.append(event.id)
            self._made_in[event.id] = attempt.id
        elif isinstance(task := self.running.get(event.task_id or 0), Fuzz):
            self._lane_of[event.id] = task.lane
            self.lanes[task.lane].finds.append(event.id)
        if attempt and event.origin == "model" and event.command and self.settings.model_guard:
            subject = f"{attempt.id}-{content_id(event.command.encode())}"
            self._hold(
                event.id,
                Screen(subject=subject, written_in=attempt.id, kind="command", text=event.command),
            )
        else:
            self.corpus.enqueue(event.id, bool(attempt) or event.label.startswith("crashes/"))

    def _trial_finished(self, event: events.TrialFinished) -> None:
        trial = event.trial
        attempt, lane = self._made_in.pop(trial.input, None), self._lane_of.pop(trial.input, None)
        if self.corpus.record(trial):
            self.progress_at = self.seconds
            if attempt is not None:
                self.attempts[attempt].progress += 1
            if lane is not None:
                self.lanes[lane].progress_at = self.seconds
        if trial.confirmed and trial.outcome == "bug":
            if self.first_bug_at is None:
                self.first_bug_at = self.seconds
            if trial.is_clean_bug and self.first_clean_bug_at is None:
                self.first_clean_bug_at = self.seconds

    def _model_called(self, event: events.ModelCalled) -> None:
        self.usage.calls += 1
        self.usage.tokens += event.prompt_tokens + event.reply_tokens
        self.usage.cost += event.cost or 0.0
        self.usage.cost_is_known &= event.cost is not None
        if attempt := self.attempts.get(event.task_id):
            attempt.reply, attempt.problem = event.reply, event.problem

    def _script_added(self, event: events.ScriptAdded) -> None:
        self.scripts[event.id] = event
        self.attempts[event.task_id].scripts.append(event.id)
        text = event.source + (
            f"\n# Its files are run with: {event.command!r}" if event.command else ""
        )
        screen = Screen(subject=event.id, written_in=event.task_id, kind="script", text=text)
        self._hold(RunScript(script=event.id), screen)

    def _queries_proposed(self, event: events.QueriesProposed) -> None:
        asked = self.attempts[event.task_id].task
        if isinstance(asked, Generate):
            self.attempts[event.task_id].queries = event.queries
            return
        text = "\n".join(f"{query.location} {query.expression}" for query in event.queries)
        self._hold(
            Debug(
                asked_in=event.task_id, input=asked.input, side=asked.side, queries=event.queries
            ),
            Screen(
                subject=f"{event.task_id}-queries",
                written_in=event.task_id,
                kind="queries",
                text=text,
            ),
        )

    def _hold(self, item: Task | str, screen: Screen) -> None:
        """Let something that the model wrote run: at once, or when the judge has screened it."""
        if not self.settings.model_guard:
            self._release(item)
            return
        if screen.subject not in self._held:
            self._follow_up(screen)
        self._held.setdefault(screen.subject, []).append(item)

    def _screened(self, event: events.Screened) -> None:
        held = self._held.pop(event.subject, [])
        if event.refusal:
            self.attempts[event.written_in].refusals.append(event.refusal)
            return
        for item in held:
            self._release(item)

    def _release(self, item: Task | str) -> None:
        if isinstance(item, str):
            self.corpus.enqueue(item, urgent=True)
        else:
            self._follow_up(item)

    def _follow_up(self, task: Task) -> None:
        self.chores[task] = None
        self._origin_of(task).follow_ups += 1

    def _origin_of(self, task: Task) -> Attempt:
        match task:
            case RunScript():
                return self.attempts[self.scripts[task.script].task_id]
            case LookUp() | Debug():
                return self.attempts[task.asked_in]
            case Screen():
                return self.attempts[task.written_in]
        raise TypeError(task)
