"""Everything that can happen in a run. The log is these events, numbered, and nothing else."""

import hashlib
import re
from typing import Literal

from msgspec import Struct

from linehound.mutants import Mutant
from linehound.project_tests import SuiteResult
from linehound.settings import Settings
from linehound.targets import Function, Subject, Usage
from linehound.tasks import Decision, Query, Role
from linehound.tests import INPUT, Command, Test
from linehound.tests import content_id as content_id
from linehound.verdicts import Claim, Trial

Origin = Literal[
    "given",
    "repository",
    "literal",
    "declaration",
    "model",
    "script",
    "fuzzer",
    "minimiser",
    "allocation",
    "variation",
    "sequence",
    "exchange",
]
# The origins of what a model wrote, itself or through a script.
WRITTEN: tuple[Origin, ...] = ("model", "script")
Purpose = Literal["generate", "queries", "assess", "screen", "message"]
Intent = Literal["intended", "misuse", "unspecified", "suspicious", "unsure"]
# The worst severity comes first.
Severity = Literal["high", "medium", "low"]
Contract = Literal["kept", "broken", "unsure"]
# A reply is "lost" if the provider could not parse it, or withheld that one sample.
Ending = Literal["complete", "cut-off", "refused", "lost"]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class _Event(Struct, frozen=True, kw_only=True, tag_field="event", tag=_snake_case):
    pass


class RunStarted(_Event, frozen=True):
    name: str
    # The time is in ISO 8601 and UTC.
    started_at: str
    version: str
    settings: Settings
    subject: Subject
    build_seconds: float = 0.0
    policy_revision: int = 1
    # Whether tasks are to find the first tests and run the project's own.
    discovers: bool = False


class SuiteListed(_Event, frozen=True):
    """What is known of the project's own tests so far."""

    result: SuiteResult
    # The cases that are yet to run, the nearest to the change first.
    cases: tuple[str, ...] = ()
    # The cases that the commit may have changed, if it changes code as well.
    changed: tuple[str, ...] = ()
    # A guess at how long the project's own build would take.
    plain_seconds: float = 0.0
    # The cases that have run a changed function in an ancestor.
    remembered: tuple[str, ...] = ()
    # Where each case is defined on the side after, if that is known: its body, or a whole file.
    definitions: dict[str, Function] = {}


class CaseTried(_Event, frozen=True):
    """One of the project's own tests has run."""

    task_id: int
    trial: Trial


class TestsFound(_Event, frozen=True):
    """Follows the tests of a `FindTests` task, with what was learnt on the way."""

    __test__ = False

    # How many commands or harnesses read an input.
    readers: int
    usages: tuple[Usage, ...] = ()
    # More words for the fuzzer's dictionary, in the form of `Subject.dictionary`.
    words: tuple[str, ...] = ()


class Varied(_Event, frozen=True):
    """Follows the tests of a `Vary` task."""

    input: str
    # The number of its next variation, if any is left.
    next: int | None


class Resumed(_Event, frozen=True):
    """The run goes on in a new process; the tasks that were running are started again."""


class WorkersReady(_Event, frozen=True):
    # The seconds of waiting for the workers that did not count against the budget.
    waited: float


class SlotsChanged(_Event, frozen=True):
    """How many tasks of each role the search may have running."""

    slots: dict[Role, int]


class Tick(_Event, frozen=True):
    """Time has passed with no other event. Policies have no clock but the log."""


class Decided(_Event, frozen=True):
    decision: Decision
    by: Literal["policy", "controller"] = "policy"
    # The number given to a dispatched task.
    task_id: int | None = None


class TaskLost(_Event, frozen=True):
    """The task's worker died. The Controller starts it again."""

    task_id: int
    reason: str


class TaskFinished(_Event, frozen=True):
    """Follows the events that the task produced."""

    task_id: int
    seconds: float = 0.0
    problem: str | None = None


class StoredFile(Struct, frozen=True):
    name: str
    size: int
    # The beginning of its SHA-256, by which a policy tells what two tests share.
    digest: str


class InputAdded(_Event, frozen=True):
    """A test. The bytes of its files are stored beside the event, one after another."""

    id: str
    origin: Origin
    size: int
    task_id: int | None = None
    # A seed's file name, or the fuzzer's word for its find.
    label: str = ""
    # An input to `--run` has none. With no `--run` it is a sample, for which a command is sought.
    command: str | None = None
    script: str | None = None
    # A single input has none, and is fed to the command as it would be to `--run`.
    files: tuple[StoredFile, ...] | None = None
    is_generated: bool = False
    # The test's number among those of a model's reply, from 1.
    place: int | None = None
    # The claim that it was written for. A script's tests leave it to their `ScriptAdded`.
    claim: Claim | None = None

    @classmethod
    def of(
        cls,
        test: Test,
        usual: Command | None,
        origin: Origin,
        task_id: int | None = None,
        label: str = "",
        script: str | None = None,
    ) -> "InputAdded":
        is_usual = test.steps == (usual,) and test.files.keys() == {INPUT}
        files = (
            StoredFile(name, len(content), hashlib.sha256(content).hexdigest()[:16])
            for name, content in sorted(test.files.items())
        )
        command, listed = (None, None) if is_usual else (test.command_text, tuple(files))
        head = test.identity(usual), origin, test.size, task_id, label
        return cls(*head, command, script, listed, test.is_generated)


