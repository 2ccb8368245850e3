"""The calls of the Generator, what their replies call for, and what waits for the guard."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from linehound import events
from linehound.tasks import AskQueries, Debug, Generate, LookUp, Query, RunScript, Screen, Task
from linehound.tests import content_id, is_code, parse_steps

FollowUp = RunScript | LookUp | Debug | Screen


@dataclass
class Attempt:
    """A call of the Generator, with all that came of it."""

    id: int
    task: Generate | AskQueries
    started: float
    finished: bool = False
    reply: str = ""
    problem: str | None = None
    refusals: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)
    # The model asked these along with its inputs. The policy debugs the closest input with them.
    queries: tuple[Query, ...] = ()
    observed: events.ValuesObserved | None = None
    # Scripts, look-ups, screenings and debugger runs that have yet to finish.
    follow_ups: int = 0
    progress: int = 0
    # Set if the call is a part of a conversation, which a later one can go on with.
    call: events.ModelCalled | None = None
    # Each test's number in the reply.
    places: dict[str, int] = field(default_factory=dict)


@dataclass
class Conversation:
    """Keeps these fields of the `State` up to date."""

    attempts: dict[int, Attempt]
    scripts: dict[str, events.ScriptAdded]
    chores: dict[Task, None]
    _is_guarded: bool
    # What waits for the judge's screening, by the screened subject: tasks and inputs.
    _held: dict[str, list[FollowUp | str]] = field(default_factory=dict)
    # The attempt behind each input that waits to be run.
    _made_in: dict[str, Attempt] = field(default_factory=dict)

    def dispatched(self, task_id: int, task: Task, seconds: float) -> None:
        self.chores.pop(task, None)
        match task:
            case Generate() | AskQueries():
                self.attempts[task_id] = Attempt(task_id, task, seconds)
            case Debug() if self.attempts[task.asked_in].queries:
                self.attempts[task.asked_in].queries = ()
                self.attempts[task.asked_in].follow_ups += 1

    def ended(self, task_id: int, task: Task, problem: str | None) -> None:
        match task:
            case Generate() | AskQueries():
                attempt = self.attempts[task_id]
                attempt.finished, attempt.problem = True, attempt.problem or problem
            case RunScript() | LookUp() | Debug() | Screen():
                self._origin_of(task).follow_ups -= 1

    def model_called(self, event: events.ModelCalled) -> None:
        if attempt := self.attempts.get(event.task_id):
            attempt.reply, attempt.problem = event.reply, event.problem
            if event.follows is not None or event.system_length is not None:
                attempt.call = event

    def apply(self, event: events.Event) -> None:
        """Fold what a reply asks for, and the answers."""
        match event:
            case events.ScriptAdded():
                self._script_added(event)
            case events.QuestionsAsked():
                self._follow_up(LookUp(asked_in=event.task_id, questions=event.questions))
            case events.LookedUp():
                self.attempts[event.asked_in].answers = event.answers
            case events.QueriesProposed():
                self._queries_proposed(event)
            case events.ValuesObserved():
                self.attempts[event.asked_in].observed = event

    def author_of(self, event: events.InputAdded) -> Attempt | None:
        task_id = self.scripts[event.script].task_id if event.script else event.task_id
        return self.attempts.get(task_id or 0)

    def proposed(self, attempt: Attempt, event: events.InputAdded) -> bool:
        """Returns whether the input may run at once."""
        attempt.inputs.append(event.id)
        if event.place:
            attempt.places.setdefault(event.id, event.place)
        self._made_in[event.id] = attempt
        if not (self._is_guarded and event.origin == "model" and event.command):
            return True
        code = [file for file in event.files or () if is_code(file.name)]
        is_source = any(file.name == parse_steps(event.command)[-1].program for file in code)
        named = event.command + repr(code) * is_source
        subject = f"{attempt.id}-{content_id(named.encode())}"
        screen = Screen(subject=subject, written_in=attempt.id, kind="command", text=event.command)
        if is_source:
            # The state holds no file's content, so the Controller puts the source in its place.
            screen = replace(screen, kind="program", text=event.id)
        self._hold(event.id, screen)
        return False

    def input_ran(self, input_id: str, is_progress: bool) -> None:
        if attempt := self._made_in.pop(input_id, None):
            attempt.progress += is_progress

    def screened(self, event: events.Screened) -> list[str]:
        """Returns the inputs that may now run."""
        held = self._held.pop(event.subject, [])
        if event.refusal:
            self.attempts[event.written_in].refusals.append(event.refusal)
            return []
        for item in held:
            if not isinstance(item, str):
                self._follow_up(item)
        return [item for item in held if isinstance(item, str)]

    def _script_added(self, event: events.ScriptAdded) -> None:
        self.scripts[event.id] = event
        self.attempts[event.task_id].scripts.append(event.id)
        text = event.source + (
            f"\n# Its files are run with: {event.command!r}" if event.command else ""
        )
        text += "".join(
            f"\n# {name}:\n{code}" for name, code in event.files.items() if is_code(name)
        )
        screen = Screen(subject=event.id, written_in=event.task_id, kind="script", text=text)
        self._once_screened(RunScript(script=event.id), screen)

    def _queries_proposed(self, event: events.QueriesProposed) -> None:
        asked = self.attempts[event.task_id].task
        if isinstance(asked, Generate):
            self.attempts[event.task_id].queries = event.queries
            return
        text = "\n".join(f"{query.location} {query.expression}" for query in event.queries)
        self._once_screened(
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

    def _once_screened(self, task: FollowUp, screen: Screen) -> None:
        if self._is_guarded:
            self._hold(task, screen)
        else:
            self._follow_up(task)

    def _hold(self, item: FollowUp | str, screen: Screen) -> None:
        if screen.subject not in self._held:
            self._follow_up(screen)
        self._held.setdefault(screen.subject, []).append(item)

    def _follow_up(self, task: FollowUp) -> None:
        self.chores[task] = None
        self._origin_of(task).follow_ups += 1

    def _origin_of(self, task: FollowUp) -> Attempt:
        match task:
            case RunScript():
                return self.attempts[self.scripts[task.script].task_id]
            case LookUp() | Debug():
                return self.attempts[task.asked_in]
            case Screen():
                return self.attempts[task.written_in]
