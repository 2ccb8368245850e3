"""The work that a policy can ask for, and the decisions by which it asks."""

from typing import ClassVar, Literal

from msgspec import Struct

from linehound.targets import SIDES, Line, Pair, Side

Role = Literal["executor", "generator", "mutator", "debugger", "judge"]
MODEL_ROLES: tuple[Role, ...] = ("generator", "judge")
Source = Literal["samples", "commands", "harnesses"]
# What commands and harnesses get: the user's inputs, also a plain one, or also the repository's.
Fed = Literal["given", "plain", "all"]
# One run under the debugger answers at most this many.
MAX_QUERIES = 5


class _Task(Struct, frozen=True, kw_only=True, tag_field="task", tag=str.lower):
    role: ClassVar[Role]


class Execute(_Task, frozen=True):
    """Run inputs on every side and judge them."""

    role = "executor"
    inputs: tuple[str, ...]


class FindTests(_Task, frozen=True):
    """Find tests to start from: samples for the user's command, or commands or harnesses too."""

    role = "executor"
    source: Source
    fed: Fed
    # Inputs that have no command yet, by their ids.
    samples: tuple[str, ...] = ()
    seconds: float = 0.0


class ListCases(_Task, frozen=True):
    """Build the project's own tests on every side, and list them."""

    role = "executor"
    seconds: float


class RunCases(_Task, frozen=True):
    """Run some of the project's tests once on a pair of builds, each for at most `seconds`."""

    role = "executor"
    cases: tuple[str, ...]
    seconds: float
    pair: Pair = SIDES
    # Whether the ways in which they start the project's programs become tests of the search.
    records: bool = False
    # It uses an Executor's spare time, and so does not count against the tests' share.
    is_help: bool = False


class ConfirmCase(_Task, frozen=True):
    """Tell by fresh reruns whether the commit's code is why a test of the project's has failed."""

    role = "executor"
    case: str
    seconds: float


SuiteTask = ListCases | RunCases | ConfirmCase


class MakeMutants(_Task, frozen=True):
    """Choose mutants of the changed lines, above all of those that `ran`, and build them."""

    role = "executor"
    ran: tuple[tuple[Side, Line], ...]
    # Whether a hunk that is taken back may be one.
    may_undo: bool
    seconds: float


class TryMutant(_Task, frozen=True):
    """Run tests against a mutant, given by its number, until one catches it."""

    role = "executor"
    mutant: int
    # The names of the project's cases, or else the ids of inputs.
    tests: tuple[str, ...]
    are_cases: bool
    seconds: float


MutantTask = MakeMutants | TryMutant


class RunScript(_Task, frozen=True):
    """Run a model's generator script, by its id."""

    role = "executor"
    script: str


class LookUp(_Task, frozen=True):
    """Answer the questions about the code that the model asked in task `asked_in`."""

    role = "executor"
    asked_in: int
    questions: tuple[str, ...]


class Minimise(_Task, frozen=True):
    role = "executor"
    input: str
    seconds: float


class Generate(_Task, frozen=True):
    """Ask the model for inputs. `style` names the prompt's template."""

    role = "generator"
    style: Literal["cleverest", "redig", "hound"]
    candidates: int = 1
    # The input to start from, and other judged inputs to show with their results.
    seed: str | None = None
    examples: tuple[str, ...] = ()
    # Earlier Generate tasks to show as history, and AskQueries tasks whose values to show.
    history: tuple[int, ...] = ()
    observations: tuple[int, ...] = ()
    # Ask for a design unlike those of the history.
    restart: bool = False
    # Go on with the conversation of this task, and tell only what is new. What is named above is
    # shown whole if that cannot be done, as when the window is full.
    follows: int | None = None


class AskQueries(_Task, frozen=True):
    """Ask the model which values would explain why `input` missed."""

    role = "generator"
    input: str
    side: Side
    question: Literal["branch", "hypothesis", "trigger"] = "branch"
    # This means the same as in `Generate`.
    follows: int | None = None


class Query(Struct, frozen=True):
    """An expression to evaluate whenever FILE:LINE is about to run."""

    location: str
    expression: str


class Debug(_Task, frozen=True):
    role = "debugger"
    asked_in: int
    input: str
    side: Side
    queries: tuple[Query, ...]


class Fuzz(_Task, frozen=True):
    """Let a lane's AFL++ run for a slice of time, and collect what it has found.

    The fuzzer lives on between the slices of one `round`, and takes in seeds that are new to it.
    """

    role = "mutator"
    lane: int
    side: Side
    seeds: tuple[str, ...]
    round: int = 0
    seconds: float = 1.0
    dictionary: bool = False
    comparisons: bool = False
    # Count only the coverage of the targets and of the way to them.
    focus: bool = False
    # Edit by tokens and fields, besides AFL++'s own mutations or in their place.
    tokens: Literal["also", "only"] | None = None
    trim: bool = True
    # Which file of the first seed is mutated, while the rest is kept. None: the likeliest.
    # "command" stands for the arguments.
    file: str | None = None


class FailAllocations(_Task, frozen=True):
    """Run `input` again and again, with another allocation of the changed functions failing."""

    role = "executor"
    input: str
    seconds: float


class VarySequences(_Task, frozen=True):
    """Try sequences of the library's calls on both sides, and hand over finds as programs."""

    role = "executor"
    round: int
    seconds: float


class Vary(_Task, frozen=True):
    """Run variations of `input`, from the one with the number `start`, and keep those that tell."""

    role = "executor"
    input: str
    start: int
    seconds: float


class VaryScripts(_Task, frozen=True):
    """Cut up the seeds that are test scripts, recombine the parts, and hand over finds as tests."""

    role = "executor"
    round: int
    seconds: float


class VaryExchanges(_Task, frozen=True):
    """Send many exchanges to the server of one of `seeds`, and hand over finds as tests."""

    role = "executor"
    round: int
    seconds: float
    # The closest seed comes first.
    seeds: tuple[str, ...]


class Assess(_Task, frozen=True):
    """Ask the judge whether what `input` shows is a fault of the commit."""

    role = "judge"
    input: str
    # Further inputs, which are judged in the same call.
    more: tuple[str, ...] = ()

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.input, *self.more)


class Screen(_Task, frozen=True):
    """Ask the judge whether something that a model wrote may run, by its id."""

    role = "judge"
    subject: str
    written_in: int
    kind: Literal["command", "script", "queries", "program"]
    text: str


Task = (
    Execute
    | FindTests
    | SuiteTask
    | MutantTask
    | RunScript
    | LookUp
    | Minimise
    | FailAllocations
    | Vary
    | VarySequences
    | VaryScripts
    | VaryExchanges
    | Generate
    | AskQueries
    | Debug
    | Fuzz
    | Assess
    | Screen
)


class _Decision(Struct, frozen=True, tag_field="action", tag=str.lower):
    pass


class Dispatch(_Decision, frozen=True):
    task: Task
    reason: str


class Cancel(_Decision, frozen=True):
    task_id: int
    reason: str


class Wait(_Decision, frozen=True):
    reason: str


class Stop(_Decision, frozen=True):
    reason: str


BUDGET_SPENT = Stop("the time budget is spent")

Decision = Dispatch | Cancel | Wait | Stop