class ScriptAdded(_Event, frozen=True):
    id: str
    task_id: int
    source: str
    # The command and the files that the reply gave with it, for what it writes.
    command: str | None = None
    files: dict[str, str] = {}
    claim: Claim | None = None


class ScriptRan(_Event, frozen=True):
    id: str
    error: str | None = None


class TrialFinished(_Event, frozen=True):
    trial: Trial


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    # JSON, as the model wrote it.
    arguments: str


class ModelCalled(_Event, frozen=True):
    task_id: int
    purpose: Purpose
    model: str
    # With `follows`, this is only what was added to the conversation.
    prompt: str
    reply: str
    prompt_tokens: int
    reply_tokens: int
    # In dollars, or None if the model's price is unknown.
    cost: float | None
    seconds: float
    # Why the reply, or a part of it, could not be used.
    problem: str | None = None
    # Those of `prompt_tokens` that the provider's cache served.
    cached_tokens: int = 0
    # If "refused", `reply` holds the provider's words.
    ending: Ending = "complete"
    tool_calls: tuple[ToolCall, ...] = ()
    # The reasoning that the provider wants back in a conversation with tools, as JSON.
    thoughts: str = ""
    # In a conversation: the task of the call before, or else the length of the system message
    # with which `prompt` opens.
    follows: int | None = None
    system_length: int | None = None


class ModelSpent(_Event, frozen=True):
    """No further call is made."""

    reason: str
    # The roles whose calls end. None stands for all, as under a cap.
    roles: tuple[Role, ...] | None = None
    # The provider's words, if it has refused, or the model's, if it has chosen to stop.
    refusal: str | None = None
    opinion: str | None = None


class QuestionsAsked(_Event, frozen=True):
    task_id: int
    questions: tuple[str, ...]


class LookedUp(_Event, frozen=True):
    asked_in: int
    answers: dict[str, str]


class QueriesProposed(_Event, frozen=True):
    task_id: int
    queries: tuple[Query, ...]


class Observation(Struct, frozen=True):
    query: Query
    status: Literal["values", "never-reached", "invalid", "optimised-out", "refused"]
    # There is one value for each hit, up to a limit.
    values: tuple[str, ...] = ()
    detail: str = ""


class ValuesObserved(_Event, frozen=True):
    asked_in: int
    input: str
    observations: tuple[Observation, ...]
    # How the run under the debugger ended, in words.
    ending: str


class Fuzzed(_Event, frozen=True):
    """The end of a slice. `executions` counts those since the last one."""

    lane: int
    executions: int
    # Why this round's fuzzer could not run on its seeds.
    problem: str | None = None
    # How many of its finds it will edit further, whether or not they are handed over.
    discoveries: int = 0
    # How many of the inputs also ran on the other side. That is no trial, and proves nothing.
    compared: int = 0


class Screened(_Event, frozen=True):
    """The guard's word on a command, script or queries. `refusal` is None if they may run."""

    subject: str
    written_in: int
    refusal: str | None
    by: Literal["rules", "model"]


class Assessed(_Event, frozen=True):
    """The judge's opinion of a finding. It never proves a regression."""

    signature: str
    intent: Intent
    reason: str
    # For a program's failure: did it use the library as documented?
    contract: Contract | None = None
    # Only the intent "suspicious" has one, and its `reason` says what has gone wrong.
    severity: Severity | None = None

    @property
    def clears(self) -> bool:
        return self.intent not in ("suspicious", "unsure")


class Minimised(_Event, frozen=True):
    """`trial` is the confirmed trial of a smaller input that shows the same as `original`."""

    original: str
    trial: Trial


class MutantsMade(_Event, frozen=True):
    written: tuple[Mutant, ...]
    # The numbers of the mutants that the build holds.
    compiled: tuple[int, ...]


class MutantTried(_Event, frozen=True):
    """Tests have run against the mutant of a `TryMutant` task."""

    task_id: int
    missed: tuple[str, ...]
    # These tests failed with no mutant too, or there was no time for them to end.
    unclear: tuple[str, ...]
    # In this trial, the side before is the commit and the side after is the mutant.
    caught: Trial | None = None


class Notice(_Event, frozen=True):
    """Something that the user should know."""

    text: str


class RunFinished(_Event, frozen=True):
    # These two and the verdict follow from earlier events, and are repeated for SQL.
    outcome: str
    input: str | None
    # Set when the run could not test, with the exit status that the fault calls for.
    error: str | None = None
    error_status: int | None = None
    verdict: str | None = None


Event = (
    RunStarted
    | SuiteListed
    | CaseTried
    | TestsFound
    | Varied
    | Resumed
    | WorkersReady
    | SlotsChanged
    | Tick
    | Decided
    | TaskLost
    | TaskFinished
    | InputAdded
    | ScriptAdded
    | ScriptRan
    | TrialFinished
    | ModelCalled
    | ModelSpent
    | QuestionsAsked
    | LookedUp
    | QueriesProposed
    | ValuesObserved
    | Fuzzed
    | Screened
    | Assessed
    | Minimised
    | MutantsMade
    | MutantTried
    | Notice
    | RunFinished
)


class Record(Struct, frozen=True):
    """An event with its place in the log. `seconds` is search time, which leaves out builds."""

    seq: int
    seconds: float
    event: Event
